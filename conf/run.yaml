# Run a simulation study, and report the performance of each method.
#
#   simstudy run                                  the kidney-transplant study
#   simstudy run n=500 replicates=2000 out=small  repeat with the same out= to resume or extend
#   simstudy run -m n=500,1000 horizon=3,5        a sweep, with one combined report
#   simstudy run -m n=500,1000 dry_run=true       cells, expected events and expected time
#   simstudy run +methods.mine._target_=mine.Mine add your own method, from mine.py
#   simstudy run study=my_study.yaml              your own study (or --config-dir DIR)
#   simstudy run --help study=r2_curve            a study's own keys, such as n and landmarks
#
# Writes summary.csv, replicates.parquet, failures.csv, report.html, figures/ and tables/.
defaults:
  - _self_
  - backend: local
  - study: r2_curve

replicates: 1000   # data sets to draw; with target_mcse, the most to draw
seed: 1
level: 0.95        # of intervals and bands; tests reject at 1 - level
out: null          # the run's folder; by default a new one under outputs/
n_jobs: -1         # workers, -1 for every core; changes no result
redo: []           # methods whose stored results are discarded and computed again
time_limit: null   # seconds per call of a method, after which the call is a recorded failure
target_mcse: null  # stop at these Monte Carlo SEs, as in target_mcse={coverage:0.005}
sweep: null        # a study file's own sweep, as in {n: [200, 500]}
design: factorial  # or one_at_a_time: vary each key with the others at their first value
dry_run: false
report: true       # false: CSV and Parquet tables only
title: Simulation study
aims: ""
