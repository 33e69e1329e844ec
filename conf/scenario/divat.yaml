# A kidney-transplant cohort: yearly creatinine drives the hazard of graft failure.
# The model's form follows Blanche, Fournier and Dantan (2015). The values are invented.
defaults:
  - censoring: staggered
  - hazard/baseline: weibull
  - _self_

_target_: simstudy.scenarios.joint.joint_scenario
covariates:  # independent; each is a Normal, Bernoulli or Uniform
  age: {_target_: simstudy.scenarios.covariates.Normal, mean: 50, sd: 13, lower: 18, upper: 85}
  sex: {_target_: simstudy.scenarios.covariates.Bernoulli, p: 0.62}
  cv: {_target_: simstudy.scenarios.covariates.Bernoulli, p: 0.33}  # cardiovascular history
marker:
  _target_: estimators.joint.model.Marker
  name: log_creatinine  # its column in visits.csv
  coefficients:  # of the mean trajectory; time:age is the effect of age on the slope
    intercept: 4.725
    age: 0.0025
    sex: 0.18
    time: 0.055
    "time:age": -0.0006
  random_sd: [0.28, 0.055]  # of the random intercept and slope
  random_correlation: 0.1  # between the two
  sigma: 0.12  # sd of the measurement error
hazard:
  _target_: estimators.joint.model.Hazard
  coefficients:  # log hazard ratios
    intercept: -20
    age: 0.025
    cv: 0.45
  alpha_value: 2.8  # log hazard ratio of the marker's current value
  alpha_slope: 3.0  # log hazard ratio of its slope
visits:
  _target_: simstudy.scenarios.visits.RegularVisits
  every: 1.0  # time between visits; the first is at 0
  jitter: 0.0  # later visits move by up to this much, either way
  missed: 0.0  # probability of missing a later visit
max_follow_up: 100  # anyone still followed is censored here, since some never have the event
