# Write one replicate of a stored run again: its data and each method's results.
#
#   simstudy replay source=outputs/my_run replicate=17
#
# Writes the data as CSV files, results.csv and failures.csv. Run it from the folder that holds
# any methods of your own.
_target_: simstudy.cli.replay.replay

source: ???     # the folder of a run, or of one cell of a sweep
replicate: ???  # counts from 1
trust: false    # true also lets the stored configuration call installed packages
out: null       # by default a new folder under outputs/
