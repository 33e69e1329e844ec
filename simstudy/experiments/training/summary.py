"""How good each predictor truly is, from the summary of a study of trained predictors."""

from collections.abc import Sequence

import pandas as pd

from simstudy.experiments.accuracy.estimands import EVERYONE
from simstudy.experiments.training.scores import RISK_ERROR

ROOT_ERROR = "distance"
"""The square root of `RISK_ERROR`, which is on the scale of the risk."""


def true_curves(summary: pd.DataFrame) -> pd.DataFrame | None:
    """Each predictor's mean true curves; None for another kind of study."""
    if "metric" not in summary or not (summary["metric"] == RISK_ERROR).any():
        return None
    rows = summary[(summary["measure"] == "truth") & summary["landmark"].notna()]
    rows = rows[rows["metric"].isin(["pe", "r2", "auc", RISK_ERROR])]
    rows = rows[~rows["model"].str.contains(" - ", regex=False)]
    if "group" in rows:
        rows = rows[rows["group"] == EVERYONE]
    if rows.empty:
        return None
    error = rows["metric"] == RISK_ERROR
    rows = rows.assign(metric=rows["metric"].mask(error, ROOT_ERROR))
    rows = rows.assign(value=rows["value"].mask(error, rows["value"][error] ** 0.5))
    return rows[rows["method"] == rows.loc[error, "method"].iloc[0]]


def ranking(summary: pd.DataFrame, factors: Sequence[str] = ()) -> pd.DataFrame | None:
    """One row per predictor and cell of a sweep: its true curves, averaged over the landmarks."""
    rows = true_curves(summary)
    if rows is None:
        return None
    index = list(dict.fromkeys([*factors, *["horizon"] * (rows["horizon"].nunique() > 1), "model"]))
    table = rows.pivot_table("value", index, "metric", sort=False).rename_axis(columns=None)
    return table.add_prefix("true ").reset_index()
