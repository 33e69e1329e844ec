"""Figures of a joint model: its fit to a cohort, and one subject's predictions."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from estimators.arrays import Floats
from estimators.cox.curves import kaplan_meier
from estimators.errors import InputError
from estimators.joint.history import History
from estimators.joint.model import JointModel
from estimators.joint.tables import match_ids, read_follow_up, read_history
from simstudy.report.style import GREY, PALETTE, SHADE, panels, shared_legend, theme

MOST_POINTS = 3_000
MOST_SUBJECTS = 2_000


def plot_subject(
    model: JointModel,
    subjects: pd.DataFrame,
    visits: pd.DataFrame,
    subject: object,
    horizon: float,
    *,
    cause: int = 1,
    level: float = 0.95,
) -> Figure:
    """The marker history of the subject with this id, and the risk as the landmark moves."""
    row = match_ids(subjects, {"id": np.array([subject])})[0]
    if row < 0:
        raise InputError(f"There is no subject with the id '{subject}'.")
    own = subjects.iloc[[row]]
    visits = visits[match_ids(own, visits) == 0]
    history = read_history(own, visits, model.marker.name)
    followed = "time" in own and "event" in own and own["time"].notna().all()
    end = float(own["time"].iloc[0]) if followed else history.time.max(initial=0) + horizon / 4
    jumps = history.time[(history.time > 0) & (history.time <= end)]
    landmarks = np.unique(np.concatenate([np.linspace(0, end, 50), jumps, jumps * (1 - 1e-6)]))

    figure, (above, below) = panels(2, columns=1, width=7, height=2.3, sharex=True)
    with theme():
        above.plot(history.time, history.value, "o", color="black", ms=4, label="measured")
        marker = model.predict_marker(own, visits, landmarks)[0]
        above.plot(landmarks, marker, color=PALETTE[0], label="estimated from the visits so far")
        above.set(ylabel=model.marker.name, xlabel="Time")
        risk = model.predict_risk(own, visits, landmarks, horizon, cause=cause)[0]
        below.plot(landmarks, risk, color=PALETTE[1], label="predicted risk")
        if model.uncertainty:
            limits = model.predict_intervals(
                own, visits, landmarks, horizon, cause=cause, level=level
            )
            band, label = (limits["lower"], limits["upper"]), f"{100 * level:g}% interval"
            below.fill_between(landmarks, *band, color=PALETTE[1], alpha=0.2, lw=0, label=label)
        what = f"Risk of cause {cause}" if model.n_causes > 1 else "Risk"
        below.set(xlabel="Landmark s", ylabel=f"{what} in (s, s + {horizon:g}]", ylim=(0, None))
        if followed:
            ending = "event" if own["event"].iloc[0] else "censored"
            for panel in (above, below):
                panel.axvline(end, color=GREY, ls="--", lw=1, label=ending)
    shared_legend(figure)
    return figure


def plot_joint_fit(model: JointModel, subjects: pd.DataFrame, visits: pd.DataFrame) -> Figure:
    """The marker's residuals, and the model's survival beside Kaplan-Meier's."""
    follow_up = read_follow_up(subjects, visits, model.marker.name, competing=True)
    history, cohort = follow_up.history, model.cohort(subjects)
    effects = cohort.expected_effects(history, [history.time.max()])[:, 0]
    fitted = cohort.at_visits(effects, history)

    figure, (by_time, by_value, survival) = panels(3)
    with theme():
        _residuals(by_time, history.time, history.value - fitted, "Time")
        _residuals(by_value, fitted, history.value - fitted, f"Predicted {model.marker.name}")

        curve = kaplan_meier({"time": follow_up.time, "event": follow_up.event > 0})
        curve = curve.iloc[:: len(curve) // MOST_POINTS + 1]
        limits = curve["time"], curve["lower"], curve["upper"]
        survival.fill_between(*limits, step="post", color=SHADE, label="Kaplan-Meier 95% interval")
        steps = np.append(0, curve["time"]), np.append(1, curve["survival"])
        survival.step(*steps, where="post", color="black", lw=1, label="Kaplan-Meier")
        times = np.linspace(0, curve["time"].max(), 21)
        alive = np.append(1, _mean_survival(model, subjects, times[1:]))
        survival.plot(times, alive, "--", color=PALETTE[2], lw=1.8, label="joint model")
        survival.set(xlabel="Time", ylabel="Event-free survival")
    shared_legend(figure)
    return figure


def _residuals(panel: Axes, x: Floats, residual: Floats, label: str) -> None:
    shown = np.random.default_rng(0).permutation(x.size)[:MOST_POINTS]
    dots = {"s": 6, "color": PALETTE[0], "alpha": 0.35, "linewidths": 0, "rasterized": True}
    some = "visit" if x.size <= MOST_POINTS else f"visit ({MOST_POINTS:,} at random)"
    panel.scatter(x[shown], residual[shown], label=some, **dots)  # type: ignore[arg-type]
    groups = np.searchsorted(np.quantile(x, np.linspace(0, 1, 13)[1:-1]), x)
    means = pd.DataFrame({"x": x, "residual": residual}).groupby(groups).mean()
    panel.axhline(0, color=GREY, lw=0.8)
    panel.plot(means["x"], means["residual"], "s-", color=PALETTE[1], ms=3, label="local mean")
    panel.set(xlabel=label, ylabel="Residual")


def _mean_survival(model: JointModel, subjects: pd.DataFrame, times: Floats) -> Floats:
    some = subjects.iloc[np.random.default_rng(0).permutation(len(subjects))[:MOST_SUBJECTS]]
    cohort, nothing, starts = model.cohort(some), History.empty(len(some)), np.zeros(times.size)
    risks = [cohort.risk(nothing, starts, times, cause + 1) for cause in range(model.n_causes)]
    return np.asarray(1 - np.sum(risks, axis=0).mean(axis=0))
