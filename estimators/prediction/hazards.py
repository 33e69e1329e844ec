"""Cause-specific Cox models on named columns, and the cumulative incidence that they give."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from estimators.arrays import Floats
from estimators.cox.follow_up import FollowUp
from estimators.cox.newton import FitError
from estimators.cox.risk_sets import RiskSets
from estimators.cox.solve import Covariates, solve

Columns = Mapping[str, Floats]

MOST_STEPS = 200
"""Of a cumulative incidence. More event times than this are merged, to keep the work linear."""

EVENTS_PER_TERM = 5

FITTED = "fitted"
FEW_EVENTS = f"had fewer than {EVENTS_PER_TERM} events per term, so it is likely to be overfitted"
PENALISED = "had no finite estimate, so its coefficients were shrunk"
NO_TERMS = "had fewer events than terms, so it uses no covariate"
NO_EVENTS = "had no events, so its hazard is 0"

_ARRAYS = ("beta", "se", "centre", "times", "jumps")


@dataclass(frozen=True, eq=False)
class CauseHazard:
    """One cause's Cox model. For columns at `centre`, the hazard has `jumps` at `times`."""

    names: tuple[str, ...]
    beta: Floats
    se: Floats
    centre: Floats
    times: Floats
    jumps: Floats
    n_events: int
    status: str

    def relative_risk(self, columns: Columns, n: int) -> Floats:
        linear = np.zeros(n)
        for name, beta, centre in zip(self.names, self.beta, self.centre, strict=True):
            linear += beta * (columns[name] - centre)
        return np.exp(np.clip(linear, -300.0, 300.0))

    def between(self, edges: Floats) -> Floats:
        """The baseline hazard in each interval (edges[j], edges[j + 1]]."""
        total = np.append(0.0, np.cumsum(self.jumps))
        return np.diff(total[np.searchsorted(self.times, edges, side="right")])

    def to_dict(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in _ARRAYS}
        if self.status == PENALISED:
            arrays["se"] = [None] * len(self.names)
        return {"names": self.names, "n_events": self.n_events, "status": self.status, **arrays}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "CauseHazard":
        names = tuple(map(str, stored["names"]))
        beta, se, centre, times, jumps = (np.array(stored[name], dtype=float) for name in _ARRAYS)
        if not (
            beta.shape == se.shape == centre.shape == (len(names),)
            and times.shape == jumps.shape == (times.size,)
            and np.isfinite(np.concatenate([beta, centre, times, jumps])).all()
            and (np.diff(times) > 0).all()
            and (jumps >= 0).all()
        ):
            raise ValueError("a hazard's numbers are missing or impossible")
        events, status = int(stored["n_events"]), str(stored["status"])
        return cls(names, beta, se, centre, times, jumps, events, status)


def fit_hazard(columns: Columns, rows: FollowUp, *, strict: bool = False) -> CauseHazard:
    """Fit a Cox model with Efron's rule for ties.

    A late landmark or a rare cause often has too few events for a finite estimate. Unless
    `strict`, the model then gets a standard normal prior on each effect per standard deviation,
    or loses its terms, and its status says so.
    """
    events, empty = np.unique(rows.independent_units[rows.event]).size, np.empty(0)
    if events == 0 and not strict:
        return CauseHazard((), empty, empty, empty, empty, empty, 0, NO_EVENTS)
    status = FITTED if events >= EVENTS_PER_TERM * len(columns) else FEW_EVENTS
    if len(columns) > events and not strict:
        columns, status = {}, NO_TERMS
    matrix = np.array(list(columns.values()), dtype=float).reshape(len(columns), len(rows)).T
    sets, x = RiskSets.of(rows, "efron"), Covariates.centred(matrix, list(columns))
    try:
        solution = solve(sets, x)
        se = np.sqrt(np.diag(solution.covariance))
    except FitError:
        if strict:
            raise
        sets = RiskSets.of(replace(rows, cluster=None), "efron")
        solution = solve(sets, x, penalty=np.diag(np.where(x.spread > 0, x.spread**2, 1.0)))
        se, status = np.full(len(columns), np.nan), PENALISED
    return CauseHazard(
        x.names, solution.beta, se, x.centre, solution.times, solution.hazard, events, status
    )


def cumulative_incidence(
    hazards: Mapping[int, CauseHazard],
    cause: int,
    columns: Columns,
    n: int,
    start: float,
    end: float,
) -> Floats:
    """P(an event of `cause` in (start, end], given none of any cause by `start`).

    Survival is exp(-H). Each drop in it is shared among the causes as their hazards are.
    """
    ratios = {code: hazard.relative_risk(columns, n) for code, hazard in hazards.items()}
    edges = np.array([start, end]) if len(hazards) == 1 else _edges(hazards, start, end)
    steps = {code: hazard.between(edges) for code, hazard in hazards.items()}
    survival, incidence = np.ones(n), np.zeros(n)
    for j in range(edges.size - 1):
        total = sum(steps[code][j] * ratios[code] for code in hazards)
        drop = survival * -np.expm1(-total)
        if steps[cause][j] > 0:
            incidence += drop * (steps[cause][j] * ratios[cause] / total)
        survival -= drop
    return np.minimum(incidence, 1.0)


def _edges(hazards: Mapping[int, CauseHazard], start: float, end: float) -> Floats:
    """The event times in the window, thinned to `MOST_STEPS` if there are more."""
    times = np.unique(np.concatenate([hazard.times for hazard in hazards.values()]))
    edges = np.append(start, times[(times > start) & (times <= end)])
    if edges.size <= MOST_STEPS + 1:
        return edges
    total = np.cumsum(sum(hazard.between(edges) for hazard in hazards.values()))
    shares = np.linspace(0, total[-1], MOST_STEPS + 1)[1:-1]
    return np.unique([start, *edges[1:][np.searchsorted(total, shares)], end])


def informative(known: Columns, further: Columns) -> dict[str, Floats]:
    """The `further` columns that are no linear function of the `known` and the earlier ones.

    Given one visit, a subject's estimated slope is such a function of the estimated value.
    """
    basis: list[Floats] = []
    kept = {}
    for name, values in [*known.items(), *further.items()]:
        rest = values - values.mean()
        floor = max(1e-6 * np.linalg.norm(rest), 1e-12 * np.linalg.norm(values))
        for unit in basis:
            rest -= (unit @ rest) * unit
        if (length := np.linalg.norm(rest)) > floor:
            basis.append(rest / length)
            if name not in known:
                kept[name] = values
    return kept
