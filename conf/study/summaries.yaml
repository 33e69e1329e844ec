# @package _global_
# Means over landmarks, and the Brier score integrated over horizons.
defaults:
  - /scenario: divat
  - /experiment/accuracy@_global_
  - _self_

title: Summaries over landmarks and horizons
aims: >-
  To check the mean of each curve over the landmarks, and the integrated Brier score over two
  horizons, with their standard errors.
landmarks: [0, 2, 4]  # times s at which risks are predicted
horizon: [2.5, 5]  # risks are for an event in (s, s + horizon]
averages: true  # add each curve's mean over the landmarks
integrated: true  # add the integrated Brier score
predictors:  # in order; a name, or a _target_ of your own
  baseline: baseline  # the true risk given the first visit
  true_risk: true_risk  # the true risk given the visits up to the landmark
methods:
  adjusted:  # on a transformed scale, with t quantiles
    _target_: simstudy.experiments.accuracy.methods.Scores
    interval: adjusted
    level: ${level}
