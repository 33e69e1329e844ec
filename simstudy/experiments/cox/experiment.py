"""Replicates of a counting process, whose estimands are its log hazard ratios."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from estimators.errors import InputError
from estimators.formulas import formula_terms, join_terms
from simstudy.scenarios.cohort import check_size
from simstudy.scenarios.counting.process import CountingProcess


@dataclass(frozen=True, eq=False)
class CountingData:
    """What a method gets: a scenario's two tables, and the formula of all its terms."""

    start_stop: pd.DataFrame
    subjects: pd.DataFrame
    formula: str

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables by file name."""
        return {"start_stop": self.start_stop, "subjects": self.subjects}


@dataclass(frozen=True)
class CoxExperiment:
    """Each replicate is one cohort of counting processes, and the estimands are its terms."""

    scenario: Any
    n: int
    target: Literal["coefficients", "tests"] = "coefficients"
    """``tests`` has no true values, and adds the term GLOBAL."""

    def __post_init__(self) -> None:
        check_size(self.n)
        if not isinstance(self.scenario, CountingProcess):
            raise InputError("This study needs a counting process, such as scenario=transplant.")
        if not self.scenario.coefficients:
            raise InputError("This study needs a scenario with covariates in hazard.coefficients.")

    @property
    def keys(self) -> tuple[str, ...]:
        return ("term",)

    @property
    def axis(self) -> None:
        return None

    def prepare(self, rng: np.random.Generator) -> pd.DataFrame:
        """The true coefficients."""
        truth = self.scenario.coefficients
        if self.target == "tests":
            truth = dict.fromkeys([*truth, "GLOBAL"], np.nan)
        return pd.DataFrame({"term": list(truth), "truth": list(truth.values())})

    def draw(self, rng: np.random.Generator) -> CountingData:
        """One cohort."""
        terms = [formula_terms(label)[label] for label in self.scenario.coefficients]
        return CountingData(**self.scenario.tables(self.n, rng), formula=join_terms(terms))
