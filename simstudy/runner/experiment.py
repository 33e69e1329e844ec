"""What the runner asks of an experiment and of a method."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

Method = Callable[[Any, np.random.Generator], pd.DataFrame | Mapping[str, Any]]
"""``(data, rng)`` to a table: a data frame, or a mapping from column name to values."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """What an experiment computes once. It is stored with the run, as data and never as code.

    Attributes
    ----------
    truth
        The key columns, ``truth`` and optionally ``truth_se``, its numerical error. A row may hold
        a missing ``truth`` (a pure test). None when every method returns its own ``truth``.
    state
        Values that JSON can hold, such as a trained model's parameters. ``draw`` gets them as its
        second argument, if it has one.
    tables
        Further tables by file name, saved as CSV and shown in the report. The one named
        ``windows`` (``landmark, horizon, n_at_risk, n_events, n_censored, note``; expected numbers,
        with a note where a window cannot be estimated) is also drawn, and printed by a dry run.
    """

    truth: pd.DataFrame | None
    state: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)


class Experiment(Protocol):
    """What a study draws, and the true values of its estimands."""

    @property
    def keys(self) -> Sequence[str]:
        """The columns that identify an estimand, such as ``["term"]``."""

    @property
    def axis(self) -> str | None:
        """The key along which curves run, or None when there are no curves."""

    def prepare(self, rng: np.random.Generator) -> Prepared | pd.DataFrame | None:
        """Compute the truth, once per run. A bare table stands for ``Prepared(table)``."""

    @property
    def draw(self) -> Callable[..., Any]:
        """``draw(rng)`` or ``draw(rng, state)``: one data set, of which each method gets a copy."""
