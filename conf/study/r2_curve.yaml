# @package _global_
# Bias and coverage of the PE, R2 and AUC curves in a kidney-transplant cohort.
defaults:
  - /scenario: divat
  - /experiment/accuracy@_global_
  - _self_

title: PE, R² and AUC curves of dynamic predictions
aims: >-
  To measure the bias of the censoring-weighted estimators of PE, R² and AUC at each landmark, and
  the coverage of their pointwise intervals and simultaneous bands.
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
