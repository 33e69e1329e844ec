# @package _global_
# What the studies of trained predictors share. Each adds its landmarks and predictors.
n: 4119  # subjects in each whole cohort
training_fraction: 0.6666667  # the share that trains; the rest validate
training: each  # each: train anew in every replicate; once: validate the same fits every time
marker: log_creatinine ~ age + sex + time + time:age  # the trajectory that the models assume
hazard: age + cv  # the covariates of every predictor's hazard
association: [value, slope]  # what of the marker drives the joint model's hazard
baseline: weibull  # of the joint model: exponential, weibull, gompertz, piecewise or spline
random: time  # random effects beside the intercept: 1 for none, time, or "ns(time, df=2)"
horizon: 5  # risks are for an event in (s, s + horizon]; a list gives several horizons
metrics: [pe, r2, auc]  # also oe, calibration_slope and more: see evaluate
thresholds: []  # risks at which to add the net benefit
averages: false  # add each curve's mean over the landmarks
integrated: false  # add the integrated Brier score; needs several horizons
subgroup: null  # a covariate with a few values: add the curves within each
tolerance: 3.0e-4  # with training=once: the largest standard error of a true PE, R2 or AUC
points: 4096  # with training=each: Sobol points behind each replicate's true values

experiment:
  _target_: simstudy.experiments.training.experiment.TrainingExperiment
  scenario: ${scenario}
  n: ${n}
  training_fraction: ${training_fraction}
  training: ${training}
  marker: ${marker}
  hazard: ${hazard}
  predictors: ${predictors}
  joint:
    _target_: estimators.prediction.joint.Joint
    association: ${association}
    baseline: ${baseline}
    random: ${random}
  tolerance: ${tolerance}
  points: ${points}
  estimands:
    _target_: simstudy.experiments.accuracy.estimands.Estimands
    landmarks: ${landmarks}
    horizon: ${horizon}
    metrics: ${metrics}
    thresholds: ${thresholds}
    averages: ${averages}
    integrated: ${integrated}
    subgroup: ${subgroup}
