# No workers: everything runs in this process, for a debugger or a profiler.
_target_: simstudy.runner.workers.Serial
