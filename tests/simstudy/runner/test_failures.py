import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from estimators import InputError
from simstudy import Study, replay, run_study


def bad(how):
    return "+methods.bad._target_=mine.misbehave", f"+methods.bad.how={how}"


def troubled(run):
    """The replicates in which `misbehave` misbehaves."""
    run("out=raised", "replicates=20", *bad("raise"))
    return pd.read_csv("raised/failures.csv")


def test_exceptions_are_recorded_counted_and_never_redrawn(run, stored):
    failures = troubled(run)
    table, summary = stored("raised"), pd.read_csv("raised/summary.csv")

    assert 0 < len(failures) < 20
    assert set(failures["error"]) == {"ZeroDivisionError: too large"}
    assert failures["traceback"].str.contains("misbehave").all()
    estimates = table.pivot(index="replicate", columns="method", values="estimate")
    assert list(estimates.index[estimates["bad"].isna()]) == list(failures["replicate"])
    assert (estimates["bad"] - estimates["mean"]).abs().max() == 0
    bias = summary[summary["measure"] == "bias"].set_index("method")
    assert bias.loc["bad", "replicates"] == 20 - len(failures)
    assert bias["failure_rate"].to_dict() == {"mean": 0, "noisy": 0, "bad": len(failures) / 20}


def test_a_failed_draw_is_recorded_once_and_counts_against_every_method(run):
    expected = list(troubled(run)["replicate"])
    run("out=a", "replicates=20", "+experiment.broken=true")
    failures = pd.read_csv("a/failures.csv")
    assert list(failures["replicate"]) == expected
    assert set(failures["method"]) == {"draw"}
    assert set(pd.read_csv("a/summary.csv")["failure_rate"]) == {len(expected) / 20}


@pytest.mark.parametrize(
    ("how", "extra", "error"),
    [("crash", "n_jobs=1", "Crashed"), ("hang", "time_limit=1", "time limit")],
)
def test_a_crash_or_a_stall_that_repeats_is_a_failure(run, stored, how, extra, error):
    first = troubled(run)["replicate"][0]
    run("out=a", f"replicates={first}", "backend=local", extra, *bad(how))

    failures = pd.read_csv("a/failures.csv")
    assert failures[["replicate", "method"]].values.tolist() == [[first, "bad"]]
    assert error in failures["error"][0]
    assert_frame_equal(stored("a"), stored("raised").query("replicate <= @first"), check_exact=True)


def test_work_lost_with_a_worker_is_rerun(run, stored, project):
    run("out=a", "backend=local", "n_jobs=2", *bad("once"))
    run("out=b", *bad("none"))
    assert (project / "crashed").exists()
    assert_frame_equal(stored("a"), stored("b"), check_exact=True)


class Curve:
    keys = ("name", "at")
    axis = "at"

    def prepare(self, rng):
        return pd.DataFrame({"name": "f", "at": [0, 0.3, np.nan], "truth": [1.0, 2.0, 3.0]})

    def draw(self, rng):
        return {"x": rng.normal(size=4), "matrix": np.eye(2), "size": 4}


def returning(table):
    methods = {"mine": lambda data, rng: table}
    return run_study(Curve(), methods, replicates=2, backend="serial", progress=False)


def test_truth_joins_on_numbers_as_floats_and_on_missing_keys():
    table = pd.DataFrame({"name": "f", "at": [np.nan, 0.1 + 0.2, 0], "estimate": 0.0})
    assert list(returning(table).replicates["truth"]) == [3, 2, 1] * 2


def test_a_method_may_bring_its_own_truth_and_keys():
    rows = returning({"name": "g", "at": 7, "estimate": 5, "truth": 4, "selected": True}).summary
    assert rows.set_index("measure")["value"][["bias", "selected"]].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (None, "returned None"),
        ({"name": "f", "estimate": 1}, "lacks at"),
        ({"name": "f", "at": 0, "se": 1}, "lacks estimate"),
        ({"name": "f", "at": 0, "estimate": 1, "lower": 0}, "lacks upper"),
        ({"name": "f", "at": 0, "estimate": "one"}, "must hold numbers"),
        ({"name": "f", "at": [0, 0.3], "estimate": [1, 2, 3]}, "equally long"),
        ({"name": "f", "at": [0, 0.0], "estimate": 1}, r"repeats \(name=f, at=0.0\)"),
        ({"name": "F", "at": 0, "estimate": 1}, r"truth has no \(name=F"),
    ],
)
def test_a_malformed_table_is_explained(table, message):
    with pytest.raises(InputError, match=f"Method 'mine', replicate 1: .*{message}"):
        returning(table)


def test_warnings_are_counted_and_a_method_without_results_is_still_listed():
    def grumble(data, rng):
        warnings.warn("hmm", stacklevel=1)
        raise SystemExit(3)

    result = run_study(Curve(), {"g": grumble}, replicates=3, backend="serial", progress=False)
    assert result.warnings.values.tolist() == [["g", "UserWarning: hmm", 3, 1]]
    assert result.summary[["measure", "value"]].values.tolist() == [["failure_rate", 1.0]]


def test_any_data_can_be_replayed_as_tables():
    tables = replay(Study(Curve(), {"a": print}), 3).tables()
    assert {name: table.shape for name, table in tables.items()} == {
        "matrix": (2, 2),
        "data": (4, 1),
        "data_2": (1, 1),
    }
