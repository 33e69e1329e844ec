# Kaplan-Meier weights within strata, such as centres that closed on different dates.
_target_: simstudy.tables.censoring.CensoringColumns
method: stratified  # names this choice; pick another with censoring=
strata: ???  # a column, or a list whose combinations are the strata
