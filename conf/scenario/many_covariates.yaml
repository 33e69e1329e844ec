# One event per subject, and many correlated covariates of which few matter.
defaults:
  - censoring: staggered
  - hazard/baseline: weibull
  - _self_

_target_: simstudy.scenarios.counting.process.CountingProcess
features:  # the covariates x1, x2, ...
  _target_: simstudy.scenarios.counting.process.Features
  count: 20
  active: 4  # how many have an effect, evenly spread
  effect: 0.4  # their log hazard ratio, with alternating signs
  correlation: 0.5  # between neighbours
  prevalence: null  # if given, each is an indicator that is 1 for this share of subjects
hazard:
  _target_: simstudy.scenarios.counting.intensity.Intensity
  coefficients:  # log hazard ratios, by covariate or formula term
    intercept: -2.0
  trends: {}  # by term, the change in its log hazard ratio per unit of time
  frailty_variance: 0.0  # of a gamma factor with mean 1, one per subject
recurrent: false  # whether follow-up goes on after an event
max_follow_up: 10  # anyone still followed is censored here
