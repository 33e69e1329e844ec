# @package _global_
# PE and R2 trends part ways when a covariate's carriers die early.
defaults:
  - /scenario: early_deaths
  - /experiment/accuracy@_global_
  - _self_

title: A covariate that stops being useful
aims: >-
  To show why PE alone misleads over landmarks. Patients with a cardiovascular history die early,
  so that history predicts well at first and is useless later. PE falls because events become
  rare, which looks like progress. R² falls too, which shows that the predictions explain less.
  They are the true risks throughout: only the population at risk changes.
n: 4119  # subjects in each validation cohort
horizon: 1  # risks are for an event in (s, s + horizon]
predictors:  # in order; a name, or a _target_ of your own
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
