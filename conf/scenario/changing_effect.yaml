# One event per subject, and a covariate x whose effect changes linearly over time.
defaults:
  - censoring: dropout
  - hazard/baseline: exponential
  - _self_

_target_: simstudy.scenarios.counting.process.CountingProcess
covariates:  # fixed at entry
  x: {_target_: simstudy.scenarios.covariates.Normal}
  z: {_target_: simstudy.scenarios.covariates.Bernoulli, p: 0.5}
hazard:
  _target_: simstudy.scenarios.counting.intensity.Intensity
  coefficients:  # log hazard ratios, by covariate or formula term
    intercept: -0.7
    x: 0.5
    z: 0.5
  trends: {x: -0.5}  # by term, the change in its log hazard ratio per unit of time
  frailty_variance: 0.0  # of a gamma factor with mean 1, one per subject
recurrent: false  # whether follow-up goes on after an event
max_follow_up: 2  # anyone still followed is censored here
