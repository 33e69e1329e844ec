# Dropout that follows a Cox model in baseline covariates.
defaults:
  - none
  - _self_

rate: 0.004  # hazard of dropout at age 0 without cardiovascular history
effects: {age: 0.05, cv: 1.0}  # log hazard ratios of dropout
