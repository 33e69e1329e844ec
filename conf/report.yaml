# Summarise stored replicates again, or a replicate table made elsewhere.
#
#   simstudy report source=outputs/my_run
#   simstudy report source=outputs/my_sweep select={metric:r2} measures=[bias,coverage]
#   simstudy report source=from_r.csv truth=0.5 columns={replicate:dataset,estimate:b}
#
# Writes summary.csv, comparisons.csv, report.html, figures/ and tables/.
_target_: simstudy.cli.report.report

source: ???     # the folder of a run or a sweep, or a file with one row per estimate
select: null    # the rows to show, by method or key, as in {metric:[r2,auc],landmark:2}
measures: null  # the columns of one publication table; by default several tables hold the main ones
out: null       # by default a new folder under outputs/

# For a file:
truth: null     # the true value, unless the file has a truth column
keys: null      # the columns that name an estimand; by default metric, model, landmark, term ...
axis: null      # the key along which curves run; by default landmark
factors: []     # the columns that name a scenario, such as n
columns: null   # our column names to the file's
level: null     # of intervals built from se; 0.95 by default
