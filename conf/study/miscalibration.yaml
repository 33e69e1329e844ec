# @package _global_
# How PE, R2 and AUC respond to predictions that are wrong in known ways.
defaults:
  - /scenario: divat
  - /experiment/accuracy@_global_
  - _self_

title: Accuracy of miscalibrated predictions
aims: >-
  To show that PE and R² penalise miscalibration, while AUC is blind to any error that keeps the
  ranking, and that the estimators keep their coverage. The table true_split gives the calibration
  term of PE, and the three readings of R², which agree only for the true risk.
landmarks: [0, 1, 2, 3, 4, 5]  # times s at which risks are predicted
predictors:  # in order; a name, or a _target_ of your own
  true_risk: true_risk  # the true risk given the visits up to the landmark
  shifted:  # too high for everyone
    _target_: simstudy.experiments.accuracy.predictors.Distorted
    shift: 0.7
  overconfident:  # too far from 0.25, either way
    _target_: simstudy.experiments.accuracy.predictors.Distorted
    scale: 1.8
    pivot: 0.25
  wrong_model:  # from a model in which cardiovascular history and the slope do not matter
    _target_: simstudy.experiments.accuracy.predictors.OtherParameters
    hazard: {alpha_slope: 0, coefficients: {cv: 0}}
methods:
  adjusted:  # on a transformed scale, with t quantiles
    _target_: simstudy.experiments.accuracy.methods.Scores
    interval: adjusted
    level: ${level}
