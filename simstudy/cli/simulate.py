"""``simstudy simulate``: one cohort, as files."""

from pathlib import Path
from typing import Any

from simstudy.experiments.accuracy.predictors import Predictors
from simstudy.simulation import simulate as simulate_tables
from simstudy.tables.write import write_csv


def simulate(
    *,
    scenario: Any,
    n: int,
    seed: int,
    predictors: Predictors,
    landmarks: tuple[float, ...],
    horizon: float | tuple[float, ...],
    out: Path,
) -> None:
    tables = simulate_tables(
        scenario, n, predictors=predictors, landmarks=landmarks, horizon=horizon, seed=seed
    )
    for name, table in tables.items():
        write_csv(table, out / f"{name}.csv")
        print(f"{name}.csv: {len(table):,} rows")
    if "event" in (subjects := tables.get("subjects", ())):
        events = (subjects["event"] > 0).sum()
        print(f"{events:,} subjects had an event, and {1 - events / n:.1%} were censored.")
        if followed := (subjects["time"] == getattr(scenario, "max_follow_up", None)).sum():
            print(f"{followed:,} of the censored reached scenario.max_follow_up without an event.")
    if hasattr(scenario, "side_by_side"):  # a scenario fitted to a real cohort
        from simstudy.report.cohorts import write_comparison_page  # seaborn is slow to import

        write_comparison_page(scenario.side_by_side(seed), out)
