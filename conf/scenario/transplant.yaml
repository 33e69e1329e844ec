# Patients wait for a transplant that has no effect on survival. Time is in years.
# The design follows the Stanford heart transplant programme. The values are invented.
defaults:
  - censoring: staggered
  - hazard/baseline: falling
  - _self_

_target_: simstudy.scenarios.counting.process.CountingProcess
covariates:  # fixed at entry
  age: {_target_: simstudy.scenarios.covariates.Normal, mean: 0, sd: 10}  # years from 48
  surgery: {_target_: simstudy.scenarios.covariates.Bernoulli, p: 0.15}  # prior bypass surgery
steps:  # covariates that change
  transplant:
    _target_: simstudy.scenarios.counting.steps.Switch
    on_rate: 4.0  # one over the mean waiting time
hazard:
  _target_: simstudy.scenarios.counting.intensity.Intensity
  coefficients:  # log hazard ratios, by covariate or formula term
    intercept: -0.2
    age: 0.03
    surgery: -0.7
    transplant: 0.0
  trends: {}  # by term, the change in its log hazard ratio per unit of time
  frailty_variance: 0.0  # of a gamma factor with mean 1, one per subject
recurrent: false  # whether follow-up goes on after an event
max_follow_up: 6  # anyone still followed is censored here
