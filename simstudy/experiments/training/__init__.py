"""Studies of predictors that are trained on simulated cohorts."""
