# Predict dynamic risks for new subjects from a saved joint model.
#
#   simstudy predict source=fit/model.json subjects=new.csv visits=new_visits.csv \
#       "landmarks=[1,3,5]" horizon=3
#   simstudy predict ... intervals=true "plot=[8,15]"
#
# Writes predictions.csv. If the subjects have time and event, it is ready for evaluate, and a
# risk is left empty where follow-up ended by the landmark.
_target_: simstudy.cli.predict.predict
source: ???  # the model.json of `simstudy fit model=joint`, or its folder
subjects: ???  # a row per subject: id and the model's covariates
visits: ???  # a row per visit: id, time and the marker
landmarks: ???  # the times s at which to predict, from the visits up to s
horizon: ???  # risks are for an event in (s, s + horizon]
cause: 1  # the cause whose risk is wanted, if the model has competing ones
name: joint  # the risks' columns are name@landmark
intervals: false  # also write intervals.csv, with limits for the uncertainty of the parameters
level: 0.95  # of those limits
plot: []  # ids of subjects whose marker and risk to draw, in report.html
columns: null  # our names to those in subjects, such as {id:patient}
visit_columns: null  # the same for visits, such as {time:day}
out: null  # the folder to write; null is a new one under outputs/
