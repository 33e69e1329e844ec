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
class RiskSets:
    """Who is at risk at each event. Arrays of values hold one line per quantity.

    Attributes
    ----------
    times, time_strata
        The distinct event times, by stratum and then time, and their strata.
    ranges
        For each row, the positions in ``times`` at which it is at risk.
    event_rows, event_slots
        For each step, its row and its position in ``times``. Tied events are in row order.
    first_steps
        The first step at each time.
    step_weights
        The mean weight of the events at each step's time.
    fractions
        Efron's j/d for each step, or None where no correction applies.
    """

    rows: FollowUp
    times: Floats
    time_strata: Ints
    ranges: Ranges
    event_rows: Ints
    event_slots: Ints
    first_steps: Ints
    step_weights: Floats
    fractions: Floats | None

    @classmethod
    def of(cls, rows: FollowUp, ties: Ties = "breslow") -> "RiskSets":
        """Map each row, once, to the event times at which it is at risk."""
        if ties not in ("efron", "breslow"):
            raise InputError(f"ties must be 'efron' or 'breslow', not {ties!r}.")
        events = np.flatnonzero(rows.event)
        times, time_strata, first, last = _locate(rows, events)
        slots, event_rows = np.divmod(np.sort((last[events] - 1) * len(rows) + events), len(rows))
        counts = np.bincount(slots, minlength=times.size)
        first_steps = np.cumsum(counts) - counts
        fractions = None
        if ties == "efron" and times.size < events.size:
            fractions = (np.arange(events.size) - first_steps[slots]) / counts[slots]
        step_weights = np.ones(events.size)
        if rows.weights is not None:
            step_weights = (np.bincount(slots, rows.weights[event_rows]) / counts)[slots]
        ranges = Ranges.of(first, last, times.size)
        return cls(
            rows,
            times,
            time_strata,
            ranges,
            event_rows,
            slots,
            first_steps,
            step_weights,
            fractions,
        )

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

    def by_time(self, steps: Floats) -> Floats:
        """Add up values over the steps of each event time."""
        return np.add.reduceat(steps, self.first_steps, axis=-1) if self.tied else steps

    def by_step(self, values: Floats) -> Floats:
        """Repeat each event time's values for its steps."""
        return values.take(self.event_slots, axis=-1) if self.tied else values

    def mean_over_ties(self, steps: Floats) -> Floats:
        """Give each step the mean of the values at its time."""
        if self.fractions is None:  # the tied steps are alike
            return steps
        return self.by_step(self.by_time(steps) / self.by_time(np.ones(steps.shape[-1])))

    def sum_at_risk(self, values: Floats, factor: Floats, careful: bool) -> tuple[Floats, bool]:
        """For each step, the sum of ``values * factor`` over its risk set.

        If precision was lost on positive terms, says so: call again with ``careful``.
        """
        sums, lost = self.ranges.per_slot(values, factor, careful)
        sums = self.by_step(sums)
        if self.fractions is not None:
            leaving = values.take(self.event_rows, axis=1) * factor[self.event_rows]
            sums -= self.fractions * self.by_step(self.by_time(leaving))
        return sums, lost

    def integrate(self, steps: Floats, careful: bool) -> tuple[Floats, bool]:
        """For each row, the sum of ``steps`` over those at which it is at risk."""
        sums, lost = self.ranges.per_row(self.by_time(steps), careful)
        if self.fractions is not None:
            sums[:, self.event_rows] -= self.by_step(self.by_time(steps * self.fractions))
        return sums, lost

    def total_at_risk(self, positive: Floats) -> Floats:
        """For each event time, the sum of positive values over its whole risk set."""
        ones = np.ones((1, len(self.rows)))
        sums, lost = self.ranges.per_slot(ones, positive, careful=False)
        if lost:
            sums, _ = self.ranges.per_slot(ones, positive, careful=True)
        return np.asarray(sums[0])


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
