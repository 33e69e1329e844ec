# @package _global_
# Bias and coverage of the Cox model with late entry and a marker that steps.
defaults:
  - /scenario: step_covariates
  - _self_

title: Recovery of the Cox model's coefficients
aims: >-
  To measure the bias and coverage of partial and full likelihood, with late entry, a covariate
  that changes over time and a curved effect.
n: 500  # subjects
experiment:
  _target_: simstudy.experiments.cox.experiment.CoxExperiment
  scenario: ${scenario}
  n: ${n}
methods:
  partial:  # partial likelihood
    _target_: simstudy.experiments.cox.methods.StartStop
    level: ${level}
  robust:  # the same, with sandwich standard errors
    _target_: simstudy.experiments.cox.methods.StartStop
    robust: true
    level: ${level}
  full:  # full likelihood with a piecewise-constant baseline
    _target_: simstudy.experiments.cox.methods.FullLikelihood
    pieces: 10
    level: ${level}
