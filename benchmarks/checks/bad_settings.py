"""Give every key of every command bad values, under a memory cap where the system has one.

    python -m benchmarks.checks.bad_settings [word]

Each outcome must be a result or a short refusal: never a traceback, a stall, exhausted memory or a
run in which every replicate fails. Jobs past a size limit must be refused within seconds. A word
keeps the commands that contain it, and "limits" those jobs alone.
"""

import contextlib
import io
import os
import shlex
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import yaml

from simstudy.cli.main import execute

RUN = "run replicates=1 backend=serial report=false"
DATA = Path(__file__).resolve().parents[2] / "tests" / "data"
TABLES = "subjects=example:pbc_subjects visits=example:pbc_visits"
COHORT = f"{TABLES} 'marker=log_bili ~ time' hazard=age"
COMMANDS = [
    f"{RUN} n=200 landmarks=[0,2] tolerance=0.01",
    *(
        f"simulate n=50 landmarks=[0,2] {choice}"
        for choice in (
            "",
            "scenario=competing",
            "scenario=covariate_dropout",
            "scenario=marker_dropout",
            "scenario.hazard.baseline=piecewise",
            "scenario.hazard.baseline=gompertz",
        )
    ),
    "simulate scenario=transplant",
    "simulate scenario=monetization n=100",
    *(f"{RUN} study={name}" for name in ("immortal_time", "recurrent_events", "cox_selection")),
    "evaluate data=example:pbc_predictions horizon=5",
    "fit model=cox data=example:heart 'formula=age + surgery'",
    f"fit model=joint {COHORT}",
    f"validate {COHORT} landmarks=[1,2] horizon=3",
    f"predict source='{DATA / 'joint' / 'model_v1.json'}' {TABLES} landmarks=[1] horizon=3",
    f"report source='{DATA / 'performance' / 'replicates.csv'}' truth=0.5 measures=[bias]",
    "plan width=0.5 landmarks=[1] replicates=10 n_jobs=1",
]
MANY = ",".join(str(k / 100) for k in range(1, 1002))
OVERSIZED = [
    "run replicates=10000001",
    "run n=10000001",
    "run n_jobs=1025",
    "run -m n=range(100,201) seed=range(1,101)",
    "simulate n=10000001",
    "simulate n=5000000 scenario.visits.every=0.01",
    f"simulate landmarks=[{MANY}]",
    "simulate scenario=monetization n=1000000000",
    "simulate scenario=many_covariates n=1000000 scenario.features.count=100000",
    "evaluate data=example:pbc_predictions horizon=5 draws=1000000000000",
    "fit model=cox data=example:heart 'formula=ns(age, 101)'",
    "fit model=cox data=example:heart 'formula=ns(age,50):ns(year,50):bs(age,50)'",
    f"fit model=joint {COHORT} 'random=ns(time, 4)'",
    f"validate {COHORT} landmarks=[{MANY}] horizon=3",
    "plan width=0.0001",
]
BAD = ("-1", "0", "1e12", "nan", "abc", "null", "[]", "[1,1]", "{a:1}")
SECONDS, MEMORY = 60, 6 * 2**30


class Stalled(BaseException):
    pass


def outcome(arguments: list[str]) -> tuple[int | str, str]:
    output = io.StringIO()
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
    ):
        try:
            with time_limit():
                return execute(arguments), output.getvalue()
        except (Exception, Stalled):
            return "traceback", traceback.format_exc(-2)


@contextlib.contextmanager
def time_limit():
    alarm = getattr(signal, "alarm", lambda seconds: None)
    alarm(SECONDS)
    try:
        yield
    finally:
        alarm(0)


def leaves(node, prefix=""):
    for key, value in node.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, f"{prefix}{key}.")
        elif not key.startswith("_") and key != "out":
            yield f"{prefix}{key}"


def stall(*_):
    raise Stalled


def main(word: str = "") -> None:
    if os.name == "posix":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
        signal.signal(signal.SIGALRM, stall)
    warnings.simplefilter("ignore")
    counts, seen = Counter(), set()
    for command in OVERSIZED if word in ("", "limits") else ():
        start = time.perf_counter()
        status, text = outcome(shlex.split(command))
        seconds = time.perf_counter() - start
        counts["refused" if status == 2 and seconds < 10 else "faults"] += 1
        print(
            f"{seconds:4.1f} s  simstudy {command[:70]}\n        {text.strip()[-200:]}", flush=True
        )
    for command in (command for command in COMMANDS if word in command):
        arguments = shlex.split(command)
        status, text = outcome([*arguments, "--cfg"])
        if status:
            sys.exit(f"{command}: {text}")
        for key in leaves(yaml.safe_load(text)):
            # The experiment repeats the top-level keys, and commands share the scenarios' keys.
            identity = key if key.startswith("scenario.") else (arguments[0], key)
            if identity in seen or key.startswith("experiment.") or key in ("title", "aims"):
                continue
            seen.add(identity)
            for value in BAD:
                status, text = outcome([*arguments, f"{key}={value}"])
                kind = {0: "ran", 2: "refused"}.get(status, "faults")
                counts[kind] += 1
                if kind == "faults":
                    print(f"simstudy {command} {key}={value}\n{text[-500:]}", flush=True)
    print(dict(counts))
    sys.exit(bool(counts["faults"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
