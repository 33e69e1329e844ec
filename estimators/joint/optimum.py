"""Finding the maximum of the joint likelihood, and verifying that it is one."""

from dataclasses import dataclass, replace

import numpy as np

from estimators.arrays import Floats
from estimators.errors import InputError, listing
from estimators.joint.layout import Layout
from estimators.joint.likelihood import Likelihood
from estimators.joint.newton import Point, maximise
from estimators.joint.result import Status
from estimators.joint.sample import Sample, TimeRule
from estimators.joint.start import fit_marker, start_hazard

# Gauss-Hermite nodes per random effect, and the fineness of the rule in time, from coarse to fine.
RESOLUTIONS = ((3, 0.75), (5, 1.0), (7, 1.4), (10, 2.0), (15, 3.0), (22, 4.0), (32, 6.0))
# A squared distance in standard errors. The last Newton step then removes most of it.
TOLERANCE = 1e-4
# Two resolutions agree when their maxima are this close, in standard errors, and in log-likelihood
# per 2,000 subjects. The finer one is used, and its own error is smaller still.
AGREEMENT = 0.02
LOGLIK_AGREEMENT = 0.01
# Past this, one standard error of an association multiplies the hazard by exp(5) or more.
RUNAWAY = 5.0


@dataclass(frozen=True, eq=False)
class Optimum:
    """Where the search ended, and what that place is."""

    point: Point
    status: Status
    message: str = ""


def marker_optimum(layout: Layout, sample: Sample) -> Optimum:
    """The maximum for the marker alone."""
    point = fit_marker(layout, sample, 1e-8)
    return _classified(layout, point, verified=point.decrement < TOLERANCE)


def joint_optimum(layout: Layout, sample: Sample, to_user: Floats) -> Optimum:
    """Maximise at finer and finer quadrature, until a finer one changes nothing."""
    marker = fit_marker(layout, sample, 0.5)
    theta = marker.theta + marker.step * (marker.decrement < 0.5)
    theta = np.concatenate([theta, start_hazard(layout, sample, theta)])
    point, verified = None, False
    for nodes, fineness in RESOLUTIONS:
        shape = max(theta[layout.blocks["baseline"]][-1] + 1, 0.05)  # used if Weibull
        likelihood = Likelihood(layout, sample, nodes, TimeRule(layout, fineness, shape))
        first = likelihood(theta)
        if not first.finite:
            break
        verified = point is not None and _agree(first, point, sample)
        if point is None:
            point = maximise(likelihood, first, lambda at: at.decrement < 0.05, 50)
        else:
            point = maximise(likelihood, first, lambda at: _settled(layout, sample, at), 30)
        theta = point.theta + point.step * (point.decrement < 0.05 and point.concave)
        verified = verified and point.decrement < TOLERANCE
        if (verified or nodes > 5) and (trouble := _unidentified(layout, sample, point, to_user)):
            return Optimum(point, "unidentified", trouble)
        if verified or (nodes > 7 and point.decrement > 1):
            break
    if point is None:
        raise InputError(
            "The hazard overflows at the starting values. Check the data for outliers."
        )
    return _classified(layout, point, verified=verified)


def _agree(finer: Point, coarser: Point, sample: Sample) -> bool:
    gap = abs(finer.loglik - coarser.loglik - coarser.decrement / 2)
    allowed = LOGLIK_AGREEMENT * max(1, sample.time.size / 2_000)
    return finer.decrement < AGREEMENT**2 and gap < allowed


def _stride(layout: Layout, sample: Sample, point: Point) -> float:
    """How far Newton's step moves the log hazard, through the covariates."""
    moved = point.step[layout.blocks["gamma"]] @ sample.hazard_columns
    return float(np.ptp(moved))


def _settled(layout: Layout, sample: Sample, point: Point) -> bool:
    """At a finite maximum steps shrink with the gradient; toward an infinite one they do not."""
    short = _stride(layout, sample, point) < 0.05
    return point.decrement < (TOLERANCE if short else TOLERANCE**2)


def _unidentified(layout: Layout, sample: Sample, point: Point, to_user: Floats) -> str:
    """Why the data cannot determine the hazard's parameters, if that is so."""
    blocks = layout.blocks
    if point.decrement < TOLERANCE and _stride(layout, sample, point) > 0.5:
        # Standardised columns are those of the user times this triangle's inverse.
        gamma = blocks["gamma"]
        spread = np.linalg.norm(np.linalg.inv(to_user[gamma, gamma]), axis=0)
        pace = np.abs(to_user[gamma, gamma] @ point.step[gamma]) * spread
        terms = np.array(layout.hazard_terms)[pace > pace.max() / 10]
        return (
            f"The coefficient of {listing(terms)} tends to infinity: it separates the subjects "
            "with an event from the rest. Remove the term, or merge its levels."
        )
    marker_sd = np.sqrt(
        sample.yy.sum() / sample.visits.sum() - (sample.fy[0].sum() / sample.visits.sum()) ** 2
    )
    scales = {"value": marker_sd, "slope": marker_sd / sample.time.mean()}
    se = np.sqrt(np.diag(point.covariance))[blocks["alpha"]]
    for kind, error in zip(layout.association, se, strict=True):
        if error * scales[kind] > RUNAWAY:
            return (
                f"alpha_{kind} cannot be estimated: the marker's {kind} hardly varies between "
                f"subjects, or there are too few events. Leave '{kind}' out of association."
            )
    return ""


def _classified(layout: Layout, point: Point, *, verified: bool) -> Optimum:
    if not (verified and point.concave):
        reason = "the likelihood is flat" if verified else "the search did not settle"
        return Optimum(
            point,
            "not converged",
            f"No maximum was verified: {reason}. Try fewer terms or random effects.",
        )
    loglik = point.loglik + point.decrement / 2
    polished = replace(point, theta=point.theta + point.step, loglik=loglik)
    pivots = np.abs(np.diag(layout.root(polished.theta)))
    errors = np.diag(layout.root(np.sqrt(np.diag(point.covariance))))
    if (pivots < 0.1 * errors).any():
        return Optimum(
            polished,
            "boundary",
            "The random effects have a variance of 0 or a correlation of 1 or -1, so standard "
            "errors do not apply. Predictions are valid. Try fewer terms in random, such as '1'.",
        )
    return Optimum(polished, "converged")
