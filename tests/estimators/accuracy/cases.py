"""Data for the tests of scoring."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from estimators import CoxCensoring, dynamic_accuracy

DATA = Path(__file__).parents[2] / "data" / "accuracy"


def score_case(name, **options):
    """Score one of the reference cases as its case.json says."""
    case = json.loads((DATA / name / "case.json").read_text())
    table = pd.read_csv(DATA / name / "input.csv")
    risks = {m: table[[f"{m}@{s}" for s in case["landmarks"]]] for m in case["models"]}
    if covariates := case["censoring"]["covariates"]:
        options["censoring"] = CoxCensoring(table[covariates])
    design = {key: case[key] for key in ("landmarks", "horizon", "cause")}
    return dynamic_accuracy(table["time"], table["event"], risks, **design, **options)


def simulate(n, seed, *, landmarks=(0, 1, 2), horizon=3, competing=0.0, step=None, dropout=0.0):
    """Exponential times; the model `true` is calibrated and `noisy` is not. Also returns x."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    rate = 0.15 * np.exp(0.8 * x)
    total = rate + competing
    death = rng.exponential(1 / total)
    loss = rng.exponential(1 / (0.12 * np.exp(dropout * x)))
    event = np.where(death <= loss, np.where(rng.random(n) < rate / total, 1, 2), 0)
    time = np.minimum(death, loss)
    true = np.tile((rate / total * -np.expm1(-total * horizon))[:, None], len(landmarks))
    risks = {"noisy": true ** np.exp(rng.normal(0, 0.4, true.shape)), "true": true}
    if step:
        time = np.ceil(time / step) * step
        risks = {model: np.clip(risk.round(1), 0.05, 0.95) for model, risk in risks.items()}
    arguments = {"time": time, "event": event, "predictions": risks}
    return arguments | {"landmarks": list(landmarks), "horizon": horizon, "cause": 1}, x


def rows(result, metric, model):
    scores = result if isinstance(result, pd.DataFrame) else result.scores
    return scores[(scores["metric"] == metric) & (scores["model"] == model)].reset_index(drop=True)
