# @package _global_
# The kidney-transplant analysis: fit a joint model to two thirds of 4,119, validate on the rest.
defaults:
  - /scenario: divat
  - /experiment/training@_global_
  - _self_

title: Validating a joint model in a kidney-transplant cohort
aims: >-
  To repeat the analysis of Blanche, Fournier and Dantan (2015) on simulated cohorts, and to check
  that its R² curves, their difference and their bands describe the models that were fitted.
replicates: 200  # each fits every predictor anew
landmarks: [0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5]  # times s at which risks are predicted
predictors:  # in order; also last_value, supermodel, two_stage, true_risk, or a _target_
  baseline_cox: baseline_cox  # one Cox model in the first marker value
  joint: joint  # the joint model
methods:
  wald:  # the published interval: estimate +/- q se
    _target_: simstudy.experiments.training.scores.TrainedScores
    interval: wald
    level: ${level}
  adjusted:  # on a transformed scale, with t quantiles
    _target_: simstudy.experiments.training.scores.TrainedScores
    interval: adjusted
    level: ${level}
