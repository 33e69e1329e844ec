# Worker processes on this machine, through joblib.
_target_: simstudy.runner.workers.Local
