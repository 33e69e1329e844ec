# A Dask cluster (needs the dask extra).
_target_: simstudy.runner.cluster.Dask
address: null  # a running scheduler, as in tcp://127.0.0.1:8786; by default a new local cluster
wait: 600      # seconds to wait while the cluster has no worker
