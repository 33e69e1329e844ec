# Players of a free game buy again and again until they give up. Time is in days.
# Giving up is scenario.censoring. The values are invented.
defaults:
  - censoring: giving_up
  - hazard/baseline: falling
  - _self_

_target_: simstudy.scenarios.counting.process.CountingProcess
covariates:  # fixed at entry
  mobile: {_target_: simstudy.scenarios.covariates.Bernoulli, p: 0.6}  # plays on a phone
  engagement: {_target_: simstudy.scenarios.covariates.Normal}  # activity in the first session
steps:  # covariates that change
  level:  # levels completed
    _target_: simstudy.scenarios.counting.steps.Count
    rate: 0.03  # per day
  promotion:  # whether an offer is open
    _target_: simstudy.scenarios.counting.steps.Switch
    on_rate: 0.02  # offers per day
    off_rate: 0.15  # one over their mean length
hazard:
  _target_: simstudy.scenarios.counting.intensity.Intensity
  coefficients:  # log hazard ratios, by covariate or formula term
    intercept: -2.5
    mobile: -0.3
    engagement: 0.4
    level: 0.1
    promotion: 0.7
  trends: {}  # by term, the change in its log hazard ratio per unit of time
  frailty_variance: 1.0  # of a gamma factor with mean 1, one per subject
recurrent: true  # whether follow-up goes on after an event
max_follow_up: 90  # anyone still followed is censored here
