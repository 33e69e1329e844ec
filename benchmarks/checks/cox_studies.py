"""Run the Cox studies in full, and check that each shows what theory says.

    python -m benchmarks.checks.cox_studies [CHECK ...] [key=value ...]

The arguments are those of `benchmarks.checks.accuracy_studies`.
"""

import sys

import pandas as pd

from benchmarks.checks.accuracy_studies import Findings, Run, bias, main, rate, span
from simstudy import load_study


def recovery(rows: pd.DataFrame, nominal: set[str]) -> Findings:
    """The methods in `nominal` must cover at 95%, and the others must not."""
    for method, own in rows.groupby("method", sort=False):
        yield f"{method}: {bias(own)[0]}; failures {own['failure_rate'].max():.1%}", None
        text, met = rate(f"{method} coverage", own.query("measure == 'coverage'"), 0.95)
        yield text, met == (method in nominal)


def immortal_time(run: Run) -> Findings:
    rows = run("study=immortal_time")
    yield from recovery(rows, {"start_stop"})
    table = rows.query("term == 'transplant'").pivot(index="method", columns="measure")["value"]
    for method, row in table.iterrows():
        text = f"{method}, transplant: mean {row['mean']:.3f}, rejects {row['rejection_rate']:.1%}"
        yield text, row["mean"] < -0.7 if method == "ever_treated" else None


def cox_recovery(run: Run) -> Findings:
    yield from recovery(run("study=cox_recovery"), {"partial", "robust", "full"})


def recurrent_events(run: Run) -> Findings:
    yield from recovery(run("study=recurrent_events"), {"robust"})


def cox_selection(run: Run) -> Findings:
    rows = run("study=cox_selection")
    effects = pd.Series(load_study("cox_selection").experiment.scenario.coefficients)
    for method, own in rows.groupby("method", sort=False):
        chosen = own[own["measure"].str.contains("selected")].set_index("term")["value"]
        true, false = chosen[effects != 0].mean(), chosen[effects == 0].mean()
        error = (own.query("measure == 'rmse'")["value"] ** 2).mean() ** 0.5
        text = f"{method} selects {true:.1%} of true and {false:.1%} of null terms"
        yield f"{text}; RMSE {error:.3f}", true > false


def ph_test(run: Run) -> Findings:
    rows = run("study=ph_test").query("measure == 'rejection_rate'")
    trend = rows["scenario.hazard.trends.x"]
    for method, own in rows.groupby("method", sort=False):
        null = (trend[own.index] == 0) | (own["term"] == "z")
        yield rate(f"{method} size", own[null], 0.05)
        power = own[~null & (own["term"] == "x")]
        yield f"{method} power: {span(power)}; failures {own['failure_rate'].max():.1%}", None


CHECKS = (immortal_time, cox_recovery, recurrent_events, cox_selection, ph_test)

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], {check.__name__: check for check in CHECKS}))
