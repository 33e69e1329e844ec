# @package _global_
# A joint model of a repeatedly measured marker and the time to an event.
#
#   simstudy fit model=joint subjects=example:pbc_subjects visits=example:pbc_visits \
#       "marker=log_bili ~ age + time" "hazard=age + drug"
_target_: simstudy.cli.fit_joint.fit_joint
subjects: ???  # a row per subject: id, time, event and covariates
visits: ???  # a row per visit: id, time and the marker
marker: ???  # the marker and its mean trajectory, such as "log(bili) ~ age + ns(time, df=3)"
hazard: "1"  # the covariates of the hazard, such as "age + drug"
association: [value, slope]  # what of the marker drives the hazard: value, slope or both
baseline: weibull  # exponential, weibull, gompertz, piecewise or spline
knots: null  # of a piecewise or spline baseline; null places them among the event times
random: time  # random effects beside the intercept: 1 for none, time, or "ns(time, df=2)"
competing: false  # true: event codes 1, 2, ... are competing causes, each with its own hazard
level: 0.95  # of the confidence intervals
columns: null  # our names to those in subjects, such as {id:patient,time:futime,event:status}
visit_columns: null  # the same for visits, such as {time:day}
