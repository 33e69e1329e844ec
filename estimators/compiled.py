"""The decorators for compiled loops."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile with numba on first use, and cache the machine code on disk.

    numba notices an edit to a kernel's own file only, so a kernel calls kernels of its own file.
    """
    return cast(Function, numba.njit(cache=True, error_model="numpy")(function))


def vector_kernel(function: Function) -> Function:
    """As `kernel`, but sums may be reordered so that they vectorise. NaN and inf still work."""
    flags = {"reassoc", "contract", "nsz", "arcp"}
    return cast(Function, numba.njit(cache=True, error_model="numpy", fastmath=flags)(function))
