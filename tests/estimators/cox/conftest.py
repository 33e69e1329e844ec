import json
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

FOLDER = Path(__file__).parents[2] / "data" / "cox"


@pytest.fixture(scope="session")
def reference():
    """R's values, by file name."""
    return cache(lambda name: json.loads((FOLDER / f"{name}.json").read_text()))


@pytest.fixture(scope="session")
def table():
    """A fresh copy of a data set, by file name."""
    return lambda name: pd.read_csv(FOLDER / f"{name}.csv")


@pytest.fixture
def heart(table):
    return table("jasa1")
