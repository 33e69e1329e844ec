"""Example data. ``NAME.csv`` is the table and ``NAME.txt`` its description and credit."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from estimators.errors import InputError, listing

if TYPE_CHECKING:
    import pandas as pd

PREFIX = "example:"


def example_path(name: str) -> Path:
    """The file that ``example:NAME`` stands for."""
    files = {file.stem: file for file in sorted(Path(__file__).parent.glob("*.csv"))}
    if name not in files:
        raise InputError(f"There is no example '{name}'. Known: {listing(files, 20)}.")
    return files[name]


def load_example(name: str) -> pd.DataFrame:
    """An example table, such as ``pbc_predictions``."""
    import pandas as pd  # here, so that the command line can list examples without it

    return pd.read_csv(example_path(name))
