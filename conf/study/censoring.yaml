# @package _global_
# Which censoring weights survive dropout that depends on covariates, or on the marker.
defaults:
  - /scenario: covariate_dropout
  - /experiment/accuracy@_global_
  - _self_

title: Censoring that depends on the patient
aims: >-
  To compare censoring weights, for the accuracy among those still observed at each landmark.
  Under covariate_dropout, Kaplan-Meier weights are biased, Cox weights are not, and the doubly
  robust estimator needs only one of its two models to be right. Under marker_dropout, later
  marker values drive dropout, and only the true weights remove the bias.
sweep:  # give scenario= to run one of them
  scenario: [covariate_dropout, marker_dropout]
n: 2000  # subjects in each validation cohort
landmarks: [0, 1, 2, 3]  # times s at which risks are predicted
metrics: [event_risk, pe, r2]  # those that the doubly robust estimator augments
predictors:  # in order; a name, or a _target_ of your own
  true_risk: true_risk  # the true risk given the visits up to the landmark
  shifted: shifted  # too high; in the PE of true_risk, two wrong models happen to cancel
methods:
  km:  # Kaplan-Meier weights, which assume independent censoring
    _target_: simstudy.experiments.accuracy.methods.Scores
    weights: km
    level: ${level}
  stratified:  # within levels of cv, which still leaves out age
    _target_: simstudy.experiments.accuracy.methods.Scores
    weights: stratified
    covariates: [cv]
    level: ${level}
  cox:  # the right model under covariate_dropout
    _target_: simstudy.experiments.accuracy.methods.Scores
    weights: cox
    covariates: [age, cv]
    level: ${level}
  cox_marker:  # adds the marker's value at the landmark
    _target_: simstudy.experiments.accuracy.methods.Scores
    weights: cox
    covariates: [age, cv, log_creatinine]
    level: ${level}
  true_weights:  # supplied by the scenario, and treated as known
    _target_: simstudy.experiments.accuracy.methods.Scores
    weights: known
    level: ${level}
  dr_both_right:  # doubly robust; right and wrong refer to covariate_dropout
    _target_: simstudy.experiments.accuracy.methods.Scores
    weights: doubly_robust
    covariates: [age, cv]
    outcome_covariates: [age, cv]
    level: ${level}
  dr_censoring_right:  # its outcome model has no covariates
    _target_: simstudy.experiments.accuracy.methods.Scores
    weights: doubly_robust
    covariates: [age, cv]
    level: ${level}
  dr_outcome_right:  # its censoring model has no covariates
    _target_: simstudy.experiments.accuracy.methods.Scores
    weights: doubly_robust
    outcome_covariates: [age, cv]
    level: ${level}
  dr_both_wrong:  # neither has
    _target_: simstudy.experiments.accuracy.methods.Scores
    weights: doubly_robust
    level: ${level}
