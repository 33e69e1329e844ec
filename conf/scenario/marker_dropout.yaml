# The divat cohort, in which patients drop out when their measured creatinine is high.
defaults:
  - divat
  - override censoring: marker
  - _self_
