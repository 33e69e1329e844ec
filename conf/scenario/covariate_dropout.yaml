# Age and cardiovascular history drive both the event and dropout, each through a Cox model.
defaults:
  - divat
  - override censoring: covariates
  - _self_

hazard:
  coefficients:  # log hazard ratios
    intercept: -6.6
    age: 0.055
    cv: 1.1
  alpha_value: 0.0  # the marker plays no part, so that a Cox model for the event is right
  alpha_slope: 0.0  # nor does its slope
