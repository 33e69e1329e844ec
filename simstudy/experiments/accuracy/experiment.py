"""The experiment behind every study of PE, R2, AUC and calibration."""

import io
import math
import pickle
import warnings
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any

import numpy as np
import pandas as pd

from estimators.errors import InputError
from simstudy.experiments.accuracy.data import AccuracyData, accuracy_data
from simstudy.experiments.accuracy.estimands import Estimands
from simstudy.experiments.accuracy.methods import Scores
from simstudy.experiments.accuracy.predictors import Predictors, named_predictors
from simstudy.experiments.accuracy.truth import TrueAccuracy, true_accuracy
from simstudy.runner.experiment import Prepared
from simstudy.runner.streams import substream
from simstudy.scenarios.cohort import Cohort, Scenario, check_size, simulate_cohort

MAX_RISKS = 250_000_000
"""Subjects x landmarks x horizons x predictors in one cohort: 2 GB for each copy."""
PILOT_SUBJECTS = 40_000
REFERENCE_N = 4_000
REFERENCE_REPLICATES = 1_000


@dataclass(frozen=True, eq=False)
class AccuracyExperiment:
    """Validation cohorts with predicted risks, whose true accuracy is known.

    The error of each true value is at most ``tolerance``. It is also kept under a third of the
    Monte Carlo SE of the bias over 1,000 replicates of 4,000 subjects, or of ``n`` if larger.
    """

    scenario: Scenario
    n: int
    predictors: Predictors
    estimands: Estimands
    tolerance: float = 1e-4

    def __post_init__(self) -> None:
        if not isinstance(self.scenario, Scenario):
            raise InputError(
                "Predictions need a scenario with known risks, such as divat or competing. Your "
                "own needs the methods subjects, outcomes, survival and risk."
            )
        check_size(self.n)
        windows = len(self.estimands.times) * len(self.estimands.horizons)
        risks = self.n * windows * len(named_predictors(self.predictors))
        if risks > MAX_RISKS:
            raise InputError(
                f"{risks:,} predicted risks in one cohort is past the limit of {MAX_RISKS:,}. "
                "Lower n, or use fewer landmarks or predictors."
            )

    @property
    def keys(self) -> list[str]:
        return self.estimands.keys

    @property
    def axis(self) -> str:
        return "landmark"

    def prepare(self, rng: np.random.Generator) -> Prepared:
        truth, shares = _remembered(replace(self, n=max(self.n, REFERENCE_N)), rng)
        counts = ["n_at_risk", "n_events", "n_censored"]
        tables = {
            "windows": shares.assign(**{name: self.n * shares[name] for name in counts}),
            "true_split": truth.split.copy(),
        }
        if truth.target_gap is not None:
            tables["target_gap"] = truth.target_gap.copy()
        if hasattr(self.scenario, "side_by_side"):  # a scenario fitted to a real cohort
            tables["real_and_simulated"] = self.scenario.side_by_side(rng).summary
        return Prepared(truth.curves.copy(), tables=tables)

    def draw(self, rng: np.random.Generator) -> AccuracyData:
        return self.simulate(rng, self.estimands.times[-1] + self.estimands.horizons[-1])

    def simulate(self, rng: np.random.Generator, visits_until: float = math.inf) -> AccuracyData:
        """As `draw`, but with the visits after the last window too."""
        cohort = simulate_cohort(self.scenario, self.n, rng, visits_until=visits_until)
        predictors = named_predictors(self.predictors)
        return accuracy_data(self.scenario, cohort, predictors, self.estimands, rng)


def window_shares(cohort: Cohort, estimands: Estimands) -> pd.DataFrame:
    """The shares of a cohort at risk, with the event, and censored in each window."""
    time, event = cohort.outcomes.time, cohort.outcomes.event
    rows = []
    for horizon in estimands.horizons:
        for landmark in estimands.times:
            inside = (time > landmark) & (time <= landmark + horizon)
            note = ""
            if not (time > landmark).any():
                note = f"nobody is at risk: follow-up ends by {time.max():.3g}"
            elif not (time > landmark + horizon).any() and event[time.argmax()] == 0:
                note = f"nobody is followed past the window: follow-up ends by {time.max():.3g}"
            elif not (inside & (event == 1)).any():
                note = "next to no events"
            rows.append(
                {
                    "landmark": landmark,
                    "horizon": horizon,
                    "n_at_risk": np.mean(time > landmark),
                    "n_events": np.mean(inside & (event == 1)),
                    "n_censored": np.mean(inside & (event == 0)),
                    "note": note,
                }
            )
    return pd.DataFrame(rows)


def _truth_and_shares(
    experiment: AccuracyExperiment, rng: np.random.Generator
) -> tuple[TrueAccuracy, pd.DataFrame]:
    """A large pilot cohort gives the expected counts, and how precise the truth has to be."""
    estimands, keys = experiment.estimands, experiment.keys
    pilot = replace(experiment, n=PILOT_SUBJECTS).draw(substream(rng, "pilot"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # a study may reverse a predictor on purpose
        scores = pd.DataFrame(Scores(interval="wald")(pilot, substream(rng, "pilot scores")))
    bias_mcse = scores["se"] * math.sqrt(PILOT_SUBJECTS / (experiment.n * REFERENCE_REPLICATES))
    wanted = scores[keys].assign(wanted=bias_mcse / 3)
    truth = true_accuracy(
        experiment.scenario,
        experiment.predictors,
        estimands,
        rng=rng,
        tolerance=experiment.tolerance,
        wanted_se=lambda curves: curves.merge(wanted, how="left", on=keys)["wanted"],
    )
    return truth, window_shares(pilot.cohort, estimands)


_latest: dict[bytes, tuple[TrueAccuracy, pd.DataFrame]] = {}


def _remembered(
    experiment: AccuracyExperiment, rng: np.random.Generator
) -> tuple[TrueAccuracy, pd.DataFrame]:
    """Spare the cells of a sweep from computing the same truth again."""
    buffer = io.BytesIO()
    pickler = _ShippedPickler(buffer)
    pickler.fast = True  # equal values give equal bytes, whether or not they are one object
    try:
        pickler.dump((experiment, rng.bit_generator.seed_seq))
    except (pickle.PicklingError, TypeError, ValueError):
        return _truth_and_shares(experiment, rng)
    key = buffer.getvalue()
    if key not in _latest:
        if len(_latest) >= 32:
            del _latest[next(iter(_latest))]
        _latest[key] = _truth_and_shares(experiment, rng)
    return _latest[key]


class _ShippedPickler(pickle.Pickler):
    """Refuses users' code, which can change within a session while keeping its name."""

    def reducer_override(self, obj: Any) -> Any:
        packages = ("simstudy", "estimators", "numpy", "builtins", "copyreg")
        if isinstance(obj, type | FunctionType) and obj.__module__.split(".")[0] not in packages:
            raise pickle.PicklingError(obj)
        return NotImplemented
