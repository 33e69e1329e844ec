"""Finding the maximum of the joint likelihood, and verifying that it is one."""

from dataclasses import dataclass, replace

import numpy as np

from estimators.arrays import Floats
from estimators.errors import InputError, listing
from estimators.joint.layout import Layout, cause_suffix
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
AGREEMENT = 0.05
LOGLIK_AGREEMENT = 0.01
# Past this, one standard error of an association multiplies the hazard by exp(5) or more, for one
# standard deviation of the marker. An estimate 100 times as large has run away too.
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
    starts = [start_hazard(layout, sample, theta, c + 1) for c in range(layout.n_causes)]
    theta = np.concatenate([theta, *starts])
    point, verified = None, False
    for nodes, fineness in RESOLUTIONS:
        powers = [theta[entries][layout.blocks["baseline"]][-1] for entries in layout.causes]
        shape = max(min(powers) + 1, 0.05)  # used if the baseline is Weibull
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
        hopeless = nodes > 5 and _unidentified(layout, sample, point, to_user)
        stuck = nodes > 7 and (point.decrement > 1 or not point.concave)
        if verified or hopeless or stuck:
            break
    if point is None:
        raise InputError(
            "The hazard overflows at the starting values. Check the data for outliers."
        )
    if trouble := _unidentified(layout, sample, point, to_user):
        return Optimum(point, "unidentified", trouble)
    return _classified(layout, point, verified=verified)


def _agree(finer: Point, coarser: Point, sample: Sample) -> bool:
    gap = abs(finer.loglik - coarser.loglik - coarser.decrement / 2)
    allowed = LOGLIK_AGREEMENT * max(1, sample.time.size / 2_000)
    return finer.decrement < AGREEMENT**2 and gap < allowed


def _strides(layout: Layout, sample: Sample, point: Point) -> Floats:
    """How far Newton's step moves each cause's log hazard, through the covariates."""
    steps = np.array([point.step[entries][layout.blocks["gamma"]] for entries in layout.causes])
    return np.asarray(np.ptp(steps @ sample.hazard_columns, axis=1))


def _settled(layout: Layout, sample: Sample, point: Point) -> bool:
    """At a finite maximum steps shrink with the gradient; toward an infinite one they do not."""
    short = _strides(layout, sample, point).max() < 0.05
    return point.decrement < (TOLERANCE if short else TOLERANCE / 100)


def _unidentified(layout: Layout, sample: Sample, point: Point, to_user: Floats) -> str:
    """Why the data cannot determine a parameter, if that is so."""
    gamma, visits = layout.blocks["gamma"], sample.visits.sum()
    marker_sd = np.sqrt(sample.yy.sum() / visits - (sample.fy[0].sum() / visits) ** 2)
    if point.theta[layout.blocks["log_sigma"]][0] < np.log(1e-6 * marker_sd):
        return "sigma tends to 0: each subject's visits lie exactly on a trajectory."
    scales = {"value": marker_sd, "slope": marker_sd / sample.time.mean()}
    strides, se = _strides(layout, sample, point), np.sqrt(np.diag(point.covariance))
    for cause, entries in enumerate(layout.causes):
        suffix = cause_suffix(cause)
        if point.decrement < TOLERANCE and strides[cause] > 0.5:
            sd = np.linalg.norm(np.linalg.inv(to_user[gamma, gamma]), axis=0)  # of the user's terms
            pace = np.abs(to_user[gamma, gamma] @ point.step[entries][gamma]) * sd
            terms = np.array(layout.hazard_terms)[pace > pace.max() / 10]
            return (
                f"{listing(f'gamma_{term}{suffix}' for term in terms)} tends to infinity: the term "
                "separates subjects with an event from the rest. Remove it, or merge its levels."
            )
        alpha = entries[layout.blocks["alpha"]]
        for kind, value, error in zip(
            layout.association, point.theta[alpha], se[alpha], strict=True
        ):
            if error * scales[kind] > RUNAWAY or abs(value) * scales[kind] > 100 * RUNAWAY:
                return (
                    f"alpha_{kind}{suffix} cannot be estimated: the marker's {kind} hardly varies "
                    f"between subjects, or events are too few. Leave '{kind}' out of association."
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
