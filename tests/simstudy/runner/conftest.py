import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

MINE = '''
import os, time
from pathlib import Path

import numpy as np
import pandas as pd


class Normal:
    """Normal samples."""

    keys = ["term"]
    axis = None

    def __init__(self, n: int = 20, mean: float = 1.0, broken: bool = False):
        self.n, self.mean, self.broken = n, mean, broken

    def prepare(self, rng):
        with open("prepared.log", "a") as log:
            log.write("x")
        if self.n == 13:
            raise ValueError("unlucky")
        return pd.DataFrame({"term": ["mean"], "truth": [self.mean]})

    def draw(self, rng):
        x = rng.normal(self.mean, 1, self.n)
        if self.broken and x[0] > 2:
            raise ValueError("bad draw")
        return x


def mean(x, rng):
    se = x.std(ddof=1) / len(x) ** 0.5
    return pd.DataFrame({"term": ["mean"], "estimate": x.mean(), "se": se})


def noisy(x, rng, log=None, pause=0.0):
    if log:
        with open(log, "a") as file:
            file.write(f"{os.getpid()}\\n")
    time.sleep(pause if not Path("hurry").exists() else 0)
    noise = rng.normal() + np.random.rand()
    return {"term": "mean", "estimate": x.mean() + noise}


def vandal(x, rng):
    np.random.seed(0)
    x[:] = 0
    return {"term": "mean", "estimate": 0.0}


def misbehave(x, rng, how):
    if x[0] > 2:
        if how == "raise":
            raise ZeroDivisionError("too large")
        if how == "crash":
            os._exit(9)
        if how == "once" and not Path("crashed").exists():
            Path("crashed").touch()
            os._exit(9)
        if how == "hang":
            sum(range(10**12))  # holds the interpreter's lock throughout
    return mean(x, rng)
'''

STUDY = """
n: 20
experiment: {_target_: mine.Normal, n: "${n}"}
methods:
  mean: {_target_: mine.mean}
  noisy: {_target_: mine.noisy}
"""


@pytest.fixture
def project(tmp_path):
    """A user's folder with an experiment that is not about survival."""
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "study.yaml").write_text(STUDY)
    return tmp_path


BASE = ("run", "study=study.yaml", "report=false", "replicates=30")


@pytest.fixture
def run(cli, project):
    """`simstudy run` on that study, without workers unless a backend is named."""

    def call(*arguments, code=0):
        named = any(argument.startswith(("backend", "hydra")) for argument in arguments)
        result = cli(*BASE, *([] if named else ["backend=serial"]), *arguments)
        assert result.code == code, result.err
        assert "Traceback" not in result.err
        return result

    return call


@pytest.fixture
def start(project):
    """Start the same command in a process of its own."""
    processes = []

    def call(*arguments):
        command = [sys.executable, "-m", "simstudy", *BASE, *arguments]
        processes.append(subprocess.Popen(command, cwd=project, stderr=subprocess.PIPE, text=True))
        return processes[-1]

    yield call
    for process in processes:
        process.kill()
        process.wait()
        process.stderr.close()


@pytest.fixture
def stored(project):
    """A run's replicate table."""
    return lambda out: pd.read_parquet(project / out / "replicates.parquet")


@pytest.fixture
def contents():
    """Every file of a folder, to show that it was left alone."""
    return lambda folder: {p: p.read_bytes() for p in Path(folder).rglob("[!.]*") if p.is_file()}


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    return wait
