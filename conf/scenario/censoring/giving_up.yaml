# Dropout after 30 units of time on average, as when players give up a game.
defaults:
  - none
  - _self_

rate: 0.033  # hazard of dropout
