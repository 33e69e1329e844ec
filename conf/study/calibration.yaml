# @package _global_
# Bias and coverage of the calibration measures.
defaults:
  - /scenario: divat
  - /experiment/accuracy@_global_
  - _self_

title: Measures of calibration
aims: >-
  To check observed over expected, the calibration intercept and slope, ICI, E50, E90, the split
  of PE given the prediction, and the three readings of R². The tests of true_risk give the size,
  and those of the others the power. ICI, E50, E90 and the calibration part of PE are distances,
  so noise biases them upwards when the true value is near zero.
landmarks: [0, 2, 4]  # times s at which risks are predicted
metrics:  # see evaluate
  [event_risk, oe, calibration_intercept, calibration_slope, ici, e50, e90, pe_weak_calibration,
   pe_weak_discrimination, r2_variation, r2_correlation, r2_risk_difference]
predictors:  # in order; a name, or a _target_ of your own
  true_risk: true_risk  # the true risk given the visits up to the landmark
  shifted: shifted  # too high for everyone
  overconfident: overconfident  # too extreme either way
methods:
  adjusted:  # on a transformed scale, with t quantiles
    _target_: simstudy.experiments.accuracy.methods.Scores
    interval: adjusted
    level: ${level}
