from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import simstudy.external
from estimators import InputError
from simstudy import summarise

DATA = Path(__file__).parents[2] / "data" / "performance"
NAMES = {
    "thetamean": "mean",
    "bias": "bias",
    "rbias": "relative_bias",
    "empse": "empirical_se",
    "mse": "mse",
    "modelse": "model_se",
    "relerror": "relative_error",
    "cover": "coverage",
    "becover": "bias_eliminated_coverage",
    "power": "rejection_rate",
}


def measures(table, **options):
    return summarise(pd.DataFrame(table), **options).summary.set_index("measure")


@pytest.mark.parametrize("chunk_rows", [100_000, 74])
def test_measures_match_rsimsum(monkeypatch, chunk_rows):
    monkeypatch.setattr(simstudy.external, "_CHUNK_ROWS", chunk_rows)
    result = summarise(pd.read_csv(DATA / "replicates.csv").dropna(), truth=0.5)
    summary = result.summary.set_index(["method", "measure"])
    expected = pd.read_csv(DATA / "expected.csv").set_index(["method", "statistic"])

    for method in ("crude", "adjusted"):
        for theirs, ours in NAMES.items():
            found, wanted = summary.loc[method, ours], expected.loc[method, theirs].dropna()
            assert found[wanted.index].tolist() == pytest.approx(wanted.tolist(), abs=1e-9)
            assert found["replicates"] == expected.loc[(method, "nsim"), "value"]
    gain = result.comparisons.set_index("measure").loc["relative_precision", ["value", "mcse"]]
    assert gain.tolist() == pytest.approx(expected.loc["adjusted", "relprec"].tolist(), abs=1e-9)


def test_each_measure_uses_what_it_needs_and_shows_its_denominator():
    nan = np.nan
    found = measures(
        {
            "replicate": [1, 2, 3, 4],
            "estimate": [1, 2, 6, nan],
            "se": [1, nan, nan, nan],
            "lower": [nan, 1, nan, nan],
            "upper": [nan, 3, nan, nan],
        },
        truth=0,
    )
    assert found.loc["bias", ["value", "replicates", "failure_rate"]].tolist() == [3, 3, 1 / 4]
    assert found.loc["model_se", ["value", "replicates"]].tolist() == [1, 1]
    assert found.loc["coverage", ["value", "replicates"]].tolist() == [1 / 2, 2]
    assert found.loc["width", "value"] == pytest.approx((2 * 1.959963985 + 2) / 2)
    # Squared errors 1, 4, 36: mean 41/3, variance 1129/3.
    rmse = np.sqrt(41 / 3)
    assert found.loc["rmse", ["value", "mcse"]].tolist() == pytest.approx(
        [rmse, np.sqrt(1129 / 9) / (2 * rmse)]
    )


def test_spread_is_that_of_the_error_when_the_truth_changes():
    table = {"replicate": [1, 2, 3], "truth": [0, 10, 20], "estimate": [4, 15, 26], "se": 0.6}
    found = measures(table)["value"]
    assert found[["bias", "empirical_se", "coverage"]].tolist() == [5, 1, 0]
    assert found["bias_eliminated_coverage"] == 1


def test_the_truths_own_error_adds_to_that_of_the_bias():
    bias = measures({"replicate": [1, 2], "estimate": [-3, 3], "truth_se": 4}, truth=0).loc["bias"]
    assert bias["mcse"] == pytest.approx(5)
    assert "truth" in bias["note"]


def test_a_large_mean_costs_the_variance_no_digits():
    table = {"replicate": [1, 2, 3], "estimate": 1e9 + np.array([-1, 0, 1])}
    assert measures(table, truth=0).loc["empirical_se", "value"] == 1


def test_a_band_must_hold_the_whole_curve_and_an_incomplete_one_does_not():
    # Replicate 1 covers; 2 misses at one landmark; 3 lacks a limit; 4 lacks a row.
    table = {
        "replicate": [1, 1, 2, 2, 3, 3, 4],
        "landmark": [0, 1, 0, 1, 0, 1, 0],
        "estimate": 0.0,
        "band_lower": [-1, -1, -1, 0.5, -1, np.nan, -1],
        "band_upper": [1, 1, 1, 1.5, 1, np.nan, 1],
        "curve_p_value": [0.01, 0.01, 0.5, 0.5, 0.05, np.nan, 0.9],
    }
    found = measures(table, truth=0)
    assert found.loc["band_coverage", ["value", "replicates"]].tolist() == [1 / 4, 4]
    assert np.isnan(found.loc["band_coverage", "landmark"])
    assert found.loc["band_incomplete", "value"] == 1 / 2
    assert found.loc["band_width", ["value", "replicates"]].tolist() == [(2 + 1.5) / 2, 2]
    assert found.loc["curve_rejection_rate", "value"] == 1 / 2


def test_intervals_of_zero_width_are_marked_degenerate():
    found = measures({"replicate": [1, 2], "estimate": 0.0, "se": 0.0}, truth=0)
    assert found.loc["coverage", "note"].startswith("degenerate")


def test_a_pure_test_needs_no_estimate_and_no_truth():
    found = measures({"replicate": [1, 2, 3, 4], "p_value": [0.01, 0.2, 0.04, 0.6]})
    assert found["value"].to_dict() == {"rejection_rate": 0.5}


def test_paired_differences_use_only_the_replicates_that_both_methods_have():
    table = pd.DataFrame(
        {"replicate": [1, 2, 3, 1, 2], "method": list("aaabb"), "estimate": [1, 5, 100, 2, 8]}
    )
    found = summarise(table, truth=0).comparisons.set_index("measure").loc["bias_difference"]
    assert found[["method", "reference", "value", "mcse", "replicates"]].tolist() == [
        "b",
        "a",
        2,
        1,
        2,
    ]


def test_a_table_from_r_with_its_own_names_and_scenarios(tmp_path):
    path = tmp_path / "from r.csv"
    path.write_text('"";"dataset";"N";"b";"SE"\n"1";1;50;0,5;1\n"2";2;50;1,5;1\n"3";1;90;3,0;NA\n')
    names = {"replicate": "dataset", "estimate": "b"}

    with pytest.raises(InputError, match="factors="):
        summarise(path, truth=1, columns=names)
    summary = summarise(path, truth=1, columns=names, factors=["N"]).summary
    assert summary.query("measure == 'bias'")[["N", "value"]].values.tolist() == [[50, 0], [90, 2]]
    assert summary.query("measure == 'coverage'")["replicates"].tolist() == [2]


def test_a_method_spelt_in_two_ways_is_refused_unless_they_are_two():
    table = pd.DataFrame({"replicate": [1, 2, 3, 4], "method": ["aic", "AIC", "aic", "aic"]})
    table["estimate"] = [0.1, 0.2, 0.3, 0.4]
    with pytest.raises(InputError, match="spelt in several ways: 'aic', 'AIC'"):
        summarise(table, truth=0)
    table["replicate"] = [1, 1, 2, 3]
    assert set(summarise(table, truth=0).summary["method"]) == {"aic", "AIC"}
