"""The formula transforms that learn something from the data: centring, polynomials, splines.

Each is a pair of functions. ``learn`` turns the training values and the user's options into a
state of plain numbers, and ``apply`` turns any values and that state into columns.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimators.arrays import Floats
from estimators.errors import InputError

State = dict[str, list[float]]

MAX_BASIS_SIZE = 100


@dataclass(frozen=True)
class Transform:
    """A transform's two steps."""

    learn: Callable[..., State]
    apply: Callable[[Floats, State], Floats]


def _whole(value: float, name: str, lowest: int, highest: int = MAX_BASIS_SIZE) -> int:
    if not lowest <= value <= highest or value != int(value):
        raise InputError(f"{name} must be a whole number from {lowest} to {highest}.")
    return int(value)


def _learn_centre(x: Floats) -> State:
    return {"mean": [float(x.mean())], "sd": [1.0]}


def _learn_scale(x: Floats) -> State:
    if x.min() == x.max():
        raise InputError("a constant cannot be scaled.")
    return {"mean": [float(x.mean())], "sd": [float(x.std(ddof=1))]}


def _standardise(x: Floats, state: State) -> Floats:
    return (x - state["mean"][0]) / state["sd"][0]


def _learn_polynomial(x: Floats, degree: float = 1) -> State:
    """The three-term recurrence of the polynomials that are orthonormal over ``x``."""
    count = _whole(degree, "degree", 1, 20)
    if np.unique(x).size <= count:
        raise InputError(f"degree {count} needs more than {count} distinct values.")
    shifts, norms = [], [float(np.sqrt(x.size))]
    before, current = np.zeros_like(x), np.full_like(x, 1 / norms[0])
    for _ in range(count):
        shifts.append(float(x @ current**2))
        following = (x - shifts[-1]) * current - norms[-1] * before
        norms.append(float(np.linalg.norm(following)))
        before, current = current, following / norms[-1]
    return {"shifts": shifts, "norms": norms}


def _polynomial(x: Floats, state: State) -> Floats:
    norms = state["norms"]
    columns = [np.zeros_like(x), np.full_like(x, 1 / norms[0])]
    for k, shift in enumerate(state["shifts"]):
        columns.append(((x - shift) * columns[-1] - norms[k] * columns[-2]) / norms[k + 1])
    return np.column_stack(columns[2:])


def _bounds(x: Floats, bounds: Sequence[float] | None) -> tuple[float, float]:
    low, high = (x.min(), x.max()) if bounds is None else bounds
    if not low < high:
        raise InputError("a spline needs a range of values, with the lower bound first.")
    return float(low), float(high)


def _clamped_knots(
    x: Floats, inner: int, knots: Any, bounds: Sequence[float] | None, degree: int
) -> State:
    """The given inner knots, or ``inner`` of them at quantiles, between repeated bounds."""
    low, high = _bounds(x, bounds)
    if knots is None:
        inside = x[(x >= low) & (x <= high)]
        knots = np.quantile(inside, np.linspace(0, 1, inner + 2)[1:-1])
    knots = np.sort(np.atleast_1d(knots)).tolist()
    if not (np.diff([low, *knots, high]) > 0).all():
        raise InputError(
            f"the knots must be distinct and lie strictly between {low:g} and {high:g}. "
            "Lower df, or give knots=[...]."
        )
    return {"knots": [low] * (degree + 1) + knots + [high] * (degree + 1), "degree": [degree]}


def _learn_b_spline(
    x: Floats,
    df: float | None = None,
    knots: Any = None,
    degree: float = 3,
    bounds: Sequence[float] | None = None,
) -> State:
    order = _whole(degree, "degree", 1, 5)
    inner = 0 if df is None else _whole(df, "df", order) - order
    return _clamped_knots(x, inner, knots, bounds, order)


def _learn_natural_spline(
    x: Floats, df: float = 1, knots: Any = None, bounds: Sequence[float] | None = None
) -> State:
    return _clamped_knots(x, _whole(df, "df", 1) - 1, knots, bounds, 3)


def _learn_penalised_spline(
    x: Floats, df: float = 4, theta: float | None = None, nterm: float | None = None
) -> State:
    """Cubic B-splines on equal intervals. The Cox fit reads ``df`` or ``theta`` from the state."""
    if not 1 < df <= MAX_BASIS_SIZE / 2.5:
        raise InputError(f"df must be above 1 and at most {MAX_BASIS_SIZE / 2.5:g}.")
    if theta is not None and not 0 < theta < 1:
        raise InputError("theta must lie strictly between 0 and 1.")
    intervals = _whole(round(2.5 * df) if nterm is None else nterm, "nterm", 3)
    if theta is None and df > intervals:
        raise InputError("df cannot exceed nterm.")
    low, high = _bounds(x, None)
    knots = low + (high - low) / intervals * np.arange(-3, intervals + 4)
    smoothing = {"df": [df]} if theta is None else {"theta": [theta]}
    return {"knots": knots.tolist(), "degree": [3], **smoothing}


def _basis(state: State) -> Any:
    """Every B-spline of the knots but the first, which an intercept makes redundant."""
    from scipy.interpolate import BSpline  # slow to import, and most formulas have no spline

    degree = int(state["degree"][0])
    return BSpline(state["knots"], np.eye(len(state["knots"]) - degree - 1)[:, 1:], degree)


def _b_spline(x: Floats, state: State) -> Floats:
    return np.asarray(_basis(state)(x))


def _linear_outside(x: Floats, state: State) -> Floats:
    """The cubic basis, continued by its tangents beyond the bounds."""
    basis = _basis(state)
    inside = np.clip(x, state["knots"][3], state["knots"][-4])
    columns: Floats = basis(inside)
    outside = np.flatnonzero(x != inside)
    columns[outside] += (x - inside)[outside, None] * basis(inside[outside], nu=1)
    return columns


def _natural_spline(x: Floats, state: State) -> Floats:
    curvature = _basis(state)([state["knots"][0], state["knots"][-1]], nu=2)
    straight_ends = np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]
    return np.asarray(_linear_outside(x, state) @ straight_ends)


TRANSFORMS = {
    "center": Transform(_learn_centre, _standardise),
    "scale": Transform(_learn_scale, _standardise),
    "poly": Transform(_learn_polynomial, _polynomial),
    "bs": Transform(_learn_b_spline, _b_spline),
    "ns": Transform(_learn_natural_spline, _natural_spline),
    "pspline": Transform(_learn_penalised_spline, _linear_outside),
}
