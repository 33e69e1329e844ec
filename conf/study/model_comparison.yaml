# @package _global_
# Size and power of the tests that compare two models.
defaults:
  - /scenario: divat
  - /experiment/accuracy@_global_
  - _self_

title: Size and power of the tests between models
aims: >-
  To measure how often the pointwise and whole-curve tests find a difference. noisy_a and noisy_b
  add independent noises of the same law to one risk, so their difference is zero and its
  rejection rate is the size. Their differences from true_risk give the power.
noise: 0.3  # sd of the noise on the logit of the risk
predictors:  # in order; a name, or a _target_ of your own
  noisy_a:  # the true risk, with noise
    _target_: simstudy.experiments.accuracy.predictors.Distorted
    noise: ${noise}
  noisy_b:  # the same, with another noise
    _target_: simstudy.experiments.accuracy.predictors.Distorted
    noise: ${noise}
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
