# The divat cohort, with death with a working graft as a competing event (cause 2).
defaults:
  - divat
  - _self_

competing:  # cause-specific hazards of causes 2, 3, ...
  death:
    _target_: estimators.joint.model.Hazard
    baseline: {_target_: estimators.joint.baselines.Gompertz, rate: 0.06}
    coefficients:  # log hazard ratios
      intercept: -8.6
      age: 0.05
      cv: 0.6
    alpha_value: 0.5  # log hazard ratio of the marker's current value
    alpha_slope: 0.0  # log hazard ratio of its slope
