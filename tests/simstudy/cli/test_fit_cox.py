import numpy as np
import pandas as pd
import pytest

from estimators import CoxModel, elastic_net_cox, fit_cox
from simstudy.cox_analysis import analyse_cox
from simstudy.examples import load_example
from simstudy.report.cox_plots import plot_elastic_net


def test_fit_writes_tables_a_report_and_a_model_that_predicts(cli, tmp_path):
    heart = load_example("heart").rename(columns={"age": "<âge>", "start": "Start"})
    heart.to_csv(tmp_path / "données (1).csv", sep=";", decimal=",", index=False)
    formula = "ns(`<âge>`, df=2) + transplant"
    result = cli(
        *("fit", "model=cox", "data=données (1).csv", f"formula={formula}", "out=fit"),
        *("time_varying.fit=true", "time_varying.max_time=365", "time_varying.bandwidth=1"),
    )
    assert result.code == 0, result.err
    expected = fit_cox(formula, heart, start="Start")
    written = pd.read_csv(tmp_path / "fit/coefficients.csv", index_col="term")
    pd.testing.assert_frame_equal(written, expected.coefficients)
    loaded = CoxModel.load(tmp_path / "fit/model.json")
    np.testing.assert_allclose(
        loaded.predict_risk(heart, 99), expected.model.predict_risk(heart, 99)
    )
    page = (tmp_path / "fit/report.html").read_text(encoding="utf-8")
    assert "&lt;âge&gt;" in page and "<âge>" not in page
    assert page.count("<img") == 7


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["formula=agee"], "agee"),
        (["formula=age + open('made', 'w')"], "not allowed"),
        (["formula=age", "start=null"], "overlap"),
        (["formula=age + I(2 * age)"], "collinear"),
        (["formula=age", "time_varying.max_time=9"], "time_varying.fit=true"),
    ],
)
def test_bad_input_ends_in_a_message_and_no_folder(cli, tmp_path, arguments, message):
    result = cli("fit", "model=cox", "data=example:heart", "out=fit", *arguments)
    assert result.code == 2
    assert message in result.err
    assert not (tmp_path / "fit").exists()


def test_analysis_selects_terms_and_warns_of_repeated_events():
    analysis = analyse_cox("Surv(start, stop, event) ~ treat + female", "example:cgd", select="bic")
    assert list(analysis.tables["coefficients"].term) == ["treat"]
    assert "repeated events" in analysis.cautions[0]


def test_simulated_transplants_can_be_fitted(cli, tmp_path):
    assert cli("simulate", "scenario=transplant", "n=2000", "out=cohort").code == 0
    fit = analyse_cox("age + surgery + transplant", tmp_path / "cohort/start_stop.csv").fit
    assert (abs(fit.coefficients.estimate - [0.03, -0.7, 0]) < 3.5 * fit.coefficients.se).all()


def test_elastic_net_figure_names_the_terms_and_the_chosen_penalties():
    path = elastic_net_cox("age + year", load_example("heart"), lambdas=10, folds=3)
    labels = {text.get_text() for text in plot_elastic_net(path).legends[0].texts}
    assert {"age", "year", "lambda_min", "lambda_1se"} <= labels
