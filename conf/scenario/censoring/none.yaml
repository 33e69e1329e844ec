# No censoring before scenario.max_follow_up.
_target_: simstudy.scenarios.censoring.Censoring
closing: null  # longest time from entry to the closing date; null for no closing date
min_follow_up: 0.0  # shortest time from entry to the closing date
rate: 0.0  # hazard of dropout
effects: {}  # log hazard ratios of dropout, for covariates or the marker's latest value
marker_until: null  # later visits no longer move dropout; 0 for the first visit only
proportion: null  # share to be censored: sets the dropout rate, or with rate=0 the closing date
