# A Weibull baseline hazard that is highest at the start.
defaults:
  - weibull
  - _self_

shape: 0.7  # below 1 the hazard falls
