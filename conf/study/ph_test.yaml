# @package _global_
# Size and power of the tests of proportional hazards.
defaults:
  - /scenario: changing_effect
  - _self_

title: Tests of proportional hazards
aims: >-
  To measure how often each test rejects. The effect of z is constant, and so is that of x when
  its trend is 0, so those rejection rates are sizes and the others are powers.
n: 400  # subjects
sweep:  # the change per unit of time in the log hazard ratio of x
  scenario.hazard.trends.x: [0, -0.2, -0.4]
experiment:
  _target_: simstudy.experiments.cox.experiment.CoxExperiment
  scenario: ${scenario}
  n: ${n}
  target: tests
methods:
  km:  # score test for a trend in Kaplan-Meier time
    _target_: simstudy.experiments.cox.methods.SchoenfeldTest
    transform: km
  identity:  # in time itself
    _target_: simstudy.experiments.cox.methods.SchoenfeldTest
    transform: identity
  log:  # in log time
    _target_: simstudy.experiments.cox.methods.SchoenfeldTest
    transform: log
  ks:  # Kolmogorov-Smirnov test on the cumulative coefficients
    _target_: simstudy.experiments.cox.methods.ConstancyTest
    statistic: ks
  cvm:  # Cramér-von Mises test on them
    _target_: simstudy.experiments.cox.methods.ConstancyTest
    statistic: cvm
