"""The runner hands `Scores` the drawn data without a copy."""

import pickle

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from simstudy import Scores, load_study, run_study

SMALL = ("n=300", "landmarks=[1,2]", "tolerance=0.01")


@pytest.mark.parametrize(
    "method",
    [
        Scores(),
        Scores(weights="known"),
        Scores(weights="stratified", covariates=("cv",)),
        Scores(weights="doubly_robust", covariates=("age",), outcome_covariates=("true_risk",)),
    ],
    ids=lambda method: method.weights,
)
def test_scores_leave_the_data_alone(method):
    data = load_study("r2_curve", *SMALL).experiment.draw(np.random.default_rng(1))

    def content():
        return pickle.dumps((data.time, data.event, data.predictions, data.covariates))

    before = content()
    method(data, np.random.default_rng(2))
    assert content() == before


class Halving(Scores):
    def __call__(self, data, rng):
        data.predictions["true_risk"] /= 2
        return super().__call__(data, rng)


def test_a_subclass_still_gets_its_own_copy():
    experiment = load_study("r2_curve", *SMALL).experiment

    def plain(methods):
        result = run_study(experiment, methods, replicates=2, backend="serial", progress=False)
        return result.replicates.query("method == 'plain'").reset_index(drop=True)

    assert_frame_equal(plain({"first": Halving(), "plain": Scores()}), plain({"plain": Scores()}))
