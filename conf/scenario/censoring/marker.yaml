# Dropout that follows the latest measured value of the marker.
defaults:
  - none
  - _self_

rate: 4.0e-6  # hazard of dropout at a marker value of 0
effects: {log_creatinine: 2.0}  # log hazard ratios of dropout
