# Simulate one cohort: subjects.csv, visits.csv, and predictions.csv ready for evaluate.
#
#   simstudy simulate n=2000 seed=7 out=cohort
#   simstudy simulate scenario.censoring=dropout scenario.censoring.proportion=0.5
#   simstudy simulate scenario.hazard.baseline=gompertz scenario.visits.missed=0.2
#   simstudy simulate scenario=competing "predictors=[oracle,true_risk,overconfident]"
#   simstudy simulate scenario=transplant
defaults:
  - scenario: divat
  - _self_

_target_: simstudy.cli.simulate.simulate
n: 1373  # subjects
seed: 1  # the cohort is that of the first replicate of a study with this seed
predictors:  # oracle, true_risk, baseline, covariates, shifted, overconfident, noisy, or a _target_
  baseline: baseline
  true_risk: true_risk
landmarks: [0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5]  # times s at which risks are predicted
horizon: 5  # risks are for an event in (s, s + horizon]
out: null  # the folder to write; by default a new one under outputs/
