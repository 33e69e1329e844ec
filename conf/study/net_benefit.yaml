# @package _global_
# Bias and coverage of the net benefit, and of its differences.
defaults:
  - /scenario: divat
  - /experiment/accuracy@_global_
  - _self_

title: Net benefit
aims: >-
  To check the estimated net benefit of acting on a risk at or above each threshold, and the
  difference that updating the prediction makes to it.
landmarks: [0, 1, 2, 3, 4, 5]  # times s at which risks are predicted
metrics: []  # only the net benefits
thresholds: [0.1, 0.25, 0.5]  # risks from which one would act
predictors:  # in order; a name, or a _target_ of your own
  baseline: baseline  # the true risk given the first visit
  true_risk: true_risk  # the true risk given the visits up to the landmark
methods:
  wald:  # the published interval: estimate +/- q se
    _target_: simstudy.experiments.accuracy.methods.Scores
    interval: wald
    level: ${level}
  adjusted:  # on a transformed scale, with t quantiles
    _target_: simstudy.experiments.accuracy.methods.Scores
    interval: adjusted
    level: ${level}
