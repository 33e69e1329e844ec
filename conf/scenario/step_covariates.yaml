# One event per subject, with late entry, a marker that steps and a curved effect.
defaults:
  - censoring: staggered
  - hazard/baseline: weibull
  - _self_

_target_: simstudy.scenarios.counting.process.CountingProcess
covariates:  # fixed at entry
  treated: {_target_: simstudy.scenarios.covariates.Bernoulli, p: 0.5}
  dose: {_target_: simstudy.scenarios.covariates.Normal}
steps:  # covariates that change
  marker:
    _target_: simstudy.scenarios.counting.steps.Redrawn
    distribution: {_target_: simstudy.scenarios.covariates.Normal}
    rate: 0.5  # new values per unit of time
at_risk:  # subjects count only while this is 1
  _target_: simstudy.scenarios.counting.steps.Switch
  initially: 0.6  # the share observed from time 0
  on_rate: 0.5  # the rate at which the others enter
hazard:
  _target_: simstudy.scenarios.counting.intensity.Intensity
  coefficients:  # log hazard ratios, by covariate or formula term
    intercept: -2.0
    treated: -0.5
    marker: 0.4
    dose: 0.3
    "I(dose**2)": -0.2
  trends: {}  # by term, the change in its log hazard ratio per unit of time
  frailty_variance: 0.0  # of a gamma factor with mean 1, one per subject
recurrent: false  # whether follow-up goes on after an event
max_follow_up: 10  # anyone still followed is censored here
