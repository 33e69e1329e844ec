# @package _global_
# The joint model against its Cox-based rivals, when it is right and when it is wrong.
defaults:
  - /scenario: divat
  - /experiment/training@_global_
  - _self_
  - /setting: correct

title: Joint model against landmarking
aims: >-
  To compare five dynamic predictors against outcomes and against the true risk, under a correct
  joint model, a wrong association, a curved trajectory and sparse visits; and to check that a
  validation's intervals and bands cover the true accuracy of the models that were fitted.
replicates: 100  # in each setting
sweep:  # give setting=NAME to run one
  setting: [correct, wrong_association, curved, sparse_visits]
landmarks: [0, 1, 2, 3, 4, 5]  # times s at which risks are predicted
metrics: [r2, auc]  # also pe, oe, calibration_slope and more: see evaluate
predictors:  # in order; differences are between the last and each other
  baseline_cox: baseline_cox  # one Cox model in the first marker value
  last_value: last_value  # a Cox model at each landmark, in the latest value
  supermodel: supermodel  # one Cox model for all landmarks, with effects that change smoothly
  two_stage: two_stage  # a Cox model at each landmark, in a mixed model's value and slope
  joint: joint  # the joint model
methods:
  adjusted:  # censoring-weighted scores with their default intervals and bands
    _target_: simstudy.experiments.training.scores.TrainedScores
    interval: adjusted
    level: ${level}
    contrasts: last  # or all pairs of predictors
