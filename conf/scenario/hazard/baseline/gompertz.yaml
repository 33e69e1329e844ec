# Baseline hazard exp(rate * t).
_target_: estimators.joint.baselines.Gompertz
rate: 0.1  # growth of the log hazard per unit of time
