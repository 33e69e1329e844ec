"""Studies of the estimators of predictive accuracy, against known true values."""
