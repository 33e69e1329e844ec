"""Run the studies of trained predictors, and check that intervals and bands cover as they should.

    python -m benchmarks.checks.trained_predictors [key=value ...]

Each key=value, such as n_jobs=1, goes to every run; out=DIR keeps the runs.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.checks.accuracy_studies import Findings, bands, bias, runner, span
from simstudy.experiments.training.summary import ranking

RUNS = {
    "divat_application": ("study=divat_application", "replicates=1000"),
    "each": ("study=joint_vs_landmark", "replicates=500"),
    "once": ("study=joint_vs_landmark", "training=once", "replicates=1000"),
}


def findings(summary: pd.DataFrame) -> Findings:
    failed = summary["failure_rate"].max()
    yield f"failed replicates: {failed:.1%}", failed <= 0.005
    rows = summary.query("method == 'adjusted'")
    yield bias(rows)[0], None
    yield f"adjusted pointwise coverage: {span(rows[rows.measure == 'coverage'])}", None
    yield from bands(summary)


def main(arguments: list[str]) -> int:
    settings = dict(text.split("=", 1) for text in arguments)
    misses = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(settings.pop("out", scratch))
        for name, overrides in RUNS.items():
            run = runner(folder / name, [f"{key}={value}" for key, value in settings.items()])
            summary = run(*overrides)
            cells = (
                summary.groupby("setting", sort=False) if "setting" in summary else [("", summary)]
            )
            for setting, rows in cells:
                print(name, setting)
                print(ranking(rows).round(3).to_string(index=False))
                for text, met in findings(rows):
                    misses += met is not None and not met
                    print(
                        f"  {'' if met is None else 'ok' if met else 'MISS':4} {text}", flush=True
                    )
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
