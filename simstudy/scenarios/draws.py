"""The random numbers behind a cohort, pseudo-random for replicates and Sobol for true values.

A scenario asks for its numbers by name, so the same code makes both kinds of cohort.
"""

import numpy as np
from scipy.special import ndtri

from estimators.arrays import Floats
from simstudy.runner.streams import substream

SOBOL_DIMENSIONS = 32
"""Later columns are pseudo-random. They matter least, and Sobol points gain little there."""
SOBOL_BITS = 30


class Draws:
    """Random numbers for ``n`` subjects, each named part from its own stream.

    The same name gives the same numbers again, and asking for more columns leaves the first
    ones as they were. Use a name for uniform or for normal numbers, not for both.
    """

    def __init__(self, n: int, rng: np.random.Generator) -> None:
        self.n = n
        self.rng = rng

    def uniform(self, name: str, columns: int | None = None) -> Floats:
        """Uniform numbers on (0, 1), of shape (n,) or (n, columns)."""
        numbers = substream(self.rng, name).random(self._shape(columns))
        return np.maximum(numbers, 2.0**-54, out=numbers).T

    def normal(self, name: str, columns: int | None = None) -> Floats:
        """Standard normal numbers, of shape (n,) or (n, columns)."""
        return substream(self.rng, name).standard_normal(self._shape(columns)).T

    def exponential(self, name: str) -> Floats:
        """Unit exponential numbers, of shape (n,)."""
        return -np.log(self.uniform(name))

    def _shape(self, columns: int | None) -> tuple[int, ...]:
        return (self.n,) if columns is None else (columns, self.n)


class SobolDraws(Draws):
    """One scramble of ``n`` Sobol points, for ``n`` a power of two.

    Dimensions are handed out in the order asked, so ask first for what matters most.
    """

    def __init__(self, n: int, rng: np.random.Generator) -> None:
        from scipy.stats import qmc  # slow to import, and replicates do not need it

        super().__init__(n, rng)
        engine = qmc.Sobol(SOBOL_DIMENSIONS, bits=SOBOL_BITS, seed=substream(rng, "scramble"))
        self._points = engine.random(n)
        self._dimensions: dict[tuple[str, int], int] = {}

    def uniform(self, name: str, columns: int | None = None) -> Floats:
        numbers = np.empty((1 if columns is None else columns, self.n))
        for column in range(len(numbers)):
            dimension = self._dimensions.setdefault((name, column), len(self._dimensions))
            if dimension < SOBOL_DIMENSIONS:
                # Half a grid step keeps the points off zero.
                numbers[column] = self._points[:, dimension] + 2.0 ** -(SOBOL_BITS + 1)
            else:
                numbers[column] = super().uniform(f"{name} {column}")
        return numbers[0] if columns is None else numbers.T

    def normal(self, name: str, columns: int | None = None) -> Floats:
        return np.asarray(ndtri(self.uniform(name, columns)))
