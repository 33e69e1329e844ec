# @package _global_
# Bias and coverage of every parameter of a joint model, refitted in each replicate.
defaults:
  - /scenario: divat
  - _self_

title: Recovery of a joint model's parameters
aims: >-
  To measure the bias of the maximum likelihood estimates of a joint model, the accuracy of their
  standard errors, the coverage of their intervals and how often the fit converges.
replicates: 500
n: 2746  # subjects in each cohort: two thirds of the 4,119
association: [value, slope]  # what the fitted hazard takes from the marker

experiment:
  _target_: simstudy.experiments.joint_recovery.JointRecovery
  scenario: ${scenario}
  n: ${n}
methods:
  joint:  # has the scenario's terms, random effects and kind of baseline
    _target_: simstudy.experiments.joint_recovery.JointMaximumLikelihood
    association: ${association}
    level: ${level}
