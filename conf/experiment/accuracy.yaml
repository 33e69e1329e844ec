# @package _global_
# What the studies of predictive accuracy share. Each adds its predictors and methods.
n: 1373  # subjects in each validation cohort
landmarks: [0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5]  # times s at which risks are predicted
horizon: 5  # risks are for an event in (s, s + horizon]; a list gives several horizons
metrics: [pe0, pe, r2, auc]  # also event_risk, oe, calibration_slope and more: see evaluate
thresholds: []  # risks at which to add the net benefit
averages: false  # add each curve's mean over the landmarks
integrated: false  # add the integrated Brier score; needs several horizons
subgroup: null  # a covariate with a few values: add the curves within each
tolerance: 1.0e-4  # largest standard error of a true PE, R2 or AUC

experiment:
  _target_: simstudy.experiments.accuracy.experiment.AccuracyExperiment
  scenario: ${scenario}
  n: ${n}
  predictors: ${predictors}
  tolerance: ${tolerance}
  estimands:
    _target_: simstudy.experiments.accuracy.estimands.Estimands
    landmarks: ${landmarks}
    horizon: ${horizon}
    metrics: ${metrics}
    thresholds: ${thresholds}
    averages: ${averages}
    integrated: ${integrated}
    subgroup: ${subgroup}
