# @package _global_
# Which covariates AIC, BIC, the lasso and the elastic net select.
defaults:
  - /scenario: many_covariates
  - _self_

title: Variable selection in the Cox model
aims: >-
  To measure how often each method selects covariates with and without an effect, and the error of
  the resulting coefficients.
n: 300  # subjects
replicates: 500
experiment:
  _target_: simstudy.experiments.cox.experiment.CoxExperiment
  scenario: ${scenario}
  n: ${n}
methods:
  aic:  # stepwise from the empty model
    _target_: simstudy.experiments.cox.methods.Stepwise
    criterion: aic
  bic:  # the same, with the number of events as sample size
    _target_: simstudy.experiments.cox.methods.Stepwise
    criterion: bic
  lasso:  # at the best cross-validated penalty
    _target_: simstudy.experiments.cox.methods.ElasticNet
    alpha: 1.0
    rule: min  # or 1se, which selects fewer
  elastic_net:  # half lasso and half ridge
    _target_: simstudy.experiments.cox.methods.ElasticNet
    alpha: 0.5
    rule: min
