# Weights from a Cox model for censoring, refitted among those at risk at each landmark.
_target_: simstudy.tables.censoring.CensoringColumns
method: cox  # names this choice; pick another with censoring=
covariates: ???  # such as [age,sex]; a marker has one column name@landmark for each landmark
