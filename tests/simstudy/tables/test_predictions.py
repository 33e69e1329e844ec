"""Every layout of the same predictions gives the same arrays."""

import numpy as np
import pandas as pd
import pytest

from estimators import InputError, dynamic_accuracy
from simstudy.tables.censoring import CensoringColumns
from simstudy.tables.predictions import prediction_column, read_predictions

NAN = np.nan
WIDE = pd.DataFrame(
    {
        "id": ["007", "7", "c", "d"],
        "time": [1.0, 3, 4, 9],
        "event": [1, 0, 1, 0],
        "z@0": [0.9, 0.5, 0.6, 0.1],
        "z@2.5": [NAN, 0.4, 0.7, 0.2],
        "a@0": [0.8, 0.3, 0.5, 0.4],
        "a@2.5": [NAN, 0.2, 0.6, 0.3],
    }
)
OUTCOMES = WIDE[["id", "time", "event"]]
LONG = WIDE.melt(list(OUTCOMES), value_name="risk").dropna()
LONG[["model", "landmark"]] = LONG.pop("variable").str.split("@", expand=True)


def renamed(rule):
    return WIDE.rename(columns=lambda name: rule(name) if "@" in name else name)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (WIDE.assign(N=1, weight=2, risk=0.5, landmark=1), {}),
        (WIDE.drop(columns="id"), {}),
        (WIDE.drop(columns=["time", "event"])[::-1], {"outcomes": OUTCOMES}),
        (LONG, {}),
        (LONG.drop(columns=["time", "event"]), {"outcomes": OUTCOMES}),
        (LONG.assign(horizon=3), {}),
        (LONG.rename(columns={"risk": "p", "id": "who"}), {"columns": {"risk": "p", "id": "who"}}),
        (
            WIDE,
            {"outcomes": OUTCOMES.rename(columns={"time": "t"}), "outcome_columns": {"time": "t"}},
        ),
        (renamed(lambda name: name.replace(".", ",")), {}),
        (renamed(lambda name: name.replace("@", ".")).assign(x_1=0.5, y_0=0.5), {}),
        (renamed(lambda name: name.replace("@", "_").replace(".", "_")), {}),
        (renamed(lambda name: "p_" + name.replace("@", "")), {"pattern": "p_{model}{landmark}"}),
    ],
)
def test_layouts(data, options):
    given = read_predictions(data, horizon=3, **options)

    assert (list(given.risks), given.landmarks) == (["z", "a"], [0, 2.5])
    np.testing.assert_array_equal(given.subjects[["time", "event"]], WIDE[["time", "event"]])
    np.testing.assert_array_equal(given.risks["a"][:, :, 0], WIDE[["a@0", "a@2.5"]])


def test_several_horizons_and_a_choice_of_models_and_landmarks():
    long = pd.concat([LONG.assign(horizon=3), LONG.assign(horizon=1, risk=LONG["risk"] / 2)])
    wide = renamed(lambda name: f"{name}+3").assign(**{"a@0+1": WIDE["a@0"] / 2})

    for data in (long, wide):
        given = read_predictions(data, horizon=[1, 3], models=["A"], landmarks=[0])
        np.testing.assert_allclose(given.risks["a"][:, 0], np.outer(WIDE["a@0"], [0.5, 1]))


def test_weights_given_at_each_landmark_are_not_a_model():
    censoring = CensoringColumns("weights", weights="weight")
    wide = WIDE.assign(**{"Weight@0.0": [1, 0, 1.5, 1.5], "Weight@2.5": [NAN, 0, 1.5, 1.5]})
    long = LONG.assign(weight=np.where(LONG["id"] == "007", 1, 1.5))

    for data in (wide, long):
        given = read_predictions(data, horizon=5, covariates=censoring.columns)
        arguments = given.subjects["time"], given.subjects["event"], given.risks
        design = {"landmarks": given.landmarks, "horizon": 5}
        weights = censoring.build(given.subjects, given.landmarks)
        np.testing.assert_allclose(
            dynamic_accuracy(*arguments, **design, censoring=weights).scores["estimate"],
            dynamic_accuracy(*arguments, **design).scores["estimate"],
        )


def test_all_of_a_files_problems_are_named_at_once(tmp_path):
    bad = WIDE.assign(id=["a", "b", "b", "d"], time=[-1, 3, 4, 9], event=[1, 0, 2, 0])
    bad["z@0"], bad["a@0"] = [0.9, 37, -0.2, 0.1], [0.8, 0.3, 0.5, NAN]
    bad.to_csv(tmp_path / "bad.csv", index=False)

    with pytest.raises(InputError) as error:
        read_predictions(tmp_path / "bad.csv", horizon=3)

    for part in [
        "'id' repeats (b) in rows 3, 4",
        "time is negative in row 2 (id a)",
        "R's coding",
        "z@0 is outside 0 to 1 (give risks, not percentages) in rows 3 (id b), 4 (id b)",
        "a@0 is missing for subjects at risk (time > landmark) in row 5 (id d)",
    ]:
        assert part in str(error.value)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (OUTCOMES, {}, "holds no predictions"),
        (WIDE.drop(columns="a@2.5"), {}, "no predictions a@2.5"),
        (WIDE.assign(**{"a@0.0": 0.5}), {}, "same model and landmark"),
        (WIDE, {"models": ["b"]}, "no model 'b'"),
        (WIDE, {"horizon": [1, 3]}, "which of the horizons"),
        (LONG.assign(horizon=5), {}, r"no predictions z@0\+3"),
        (WIDE, {"outcomes": OUTCOMES[1:]}, "ids that the outcomes lack: 007"),
        (WIDE[1:], {"outcomes": OUTCOMES}, r"z@0 is missing .* \(id 007\)"),
        (WIDE, {"outcomes": OUTCOMES.assign(time=[1, 3, 4, 8])}, "differ in 'time' for id d"),
        (pd.concat([LONG, LONG[:1]]), {}, "repeats"),
        (LONG.assign(time=np.arange(14) + 3), {}, "'time' differs"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(InputError, match=message):
        read_predictions(data, **{"horizon": 3} | options)


def test_written_labels_have_no_trailing_zeros():
    assert [prediction_column("m", s) for s in (0.0, 2.5, 100)] == ["m@0", "m@2.5", "m@100"]


def test_an_empty_list_of_horizons_is_refused():
    with pytest.raises(InputError, match="horizon is empty"):
        read_predictions(LONG, horizon=[])
