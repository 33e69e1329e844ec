"""Train dynamic predictors on a real cohort, and score them on subjects held out."""
