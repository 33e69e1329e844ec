# Staggered entry with one closing date, and random dropout.
defaults:
  - none
  - _self_

closing: 13.0  # longest time from entry to the closing date
rate: 0.05  # hazard of dropout
