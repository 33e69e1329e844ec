# Find the sample size at which a validation is precise, or powerful, enough.
#
#   simstudy plan width=0.25
#   simstudy plan metric=auc width=0.1 simultaneous=false assurance=0.8
#   simstudy plan power=0.9 "curve=true_risk - baseline"
#
# The size starts from the influence-function variance and is confirmed by simulation.
defaults:
  - scenario: divat
  - _self_

_target_: simstudy.cli.plan.plan
width: null  # target: the band's largest width, upper minus lower limit
power: null  # or target: the chance of finding the difference between two models
metric: r2  # pe, r2, auc, oe, calibration_slope, net_benefit_0.2, ...
curve: null  # a predictor or "later - earlier"; by default the last, or for power last - first
simultaneous: true  # the band and whole-curve test; false for each landmark's interval and test
assurance: null  # the chance with which the width is met; by default it is met on average
predictors:  # oracle, true_risk, baseline, covariates, shifted, overconfident, noisy, or a _target_
  baseline: baseline
  true_risk: true_risk
landmarks: [0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5]  # times s at which risks are predicted
horizon: 5  # risks are for an event in (s, s + horizon]
interval: adjusted  # or wald
level: 0.95  # of the limits; tests reject at 1 - level
weights: km  # censoring weights of the analysis: km, stratified, cox or doubly_robust
covariates: []  # of the censoring model
replicates: null  # cohorts per simulation: by default 300 for a mean width, else 1,000; 0 for none
seed: 1  # of every random number
n_jobs: -1  # worker processes; -1 for one per core
out: null  # the folder to write; by default a new one under outputs/
