"""Shipped scenarios, and the divat model written out again without the package's mathematics."""

from functools import cache

import numpy as np
from scipy import stats

from simstudy.cli.arguments import parse_arguments
from simstudy.cli.compose import compose_config
from simstudy.config.build import build

COVARIANCE = np.array([[0.28**2, 0.1 * 0.28 * 0.055], [0.1 * 0.28 * 0.055, 0.055**2]])
NODES, WEIGHTS = np.polynomial.legendre.leggauss(24)


@cache
def scenario(*overrides):
    return build(compose_config("simulate", parse_arguments(list(overrides)).overrides)["scenario"])


def line(x, b):
    """Each subject's marker at time 0, and its slope."""
    start = 4.725 + 0.0025 * x["age"] + 0.18 * x["sex"] + b[..., 0]
    return start, 0.055 - 0.0006 * x["age"] + b[..., 1]


def hazard(x, b, t, baseline=lambda t: 1.3 * t**0.3):
    start, slope = line(x, b)
    linear = -20 + 0.025 * x["age"] + 0.45 * x["cv"] + 2.8 * (start + slope * t) + 3 * slope
    return baseline(t) * np.exp(linear)


def integral(function, lower, upper):
    """Gauss-Legendre in the cube root of time, which tames a power of t at 0."""
    low, high = np.cbrt(lower), np.cbrt(upper)
    roots = [low + (high - low) * (node + 1) / 2 for node in NODES]
    terms = [w * function(r**3) * 3 * r**2 for r, w in zip(roots, WEIGHTS, strict=True)]
    return sum(terms) * (high - low) / 2


def survival(x, b, t):
    return np.exp(-integral(lambda u: hazard(x, b, u), 0.0, t))


def people(n, rng):
    age = stats.truncnorm.rvs(-32 / 13, 35 / 13, 50, 13, size=n, random_state=rng)
    x = {"age": age, "sex": rng.random(n) < 0.62, "cv": rng.random(n) < 0.33}
    return x, rng.multivariate_normal([0, 0], COVARIANCE, n)


def assert_mean_zero(residuals, *features):
    """No feature is correlated with the residuals beyond chance."""
    for feature in (1.0, *features):
        terms = residuals * feature
        assert abs(terms.mean()) < 4 * terms.std() / np.sqrt(terms.size)
