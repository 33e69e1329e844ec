"""The functions of time that a marker's trajectory is made of. The first is always 1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from estimators.errors import InputError
from estimators.joint.cubics import Cubics, checked_knots, natural_splines, powers


@dataclass(frozen=True)
class TimeBasis:
    """Powers of time up to `degree`, or a natural cubic spline with the given `knots`.

    The terms are ``time``, ``time^2``, ``time^3``, or ``time``, ``spline_1``, ``spline_2``, ...
    """

    degree: int = 1
    knots: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if self.degree not in (1, 2, 3):
            raise InputError(f"The degree of time must be 1, 2 or 3, not {self.degree}.")
        if len(self.knots) and self.degree != 1:
            raise InputError("Give a trajectory either a degree or knots, not both.")
        fewest = 3 if len(self.knots) else 0
        knots = checked_knots(self.knots, at_least=fewest, from_zero=True)
        object.__setattr__(self, "knots", knots)

    @property
    def names(self) -> tuple[str, ...]:
        """One name for each function."""
        splines = (f"spline_{number}" for number in range(1, len(self.knots) - 1))
        return (*("intercept", "time", "time^2", "time^3")[: self.degree + 1], *splines)

    def curves(self) -> Cubics:
        """The functions."""
        return natural_splines(self.knots) if self.knots else powers(self.degree)


@dataclass(frozen=True)
class FormulaBasis:
    """The functions of time that a formula names, as piecewise cubics."""

    names: tuple[str, ...]
    breaks: tuple[float, ...]
    coefficients: Sequence[Sequence[Sequence[float]]]

    def __post_init__(self) -> None:
        cubics = np.array(self.coefficients, dtype=float)
        breaks = checked_knots(self.breaks, at_least=1, from_zero=True)
        shape = (len(self.names), len(breaks), 4)
        if cubics.shape != shape or not np.isfinite(cubics).all() or breaks[0] != 0:
            raise InputError("A time basis needs four finite numbers per function and piece.")
        if not (cubics[0] == [1, 0, 0, 0]).all():
            raise InputError("The first function of a time basis must be 1.")
        frozen = tuple(tuple(map(tuple, function)) for function in cubics.tolist())
        object.__setattr__(self, "coefficients", frozen)
        object.__setattr__(self, "breaks", breaks)
        object.__setattr__(self, "names", tuple(map(str, self.names)))

    def curves(self) -> Cubics:
        """The functions."""
        return Cubics(np.array(self.breaks), np.array(self.coefficients))


def split_term(term: str, names: tuple[str, ...]) -> tuple[int, str]:
    """Which function of time a term holds, and the rest: ``time:age`` gives 1 and ``age``."""
    for index, name in enumerate(names):
        if f":{name}:" in f":{term}:":
            return index, f":{term}:".replace(f":{name}:", ":", 1)[1:-1]
    return 0, term
