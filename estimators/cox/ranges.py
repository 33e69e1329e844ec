"""Sums between rows and the ranges of event times at which they are at risk.

Row i covers the slots ``first[i] <= k < last[i]``. Running sums give every total in linear time,
but they subtract, which loses precision when the terms differ hugely in size. They notice when it
does, and the caller then asks for the sums over a binary tree, which only ever adds.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from estimators.arrays import Bools, Floats, Ints
from estimators.compiled import kernel

_Slots = NDArray[np.uint32]

_CANCELLATION = 1e-8
"""A difference this much smaller than its terms has lost half of its digits."""


@dataclass(frozen=True, eq=False)
class Ranges:
    """Each row's slots. Arrays of values hold one line per quantity.

    Attributes
    ----------
    first, last
        The range of each row.
    opens
        The slots that share no row with the slot before. Running sums restart there.
    upper, lower
        Where a row is added to and taken from a running sum: 1 + its last slot, and 1 + the slot
        before its first. 0 is a spare place, for where there is nothing to do.
    """

    first: Ints
    last: Ints
    opens: Bools
    upper: _Slots
    lower: _Slots

    @classmethod
    def of(cls, first: Ints, last: Ints, slots: int) -> "Ranges":
        """The ranges ``first <= k < last``, which may be empty."""
        upper, lower = np.empty((2, first.size), dtype=np.uint32)
        opens = np.empty(slots + 1, dtype=bool)
        _lay_out(first, last, np.zeros(slots + 2, dtype=np.int32), opens, upper, lower)
        return cls(first, last, opens, upper, lower)

    @property
    def slots(self) -> int:
        """The number of slots."""
        return self.opens.size - 1

    def per_slot(self, values: Floats, factor: Floats, careful: bool) -> tuple[Floats, bool]:
        """For each slot, the sum of ``values * factor`` over its rows.

        Also returns whether precision was lost, which is meaningful for positive terms.
        """
        if careful:
            return self._per_slot_by_tree(values * factor), False
        sums = np.zeros((len(values), self.slots + 1))
        lost = _per_slot(_writable(values), factor, self.upper, self.lower, self.opens, sums)
        return sums[:, 1:], lost

    def per_row(self, values: Floats, careful: bool) -> tuple[Floats, bool]:
        """For each row, the sum of ``values`` over its slots, and whether precision was lost."""
        if careful:
            return self._per_row_by_tree(values), False
        sums = np.empty((len(values), self.first.size))
        running = np.zeros(self.slots + 1)
        lost = _per_row(_writable(values), self.upper, self.lower, self.opens, running, sums)
        return sums, lost

    def _tree_nodes(self) -> Iterator[tuple[int, Ints, Ints]]:
        """Cut the ranges into aligned blocks of 2**level slots: yields level, rows and blocks."""
        rows, low, high = np.arange(self.first.size), self.first, self.last
        for level in range(self.slots.bit_length()):
            active = low < high
            rows, low, high = rows[active], low[active], high[active]
            for odd, block in ((low % 2 == 1, low), (high % 2 == 1, high - 1)):
                yield level, rows[odd], block[odd]
            low, high = (low + 1) // 2, high // 2

    def _per_slot_by_tree(self, values: Floats) -> Floats:
        sums = np.zeros((len(values), self.slots))
        for level, rows, blocks in self._tree_nodes():
            block_of_slot = np.arange(self.slots) >> level
            for line, total in zip(values, sums, strict=True):
                total += np.bincount(blocks, line[rows], block_of_slot[-1] + 1)[block_of_slot]
        return sums

    def _per_row_by_tree(self, values: Floats) -> Floats:
        sums = np.zeros((len(values), self.first.size))
        for level, rows, blocks in self._tree_nodes():
            block_sums = np.add.reduceat(values, np.arange(0, self.slots, 2**level), axis=1)
            sums[:, rows] += block_sums[:, blocks]
        return sums


def count_up_to(ordered: Floats, values: Floats) -> Ints:
    """How many of ``ordered`` are at most each value. Several times faster than bisection."""
    counts = np.zeros(values.size, dtype=np.int64)
    if ordered.size:
        edges = np.zeros(ordered.size + 2, dtype=np.uint32)
        _count_up_to(ordered, _writable(values), edges, counts)
    return counts


def _writable(values: Floats) -> Floats:
    """The one array type for which the kernels are compiled."""
    return values if values.flags.c_contiguous and values.flags.writeable else values.copy()


@kernel
def _count_up_to(ordered: Floats, values: Floats, edges: _Slots, counts: Ints) -> None:
    """Bisect only within one of many buckets of equal width."""
    size, low, high = ordered.size, ordered[0], ordered[-1]
    scale = (size - 1) / (high - low) if 1e-290 < high - low < 1e290 else 0.0
    for k in range(size):
        edges[int((ordered[k] - low) * scale) + 1] += 1
    for k in range(size):
        edges[k + 1] += edges[k]
    for i in range(values.size):
        value = values[i]
        if value >= high:
            counts[i] = size
        elif value >= low:
            bucket = int((value - low) * scale)
            count = np.int64(edges[bucket])
            width = np.int64(edges[bucket + 1]) - count
            while width > 4:
                half = width // 2
                count += half * (ordered[count + half - 1] <= value)
                width -= half
            for _ in range(4):  # a fixed number of steps leaves no branch to mispredict
                count += ordered[count] <= value
            counts[i] = count


@kernel
def _lay_out(
    first: Ints, last: Ints, change: NDArray[np.int32], opens: Bools, upper: _Slots, lower: _Slots
) -> None:
    for i in range(first.size):
        if first[i] < last[i]:
            change[first[i] + 1] += 1
            change[last[i]] -= 1
    shared = 0
    for k in range(opens.size):
        shared += change[k]
        opens[k] = shared == 0
    for i in range(first.size):
        covers = first[i] < last[i]
        upper[i] = last[i] * covers
        lower[i] = first[i] * (covers & (not opens[first[i]]))


@kernel
def _per_slot(
    values: Floats, factor: Floats, upper: _Slots, lower: _Slots, opens: Bools, sums: Floats
) -> bool:
    lost = False
    for j in range(values.shape[0]):
        line, total = values[j], sums[j]
        for i in range(line.size):
            term = line[i] * factor[i]
            total[upper[i]] += term
            total[lower[i]] -= term
        running = peak = 0.0
        for k in range(total.size - 1, 0, -1):
            if opens[k]:
                running = peak = 0.0
            running += total[k]
            total[k] = running
            peak = running if running > peak else peak
            lost |= running < _CANCELLATION * peak
    return lost


@kernel
def _per_row(
    values: Floats, upper: _Slots, lower: _Slots, opens: Bools, running: Floats, sums: Floats
) -> bool:
    lost = False
    for j in range(values.shape[0]):
        line, total = values[j], sums[j]
        so_far = 0.0
        for k in range(line.size):
            so_far = line[k] if opens[k] else so_far + line[k]
            running[k + 1] = so_far
        for i in range(total.size):
            top = running[upper[i]]
            total[i] = top - running[lower[i]]
            lost |= total[i] < _CANCELLATION * top
    return lost
