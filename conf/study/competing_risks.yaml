# @package _global_
# Bias and coverage when another event competes with the one predicted.
defaults:
  - /scenario: competing
  - /experiment/accuracy@_global_
  - _self_

title: Accuracy under competing risks
aims: >-
  To check the estimators of the Aalen-Johansen risk, PE, R² and AUC against true cumulative
  incidences, when death with a working graft competes with graft failure.
landmarks: [0, 1, 2, 3, 4, 5]  # times s at which risks are predicted
metrics: [event_risk, pe0, pe, r2, auc]  # event_risk is the cumulative incidence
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
