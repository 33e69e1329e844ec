"""Simulation and validation studies of dynamic risk prediction.

Names load on first use, so that the command line starts at once.
"""

from typing import TYPE_CHECKING

import lazy_loader

if not TYPE_CHECKING:  # type checkers read the list of names in __init__.pyi
    __getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
