"""Splitting and training, as a validation and a study both do them."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

import numpy as np

from estimators.errors import InputError
from estimators.prediction.interface import Learner, RiskModel, Training
from simstudy.config.build import describe_error


def training_size(n: int, fraction: float) -> int:
    """How many of ``n`` subjects train."""
    if not (0 < fraction < 1 and 0 < round(n * fraction) < n):
        raise InputError(
            f"training_fraction={fraction:g} must leave some of the {n:,} subjects for training "
            "and some for validation."
        )
    return round(n * fraction)


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Name the culprit in whatever goes wrong inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{culprit}: {error}") from error
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(f"{culprit} failed. {describe_error(error)}") from error


def train(name: str, learner: Learner, training: Training, rng: np.random.Generator) -> RiskModel:
    """Fit a predictor to its own copy of the cohort, so that it cannot disturb the others."""
    with blaming(f"Predictor '{name}'"):
        model = learner.fit(deepcopy(training), rng)
        if not isinstance(model, RiskModel):
            raise InputError(
                "its fit must return an object with the method "
                "predict_risk(subjects, visits, landmarks, horizon)."
            )
    return model
