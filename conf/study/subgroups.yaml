# @package _global_
# Bias and coverage within subgroups.
defaults:
  - /scenario: divat
  - /experiment/accuracy@_global_
  - _self_

title: Accuracy within subgroups
aims: >-
  To check the curves of patients with and without a cardiovascular history against the true
  values in each group.
landmarks: [0, 1, 2, 3, 4, 5]  # times s at which risks are predicted
subgroup: cv  # a covariate with a few values
predictors:  # in order; a name, or a _target_ of your own
  true_risk: true_risk  # the true risk given the visits up to the landmark
methods:
  adjusted:  # on a transformed scale, with t quantiles
    _target_: simstudy.experiments.accuracy.methods.Scores
    interval: adjusted
    level: ${level}
