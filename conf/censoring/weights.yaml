# Weights from your own censoring model, treated as known.
_target_: simstudy.tables.censoring.CensoringColumns
method: weights  # names this choice; pick another with censoring=
weights: weight  # they are in the columns weight@landmark, or in a long table's column weight
