# A baseline hazard that is constant between knots.
_target_: estimators.joint.baselines.Piecewise
knots: [2, 5]  # times at which it changes
levels: [1.2, 1.9, 2.4]  # its values, one more than knots
