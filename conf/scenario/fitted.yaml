# A saved joint model, with the covariates, visit times and censoring of a real cohort.
defaults:
  - censoring: null  # the cohort's own; scenario.censoring=dropout and the like replace it
  - _self_

_target_: simstudy.scenarios.fitted.fitted_scenario
model: ???  # model.json, or the folder that holds it
subjects: ???  # the cohort's subjects
visits: ???  # the cohort's visits
columns: null  # our names to those in subjects, such as {id:patient,time:futime}
visit_columns: null  # the same for visits
max_follow_up: null  # everyone is censored here; null is the cohort's longest follow-up
