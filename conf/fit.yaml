# Fit a Cox or joint model to your data: coefficients.csv, model.json and report.html.
#
#   simstudy fit model=cox data=example:heart "formula=age + surgery + transplant"
#   simstudy fit model=cox data=example:cgd "formula=treat + pspline(age)" cluster=id
#   simstudy fit model=cox data=mine.csv "formula=age * sex" stop=futime event=died
#   simstudy fit model=joint subjects=example:pbc_subjects visits=example:pbc_visits \
#       "marker=log_bili ~ time" "hazard=age + drug"
#   simstudy fit --help model=cox      that model's own keys; likewise model=joint
defaults:
  - _self_
  - model: cox

out: null  # the folder to write; by default a new one under outputs/
