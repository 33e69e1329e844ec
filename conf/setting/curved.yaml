# @package _global_
# The marker falls, then rises, by an amount of each subject's own. The fitted trajectory is straight.
scenario:
  marker:
    basis:  # a natural cubic spline of time
      _target_: estimators.joint.time_basis.TimeBasis
      knots: [0, 2, 6]
    coefficients:
      time: -0.06  # the slope at time 0, before the effect of age
      spline_1: 0.16  # the slope rises by as much by year 6
    random_sd: [0.28, 0.1, 0.12]  # of the intercept, the first slope and the bend
    random_correlation: [0.1, 0.0, -0.85]  # intercept with slope, with bend; slope with bend
