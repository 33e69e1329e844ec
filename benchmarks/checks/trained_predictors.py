"""Run the studies of trained predictors, and check that intervals and bands cover as they should.

    python -m benchmarks.checks.trained_predictors [CHECK ...] [key=value ...]

The arguments are those of `benchmarks.checks.accuracy_studies`.
"""

import sys
from functools import partial

from benchmarks.checks.accuracy_studies import Findings, Run, bands, bias, main, span
from simstudy.experiments.training.summary import ranking

RUNS = {
    "divat_application": ("study=divat_application",),
    "each": ("study=joint_vs_landmark",),
    "once": ("study=joint_vs_landmark", "training=once", "replicates=500"),
}


def findings(overrides: tuple[str, ...], run: Run) -> Findings:
    summary = run(*overrides)
    cells = summary.groupby("setting", sort=False) if "setting" in summary else [("", summary)]
    for setting, cell in cells:
        yield f"{setting}\n{ranking(cell).round(3).to_string(index=False)}", None
        failed = cell["failure_rate"].max()
        yield f"failed replicates: {failed:.1%}", failed <= 0.005
        rows = cell.query("method == 'adjusted'")
        yield bias(rows)[0], None
        yield f"adjusted pointwise coverage: {span(rows[rows.measure == 'coverage'])}", None
        yield from bands(cell)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], {name: partial(findings, RUNS[name]) for name in RUNS}))
