"""The joint log-likelihood, with its analytic gradient and observed information.

The random effects are b = U u with u standard normal, so the entries of U act as regression
coefficients, and a variance of 0 is an ordinary point. Each subject's integral over u uses
Gauss-Hermite nodes centred at the mode. With s the score given u, Fisher's identity gives the
gradient, E s, and Louis (1982) the information, E(-ds/dtheta) - Var s.

Axes are named: n subjects; k functions of time; j, l random effects; m time nodes; r features of
time; i nodes of the first effect; o nodes of the others. The first effect moves only the
intercept, which scales the hazard, so hazards are integrated at the o nodes alone.
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.joint.layout import Layout
from estimators.joint.newton import Point
from estimators.joint.sample import Sample, TimeRule
from estimators.joint.stacked import inverse_root, solve

# Numbers in one work array; subjects are taken in chunks that stay in the processor's cache.
CHUNK_SIZE = 25_000


class MarkerPart:
    """The mixed model's share of the likelihood, at given parameters."""

    def __init__(self, layout: Layout, sample: Sample, theta: Floats) -> None:
        self.layout, self.sample = layout, sample
        self.root = layout.root(theta)
        self.variance = np.exp(2 * theta[layout.blocks["log_sigma"]][0])
        by_function = layout.functions == np.arange(len(sample.fy))[:, None]
        self.expected = (by_function * theta[layout.blocks["beta"]]) @ sample.marker_columns
        q = layout.n_random
        # The log density of u given the visits is pull . u - u' precision u / 2, plus a constant.
        gram = np.tensordot(
            np.kron(self.root.T, self.root.T), sample.ff[:q, :q].reshape(q * q, -1), 1
        )
        self.precision = gram.reshape(q, q, -1) / self.variance + np.eye(q)[:, :, None]
        residual = sample.fy[:q] - np.einsum("jkn,kn->jn", sample.ff[:q], self.expected)
        self.pull = self.root.T @ residual / self.variance

    def posterior(self) -> tuple[Floats, Floats]:
        """The mean of u given the visits, and the upper triangular root of its covariance."""
        spread = inverse_root(self.precision)
        return solve(spread, self.pull), spread

    def coefficients(self, u: Floats) -> Floats:
        """The trajectory's coefficients (k, nodes, n) at u (j, nodes, n)."""
        coefficients = np.repeat(self.expected[:, None], u.shape[1], axis=1)
        coefficients[: len(u)] += np.tensordot(self.root, u, 1)
        return coefficients

    def residuals(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The sums of f times the residual, and of its square, over the error variance."""
        fy = self.sample.fy[:, None] / self.variance
        along = fy - np.einsum("kjn,jpn->kpn", self.sample.ff / self.variance, coefficients)
        squares = self.sample.yy / self.variance - np.einsum(
            "kpn,kpn->pn", coefficients, along + fy
        )
        return along, squares


class HazardPart:
    """One cause's share of the likelihood, at its entries of the parameters."""

    def __init__(self, marker: MarkerPart, rule: TimeRule, theta: Floats, event: Bools) -> None:
        layout, sample = marker.layout, marker.sample
        self.marker, self.layout, self.size = marker, layout, len(sample.fy)
        self.weights, self.features = rule.nodes(sample.time)
        self.final = rule.at(sample.time) * event
        # The rows of the features through which each association acts, and the baseline's.
        self.links = [
            slice(0, self.size) if kind == "value" else slice(self.size, 2 * self.size)
            for kind in layout.association
        ]
        self.baseline = slice(2 * self.size, None)
        self.alpha = theta[layout.blocks["alpha"]]
        offset = theta[layout.blocks["gamma"]] @ sample.hazard_columns
        phi = theta[layout.blocks["baseline"]]

        # The log hazard is level + loading . u, at the time nodes and at the event.
        self.effect = self.through_alpha(self.features)
        self.level = np.einsum("kmn,kn->mn", self.effect, marker.expected) + offset
        self.level += np.tensordot(phi, self.features[self.baseline], 1)
        self.loading = np.tensordot(marker.root.T, self.effect[: layout.n_random], 1)
        effect = self.through_alpha(self.final)
        self.final_level = (effect * marker.expected).sum(axis=0) + offset * event
        self.final_level += phi @ self.final[self.baseline]
        self.final_loading = marker.root.T @ effect[: layout.n_random]

    def through_alpha(self, features: Floats) -> Floats:
        """How much the log hazard gains per unit of each trajectory coefficient."""
        effect: Floats = self.alpha[0] * features[self.links[0]]
        if len(self.links) > 1:
            effect += self.alpha[1] * features[self.links[1]]
        return effect

    def at_nodes(self, mode: Floats, spread: Floats, grid: "Grid") -> Floats:
        """Set the hazards at the nodes, and return log h(T)^event - H(T) but for its term in u."""
        shift = np.einsum("jmn,jln->lmn", self.loading, spread)
        centre = self.level + np.einsum("jmn,jn->mn", self.loading, mode)
        self.areas = np.exp(centre + np.tensordot(grid.outer, shift[1:], 1)) * self.weights
        self.lift = np.exp(grid.inner[:, None] * shift[0, 0])
        integrals = np.einsum("rmn,omn->ron", self.features, self.areas)
        # Each feature at the event, less its integral against the hazard.
        self.surplus = integrals[:, None] * -self.lift[:, None]
        self.surplus = self.surplus.reshape(len(integrals), -1, mode.shape[1])
        log_density = self.final_level + self.surplus[0]
        self.surplus += self.final[:, None]
        return np.asarray(log_density)

    def fill_scores(self, coefficients: Floats, scores: Floats) -> None:
        """Write the scores of the cause's own parameters, at every node."""
        blocks = self.layout.blocks
        scores[blocks["baseline"]] = self.surplus[self.baseline]
        columns = self.marker.sample.hazard_columns[:, None]
        np.multiply(columns, self.surplus[0], out=scores[blocks["gamma"]])
        for row, link in enumerate(self.links, start=blocks["alpha"].start):
            np.einsum("kpn,kpn->pn", coefficients, self.surplus[link], out=scores[row])

    def information(self, u: Floats, weight: Floats) -> Floats:
        """The expectation of minus the second derivatives of the log density of the event."""
        layout, marker, blocks = self.layout, self.marker, self.layout.blocks
        q, n = len(u), u.shape[2]
        rows, columns = layout.triangle

        # The mean and covariance of u, weighted by the hazard at each time node.
        by_node = u.reshape(q, len(self.lift), -1, n)
        lifted = weight.reshape(by_node.shape[1:]) * self.lift[:, None]
        first = lifted * by_node
        mass = np.einsum("on,omn->mn", lifted.sum(axis=0), self.areas)
        mean = np.einsum("jon,omn->jmn", first.sum(axis=1), self.areas) / (mass + 1e-300)
        second = np.einsum("jion,lion->jlon", first, by_node)
        scatter = np.einsum("jlon,omn->jlmn", second, self.areas) - mass * mean[:, None] * mean

        # The log hazard's gradient is linear in u: its value at that mean, and its slope in u.
        at_mean = np.empty((blocks["alpha"].stop, *mass.shape))
        at_mean[blocks["beta"]] = (
            marker.sample.marker_columns[:, None] * self.effect[layout.functions]
        )
        at_mean[blocks["root"]] = self.effect[rows] * mean[columns]
        at_mean[blocks["log_sigma"]] = 0
        at_mean[blocks["baseline"]] = self.features[self.baseline]
        at_mean[blocks["gamma"]] = marker.sample.hazard_columns[:, None]
        slope = np.zeros((rows.size + len(self.links), q, *mass.shape))
        slope[np.arange(rows.size), columns] = self.effect[rows]
        coefficients = marker.coefficients(mean)
        for a, link in enumerate(self.links):
            features = self.features[link]
            at_mean[blocks["alpha"].start + a] = np.einsum("kmn,kmn->mn", coefficients, features)
            slope[rows.size + a] = np.tensordot(marker.root.T, features[:q], 1)
        at_mean *= np.sqrt(mass)
        information = _cross(at_mean, at_mean)
        moved = np.ix_(*[np.r_[blocks["root"], blocks["alpha"]]] * 2)
        information[moved] += _cross(slope, np.einsum("jlmn,almn->ajmn", scatter, slope))

        # The log hazard is bilinear in alpha and the marker's parameters.
        for row, link in enumerate(self.links, start=blocks["alpha"].start):
            mixed = _expected_marker_scores(marker, self.surplus[link], u, weight)
            information[row, : mixed.size] -= mixed
            information[: mixed.size, row] -= mixed
        return information


@dataclass(frozen=True, eq=False)
class Grid:
    """A product Gauss-Hermite rule for the Lebesgue measure over sqrt(2 pi) per dimension."""

    inner: Floats
    outer: Floats
    nodes: Floats
    log_weights: Floats

    @classmethod
    def of(cls, size: int, dimensions: int) -> "Grid":
        """The rule with `size` nodes along each dimension."""
        z, weights = np.polynomial.hermite_e.hermegauss(size)
        log_weights = np.log(weights / weights.sum()) + z**2 / 2
        index = np.array(list(product(range(size), repeat=dimensions)))
        outer = z[index[: len(index) // size, 1:]]
        return cls(z, outer, z[index].T, log_weights[index].sum(axis=1))


class Likelihood:
    """The log-likelihood as a function of the parameters; of the marker alone without a `rule`."""

    def __init__(self, layout: Layout, sample: Sample, nodes: int, rule: TimeRule | None) -> None:
        self.layout, self.rule, self.grid = layout, rule, Grid.of(nodes, layout.n_random)
        in_time = sum(len(times) for times, _ in rule.rules) if rule else 0
        size = max(4, CHUNK_SIZE // max(self.grid.log_weights.size, 2 * in_time))
        self.chunks = [sample.part(slice(i, i + size)) for i in range(0, sample.time.size, size)]

    def __call__(self, theta: Floats) -> Point:
        """The value, gradient and information. The value is NaN where the hazard overflows."""
        with np.errstate(all="ignore"):
            parts = [self._chunk(chunk, theta) for chunk in self.chunks]
            loglik, gradient, information = (
                np.sum(part, axis=0) for part in zip(*parts, strict=True)
            )
        return Point(theta, float(loglik), gradient, information)

    def _chunk(self, sample: Sample, theta: Floats) -> tuple[float, Floats, Floats]:
        layout, blocks, grid = self.layout, self.layout.blocks, self.grid
        marker = MarkerPart(layout, sample, theta)
        hazards = [
            HazardPart(marker, self.rule, theta[entries], sample.event == cause)
            for cause, entries in enumerate(layout.causes, start=1)
            if self.rule
        ]
        mode, spread = _mode(marker, hazards) if hazards else marker.posterior()
        u = mode[:, None] + np.matmul(grid.nodes.T, spread)
        coefficients = marker.coefficients(u)
        along, squares = marker.residuals(coefficients)

        log_weight = grid.log_weights[:, None] - (squares + np.einsum("jpn,jpn->pn", u, u)) / 2
        for hazard in hazards:
            log_weight += hazard.at_nodes(mode, spread, grid)
            log_weight += np.einsum("jn,jpn->pn", hazard.final_loading, u)
        highest = log_weight.max(axis=0)
        weight = np.exp(np.maximum(log_weight - highest, -200))
        total = weight.sum(axis=0)
        weight *= (log_weight > highest - 200) / total
        loglik = (highest + np.log(total * np.diagonal(spread).prod(axis=1))).sum()
        loglik -= sample.visits.sum() * np.log(2 * math.pi * marker.variance) / 2

        scores = np.empty((theta.size, *weight.shape))
        pull = sum((hazard.through_alpha(hazard.surplus) for hazard in hazards), along)
        for row, function in enumerate(layout.functions):
            np.multiply(sample.marker_columns[row], pull[function], out=scores[row])
        for row, (j, k) in enumerate(zip(*layout.triangle, strict=True), blocks["root"].start):
            np.multiply(pull[j], u[k], out=scores[row])
        scores[blocks["log_sigma"]] = squares - sample.visits
        for hazard, entries in zip(hazards, layout.causes, strict=False):
            hazard.fill_scores(coefficients, scores[entries[-1] + 1 - entries.size :])
        mean = np.einsum("apn,pn->an", scores, weight)
        scores *= np.sqrt(weight)
        information = _cross(mean, mean) - _cross(scores, scores)

        own = slice(blocks["log_sigma"].stop)
        information[own, own] += _marker_information(marker, u, weight, along, squares)
        for hazard, entries in zip(hazards, layout.causes, strict=False):
            information[np.ix_(entries, entries)] += hazard.information(u, weight)
        return loglik, mean.sum(axis=1), information


def _mode(marker: MarkerPart, hazards: list[HazardPart]) -> tuple[Floats, Floats]:
    """The mode of u given all of a subject's data, and the root of its inverse curvature."""
    weights = np.concatenate([hazard.weights for hazard in hazards])
    level = np.concatenate([hazard.level for hazard in hazards])
    loading = np.concatenate([hazard.loading for hazard in hazards], axis=1)
    pull = sum((hazard.final_loading for hazard in hazards), marker.pull)
    u, spread = marker.posterior()
    for _ in range(60):
        log_hazard = level + np.einsum("jmn,jn->mn", loading, u)
        weighted = loading * (weights * np.exp(np.minimum(log_hazard, 600)))
        slope = pull - weighted.sum(axis=1) - np.einsum("jln,ln->jn", marker.precision, u)
        spread = inverse_root(marker.precision + np.einsum("jmn,lmn->jln", weighted, loading))
        step = solve(spread, slope)
        # An exponential punishes a long step, so no log hazard may rise by more than 2.
        rise = np.einsum("jmn,jn->mn", loading, step).max(axis=0)
        u = u + step * (2 / np.maximum(rise, 2))
        if not (step * slope).sum(axis=0).max() > 0.01:
            break
    return u, spread


def _cross(a: Floats, b: Floats) -> Floats:
    """The sums of products of a's rows with b's."""
    return a.reshape(len(a), -1) @ b.reshape(len(b), -1).T


def _expected_marker_scores(marker: MarkerPart, pull: Floats, u: Floats, weight: Floats) -> Floats:
    """Carry derivatives in the trajectory's coefficients to beta and U, and take expectations."""
    weighted, layout = pull * weight, marker.layout
    fixed = (marker.sample.marker_columns * weighted.sum(axis=1)[layout.functions]).sum(axis=1)
    return np.concatenate([fixed, _cross(weighted[: len(u)], u)[layout.triangle]])


def _marker_information(
    marker: MarkerPart, u: Floats, weight: Floats, along: Floats, squares: Floats
) -> Floats:
    """The expectation of minus the second derivatives of the log density of the visits."""
    layout, sample, (rows, columns) = marker.layout, marker.sample, marker.layout.triangle
    weighted = u * weight
    mean = weighted.sum(axis=1)
    scatter = np.einsum("jpn,lpn->jln", weighted, u) - mean[:, None] * mean
    functions = np.concatenate([layout.functions, rows])
    factors = np.concatenate([sample.marker_columns, mean[columns]])
    information = np.empty((functions.size + 1, functions.size + 1))
    for row, function in enumerate(functions):
        information[row, :-1] = (factors * sample.ff[function, functions]) @ factors[row]
    among_u = sample.ff[rows[:, None], rows] * scatter[columns[:, None], columns]
    information[layout.blocks["root"], layout.blocks["root"]] += among_u.sum(axis=2)
    information[:-1, :-1] /= marker.variance
    information[-1, :-1] = 2 * _expected_marker_scores(marker, along, u, weight)
    information[:-1, -1] = information[-1, :-1]
    information[-1, -1] = 2 * np.vdot(squares, weight)
    return information
