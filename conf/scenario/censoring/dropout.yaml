# Random dropout at a constant rate.
defaults:
  - none
  - _self_

rate: 0.1  # hazard of dropout
