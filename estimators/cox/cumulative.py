"""The numerical work behind time-varying coefficients (Martinussen and Scheike 2006, chapter 6).

The cumulative coefficients B(t) come from an iteration: a Newton step for B at each event time,
then its smoothed derivative as the next b(t).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimators.arrays import Floats, Ints
from estimators.cox.newton import FitError
from estimators.cox.risk_sets import RiskSets

TOLERANCE = 1e-6
"""The iteration has converged when the curves move by less than this many standard errors."""

_BLOCK_CELLS = 200_000


@dataclass(frozen=True, eq=False)
class Step:
    """One Newton step from ``beta``. Arrays have one line per event time."""

    beta: Floats
    inverses: Floats
    cumulative: Floats
    skipped: int


class CumulativeModel:
    """The risk sets and covariates, with the intercept as the first line of ``x``."""

    def __init__(self, sets: RiskSets, x: Floats, origin: float) -> None:
        self.sets, self.x = sets, x
        self.elapsed = sets.times - origin
        self.widths = np.diff(self.elapsed, prepend=0.0)
        self.observed = sets.by_time(x[:, sets.event_rows]).T
        self.pairs = np.triu_indices(len(x))
        self.products = np.ascontiguousarray((x[self.pairs[0]] * x[self.pairs[1]]).T)

    def intensities(self, beta: Floats) -> Iterator[tuple[slice, Ints, Floats]]:
        """For blocks of event times: the rows at risk at any, and their intensity at each."""
        first, last = self.sets.first, self.sets.last
        size = max(4, min(64, _BLOCK_CELLS // first.size))
        for begin in range(0, len(beta), size):
            slots = np.arange(begin, min(begin + size, len(beta)))[:, None]
            rows = np.flatnonzero((first < begin + size) & (last > begin))
            block = slice(begin, begin + size)
            predictor = beta[block] @ self.x.take(rows, axis=1)
            intensity = np.exp(np.minimum(predictor, 300.0, out=predictor), out=predictor)
            intensity *= (first[rows] <= slots) & (slots < last[rows])
            yield block, rows, intensity

    def newton_step(self, beta: Floats) -> Step:
        """dB = beta dt + A^-1 (x dN - dt sum of intensity x), where A sums intensity x x'."""
        moments = np.empty((len(beta), len(self.x), len(self.x)))
        i, j = self.pairs
        for block, rows, intensity in self.intensities(beta):
            moments[block, i, j] = moments[block, j, i] = intensity @ self.products.take(
                rows, axis=0
            )
        values, vectors = np.linalg.eigh(moments)
        regular = values[:, :1] > np.maximum(1e-12 * values[:, -1:], 1e-100)
        inverses = vectors / np.where(regular, values, np.inf)[:, None, :] @ vectors.swapaxes(1, 2)
        score = self.observed - self.widths[:, None] * moments[:, 0]
        jumps = beta * self.widths[:, None] + np.vecdot(inverses, score[:, None, :])
        return Step(beta, inverses, np.cumsum(jumps, axis=0), int((~regular).sum()))

    def iterate(
        self, initial: Floats, window: float, most: int, pace: float
    ) -> tuple[Step, int, float]:
        """The last step, the number of steps, and the last change in standard errors.

        A ``pace`` below 1 takes only that share of each move, which stops most oscillations and
        leaves the limit as it is.
        """
        step = self.newton_step(np.tile(initial, (self.widths.size, 1)))
        se = np.sqrt(self.widths @ np.diagonal(step.inverses, axis1=1, axis2=2))
        if not se.all():
            raise FitError("At no event time are enough at risk to tell the coefficients apart.")
        count, change = 1, np.inf
        while count < most and change >= TOLERANCE:
            move = self.smoothed_slope(step.cumulative, window) - step.beta
            previous, step = step, self.newton_step(step.beta + pace * move)
            change = float((np.abs(step.cumulative - previous.cumulative) / se).max())
            count += 1
            if change > 1e6 or step.skipped > max(self.widths.size / 2, previous.skipped):
                raise FitError(
                    "The time-varying fit diverged. Lower max_time to where many are still at "
                    "risk, raise the bandwidth, or use fewer terms."
                )
        return step, count, change

    def smoothed_slope(self, cumulative: Floats, window: float) -> Floats:
        """The local linear slope of B, with weights 1 + cos(pi u / window).

        The cosine of a difference splits into products, so running sums serve every window.
        """
        t = np.append(0.0, self.elapsed) / window
        curve = np.vstack([np.zeros(len(self.x)), cumulative])
        terms = np.column_stack([np.ones(t.size), t, t * t, curve, t[:, None] * curve])
        low, high = np.searchsorted(t, t[1:] - 1, "right"), np.searchsorted(t, t[1:] + 1)
        if (high - low < 2).any():
            raise FitError(
                "An event time is alone in its window. Raise bandwidth or lower max_time."
            )
        sums = np.zeros((t.size - 1, terms.shape[1]))
        for wave in (np.ones(t.size), np.cos(np.pi * t), np.sin(np.pi * t)):
            running = np.vstack(
                [np.zeros(terms.shape[1]), np.cumsum(wave[:, None] * terms, axis=0)]
            )
            sums += wave[1:, None] * (running[high] - running[low])
        _, mean_t, mean_tt, mean_b, mean_tb = np.split(
            sums / sums[:, :1], [1, 2, 3, 3 + len(self.x)], 1
        )
        return np.asarray((mean_tb - mean_t * mean_b) / (mean_tt - mean_t**2) / window)

    def resample(
        self, step: Step, back: Floats, resamples: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """The robust variance of B, and draws of its error: times by terms by resamples."""
        sets, unit, terms = self.sets, self.sets.rows.independent_units, len(self.x)
        multipliers = rng.standard_normal((unit.max() + 1, resamples), dtype=np.float32)
        paths: NDArray[Any] = np.empty((self.widths.size, terms, resamples), dtype=np.float32)
        variance, influence = (
            np.empty((self.widths.size, terms)),
            np.zeros((terms, len(multipliers))),
        )
        for block, rows, intensity in self.intensities(step.beta):
            martingale = -intensity * self.widths[block, None]
            own = (sets.event_slots >= block.start) & (sets.event_slots < block.stop)
            martingale[
                sets.event_slots[own] - block.start, np.searchsorted(rows, sets.event_rows[own])
            ] += 1
            jumps = back @ step.inverses[block] @ self.x[:, rows] * martingale[:, None, :]
            order = np.argsort(unit[rows], kind="stable")
            units, firsts = np.unique(unit[rows][order], return_index=True)
            jumps = jumps.take(order, axis=2)
            if units.size < rows.size:
                jumps = np.add.reduceat(jumps, firsts, axis=2)
            flat = jumps.reshape(-1, units.size).astype(np.float32)
            paths[block] = (flat @ multipliers[units]).reshape(-1, terms, resamples)
            running = influence[:, units] + np.cumsum(jumps, axis=0)
            influence[:, units] = 0.0
            variance[block] = np.vecdot(running, running) + np.vecdot(influence, influence)
            influence[:, units] = running[-1]
        return variance, np.cumsum(paths, axis=0, out=paths)

    def constancy(self, cumulative: Floats, paths: Floats) -> dict[str, Floats]:
        """Tests on B(t) - B(tau) t / tau: its largest size, and its integrated square."""

        def statistics(curves: Floats) -> Floats:
            gaps = curves - np.multiply.outer(self.elapsed / self.elapsed[-1], curves[-1])
            return np.array([np.abs(gaps).max(axis=0), self.widths @ gaps**2])

        observed = statistics(cumulative)
        drawn = np.stack([statistics(paths[:, j]) for j in range(len(self.x))], axis=1)
        p_values = (1 + (drawn >= observed[..., None]).sum(axis=2)) / (1 + paths.shape[2])
        return {
            "ks": observed[0],
            "ks_p_value": p_values[0],
            "cvm": observed[1],
            "cvm_p_value": p_values[1],
        }
