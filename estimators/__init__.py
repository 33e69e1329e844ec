"""Statistics for dynamic risk prediction, on arrays and tables.

Names load on first use, so that scoring predictions does not wait for the formula parser.
"""

from typing import TYPE_CHECKING

import lazy_loader

if not TYPE_CHECKING:  # type checkers read the list of names in __init__.pyi
    __getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
