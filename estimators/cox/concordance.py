"""Harrell's concordance for start-stop data, in n log n time."""

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.compiled import kernel
from estimators.cox.risk_sets import RiskSets


def concordance(sets: RiskSets, predictor: Floats) -> float:
    """The weighted share of pairs (an event, another row at risk) that the predictor orders well.

    Pairs are formed within strata, events at one time are not compared, and a tie in the
    predictor counts one half.
    """
    rows = np.flatnonzero(sets.first < sets.last)
    distinct, ranks = np.unique(predictor[rows], return_inverse=True)
    weights, event = sets.row_weights[rows], sets.rows.event[rows]
    # At each time, rows enter (0), events leave (1) and are compared (2), then others leave (3).
    entry, leave = 4 * sets.first[rows], 4 * (sets.last[rows] - 1) + 3 - 2 * event
    moments = np.concatenate([entry, leave, leave[event] + 1])
    # Sorting numbers that carry their own position is several times faster than argsort.
    keys = np.sort(moments << 32 | np.arange(moments.size))
    order = keys & (2**32 - 1)
    agreeing, total = _count_pairs(
        keys >> 32 & 3,
        np.concatenate([ranks, ranks, ranks[event]])[order],
        np.concatenate([weights, -weights, weights[event]])[order],
        np.zeros((2, distinct.size + 1)),
    )
    return agreeing / total if total > 1e-12 * weights.min() ** 2 else np.nan


@kernel
def _count_pairs(kinds: Ints, ranks: Ints, weights: Floats, space: Floats) -> tuple[float, float]:
    """Sweep through time, keeping the weight at risk by rank in a Fenwick tree."""
    tree, at_rank = space[0], space[1]
    agreeing = total = at_risk = 0.0
    for i in range(kinds.size):
        rank, weight = ranks[i], weights[i]
        if kinds[i] == 2:
            below, node = at_rank[rank] / 2, rank
            while node > 0:
                below += tree[node]
                node -= node & -node
            agreeing += weight * below
            total += weight * at_risk
        else:
            at_risk += weight
            at_rank[rank] += weight
            node = rank + 1
            while node < tree.size:
                tree[node] += weight
                node += node & -node
    return agreeing, total
