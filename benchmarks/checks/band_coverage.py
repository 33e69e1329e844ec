"""Coverage of the default bands as events become few, with awkward predictors included.

    python -m benchmarks.checks.band_coverage [replicates]

Beside the two true risks there is a constant, against which differences are skewed, and a noisy
copy, from which they are tiny. A band that lacks a landmark does not cover. At n = 300 the curves
of the true risks must cover between 93.5% and 97.5%, and no curve less.
"""

import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

import estimators
import simstudy
from simstudy.experiments.accuracy.predictors import Distorted

DESIGNS = [(100, -20), (150, -20), (200, -20), (300, -20), (500, -22), (1000, -22)]
"""Sample sizes, with the hazard's intercept: -20 is divat's, and -22 makes events rare."""
TRUE_RISKS = ["marginal", "baseline", "true_risk", "true_risk - baseline"]


def constant(data, rng):
    return np.full((len(data.covariates["age"]), data.landmarks.size), 0.2)


def coverage(n: int, intercept: float, replicates: int) -> tuple[pd.Series, float]:
    """Each curve's coverage in percent, and the mean number of cases in the thinnest window."""
    overrides = f"n={n}", f"scenario.hazard.coefficients.intercept={intercept}"
    experiment = simstudy.load_study("r2_curve", *overrides).experiment
    predictors = {"constant": constant, "noisy": Distorted(noise=0.3), **experiment.predictors}
    experiment = replace(experiment, predictors=predictors)
    truth = experiment.prepare(np.random.default_rng(1)).truth
    covered, events = [], []
    for replicate in range(replicates):
        data = experiment.draw(np.random.default_rng([2, replicate]))
        design = {"landmarks": data.landmarks, "horizon": data.horizon, "rng": replicate}
        result = estimators.dynamic_accuracy(data.time, data.event, data.predictions, **design)
        if not replicate:
            rows = result.scores.merge(truth, on=experiment.keys, how="left")
            true = rows["truth"].to_numpy()
        lower, upper = result.columns["band_lower"], result.columns["band_upper"]
        inside = (lower <= true + 1e-9) & (true - 1e-9 <= upper)
        covered.append(inside.reshape(-1, data.landmarks.size).all(axis=1))
        events.append(result.columns["n_events"][: data.landmarks.size])
    curves = pd.MultiIndex.from_frame(rows[["metric", "model"]].drop_duplicates())
    return pd.Series(100 * np.mean(covered, axis=0), curves), np.mean(events, axis=0).min()


def main(replicates: int = 2000) -> None:
    warnings.filterwarnings("ignore", "The risks of")
    columns = {}
    for n, intercept in DESIGNS:
        rates, events = coverage(n, intercept, replicates)
        columns[n, round(events)] = rates
    table = pd.DataFrame(columns).rename_axis(columns=["n", "fewest events"])
    print(table.round(1).to_string())
    rates = table[300].iloc[:, 0]
    main_rates = rates[rates.index.get_level_values("model").isin(TRUE_RISKS)]
    sys.exit(int(rates.min() < 93.5 or main_rates.max() > 97.5))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
