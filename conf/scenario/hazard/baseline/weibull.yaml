# Baseline hazard shape * t^(shape - 1).
_target_: estimators.joint.baselines.Weibull
shape: 1.3  # above 1 the hazard rises
