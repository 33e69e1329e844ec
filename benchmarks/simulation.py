"""Simulating cohorts, their true values, and planning a size. None of these has a peer."""

from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Row, command_time, median_time
from simstudy import load_study, plan, simulate, simulate_cohort, true_accuracy

SIZES = (1_373, 100_000)


def rows() -> Iterator[Row]:
    for study, name in [("r2_curve", "divat"), ("competing_risks", "competing")]:
        experiment = load_study(study).experiment
        scenario = experiment.scenario
        for n in SIZES:
            size = f"{name}, n = {n:,}"
            yield Row(
                "`simulate_cohort`", size, median_time(partial(simulate_cohort, scenario, n, 1))
            )
            seconds = median_time(partial(simulate, scenario, n))
            yield Row("`simulate`", size, seconds, note="2 predictors, 11 landmarks, as tables")
        job = partial(true_accuracy, scenario, experiment.predictors, experiment.estimands)
        result = job()
        note = f"{result.points:,} points; largest SE {result.curves['truth_se'].max():.0e}"
        yield Row("`true_accuracy`", f"{name}, 110 values", median_time(job, most=3), note=note)

    divat = load_study("r2_curve").experiment
    design = {"landmarks": divat.estimands.landmarks, "horizon": 5, "progress": False}
    for size, target in [
        ("formula only", {"width": 0.25, "replicates": 0}),
        ("width 0.25, confirmed", {"width": 0.25}),
        ("power 0.8, confirmed", {"power": 0.8}),
    ]:
        job = partial(plan, divat.scenario, **design, **target)
        yield Row("`plan`", size, median_time(job, most=1))

    for n in SIZES:
        yield Row("`simstudy simulate`", f"n = {n:,}", command_time("simulate", f"n={n}"))
    yield Row("`simstudy plan`", "width 0.25", command_time("plan", "width=0.25", "n_jobs=1"))
