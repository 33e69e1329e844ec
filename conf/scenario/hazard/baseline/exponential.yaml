# A constant baseline hazard, set by the intercept of the hazard.
_target_: estimators.joint.baselines.Exponential
