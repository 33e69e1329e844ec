# Train a joint model and its rivals on part of a cohort, and score them on the rest.
#
#   simstudy validate subjects=example:pbc_subjects visits=example:pbc_visits \
#       "marker=log_bili ~ time" "hazard=age + drug" "landmarks=[1,2,3,4,5]" horizon=3
#   simstudy validate ... "predictors=[last_value,joint]" baseline=spline
#   simstudy validate ... external.subjects=lyon.csv external.visits=lyon_visits.csv
#   simstudy validate ... +predictors.mine._target_=mine.Mine
#
# Writes fits/, predictions.csv, split.csv, scores.csv, the other tables of evaluate, report.html.
defaults:
  - censoring: km
  - _self_

_target_: simstudy.cli.validate.validate_files
subjects: ???  # a row per subject: id, time, event and covariates
visits: ???  # a row per visit: id, time and the marker
marker: ???  # the marker and its mean trajectory, such as "log(bili) ~ age + time"
hazard: "1"  # the covariates of every predictor's hazard, such as "age + drug"
landmarks: ???  # the times at which risks are predicted
horizon: ???  # the length of the window after each landmark, or a list of lengths
association: [value, slope]  # what of the marker drives the joint model's hazard
baseline: weibull  # of the joint model: exponential, weibull, gompertz, piecewise or spline
knots: null  # of a piecewise or spline baseline; null places them among the event times
random: time  # random effects beside the intercept: 1 for none, time, or "ns(time, df=2)"
predictors:  # in order; a list picks among these, and a _target_ adds your own
  baseline_cox:  # one Cox model in the first marker value
    _target_: estimators.prediction.rivals.BaselineCox
    use_marker: true  # false: the covariates alone
  last_value: last_value  # a Cox model at each landmark, in the latest value
  supermodel:  # one Cox model for all landmarks, with effects that change smoothly
    _target_: estimators.prediction.rivals.Supermodel
    degree: 2  # of the polynomial in the landmark
    varying: marker  # or all: the covariates' effects change too
  two_stage: two_stage  # a Cox model at each landmark, in a mixed model's value and slope
  joint: joint  # the joint model
training_fraction: null  # the share of subjects that train; null is 2/3
external:  # validate on a second cohort, and train on the whole of the first
  _target_: simstudy.cli.validate.external_cohort
  subjects: null  # its subjects
  visits: null  # its visits
  columns: null  # its own names, where they differ from the first cohort's
  visit_columns: null  # the same for its visits
columns: null  # our names to those in subjects, such as {id:patient,time:futime,event:status}
visit_columns: null  # the same for visits, such as {time:day}
cause: null  # the event code of interest, when there are competing events
by: null  # a column of subgroups or centres, each also scored alone
thresholds: []  # risks at which net benefit gets bands and tests, such as [0.1,0.2]
risk_groups: null  # groups in the calibration plot; null chooses 3 to 10 by the number of events
interval: adjusted  # adjusted, or wald (estimate +/- q se), which covers too little with few events
level: 0.95  # of intervals and bands
multiplier: normal  # behind the bands: normal, poisson or rademacher
draws: 4000  # random draws behind each band
seed: 1  # of the split and of those draws
out: null  # the folder to write; null is a new one under outputs/
