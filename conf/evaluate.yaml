# Score predicted risks against observed outcomes: accuracy, calibration and comparisons.
#
#   simstudy evaluate data=example:pbc_predictions horizon=5
#   simstudy evaluate data=mine.csv horizon=5 cause=1 censoring=cox censoring.covariates=[age,sex]
#   simstudy evaluate data=risks.xlsx outcomes=cohort.dta horizon=5 "columns={time:futime}"
#
# A wide table has id, time, event and a column model@landmark for each model and landmark, which
# holds the risk of the event within the horizon. A long one has model, landmark and risk instead.
defaults:
  - censoring: km
  - _self_

_target_: simstudy.cli.evaluate.evaluate_file
data: ???  # the predictions: CSV, TSV, xlsx, Parquet, Stata, or example:NAME
horizon: ???  # the length of the window after each landmark, or a list of lengths
outcomes: null  # a file of id, time, event and covariates, if data does not hold them
cause: null  # the event code of interest, when there are competing events
models: null  # the models to score, in order; null is all
landmarks: null  # the landmarks to score; null is all
columns: null  # our names to the file's, such as {id:patient,time:futime,event:status}
outcome_columns: null  # the same for the outcomes file, where its names differ
pattern: "{model}@{landmark}"  # how the columns of risks are named
by: null  # a column of subgroups or centres, each also scored alone
thresholds: []  # risks at which net benefit gets bands and tests, such as [0.1,0.2]
risk_groups: null  # groups in the calibration plot; null chooses 3 to 10 by the number of events
interval: adjusted  # adjusted, or wald (estimate +/- q se), which covers too little with few events
level: 0.95  # of intervals and bands
multiplier: normal  # behind the bands: normal, poisson or rademacher
draws: 4000  # random draws behind each band
seed: 1  # of those draws
out: null  # the folder to write; null is a new one under outputs/
