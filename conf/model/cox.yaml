# @package _global_
# The Cox model, for right-censored, left-truncated or start-stop data.
_target_: simstudy.cli.fit_cox.fit
data: ???  # a table with one row per subject or per interval, or example:heart
formula: ???  # the covariates, such as "age + C(stage) + log(bili) + pspline(year)"
start: auto  # the column of entry times; auto takes start if there is one, null takes none
stop: auto  # the column of exit times; auto takes stop, or else time
event: event  # the column that is 1 for an event and 0 for censoring
id: auto  # the subject, whose rows must not overlap; auto takes id if there is one
ties: efron  # or breslow
strata: null  # a column, or a list of them, whose levels have baseline hazards of their own
cluster: null  # a column of independent groups, for robust standard errors
weights: null  # a column of case weights
offset: null  # a column added to the log hazard with coefficient 1
select: null  # aic or bic: keep the terms that a stepwise search chooses
time_varying:  # coefficients as functions of time, with tests that they are constant
  fit: false
  bandwidth: 0.5  # the smoothing window's half-width, as a share of follow-up
  max_time: null  # censor here, before few are left at risk
  seed: 1  # of the resampling behind the bands and p-values
level: 0.95  # of the limits and bands
