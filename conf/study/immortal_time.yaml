# @package _global_
# The false benefit of a treatment that only survivors receive.
defaults:
  - /scenario: transplant
  - _self_

title: Immortal time bias
aims: >-
  To show the bias of a Cox model that counts patients as treated from the start, although they
  had to survive a wait, beside the start-stop model. The true effect of transplant is 0.
n: 300  # subjects
experiment:
  _target_: simstudy.experiments.cox.experiment.CoxExperiment
  scenario: ${scenario}
  n: ${n}
methods:
  ever_treated:  # looks into the future
    _target_: simstudy.experiments.cox.methods.EverTreated
    treatment: transplant
    level: ${level}
  start_stop:  # treated from the day of treatment
    _target_: simstudy.experiments.cox.methods.StartStop
    level: ${level}
