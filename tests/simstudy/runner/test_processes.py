import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from pandas.testing import assert_frame_equal

SLOW = ("+methods.noisy.pause=0.05", "+methods.noisy.log=calls.log", "replicates=150")


def blocks(out):
    return set(Path(out).glob("blocks/*/*.parquet"))


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("stop", ["kill", "interrupt"])
def test_a_stopped_run_leaves_no_worker_and_resumes_bit_for_bit(run, start, stored, until, stop):
    if stop == "interrupt" and os.name == "nt":
        pytest.skip("Windows cannot send Ctrl-C to one process")
    process = start("out=a", "n_jobs=2", *SLOW)
    until(lambda: len(blocks("a")) >= 4)
    assert "Another job" in run("out=a", *SLOW, code=2).err
    workers = psutil.Process(process.pid).children(recursive=True)
    assert len(workers) >= 2

    process.kill() if stop == "kill" else process.send_signal(signal.SIGINT)
    status = process.wait()
    until(lambda: all(map(gone, workers)))
    if stop == "interrupt":
        message = process.stderr.read()
        assert status == 130 and "out=a" in message and "Traceback" not in message
    assert not Path("a/summary.csv").exists()

    kept = blocks("a")
    Path("hurry").touch()
    run("out=a", *SLOW)
    run("out=b", *SLOW)
    assert kept < blocks("a")
    assert_frame_equal(stored("a"), stored("b"), check_exact=True)


def test_a_local_dask_cluster_gives_the_same_table(run, stored):
    pytest.importorskip("distributed")
    run("out=a", "backend=dask", "n_jobs=1")
    run("out=b")
    assert_frame_equal(stored("a"), stored("b"), check_exact=True)


def test_a_dask_worker_can_be_killed_and_needs_no_copy_of_the_users_file(
    run, start, stored, until, project, tmp_path_factory
):
    distributed = pytest.importorskip("distributed")
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    scheduler = {"dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, scheduler_kwargs=scheduler, **options) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--no-nanny", "--no-dashboard", "--nthreads=2", "--host=127.0.0.1"]
        command += ["--dashboard-address=127.0.0.1:0"]
        workers = [
            subprocess.Popen(command, cwd=elsewhere, stderr=subprocess.DEVNULL) for _ in "ab"
        ]
        try:
            cluster.wait_for_workers(2)
            address = f"backend.address={cluster.scheduler_address}"
            process = start("out=a", "backend=dask", address, *SLOW)
            until(lambda: len(blocks("a")) >= 4)
            busy = int((elsewhere / "calls.log").read_text().split()[-1])
            next(worker for worker in workers if worker.pid == busy).kill()
            assert process.poll() is None
            (elsewhere / "hurry").touch()
            assert process.wait(90) == 0, process.stderr.read()
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    (project / "hurry").touch()
    run("out=b", *SLOW)
    assert_frame_equal(stored("a"), stored("b"), check_exact=True)


def test_submitit_runs_each_cell_as_a_job_and_one_may_fail(run, stored):
    pytest.importorskip("submitit")
    result = run("-m", "n=10,13", "out=a", "hydra/launcher=submitit_local", code=1)
    run("out=b", "n=10")
    assert "n=13" in result.err and "unlucky" in result.err
    assert Path("a/summary.csv").read_text().startswith("n,method")
    assert_frame_equal(stored("a/n=10"), stored("b"), check_exact=True)
