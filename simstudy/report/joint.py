"""The sections of a report on a fitted joint model, and on its predictions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from estimators.joint.model import JointModel
from estimators.joint.result import JointFit
from estimators.joint.tables import read_follow_up
from simstudy.report.joint_figures import plot_joint_fit, plot_subject
from simstudy.report.page import Page


def add_joint_fit(
    page: Page, fit: JointFit, subjects: pd.DataFrame, visits: pd.DataFrame, *, level: float = 0.95
) -> None:
    """The estimates, checks of the fit against the data, and one subject's predictions."""
    model = fit.model
    size, likelihood, *remarks = fit.headline()
    page.text(f"{size} {likelihood}")
    for remark in remarks:
        (page.text if remark == "Status: converged." else page.warning)(remark)

    page.heading("Estimates")
    table = fit.coefficients.reset_index()
    of_marker = table["term"].str.match("beta_|sigma$|D_")
    effects = ", ".join(
        f"{j} {n}" for j, n in enumerate(model.marker.basis.names[: model.marker.n_random])
    )
    page.table(
        table[of_marker],
        f"The marker, with {100 * level:g}% limits. beta: fixed effects. sigma: standard deviation "
        f"of the measurement error. D: covariances of the random effects ({effects}).",
    )
    hazard = table[~of_marker]
    is_ratio = hazard["term"].str.match("alpha_|gamma_(?!intercept)")
    knots = ", ".join(f"{knot:.4g}" for knot in getattr(model.hazard.baseline, "knots", ()))
    page.table(
        hazard.assign(hazard_ratio=np.exp(hazard["estimate"].where(is_ratio).clip(upper=700))),
        "The hazard. gamma and alpha are log hazard ratios per unit of a covariate, and of the "
        "error-free marker's current value or slope."
        + f" The baseline's knots: {knots}."
        * bool(knots),
    )

    page.heading("Checks")
    page.figure(
        plot_joint_fit(model, subjects, visits),
        "joint_fit",
        "Left and middle: each visit's residual from its subject's own predicted trajectory. A "
        "trend over time calls for a curved trajectory, and a fan for a transformed marker. Right: "
        "the model's survival, averaged over the subjects' covariates, should follow Kaplan-Meier.",
    )

    page.heading("An example of dynamic prediction")
    follow_up = read_follow_up(subjects, visits, model.marker.name, competing=True)
    example = np.argmax(np.diff(follow_up.history.starts) * (follow_up.event == 1))
    horizon = float(f"{np.median(follow_up.time) / 2:.1g}") or follow_up.time.max()
    add_subjects(
        page, model, subjects, visits, [subjects["id"].iloc[example]], horizon, level=level
    )


def add_subjects(
    page: Page,
    model: JointModel,
    subjects: pd.DataFrame,
    visits: pd.DataFrame,
    ids: Sequence[object],
    horizon: float,
    *,
    cause: int = 1,
    level: float = 0.95,
) -> None:
    """A figure of the marker and the predicted risk for each of these subjects."""
    for subject in ids:
        page.figure(
            plot_subject(model, subjects, visits, subject, horizon, cause=cause, level=level),
            f"subject_{subject}",
            f"Subject {subject}. Each point of the lower curve uses only the visits up to that "
            "landmark, and that the subject had had no event by then.",
        )
