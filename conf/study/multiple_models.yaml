# @package _global_
# Family-wise error when four equally good models are compared.
defaults:
  - /scenario: divat
  - /experiment/accuracy@_global_
  - _self_

title: Comparing several models at once
aims: >-
  To measure the family-wise error rate among four models that are equally good, each the true
  risk with an independent noise of the same law. The whole-curve test of familywise rejects when
  any of the six pairs differs at any landmark, and should do so in 5% of cohorts. That of
  pairwise has this error rate for each pair alone.
landmarks: [0, 1, 2, 3, 4, 5]  # times s at which risks are predicted
metrics: [r2, auc]  # each is a family
noise: 0.3  # sd of the noise on the logit of the risk
predictors:  # in order; a name, or a _target_ of your own
  noisy_a:  # the true risk, with a noise of its own
    _target_: simstudy.experiments.accuracy.predictors.Distorted
    noise: ${noise}
  noisy_b:  # the true risk, with a noise of its own
    _target_: simstudy.experiments.accuracy.predictors.Distorted
    noise: ${noise}
  noisy_c:  # the true risk, with a noise of its own
    _target_: simstudy.experiments.accuracy.predictors.Distorted
    noise: ${noise}
  noisy_d:  # the true risk, with a noise of its own
    _target_: simstudy.experiments.accuracy.predictors.Distorted
    noise: ${noise}
methods:
  pairwise:  # each pair's own band and test
    _target_: simstudy.experiments.accuracy.methods.Scores
    level: ${level}
  familywise:  # joint over all pairs and landmarks
    _target_: simstudy.experiments.accuracy.methods.FamilyComparisons
    level: ${level}
