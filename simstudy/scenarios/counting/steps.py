"""Covariates that change in steps, at times unrelated to the subject's events."""

import math
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.errors import InputError
from simstudy.scenarios.covariates import Distribution

MAX_ROWS = 30_000_000


@dataclass(frozen=True, eq=False)
class Paths:
    """Step functions, sorted by subject and time. Every subject's first step is at time 0."""

    subject: Ints
    time: Floats
    value: Floats


@runtime_checkable
class StepProcess(Protocol):
    """The law of a covariate that changes in steps."""

    def paths(self, end: Floats, rng: np.random.Generator) -> Paths:
        """One path per subject, up to its ``end``."""


def check_rows(expected: float, cause: str) -> None:
    """Refuse, before it is made, a table that would not fit in memory."""
    if not expected <= MAX_ROWS:
        raise InputError(
            f"That would make about {expected:.3g} rows, and the limit is {MAX_ROWS:,}. "
            f"Lower n, the length of follow-up, or {cause}."
        )


def positions(counts: Ints) -> Ints:
    """0, 1, ... within each of consecutive groups of these sizes."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def poisson_points(lengths: Floats, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Unit-rate Poisson points on intervals (0, length): their intervals and places, in order."""
    owner = np.repeat(np.arange(lengths.size), rng.poisson(lengths))
    share = 1 - rng.random(owner.size)
    return owner, lengths[owner] * share[np.lexsort((share, owner))]


def _check_rate(name: str, rate: float) -> None:
    if not 0 <= rate < math.inf:
        raise InputError(f"{name} must be 0 or more, not {rate}.")


def _clock(rate: float, end: Floats, rng: np.random.Generator) -> Paths:
    """The number of ticks so far of a Poisson clock."""
    check_rows(end.size + rate * end.sum(), "the rate at which covariates change")
    owner, place = poisson_points(rate * end, rng)
    counts = np.bincount(owner, minlength=end.size) + 1
    ticks, time = positions(counts), np.zeros(counts.sum())
    time[ticks > 0] = place / rate
    return Paths(np.repeat(np.arange(end.size), counts), time, ticks.astype(float))


@dataclass(frozen=True)
class Count:
    """A count that starts at 0 and rises by 1 at the given rate."""

    rate: float

    def __post_init__(self) -> None:
        _check_rate("rate", self.rate)

    def paths(self, end: Floats, rng: np.random.Generator) -> Paths:
        return _clock(self.rate, end, rng)


@dataclass(frozen=True)
class Redrawn:
    """A value drawn at time 0, and drawn afresh at the given rate."""

    distribution: Distribution
    rate: float

    def __post_init__(self) -> None:
        _check_rate("rate", self.rate)

    def paths(self, end: Floats, rng: np.random.Generator) -> Paths:
        clock = _clock(self.rate, end, rng)
        values = self.distribution.quantile(rng.uniform(2.0**-54, 1, clock.time.size))
        return Paths(clock.subject, clock.time, values)


@dataclass(frozen=True)
class Switch:
    """An indicator that turns to 1 at rate ``on_rate`` and back to 0 at rate ``off_rate``.

    ``initially`` is the probability that it starts at 1.
    """

    on_rate: float
    off_rate: float = 0.0
    initially: float = 0.0

    def __post_init__(self) -> None:
        _check_rate("on_rate", self.on_rate)
        _check_rate("off_rate", self.off_rate)
        if not 0 <= self.initially <= 1:
            raise InputError(f"initially is a probability, and cannot be {self.initially}.")

    def paths(self, end: Floats, rng: np.random.Generator) -> Paths:
        # A clock with the sum of the rates, whose ticks set the state at random, has this law.
        total = self.on_rate + self.off_rate
        clock = _clock(total, end, rng)
        first = clock.value == 0
        chance = np.where(first, self.initially, self.on_rate / total if total else 0.0)
        state = (rng.random(first.size) < chance).astype(float)
        changed = first | (state != np.roll(state, 1))
        return Paths(clock.subject[changed], clock.time[changed], state[changed])


def overlay(paths: list[Paths], n: int) -> tuple[Ints, Floats, list[Floats]]:
    """Cut time wherever any path steps: each piece's subject and start, and each path's values."""
    if not paths:
        return np.arange(n), np.zeros(n), []
    subject = np.concatenate([path.subject for path in paths])
    time = np.concatenate([path.time for path in paths])
    source = np.repeat(np.arange(len(paths)), [path.time.size for path in paths])
    order = np.lexsort((time, subject))
    subject, time, source = subject[order], time[order], source[order]
    settled = np.append((np.diff(subject) != 0) | (np.diff(time) != 0), True)
    values = [path.value[np.cumsum(source == k)[settled] - 1] for k, path in enumerate(paths)]
    return subject[settled], time[settled], values
