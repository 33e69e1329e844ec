from pathlib import Path

import numpy as np
import pandas as pd

from simstudy import load_study
from simstudy.runner.replicate import seeded


def read(name):
    return pd.read_csv(f"cohort/{name}.csv")


def test_the_files_are_the_first_replicate_of_the_default_study(cli):
    assert cli("simulate", "n=200", "seed=7", "out=cohort").code == 0
    subjects, visits, predictions = map(read, ["subjects", "visits", "predictions"])
    data = load_study("r2_curve", "n=200").experiment.draw(seeded(7, 1, "draw"))

    assert list(subjects) == ["id", "time", "event", "age", "sex", "cv", "uncensored_time"]
    assert list(visits) == ["id", "time", "log_creatinine"]
    np.testing.assert_array_equal(visits.groupby("id").size(), np.floor(subjects["time"]) + 1)
    assert list(predictions)[5:8] == ["cv", "baseline@0", "baseline@0.5"]
    np.testing.assert_allclose(predictions["time"], data.time)
    np.testing.assert_allclose(predictions.filter(like="true_risk@"), data.predictions["true_risk"])


def test_a_predictor_from_the_users_file_joins_the_shipped_ones(cli):
    Path("mine.py").write_text(
        "def by_age(data, rng):\n"
        "    return data.covariates['age'][:, None] / 100 + 0 * data.landmarks\n"
    )
    result = cli("simulate", "n=50", "+predictors.age._target_=mine.by_age", "out=cohort")

    assert result.code == 0, result.err
    predictions = read("predictions")
    np.testing.assert_allclose(predictions["age@0"], predictions["age"] / 100)


def test_predictors_can_be_listed_by_name(cli):
    result = cli("simulate", "n=50", "predictors=[oracle,noisy]", "landmarks=[1]", "out=cohort")

    assert result.code == 0, result.err
    assert list(read("predictions"))[-3:] == ["cv", "oracle@1", "noisy@1"]


def test_bad_input_leaves_no_folder(cli):
    result = cli("simulate", "horizon=-1", "out=cohort")

    assert result.code == 2
    assert "horizon must be a positive time" in result.err
    assert not Path("cohort").exists()
