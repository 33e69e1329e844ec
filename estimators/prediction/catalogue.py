"""The shipped predictors by name, from the simplest to the joint model."""

from collections.abc import Mapping

from estimators.prediction.interface import Learner
from estimators.prediction.joint import Joint
from estimators.prediction.rivals import BaselineCox, LastValue, Supermodel, TwoStage

LEARNERS: Mapping[str, Learner] = {
    "baseline_cox": BaselineCox(),
    "last_value": LastValue(),
    "supermodel": Supermodel(),
    "two_stage": TwoStage(),
    "joint": Joint(),
}
