"""The risk sets of start-stop data: the one kernel under every estimator in this package.

Each event is a *step* of the partial likelihood. Under Breslow's rule the steps at one time share
one risk set. Under Efron's, the j-th of d tied steps counts the tied rows with weight 1 - j/d.
Two linear maps, each the other's transpose, then give every quantity needed: `sum_at_risk` from
rows to steps, and `integrate` from steps to rows.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.cox.follow_up import FollowUp, just_after
from estimators.cox.ranges import Ranges, count_up_to
from estimators.errors import InputError

Ties = Literal["efron", "breslow"]


@dataclass(frozen=True, eq=False)
class _TiedSteps:
    """The steps that share their time with another, their rows, and Efron's j/d for each."""

    steps: Ints
    rows: Ints
    fractions: Floats
    counts: Ints

    def totals(self, values: Floats) -> Floats:
        """Give each of these steps the sum of the values at its time."""
        sums = np.add.reduceat(values, np.cumsum(self.counts) - self.counts, axis=-1)
        return np.repeat(sums, self.counts, axis=-1)


@dataclass(frozen=True, eq=False)
class RiskSets:
    """Who is at risk at each event. Arrays of values hold one line per quantity.

    Attributes
    ----------
    times, time_strata
        The distinct event times, by stratum and then time, and their strata.
    first, last
        Row i is at risk at ``times[first[i]:last[i]]``.
    event_rows, event_slots
        For each step, its row and its position in ``times``. Tied events are in row order.
    step_edges
        The steps at time k run from ``step_edges[k]`` up to ``step_edges[k + 1]``.
    """

    rows: FollowUp
    ties: Ties
    times: Floats
    time_strata: Ints
    first: Ints
    last: Ints
    event_rows: Ints
    event_slots: Ints
    step_edges: Ints

    @classmethod
    def of(cls, rows: FollowUp, ties: Ties = "breslow") -> "RiskSets":
        """Map each row, once, to the event times at which it is at risk."""
        if ties not in ("efron", "breslow"):
            raise InputError(f"ties must be 'efron' or 'breslow', not {ties!r}.")
        events = np.flatnonzero(rows.event)
        times, time_strata, first, last = _locate(rows, events)
        slots, event_rows = np.divmod(np.sort((last[events] - 1) * len(rows) + events), len(rows))
        edges = np.append(0, np.cumsum(np.bincount(slots, minlength=times.size)))
        return cls(rows, ties, times, time_strata, first, last, event_rows, slots, edges)

    @property
    def tied(self) -> bool:
        """Whether any two events share a time and stratum."""
        return self.times.size < self.event_rows.size

    @cached_property
    def row_weights(self) -> Floats:
        """Each row's weight."""
        return self.rows.row_weights

    @cached_property
    def weighted_events(self) -> Floats:
        """Each row's weight if it ends in an event, and otherwise 0."""
        return self.row_weights * self.rows.event

    @cached_property
    def step_weights(self) -> Floats:
        """The mean weight of the events at each step's time."""
        return self.mean_over_ties(self.row_weights[self.event_rows])

    @cached_property
    def remaining_shares(self) -> Floats:
        """For each step, the share of its time's events that its risk set still holds."""
        shares = np.ones(self.event_rows.size)
        if self.tied and self.ties == "efron":
            shares[self._tied_steps.steps] -= self._tied_steps.fractions
        return shares

    def by_time(self, steps: Floats) -> Floats:
        """Add up values over the steps of each event time."""
        return np.add.reduceat(steps, self.step_edges[:-1], axis=-1) if self.tied else steps

    def by_step(self, values: Floats) -> Floats:
        """Repeat each event time's values for its steps."""
        return values.take(self.event_slots, axis=-1) if self.tied else values

    def mean_over_ties(self, steps: Floats) -> Floats:
        """Give each step the mean of the values at its time."""
        return self.by_step(self.by_time(steps) / np.diff(self.step_edges)) if self.tied else steps

    def sum_at_risk(self, values: Floats, factor: Floats, careful: bool) -> tuple[Floats, bool]:
        """For each step, the sum of ``values * factor`` over its risk set.

        If precision was lost on positive terms, says so: call again with ``careful``.
        """
        sums, lost = self._ranges.per_slot(values, factor, careful)
        if self.tied and self.ties == "efron":
            tied = self._tied_steps
            leaving = tied.totals(values.take(tied.rows, axis=1) * factor[tied.rows])
            for line, correction in zip(sums, leaving, strict=True):
                line[tied.steps] -= tied.fractions * correction
        return sums, lost

    def integrate(self, steps: Floats, careful: bool) -> tuple[Floats, bool]:
        """For each row, the sum of ``steps`` over those at which it is at risk."""
        sums, lost = self._ranges.per_row(steps, careful)
        if self.tied and self.ties == "efron":
            tied = self._tied_steps
            missed = tied.totals(steps.take(tied.steps, axis=1) * tied.fractions)
            for line, correction in zip(sums, missed, strict=True):
                line[tied.rows] -= correction
        return sums, lost

    def count_at_risk(self) -> Floats:
        """The number of rows at risk at each event time, whatever their weights."""
        size = self.times.size + 1
        change = np.bincount(self.first, minlength=size) - np.bincount(self.last, minlength=size)
        return np.cumsum(change, dtype=float)[:-1]

    @cached_property
    def _ranges(self) -> Ranges:
        """Each row's range of steps."""
        if not self.tied:
            return Ranges.of(self.first, self.last, self.times.size)
        edges = self.step_edges
        return Ranges.of(edges[self.first], edges[self.last], self.event_rows.size)

    @cached_property
    def _tied_steps(self) -> _TiedSteps:
        counts = np.diff(self.step_edges)
        steps = np.flatnonzero(counts[self.event_slots] > 1)
        slots = self.event_slots[steps]
        fractions = (steps - self.step_edges[slots]) / counts[slots]
        return _TiedSteps(steps, self.event_rows[steps], fractions, counts[counts > 1])


def _locate(rows: FollowUp, events: Ints) -> tuple[Floats, Ints, Ints, Ints]:
    """The event times with their strata, and each row's range of them."""
    times = np.sort(rows.stop[events])
    if times.size:
        times = times[np.append(True, times[1:] > just_after(times[:-1]))]
    last = count_up_to(times, just_after(rows.stop))
    if rows.start is None:
        first = np.zeros(len(rows), dtype=np.int64)
    else:
        first = count_up_to(times, just_after(rows.start))
        first[events] = np.minimum(first[events], last[events] - 1)
    if rows.strata is None:
        return times, np.zeros(times.size, dtype=np.int64), first, last
    # Laying the strata end to end on one axis keeps them apart.
    width = times.size + 1
    shift = rows.strata * float(width)
    keys = np.unique(shift[events] + last[events])
    strata, ranks = np.divmod(keys.astype(np.int64), width)
    first, last = count_up_to(keys, shift + first), count_up_to(keys, shift + last)
    return times[ranks - 1], strata, first, last
