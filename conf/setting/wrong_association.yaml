# @package _global_
# The marker's slope drives the hazard, but the joint model is given its value alone.
association: [value]  # what the fitted joint model assumes
scenario:
  hazard:
    coefficients:
      intercept: -8.55  # keeps the share of events near that of divat
    alpha_value: 0.5  # log hazard ratio of the marker's current value
    alpha_slope: 20.0  # of its slope: a hazard ratio of 3 for each standard deviation
