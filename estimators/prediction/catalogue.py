"""The shipped predictors by name, from the simplest to the joint model."""

from estimators.prediction.interface import Learner
from estimators.prediction.joint import Joint
from estimators.prediction.rivals import BaselineCox, LastValue, Supermodel, TwoStage


def shipped_learners(joint: Joint) -> dict[str, Learner]:
    """Two-stage landmarking gets the random effects of `joint`, so that they compare fairly."""
    return {
        "baseline_cox": BaselineCox(),
        "last_value": LastValue(),
        "supermodel": Supermodel(),
        "two_stage": TwoStage(random=joint.random),
        "joint": joint,
    }


LEARNERS = shipped_learners(Joint())
