# @package _global_
# Naive and robust standard errors for repeated events under frailty.
defaults:
  - /scenario: monetization
  - _self_

title: Standard errors for recurrent events
aims: >-
  To compare model-based and subject-clustered standard errors when players differ in ways that
  the covariates do not explain. The coefficients are ratios of mean rates, which frailty leaves
  unchanged.
n: 2000  # subjects
experiment:
  _target_: simstudy.experiments.cox.experiment.CoxExperiment
  scenario: ${scenario}
  n: ${n}
methods:
  naive:  # takes a player's purchases to be independent
    _target_: simstudy.experiments.cox.methods.StartStop
    level: ${level}
  robust:  # clustered by player
    _target_: simstudy.experiments.cox.methods.StartStop
    robust: true
    level: ${level}
