import numpy as np
import pandas as pd
import pytest

from estimators import JointModel, fit_joint_model
from simstudy.examples import load_example

PBC = ("subjects=example:pbc_subjects", "visits=example:pbc_visits")


@pytest.fixture(scope="module")
def pbc():
    return load_example("pbc_subjects"), load_example("pbc_visits")


@pytest.fixture(scope="module")
def fit(pbc):
    return fit_joint_model(*pbc, "log_bili ~ age + time", "age + drug")


def test_fit_reads_files_with_their_own_names_and_saves_a_model(cli, pbc, fit, tmp_path):
    subjects, visits = pbc
    names = {"id": "patient", "time": "futime", "event": "status"}
    subjects.rename(columns=names).to_csv("people.csv", sep=";", decimal=",", index=False)
    visits = visits.assign(bili=np.exp(visits["log_bili"]))
    visits.rename(columns={"id": "patient", "time": "year"}).to_csv("lab.csv", index=False)

    result = cli(
        "fit", "model=joint", "subjects=people.csv", "visits=lab.csv", "out=fit",
        "marker=log(bili) ~ age + time", "hazard=age + drug", "visit_columns.time=year",
        "columns={id:patient,time:futime,event:status}",
    )  # fmt: skip

    assert result.code == 0, result.err
    written = pd.read_csv("fit/coefficients.csv", index_col="term")
    pd.testing.assert_frame_equal(written, fit.coefficients, rtol=1e-6)
    saved = JointModel.load("fit/model.json").predict_risk(subjects, visits, [2], 3)
    np.testing.assert_allclose(saved, fit.model.predict_risk(*pbc, [2], 3), atol=1e-8)
    page = (tmp_path / "fit" / "report.html").read_text(encoding="utf-8")
    assert "alpha_slope" in page
    assert page.count("<img") == 2


def test_a_failed_fit_saves_no_model(cli, tmp_path):
    result = cli("fit", "model=joint", *PBC, "marker=log_bili ~ time", "random=1", "out=fit")
    assert result.code == 2
    assert "alpha_slope cannot be estimated" in result.err
    assert not (tmp_path / "fit" / "model.json").exists()


def test_the_problems_of_both_files_are_named_at_once(cli):
    result = cli("fit", "model=joint", *PBC, "marker=log_bil ~ agee + time")
    assert result.code == 2
    assert "Did you mean 'age'" in result.err
    assert "Did you mean 'log_bili'" in result.err


def test_predictions_are_empty_once_follow_up_has_ended(cli, pbc, fit):
    fit.model.save("model.json")

    result = cli("predict", "source=model.json", *PBC, "landmarks=[1,2.5]", "horizon=3", "out=p")

    assert result.code == 0, result.err
    expected = fit.model.predict_risk(*pbc, [1, 2.5], 3)
    expected[pbc[0][["time"]].to_numpy() <= [1, 2.5]] = np.nan
    np.testing.assert_allclose(pd.read_csv("p/predictions.csv")[["joint@1", "joint@2.5"]], expected)


def test_new_subjects_need_no_outcome(cli, fit, tmp_path):
    fit.model.save("model.json")
    subjects = pd.DataFrame({"id": ["007", "8"], "age": [50, 60], "drug": [0, 1]})
    visits = pd.DataFrame({"id": "007", "time": [0, 1], "log_bili": [0.5, 1.5]})
    subjects.to_csv("new.csv", index=False)
    visits.to_csv("lab.csv", index=False)
    common = "predict", "source=model.json", "subjects=new.csv", "visits=lab.csv", "horizon=3"

    result = cli(*common, "landmarks=2", "intervals=true", "plot=[007]", "out=p")

    assert result.code == 0, result.err
    assert "1 of the subjects had no visit" in result.err
    pd.testing.assert_frame_equal(
        pd.read_csv("p/intervals.csv", dtype={"id": str}),
        fit.model.predict_intervals(subjects, visits, [2], 3),
        check_dtype=False,
    )
    assert (tmp_path / "p" / "figures" / "subject_007.png").exists()
    assert "not among the subjects: 9" in cli(*common, "landmarks=2", "plot=9").err
