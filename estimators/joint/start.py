"""Starting values: the mixed model alone, then the hazard given its predicted trajectories."""

import numpy as np

from estimators.arrays import Floats
from estimators.errors import InputError, listing
from estimators.joint.layout import Layout
from estimators.joint.likelihood import Likelihood, MarkerPart
from estimators.joint.newton import Point, maximise
from estimators.joint.sample import Sample, TimeRule

# Subjects enough to place the hazard's parameters; the joint fit then uses everyone.
MOST_SUBJECTS = 20_000


def fit_marker(layout: Layout, sample: Sample, tolerance: float) -> Point:
    """Maximise the likelihood of the marker alone, which three nodes give exactly."""
    likelihood = Likelihood(layout, sample, 3, None)
    start = likelihood(_rough_marker(layout, sample))
    if not start.finite:
        raise InputError("The marker has no measurement error: its model fits the visits exactly.")
    return maximise(likelihood, start, lambda point: point.decrement < tolerance, 100)


def _rough_marker(layout: Layout, sample: Sample) -> Floats:
    """Alternate generalised least squares with EM steps for the variances."""
    blocks, q, visits = layout.blocks, layout.n_random, sample.visits.sum()
    if visits <= max(layout.functions.size + q, np.count_nonzero(sample.visits)):
        raise InputError("Too few visits: a mixed model needs subjects with repeated measurements.")
    gram, moments = _normal_equations(layout, sample, sample.ff, sample.fy)
    _refuse_collinear(gram, layout.marker_terms, "marker")
    total = sample.ff[:q, :q].sum(axis=2)
    _refuse_collinear(total, layout.basis.names[:q], "random")
    variance = (sample.yy.sum() - moments @ np.linalg.solve(gram, moments)) / visits
    if not variance > 1e-12 * sample.yy.sum() / visits:
        raise InputError("The marker does not vary, or its formula explains it exactly.")

    theta = np.zeros(blocks["log_sigma"].stop)
    covariance, error = np.diag(variance * visits / np.diag(total)), variance / 10
    for _ in range(6):
        root = np.linalg.cholesky(covariance[::-1, ::-1])[::-1, ::-1]
        error = max(error, 1e-11 * variance)
        theta[blocks["root"]], theta[blocks["log_sigma"]] = root[layout.triangle], np.log(error) / 2
        factor = np.tensordot(root, MarkerPart(layout, sample, theta).posterior()[1], 1)
        scatter = np.einsum("jan,lan->jln", factor, factor)
        gain = np.einsum("kjn,jln->kln", sample.ff[:, :q], scatter) / error
        ff = sample.ff - np.einsum("kln,ljn->kjn", gain, sample.ff[:q])
        fy = sample.fy - np.einsum("kln,ln->kn", gain, sample.fy[:q])
        theta[blocks["beta"]] = np.linalg.solve(*_normal_equations(layout, sample, ff, fy))

        marker = MarkerPart(layout, sample, theta)
        mean = marker.posterior()[0]
        covariance = (root @ mean @ mean.T @ root.T + scatter.sum(axis=2)) / sample.visits.size
        squares = marker.residuals(marker.coefficients(mean[:, None]))[1].sum() * error
        error = (squares + (scatter * sample.ff[:q, :q]).sum()) / visits
    return theta


def _normal_equations(
    layout: Layout, sample: Sample, ff: Floats, fy: Floats
) -> tuple[Floats, Floats]:
    """X'X and X'y for beta, from each subject's sums."""
    columns, functions = sample.marker_columns, layout.functions
    gram = np.zeros((functions.size, functions.size))
    for row, function in enumerate(functions):
        gram[row] = (columns * ff[function, functions]) @ columns[row]
    return gram, (columns * fy[functions]).sum(axis=1)


def start_hazard(layout: Layout, sample: Sample, marker_theta: Floats, cause: int) -> Floats:
    """One cause's parameters, treating the predicted trajectories as known."""
    stride = min(sample.time.size // MOST_SUBJECTS, int((sample.event == cause).sum()) // 1_000)
    sample = sample.part(slice(None, None, max(stride, 1)))
    marker = MarkerPart(layout, sample, marker_theta)
    coefficients = marker.coefficients(marker.posterior()[0][:, None])
    rule, size, event = TimeRule(layout, 0.75), len(coefficients), sample.event == cause

    def design(features: Floats) -> Floats:
        links = {"value": features[:size], "slope": features[size : 2 * size]}
        covariates = np.repeat(sample.hazard_columns[:, None], features.shape[1], axis=1)
        linked = [(coefficients * links[kind]).sum(axis=0) for kind in layout.association]
        return np.concatenate([features[2 * size :], covariates, linked])

    weights, features = rule.nodes(sample.time)
    x, exposure = design(features)[:, weights > 0], weights[weights > 0]
    observed = design(rule.at(sample.time)[:, None])[:, 0] @ event

    def poisson(theta: Floats) -> Point:
        with np.errstate(all="ignore"):
            expected = exposure * np.exp(theta @ x)
            loglik = float(observed @ theta - expected.sum())
            return Point(theta, loglik, observed - x @ expected, (x * expected) @ x.T)

    theta = np.zeros(len(x))
    theta[: layout.constant.size] = layout.constant * np.log(event.sum() / exposure.sum())
    best = maximise(poisson, poisson(theta), lambda point: point.decrement < 0.5, 15)
    return best.theta


def _refuse_collinear(gram: Floats, names: tuple[str, ...], formula: str) -> None:
    if not names:
        return
    scale = np.sqrt(np.maximum(np.diag(gram), 1e-300))
    values, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    if values[0] < 1e-11:
        terms = [name for name, part in zip(names, vectors[:, 0], strict=True) if abs(part) > 0.01]
        raise InputError(
            f"In {formula}, these terms are constant or collinear over the visits: "
            f"{listing(terms)}. Remove one."
        )
