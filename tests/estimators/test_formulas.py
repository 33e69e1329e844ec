import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix

from estimators import InputError
from estimators.formulas import (
    Design,
    build_design,
    evaluate_expression,
    formula_terms,
    join_terms,
    split_formula,
)


@pytest.fixture
def data():
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "x": rng.uniform(1, 5, 40),
            "z": rng.normal(size=40),
            "arm": rng.choice(["a", "b", "c"], 40),
            "sex": rng.integers(0, 2, 40),
            "odd name": rng.uniform(1, 2, 40),
            "wait.time": rng.uniform(1, 2, 40),
        }
    )


@pytest.mark.parametrize(
    "formula",
    [
        "x + z",
        "x * arm",
        "arm * C(sex)",
        "0 + arm + C(sex)",
        "x:arm",
        "arm / x",
        "(x + z + arm)**2 - x:z",
        "np.log(x) + I(z ** 2) + `odd name` + scale(x) + center(z)",
    ],
)
def test_matrix_agrees_with_formulaic(data, formula):
    expected = model_matrix(formula, data)
    design, matrix = build_design(formula, data)
    assert design.names == tuple(expected.columns)
    np.testing.assert_allclose(matrix, expected.to_numpy(float), atol=1e-12)


@pytest.mark.parametrize(
    ("term", "prefix"), [("ns(x, df=3)", "ns"), ("bs(x, 5)", "bs"), ("poly(x, 3)", "poly")]
)
def test_bases_agree_with_r_inside_and_outside_the_bounds(term, prefix):
    expected = pd.read_csv(Path(__file__).parents[1] / "data/formulas/bases.csv")
    training = {"x": [0.3, 1.1, 1.9, 2.2, 3.5, 4.1, 5.7, 6.0, 7.4, 9.8]}
    design, _ = build_design(term, training, intercept=False)
    np.testing.assert_allclose(design.matrix(expected), expected.filter(like=prefix), atol=1e-10)


def test_r_spellings(data):
    formula = "I(-x^2 + 1) + log(wait.time) + I(arm == 'b') + factor(sex, ref=1) + {x + z}"
    _, matrix = build_design(formula, data, intercept=False)
    expected = [1 - data.x**2, np.log(data["wait.time"]), data.arm == "b", 1 - data.sex]
    np.testing.assert_allclose(matrix, np.column_stack([*expected, data.x + data.z]))


def test_design_survives_json_and_codes_a_subset_as_before(data):
    formula = "ns(scale(x), knots=[-0.5, 0.5]) + poly(z, 2):arm + C(sex) + log(`odd name`)"
    design, matrix = build_design(formula, data)
    loaded = Design.from_dict(json.loads(json.dumps(design.to_dict(), sort_keys=True)))
    subset = (data.arm != "a").to_numpy()
    np.testing.assert_allclose(loaded.matrix(data[subset].astype({"sex": float})), matrix[subset])
    assert loaded.terms == design.terms
    assert loaded.variables == ("x", "sex", "odd name", "z", "arm")


def test_new_level_is_refused_by_name(data):
    design, _ = build_design("arm", data)
    with pytest.raises(InputError, match=r"'arm' has a level .* 'd'"):
        design.matrix(pd.DataFrame({"arm": ["a", "d"]}))


@pytest.mark.parametrize("dtype", ["float64", "Float64", "object"])
@pytest.mark.parametrize("formula", ["x", "I(x > 2)", "C(x)", "ns(x, 2)"])
def test_missing_value_is_refused_by_name(data, dtype, formula):
    data["x"] = data.x.mask(data.index == 2).astype(dtype)
    with pytest.raises(InputError, match=r"x\)?' is missing in data row 3\."):
        build_design(formula, data)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("open('made', 'w')", "not allowed"),
        ("I(x.to_csv('made'))", "not allowed"),
        ("I([v for v in x])", "not allowed"),
        ("ns(x, df=open('made', 'w'))", "numeric options"),
        ("log(z)", "undefined or infinite in data rows"),
        ("xx + z", "Did you mean 'x'"),
        ("x +", "Cannot read"),
        ("x | z", "Cannot read"),
        ("x + strata(arm)", "strata="),
        ("log(arm)", "must hold numbers"),
        ("ns(sex, df=4)", "knots must be distinct"),
        ("x + Intercept", "Rename it"),
        ("y ~ x", "only the covariates"),
    ],
)
def test_bad_formula_is_refused(data, formula, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        build_design(formula, data)
    assert not list(tmp_path.iterdir())


def test_stored_formula_is_checked_on_loading(data):
    stored = build_design("x", data)[0].to_dict() | {"formula": "print(x)"}
    with pytest.raises(InputError, match="not allowed"):
        Design.from_dict(stored)


def test_a_slip_among_few_distinct_numbers_is_named():
    data = {"stage": ["1", "2", "3?", *["1", "2", "3"] * 5]}
    with pytest.raises(InputError, match=r"'3\?' in data row 3"):
        build_design("stage", data)
    assert len(build_design("C(stage)", data)[0].names) == 4


def test_numbers_with_a_stray_word_do_not_become_a_factor(data):
    data["x"] = ["n/a", *data.x[1:].astype(str)]
    with pytest.raises(InputError, match="looks numeric but holds text such as 'n/a'"):
        build_design("x", data)


def test_response_and_terms(data):
    response, right = split_formula("log(`odd name`) ~ x * `odd name`")
    np.testing.assert_allclose(evaluate_expression(response, data), np.log(data["odd name"]))
    assert join_terms(list(formula_terms(right).values())) == "x + `odd name` + x:`odd name`"


def test_wide_frames_are_coded_and_checked_like_narrow_ones():
    wide = pd.DataFrame(np.random.default_rng(1).normal(size=(4, 40))).add_prefix("x")
    formula = " + ".join(wide.columns[::-1])
    matrix = build_design(formula, wide.assign(id=list("abcd")), intercept=False)[1]
    np.testing.assert_array_equal(matrix, wide.to_numpy()[:, ::-1])
    assert (
        "x3[T.b]" in build_design(formula, wide.assign(x3=list("abab")), intercept=False)[0].names
    )
    with pytest.raises(InputError, match="'x3' is missing in data row 2"):
        build_design(formula, wide.assign(x3=[1, np.nan, 2, 3]), intercept=False)
