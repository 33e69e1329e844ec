"""``simstudy evaluate`` from the file to the report."""

import numpy as np
import pandas as pd
import pytest

from estimators import CoxCensoring, DoublyRobust, KaplanMeierCensoring, dynamic_accuracy
from simstudy.evaluation import evaluate
from simstudy.report.page import Page
from tests.estimators.accuracy.cases import DATA, rows, simulate

COX_CASE = DATA / "cox-censoring" / "input.csv"


@pytest.fixture
def undrawn(monkeypatch):
    """Build the figures but do not render them, which is the slow part."""
    monkeypatch.setattr(Page, "figure", lambda *_: None)


def test_the_example_gives_rs_numbers_and_a_report(cli, tmp_path):
    result = cli("evaluate", "data=example:pbc_predictions", "horizon=5", "landmarks=[3]", "out=o")

    assert result.code == 0, result.err
    assert "0.871 [0.804, 0.918]" in result.out
    scores = pd.read_csv(tmp_path / "o" / "scores.csv")
    expected = pd.read_csv(DATA / "pbc" / "expected.csv").query("landmark == 3")
    both = expected.merge(scores, on=["metric", "model"], how="left")
    np.testing.assert_allclose(both["estimate_y"], both["estimate_x"], atol=1e-10)
    assert (tmp_path / "o" / "report.html").read_text(encoding="utf-8").count("<img") == 6


@pytest.mark.parametrize(
    ("overrides", "build"),
    [
        (["censoring=cox", "censoring.covariates=[x1,X2]"], CoxCensoring),
        (["censoring=stratified", "censoring.strata=x2"], lambda x: KaplanMeierCensoring(x["x2"])),
        (["censoring=doubly_robust", "censoring.covariates=[x1,x2]"], lambda x: DoublyRobust(x, x)),
    ],
)
def test_censoring_choices_reach_the_estimator(cli, tmp_path, monkeypatch, overrides, build):
    monkeypatch.setattr("simstudy.report.scores._Sections.write", lambda _: None)
    table = pd.read_csv(COX_CASE)

    result = cli("evaluate", f"data={COX_CASE}", "horizon=3", "landmarks=1", *overrides, "out=o")

    assert result.code == 0, result.err
    direct = dynamic_accuracy(
        table["time"],
        table["event"],
        {"rich": table["rich@1"]},
        landmarks=[1],
        horizon=3,
        censoring=build(table[["x1", "x2"]]),
    )
    written = rows(pd.read_csv(tmp_path / "o" / "scores.csv"), "r2", "rich")
    np.testing.assert_allclose(written["upper"], rows(direct, "r2", "rich")["upper"])


@pytest.mark.usefixtures("undrawn")
def test_horizons_subgroups_reversed_risks_and_odd_names(cli, tmp_path):
    data, x = simulate(200, 1, landmarks=[0])
    survival = 1 - data["predictions"]["true"][:, 0]
    columns = {"fu": data["time"], "event": data["event"] == 1, "sex": 1 * (x > 0)}
    risks = {f"<b>$m$@0+{t}": survival for t in (3, 1000)}
    pd.DataFrame(columns | risks).to_csv(tmp_path / "données (1).csv", sep=";", decimal=",")

    result = cli(
        "evaluate",
        "data=données (1).csv",
        "horizon=[3,1000]",
        "columns={time:fu}",
        "by=sex",
        "out=o",
    )

    assert result.code == 0, result.err
    assert "look reversed" in result.err
    page = (tmp_path / "o" / "report.html").read_text(encoding="utf-8")
    assert "look reversed" in page
    assert "<b>$m$" not in page
    assert set(pd.read_csv(tmp_path / "o" / "subgroups.csv")["group"]) == {"sex=0", "sex=1"}
    assert (tmp_path / "o" / "integrated.csv").exists()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["horizon=3", "censoring=cox", "censoring.covariates=[x3]"], "no column 'x3'"),
        (["horizon=3", "by=x1"], "groups; the limit"),
        (["horizon=-1"], "horizon must be positive"),
    ],
)
def test_bad_input_exits_with_a_message_and_leaves_no_folder(cli, tmp_path, overrides, message):
    result = cli("evaluate", f"data={COX_CASE}", *overrides, "out=o")

    assert (result.code, (tmp_path / "o").exists()) == (2, False)
    assert message in result.err


def test_thin_windows_get_a_caution():
    evaluation = evaluate(**simulate(150, 1, landmarks=[0, 6])[0])

    assert any("cases or controls at landmark 6." in text for text in evaluation.cautions)
