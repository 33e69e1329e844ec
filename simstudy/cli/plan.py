"""``simstudy plan``: the sample size of a validation study."""

from pathlib import Path
from typing import Any

from estimators.inference.intervals import Interval
from simstudy.experiments.accuracy.methods import Scores, Weights
from simstudy.experiments.accuracy.predictors import Predictors
from simstudy.planning.plan import plan as find_size
from simstudy.report.terminal import print_table
from simstudy.tables.write import write_csv


def plan(
    *,
    scenario: Any,
    predictors: Predictors,
    landmarks: tuple[float, ...],
    horizon: float,
    metric: str,
    curve: str | None,
    width: float | None,
    power: float | None,
    simultaneous: bool,
    assurance: float | None,
    interval: Interval,
    level: float,
    weights: Weights,
    covariates: tuple[str, ...],
    replicates: int | None,
    seed: int,
    n_jobs: int,
    out: Path,
) -> None:
    result = find_size(
        scenario,
        predictors=predictors,
        landmarks=landmarks,
        horizon=horizon,
        metric=metric,
        curve=curve,
        width=width,
        power=power,
        simultaneous=simultaneous,
        assurance=assurance,
        method=Scores(interval, level, weights=weights, covariates=covariates),
        replicates=replicates,
        seed=seed,
        n_jobs=n_jobs,
    )
    write_csv(result.summary, out / "plan.csv")
    write_csv(result.landmarks, out / "landmarks.csv")
    if len(result.rounds):
        write_csv(result.rounds, out / "simulations.csv")
    print_table(result.landmarks, f"Each landmark at n = {result.n:,}")
    print("\n".join(result.sentences))

    from simstudy.report.plan import write_plan_page  # seaborn is slow to import

    write_plan_page(result, out)
