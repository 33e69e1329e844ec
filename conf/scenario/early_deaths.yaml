# Patients with a cardiovascular history die early, so it predicts well at first and not later.
defaults:
  - divat
  - override hazard/baseline: exponential
  - _self_

hazard:
  coefficients:  # log hazard ratios
    intercept: -8.6
    age: 0.01
    cv: 3.2
  alpha_value: 1.0  # log hazard ratio of the marker's current value
  alpha_slope: 0.0  # log hazard ratio of its slope
