# A Poisson process: homogeneous, or inhomogeneous with scenario.hazard.baseline=weibull.
defaults:
  - censoring: none
  - hazard/baseline: exponential
  - _self_

_target_: simstudy.scenarios.counting.process.CountingProcess
hazard:
  _target_: simstudy.scenarios.counting.intensity.Intensity
  coefficients:  # log hazard ratios, by covariate or formula term
    intercept: 0.0
  trends: {}  # by term, the change in its log hazard ratio per unit of time
  frailty_variance: 0.0  # of a gamma factor with mean 1, one per subject
recurrent: true  # whether follow-up goes on after an event
max_follow_up: 5  # anyone still followed is censored here
