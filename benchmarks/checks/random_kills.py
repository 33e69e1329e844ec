"""Kill the default study at random moments until it ends, and compare it with a straight run.

python -m benchmarks.checks.random_kills [rounds]
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

RUN = (sys.executable, "-m", "simstudy", "run", "-m", "n=200,400", "replicates=400", "n_jobs=2")
COMPARED = ("summary.csv", "n=200/replicates.parquet", "n=400/replicates.parquet")


def attempt(out: Path, seconds: float, stop: str) -> bool:
    """Whether the run ended before it was stopped. No worker may be left either way."""
    process = psutil.Popen([*RUN, f"out={out}"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    try:
        status = process.wait(seconds)
    except psutil.TimeoutExpired:
        workers = process.children(recursive=True)
        getattr(process, stop)()
        process.wait(30)
        left = psutil.wait_procs(workers, 10)[1]
        if any(worker.status() != psutil.STATUS_ZOMBIE for worker in left):
            sys.exit(f"Workers outlived their parent: {left}")
        return False
    if status:
        sys.exit(process.stderr.read().decode())
    return True


def main(rounds: int = 5) -> None:
    rng, stops = random.Random(1), 0
    with tempfile.TemporaryDirectory() as name:
        straight = Path(name, "straight")
        start = time.monotonic()
        attempt(straight, 3600, "kill")
        whole = time.monotonic() - start
        for number in range(rounds):
            out, reach = Path(name, str(number)), whole / 3
            while not attempt(out, rng.uniform(0, reach), rng.choice(["kill", "terminate"])):
                stops, reach = stops + 1, reach * 1.15
            for file in COMPARED:
                if (out / file).read_bytes() != (straight / file).read_bytes():
                    sys.exit(f"{file} differs in round {number}")
    print(f"{rounds} sweeps, stopped {stops} times in all, equal the straight one byte for byte.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
