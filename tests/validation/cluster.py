"""A real Dask scheduler with worker processes, on loopback."""

from contextlib import contextmanager


@contextmanager
def cluster(workers=2, threads=1, **environment):
    import dask
    from distributed import LocalCluster

    with (
        # By default Dask knocks at a dead worker for 30 s before it computes the lost result again.
        dask.config.set({"distributed.scheduler.allowed-failures": 1, "distributed.comm.timeouts.connect": "2s"}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            memory_limit=0,
            silence_logs=50,
            env=environment,
        ) as running,
    ):
        yield running
