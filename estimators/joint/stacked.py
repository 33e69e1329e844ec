"""Linear algebra on one tiny matrix per subject. Subjects run along the last axis."""

import numpy as np

from estimators.arrays import Floats


def inverse_root(precision: Floats) -> Floats:
    """The upper triangular F with F F' = the inverse of each matrix."""
    size = len(precision)
    cholesky, root = np.zeros_like(precision), np.zeros_like(precision)
    for j in range(size):
        rest = precision[j, j:] - (cholesky[:j, j, None] * cholesky[:j, j:]).sum(axis=0)
        root[j, j] = 1 / np.sqrt(rest[0])
        cholesky[j, j:] = rest * root[j, j]
        root[:j, j] = -(root[:j, :j] * cholesky[None, :j, j]).sum(axis=1) * root[j, j]
    return root


def solve(root: Floats, vector: Floats) -> Floats:
    """F F' times each vector."""
    return np.asarray(np.einsum("jkn,kn->jn", root, np.einsum("ljn,ln->jn", root, vector)))
