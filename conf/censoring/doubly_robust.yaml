# Augmented PE and R2, which are consistent if either of two Cox models is right.
_target_: simstudy.tables.censoring.CensoringColumns
method: doubly_robust  # names this choice; pick another with censoring=
covariates: ???  # of the model for censoring, such as [age,sex]
outcome_covariates: ${.covariates}  # of the model for the event
