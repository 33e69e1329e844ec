"""A complete validation of predicted risks: every score and view, with what to be wary of."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from estimators.accuracy import views
from estimators.accuracy.dynamic import dynamic_accuracy
from estimators.accuracy.metrics import ACCURACY, CALIBRATION
from estimators.accuracy.result import Accuracy
from estimators.errors import listing

FEW_EVENTS = 20
"""Below this many cases or controls in a window, bands may cover less than their level."""

LARGE_WEIGHT = 20
EVENTS_PER_RISK_GROUP = 15


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The tables of a validation, by file name, and cautions about reading them."""

    accuracy: Accuracy
    tables: Mapping[str, pd.DataFrame]
    cautions: tuple[str, ...]

    @property
    def scores(self) -> pd.DataFrame:
        return self.accuracy.scores

    def __repr__(self) -> str:
        return "\n".join([repr(self.accuracy), f"Tables: {', '.join(self.tables)}", *self.cautions])


def evaluate(
    time: ArrayLike,
    event: ArrayLike,
    predictions: Mapping[str, ArrayLike],
    *,
    groups: ArrayLike | None = None,
    risk_groups: int | None = None,
    **options: Any,
) -> Evaluation:
    """Compute all that ``simstudy evaluate`` reports.

    Parameters
    ----------
    time, event, predictions, options
        As for `estimators.dynamic_accuracy`; ``landmarks`` and ``horizon`` are required.
    groups
        One label per subject, to score each subgroup or centre too.
    risk_groups
        The number of groups in the calibration plot. The default gives each about 15 events.
    """
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", UserWarning)
        accuracy = dynamic_accuracy(
            time, event, predictions, metrics=ACCURACY + CALIBRATION, **options
        )
    windows = accuracy.windows
    if risk_groups is None:
        risk_groups = int(np.clip(windows["n_events"].median() // EVENTS_PER_RISK_GROUP, 3, 10))
    tables = {
        "scores": accuracy.scores,
        "windows": windows,
        "averages": accuracy.averages(),
        "calibration_groups": views.calibration_groups(accuracy, groups=risk_groups),
        "calibration_curves": views.calibration_curves(accuracy),
        "roc_curves": views.roc_curves(accuracy),
        "decision_curves": views.decision_curves(accuracy),
    }
    if len(predictions) > 1:
        tables["comparisons"] = accuracy.comparisons()
    if windows["horizon"].nunique() > 1:
        tables["integrated"] = accuracy.integrated()
    if groups is not None:
        tables["subgroups"] = views.subgroup_accuracy(accuracy, groups)
    cautions = [str(warning.message) for warning in raised] + _cautions(windows)
    return Evaluation(accuracy, tables, tuple(cautions))


def _cautions(windows: pd.DataFrame) -> list[str]:
    def where(rows: pd.DataFrame) -> str:
        landmarks = rows["landmark"].unique()
        return f"landmark{'s' * (landmarks.size > 1)} {listing((f'{s:g}' for s in landmarks), 12)}"

    scored = windows["note"] == ""
    cautions = [
        f"Nothing is estimated at {where(rows)}: {str(note).rstrip('.')}."
        for note, rows in windows[~scored].groupby("note", sort=False)
    ]
    controls = windows["n_at_risk"] - windows["n_events"] - windows["n_censored"]
    few = windows[scored & (np.minimum(windows["n_events"], controls) < FEW_EVENTS)]
    if len(few):
        cautions.append(
            f"There are fewer than {FEW_EVENTS} cases or controls at {where(few)}. "
            "Intervals and bands may cover less often than their level."
        )
    heavy = windows[windows["max_weight"] > LARGE_WEIGHT]
    if len(heavy):
        cautions.append(
            f"Censoring weights reach {heavy['max_weight'].max():.0f} at {where(heavy)}, so a few "
            "subjects stand for many. A shorter horizon would be more reliable."
        )
    return cautions
