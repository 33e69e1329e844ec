"""Newton's method for concave log-likelihoods, which reports when there is no finite maximum."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from estimators.arrays import Floats
from estimators.errors import InputError, listing

MAX_ITERATIONS = 100


class FitError(InputError):
    """The data do not determine the model. The message names the terms at fault."""


class HasLoglik(Protocol):
    """A likelihood evaluated at one point."""

    loglik: float


Point = TypeVar("Point", bound=HasLoglik)


@dataclass(frozen=True, eq=False)
class Maximum(Generic[Point]):
    """Where the iteration ended.

    Attributes
    ----------
    information
        Minus the Hessian of the log-likelihood, without the penalty.
    initial_loglik, initial_score_test
        The log-likelihood and the score statistic at the starting values.
    """

    beta: Floats
    point: Point
    information: Floats
    iterations: int
    initial_loglik: float
    initial_score_test: float


def maximise(
    evaluate: Callable[[Floats], Point],
    derivatives: Callable[[Point], tuple[Floats, Floats]],
    beta: Floats,
    *,
    names: Sequence[str],
    spread: Floats,
    events: float,
    penalty: Floats | None = None,
) -> Maximum[Point]:
    """Maximise ``loglik - beta' penalty beta / 2``, halving steps that do not climb.

    Parameters
    ----------
    derivatives
        From an evaluated point to its score and information.
    spread, events
        Each covariate's standard deviation and the weighted number of events. They make the
        tolerances independent of units.
    """
    ridge = np.zeros((beta.size, beta.size)) if penalty is None else penalty
    point = evaluate(beta)
    if not np.isfinite(point.loglik):
        raise FitError("The likelihood overflows at the start. Is the offset on the log scale?")
    initial_loglik, initial_test = point.loglik, 0.0
    step, last_gain, last_move = np.zeros(beta.size), np.inf, np.inf
    for iteration in range(MAX_ITERATIONS):
        score, information = derivatives(point)
        score, curvature = score - ridge @ beta, information + ridge
        if iteration == 0:
            _refuse_collinear(curvature, spread**2 * events, names)
        try:
            step[:] = np.linalg.solve(curvature, score)
        except np.linalg.LinAlgError:
            break
        gain, move = float(score @ step) / events, float(np.abs(step * spread).max(initial=0.0))
        if iteration == 0:
            initial_test = gain * events
        # Near a maximum the steps shrink quadratically. Towards infinity they keep their length.
        if gain < 1e-12 and move > max(1e-3, last_move / 2):
            break
        if move < 1e-3 and (gain < 1e-19 or last_gain < 1e-15):
            return Maximum(beta, point, information, iteration, initial_loglik, initial_test)
        last_gain, last_move = gain, move
        floor = point.loglik - beta @ ridge @ beta / 2 - 1e-11 * (abs(point.loglik) + events)
        for halvings in range(60):
            trial = beta + step * min(1.0, 10 / move) / 2**halvings
            point = evaluate(trial)
            if point.loglik - trial @ ridge @ trial / 2 >= floor:
                break
        else:
            break
        beta = trial
    raise _divergence(np.abs(step * spread), names)


def _refuse_collinear(information: Floats, usual: Floats, names: Sequence[str]) -> None:
    """Raise if a combination of covariates carries no information, next to the ``usual`` amount."""
    size = np.sqrt(np.where(usual > 0, usual, 1.0))
    values, vectors = np.linalg.eigh(information / np.outer(size, size))
    involved = (np.abs(vectors[:, values < 2e-12]) > 1e-3).any(axis=1)
    culprits = [f"'{name}'" for name, guilty in zip(names, involved, strict=True) if guilty]
    if len(culprits) == 1:
        raise FitError(f"{culprits[0]} does not vary among those at risk at any event. Remove it.")
    if culprits:
        raise FitError(
            f"{listing(culprits)} are collinear or constant among those at risk at the events. "
            "Remove one or more of them."
        )


def _divergence(moves: Floats, names: Sequence[str]) -> FitError:
    runaway = [f"'{names[j]}'" for j in np.argsort(-moves) if not moves[j] < moves.max() / 100]
    return FitError(
        f"The likelihood has no finite maximum in {listing(runaway)}: the events are perfectly "
        "separated, as when one level has no events. Merge levels, remove the term, "
        "or use a penalised fit."
    )
