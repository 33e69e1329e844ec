# Kaplan-Meier weights, for censoring that is independent of outcomes and predictions.
_target_: simstudy.tables.censoring.CensoringColumns
method: km  # names this choice; pick another with censoring=
