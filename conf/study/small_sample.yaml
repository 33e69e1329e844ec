# @package _global_
# Band coverage over sample size, event rate and censoring.
defaults:
  - /scenario: divat
  - /experiment/accuracy@_global_
  - _self_

title: Bands in small samples
aims: >-
  To map the coverage of simultaneous bands over the sample size, the event rate and the amount of
  censoring, and so find the number of events per window from which each band can be trusted.
sweep:
  n: [200, 500, 1000, 4000]
  scenario.hazard.coefficients.intercept: [-21, -20, -19]  # fewer events, divat's, and more
  scenario.censoring.rate: [0, 0.1]  # dropout, on top of staggered entry
predictors:  # in order; a name, or a _target_ of your own
  baseline: baseline  # the true risk given the first visit
  true_risk: true_risk  # the true risk given the visits up to the landmark
methods:
  wald:  # the published interval: estimate +/- q se
    _target_: simstudy.experiments.accuracy.methods.Scores
    interval: wald
    level: ${level}
  adjusted:  # on a transformed scale, with t quantiles
    _target_: simstudy.experiments.accuracy.methods.Scores
    interval: adjusted
    level: ${level}
  poisson:  # wald, with centred Poisson multipliers
    _target_: simstudy.experiments.accuracy.methods.Scores
    interval: wald
    multiplier: poisson
    draws: 500
    level: ${level}
  rademacher:  # wald, with multipliers of +1 and -1
    _target_: simstudy.experiments.accuracy.methods.Scores
    interval: wald
    multiplier: rademacher
    draws: 500
    level: ${level}
