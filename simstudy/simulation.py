"""One simulated cohort, as tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from estimators.errors import InputError
from simstudy.experiments.accuracy.estimands import Estimands
from simstudy.experiments.accuracy.experiment import AccuracyExperiment
from simstudy.experiments.accuracy.predictors import Predictors
from simstudy.runner.streams import stream
from simstudy.scenarios.cohort import check_size


def simulate(
    scenario: Any,
    n: int,
    *,
    predictors: Predictors = ("baseline", "true_risk"),
    landmarks: Sequence[float] = tuple(np.linspace(0, 5, 11).tolist()),
    horizon: float | tuple[float, ...] = 5.0,
    seed: int = 1,
) -> dict[str, pd.DataFrame]:
    """Simulate the cohort that the first replicate of a study with this seed draws.

    Returns the tables ``subjects``, ``visits`` and ``predictions``. A scenario with a method
    ``tables(n, rng)``, such as a counting process, gives its own tables and no predictions.
    """
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")
    check_size(n)
    rng = stream(seed, 1, "draw")
    if hasattr(scenario, "tables"):
        return dict(scenario.tables(n, rng))
    experiment = AccuracyExperiment(scenario, n, predictors, Estimands(tuple(landmarks), horizon))
    return experiment.simulate(rng).tables()
