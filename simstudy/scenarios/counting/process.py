"""A cohort of counting processes, filtered by censoring and by time off risk."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from estimators.arrays import Bools, Floats, Ints
from estimators.errors import InputError, listing, refuse
from simstudy.runner.streams import substream
from simstudy.scenarios.censoring import Censoring
from simstudy.scenarios.cohort import Subjects, check_size
from simstudy.scenarios.counting.intensity import Intensity, linear_combination, term_label
from simstudy.scenarios.counting.steps import (
    Paths,
    StepProcess,
    Switch,
    check_rows,
    overlay,
    poisson_points,
)
from simstudy.scenarios.covariates import INTERCEPT, Distribution, term_problems
from simstudy.scenarios.draws import Draws
from simstudy.scenarios.visits import Visits

MAX_CELLS = 500_000_000
_RESERVED = ("id", "start", "stop", "event", "time", "n_events", "frailty", "cumulative_intensity")


@dataclass(frozen=True)
class Features:
    """Many covariates x1, x2, ..., of which few have an effect.

    Attributes
    ----------
    count, active, effect
        Their number, and how many of them, evenly spread, have log hazard ratios of alternately
        plus and minus ``effect``.
    correlation
        Between neighbours: the features are a standard normal autoregression.
    prevalence
        If given, each is cut into an indicator that is 1 for this share of subjects.
    """

    count: int
    active: int = 0
    effect: float = 0.5
    correlation: float = 0.0
    prevalence: float | None = None

    def __post_init__(self) -> None:
        checks = {
            "0 <= active <= count <= 100,000": 0 <= self.active <= self.count <= 100_000,
            "a finite effect": math.isfinite(self.effect),
            "a correlation between -1 and 1": -1 < self.correlation < 1,
            "a prevalence between 0 and 1": self.prevalence is None or 0 < self.prevalence < 1,
        }
        refuse([f"The features need {need}." for need, met in checks.items() if not met])

    @property
    def coefficients(self) -> dict[str, float]:
        """Every feature's log hazard ratio."""
        effects = {f"x{j + 1}": 0.0 for j in range(self.count)}
        for k in range(self.active):
            effects[f"x{k * self.count // self.active + 1}"] = self.effect * (-1) ** k
        return effects

    def draw(self, draws: Draws) -> dict[str, Floats]:
        """Each feature's values."""
        values = draws.normal("features", self.count).T
        for j in range(1, self.count):
            values[j] *= math.sqrt(1 - self.correlation**2)
            values[j] += self.correlation * values[j - 1]
        if self.prevalence is not None:
            values = (values < ndtri(self.prevalence)).astype(float)
        return dict(zip(self.coefficients, values, strict=True))


@dataclass(frozen=True, eq=False)
class _Rows:
    """Intervals in order of subject and time. ``piece`` is the one of constant covariates."""

    piece: Ints
    start: Floats
    stop: Floats
    event: Bools
    cumulative_intensity: Floats


@dataclass(frozen=True)
class CountingProcess:
    """Events with a known proportional intensity, observed as start-stop rows.

    Attributes
    ----------
    covariates, features, steps
        The covariates that are fixed, that are fixed and many, and that change over time.
    at_risk
        If given, subjects are observed and at risk only while this is 1.
    recurrent
        Whether follow-up goes on after an event.
    """

    hazard: Intensity = field(default_factory=Intensity)
    covariates: dict[str, Distribution] = field(default_factory=dict)
    features: Features | None = None
    steps: dict[str, StepProcess] = field(default_factory=dict)
    at_risk: Switch | None = None
    recurrent: bool = False
    censoring: Censoring = field(default_factory=Censoring)
    max_follow_up: float = 10.0

    def __post_init__(self) -> None:
        fixed = [*self.covariates, *(self.features.coefficients if self.features else ())]
        problems = term_problems("censoring.effects", self.censoring.effects, fixed)
        names = pd.Index([*_RESERVED, INTERCEPT, *fixed, *self.steps])
        if names.has_duplicates:
            problems.append(f"The name {listing(names[names.duplicated()])} is already taken.")
        if not 0 < self.max_follow_up < math.inf:
            problems.append(f"max_follow_up must be positive, not {self.max_follow_up}.")
        if self.censoring.proportion is not None or self.censoring.marker_until is not None:
            problems.append(
                "Censoring here takes a rate or closing date, not a marker or proportion."
            )
        refuse(problems)
        self.hazard.check_terms([*fixed, *self.steps])

    @property
    def coefficients(self) -> dict[str, float]:
        """The true log hazard ratios, named as a fit names them. NaN where there is a trend."""
        effects = {term: value for term, value in self._effects.items() if term != INTERCEPT}
        for term, trend in self.hazard.trends.items():
            if term != INTERCEPT:
                effects[term] = math.nan if trend else effects.get(term, 0.0)
        return {term_label(term): value for term, value in effects.items()}

    @property
    def _effects(self) -> dict[str, float]:
        return (self.features.coefficients if self.features else {}) | self.hazard.coefficients

    def tables(self, n: int, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """The ``start_stop`` rows, with their true ``cumulative_intensity``, and ``subjects``."""
        check_size(n)
        self._check_cells(n)
        draws = Draws(n, rng)
        fixed = {name: law.quantile(draws.uniform(name)) for name, law in self.covariates.items()}
        fixed |= self.features.draw(draws) if self.features else {}
        end = self.censoring.times(Subjects(fixed, Visits.none(n)), draws).clip(
            max=self.max_follow_up
        )
        frailty = self.hazard.frailties(n, substream(rng, "frailty"))
        paths = {name: law.paths(end, substream(rng, name)) for name, law in self.steps.items()}
        subject, start, stop, changing = self._pieces(paths, end, rng)
        self._check_cells(subject.size)

        def combination(effects: dict[str, float]) -> Floats:
            columns = changing | {name: values[subject] for name, values in fixed.items()}
            return linear_combination(effects, columns, subject.size)

        level = combination(self._effects) + np.log(np.maximum(frailty, 1e-300))[subject]
        slope = combination(self.hazard.trends) if self.hazard.trends else np.zeros(subject.size)
        rows = self._events(subject, start, stop, level, slope, substream(rng, "events"))
        self._check_cells(rows.piece.size)
        owner = subject[rows.piece]
        table: dict[str, Any] = {"id": owner + 1, "start": rows.start, "stop": rows.stop}
        table["event"] = rows.event.astype(np.int64)
        table |= {name: values[rows.piece] for name, values in changing.items()}
        table |= {name: values[owner] for name, values in fixed.items()}
        table["cumulative_intensity"] = rows.cumulative_intensity
        subjects = self._outcomes(owner[rows.event], rows.stop[rows.event], end, paths) | fixed
        if self.hazard.frailty_variance:
            subjects["frailty"] = frailty
        return {
            "start_stop": pd.DataFrame(table, copy=False),
            "subjects": pd.DataFrame(subjects, copy=False),
        }

    def _check_cells(self, rows: int) -> None:
        width = (
            len(self.covariates) + len(self.steps) + (self.features.count if self.features else 0)
        )
        if rows * width > MAX_CELLS:
            raise InputError(
                f"{rows:,} rows of {width:,} covariates are over {MAX_CELLS:,} values."
            )

    def _pieces(
        self, paths: dict[str, Paths], end: Floats, rng: np.random.Generator
    ) -> tuple[Ints, Floats, Floats, dict[str, Floats]]:
        """The intervals at risk with constant covariates: subject, start, stop and values."""
        filters = (
            [] if self.at_risk is None else [self.at_risk.paths(end, substream(rng, "at risk"))]
        )
        subject, start, values = overlay([*paths.values(), *filters], end.size)
        stop = np.where(np.append(np.diff(subject) == 0, False), np.roll(start, -1), end[subject])
        keep = (start < stop) & (values.pop() == 1 if filters else True)
        changing = {name: line[keep] for name, line in zip(paths, values, strict=True)}
        return subject[keep], start[keep], stop[keep], changing

    def _events(
        self,
        subject: Ints,
        start: Floats,
        stop: Floats,
        level: Floats,
        slope: Floats,
        rng: np.random.Generator,
    ) -> _Rows:
        """Draw events on the scale of cumulative intensity, where they arrive at rate 1."""
        before, after = self.hazard.integrate(level, slope, np.column_stack([start, stop]))[0].T
        with np.errstate(invalid="ignore"):  # an intensity that overflowed is infinite
            length = np.nan_to_num(after - before, nan=np.inf, posinf=np.inf)
        completed = np.ones(subject.size, dtype=bool)
        if self.recurrent:
            check_rows(subject.size + length.sum(), "the hazard's intercept")
            piece, place = poisson_points(length, rng)
        else:
            waits = rng.standard_exponential(subject.size)
            piece = np.flatnonzero(waits < length)
            piece = piece[np.diff(subject[piece], prepend=-1) > 0]  # each subject's first
            place, fatal = waits[piece], np.full(subject.max(initial=0) + 1, subject.size)
            fatal[subject[piece]] = piece
            completed = np.arange(subject.size) < fatal[subject]
        when = self.hazard.integrate(
            level[piece], slope[piece], stop[piece, None], before[piece] + place
        )[1]
        # A piece gives one row per event and then, if follow-up goes on, one row to its end.
        row_piece = np.repeat(
            np.arange(subject.size), np.bincount(piece, minlength=subject.size) + completed
        )
        event = ~(np.diff(row_piece, append=subject.size) > 0) | ~completed[row_piece]
        row_stop, reached = stop[row_piece], length[row_piece]
        row_stop[event], reached[event] = np.minimum(when, stop[piece]), place
        follows = np.diff(row_piece, prepend=-1) == 0
        row_start = np.where(follows, np.roll(row_stop, 1), start[row_piece])
        if (row_start >= row_stop).any():
            raise InputError(
                "The intensity is so high that events cannot be told apart in time. Lower it."
            )
        return _Rows(
            row_piece,
            row_start,
            row_stop,
            event,
            reached - np.where(follows, np.roll(reached, 1), 0.0),
        )

    def _outcomes(
        self, owner: Ints, event_times: Floats, end: Floats, paths: dict[str, Paths]
    ) -> dict[str, Any]:
        """By subject: the end of follow-up, the events, and when each switch was first seen on."""
        counts, time = np.bincount(owner, minlength=end.size), end.copy()
        if not self.recurrent:
            time[owner] = event_times
        outcomes = {"id": np.arange(1, end.size + 1), "time": time}
        outcomes["n_events" if self.recurrent else "event"] = counts
        for name, path in paths.items():
            if isinstance(self.steps[name], Switch):
                seen = (path.value == 1) & (path.time < time[path.subject])
                outcomes[f"{name}_time"] = first = np.full(end.size, np.nan)
                np.fmin.at(first, path.subject[seen], path.time[seen])
        return outcomes
