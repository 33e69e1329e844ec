"""The joint model from its definition, on dense grids. It shares no numerics with the package."""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import logsumexp

from estimators.joint.baselines import Gompertz, Piecewise, Spline, Weibull

NODES, WEIGHTS = np.polynomial.legendre.leggauss(10)


def baseline_hazard(baseline, t):
    match baseline:
        case Weibull(shape):
            return shape * t ** (shape - 1)
        case Gompertz(rate):
            return np.exp(rate * t)
        case Piecewise(knots, levels):
            return np.array(levels)[np.searchsorted(knots, t)]
        case Spline(knots, values):
            spline = CubicSpline(knots, values, bc_type="natural")
            inside = np.clip(t, knots[0], knots[-1])
            return np.exp(spline(inside) + spline(inside, 1) * (t - inside))
    return np.ones_like(t)


def time_functions(basis, t):
    """The columns 1, t, ... of a TimeBasis."""
    columns = [t**degree for degree in range(basis.degree + 1)]
    k = basis.knots
    for knot in k[:-2]:
        cube = [np.maximum(t - at, 0) ** 3 for at in (knot, k[-2], k[-1])]
        tail = (cube[1] * (k[-1] - knot) - cube[2] * (k[-2] - knot)) / (k[-1] - k[-2])
        columns.append((cube[0] - tail) / (k[-1] - k[0]) ** 2)
    return np.stack(columns, axis=-1)


@dataclass
class Subject:
    """One subject: the mean trajectory and the random effects' design as functions of time."""

    model: object
    mean: object
    design: object
    offsets: list
    knots: tuple = ()
    panels: int = 6

    @classmethod
    def without_covariates(cls, model, panels=6):
        basis, coefficients = model.marker.basis, model.marker.coefficients
        beta = np.array([coefficients.get(name, 0.0) for name in basis.names])
        return cls(
            model,
            lambda t: time_functions(basis, t) @ beta,
            lambda t: time_functions(basis, t)[:, : model.marker.n_random],
            [hazard.coefficients["intercept"] for hazard in model.hazards],
            basis.knots,
            panels,
        )

    def marker(self, b, t):
        return self.mean(t) + b @ self.design(t).T

    def hazard(self, b, t, cause):
        part = self.model.hazards[cause]
        slope = (self.marker(b, t + 1e-5) - self.marker(b, t - 1e-5)) / 2e-5
        linear = self.offsets[cause] + part.alpha_value * self.marker(b, t)
        return baseline_hazard(part.baseline, t) * np.exp(linear + part.alpha_slope * slope)

    def edges(self, start, end, count):
        knots = [k for h in self.model.hazards for k in getattr(h.baseline, "knots", ())]
        near_start = start + (end - start) * 0.25 ** np.arange(1, 40 if start == 0 else 6)
        edges = np.concatenate([np.linspace(start, end, count + 1), knots, self.knots, near_start])
        return np.unique(edges[(edges >= start) & (edges <= end)])

    def area(self, b, start, end, cause):
        t = start + (end - start) * (NODES + 1) / 2
        return self.hazard(b, t, cause) @ WEIGHTS * (end - start) / 2

    def cumulative(self, b, start, end):
        panels = pairwise(self.edges(start, end, self.panels))
        causes = range(self.model.n_causes)
        return sum((self.area(b, *p, c) for p, c in product(panels, causes)), np.zeros(len(b)))

    def grid(self, times, values, size):
        """Points b, and log weights that integrate against prior times marker likelihood."""
        prior, sigma = self.model.marker.covariance, self.model.marker.sigma
        z = self.design(times)
        covariance = np.linalg.inv(np.linalg.inv(prior) + z.T @ z / sigma**2)
        centre = covariance @ z.T @ (values - self.mean(times)) / sigma**2
        axis, step = np.linspace(-9, 9, size, retstep=True)
        points = np.array(list(product(axis, repeat=len(prior))))
        root = np.linalg.cholesky(covariance)
        b = centre + points[(points**2).sum(axis=1) <= 81] @ root.T
        log_prior = -np.einsum("ij,ij->i", b @ np.linalg.inv(prior), b) / 2
        log_prior -= np.linalg.slogdet(2 * np.pi * prior)[1] / 2
        errors = (values - self.marker(b, times)) / sigma
        log_visits = -(errors**2).sum(axis=1) / 2 - times.size * np.log(2 * np.pi * sigma**2) / 2
        return b, log_prior + log_visits + np.log(np.diag(root) * step).sum()

    def risk(self, times, values, start, end, cause=0, size=61):
        b, log_weight = self.grid(times[times <= start], values[times <= start], size)
        log_weight -= self.cumulative(b, 0, start)
        weight = np.exp(log_weight - logsumexp(log_weight))
        b, weight = b[weight > 1e-13], weight[weight > 1e-13]
        return weight @ self.incidence(b, start, end, cause)

    def incidence(self, b, start, end, cause):
        causes = range(self.model.n_causes)
        if len(causes) == 1:
            return -np.expm1(-self.cumulative(b, start, end))
        total, so_far = np.zeros(len(b)), np.zeros(len(b))
        for left, right in pairwise(self.edges(start, end, self.panels)):
            for t, weight in zip(left + (right - left) * (NODES + 1) / 2, WEIGHTS, strict=True):
                survival = np.exp(-so_far - sum(self.area(b, left, t, c) for c in causes))
                density = self.hazard(b, np.array([t]), cause)[:, 0] * survival
                total += density * weight * (right - left) / 2
            so_far += sum(self.area(b, left, right, c) for c in causes)
        return total

    def loglik(self, times, values, time, event, size):
        b, log_weight = self.grid(times, values, size)
        if event:
            log_weight += np.log(self.hazard(b, np.array([time]), event - 1)[:, 0])
        return logsumexp(log_weight - self.cumulative(b, 0, time))
