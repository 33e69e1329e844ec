"""What the benchmarks share: a row of results, clocks, a memory gauge and a way to call R."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).resolve().parents[1]
PEERS = ROOT / "benchmarks" / "peers"


@dataclass(frozen=True)
class Row:
    """One job at one size.

    ``target`` is the wanted ratio of the peer's time to ours. A row that checks something else,
    such as memory, says so in ``note`` and sets ``met``.
    """

    job: str
    size: str
    seconds: float | None
    peer: str = ""
    peer_seconds: float | None = None
    target: float | None = None
    note: str = ""
    met: bool | None = None


def median_time(job: Callable[[], object], *, budget: float = 1.0, most: int = 200) -> float:
    """Median seconds of repeated calls, after one that compiles and fills caches."""
    job()
    times: list[float] = []
    while not times or (len(times) < most and sum(times) < budget * (3 if len(times) < 3 else 1)):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure_process(
    *command: object, env: dict[str, str] | None = None, gauge: bool = True
) -> tuple[float, float]:
    """Seconds and peak gigabytes of a command with its workers, run in an empty folder.

    The memory gauge takes a few percent of a core, so turn it off to time a job on all of them.
    """
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **(env or {})}
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [str(part) for part in command],
            cwd=folder,
            env=environment,
            stdout=output,
            stderr=output,
        )
        while True:
            try:
                status = process.wait(0.05 if gauge else None)
                break
            except psutil.TimeoutExpired:
                peak = max(peak, _resident(process))
        seconds = time.perf_counter() - start
        if status:
            output.seek(0)
            raise RuntimeError(f"{command} failed:\n{output.read().decode()}")
    return seconds, peak / 1e9


def _resident(process: psutil.Process) -> int:
    try:
        return sum(p.memory_info().rss for p in (process, *process.children(recursive=True)))
    except psutil.Error:
        return 0


def command_time(*arguments: object) -> float:
    """Seconds of ``simstudy ...`` in a new process, with compiled code already cached."""
    command = (sys.executable, "-m", "simstudy", *arguments)
    first = measure_process(*command)[0]
    return first if first > 30 else min(first, measure_process(*command)[0])


def peak_memory(code: str) -> float:
    """Peak gigabytes of a new Python process that runs this code."""
    return measure_process(sys.executable, "-c", code)[1]


def run_r(script: str, *arguments: object) -> Any:
    """The JSON that a script in ``peers/`` prints, or None on a machine without R."""
    local = ROOT / ".renv" / "bin" / "Rscript"
    rscript = os.environ.get("RSCRIPT") or (local if local.exists() else shutil.which("Rscript"))
    if not rscript:
        return None
    command = [str(part) for part in (rscript, PEERS / script, *arguments)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout)
