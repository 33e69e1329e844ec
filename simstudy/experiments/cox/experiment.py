"""Replicates of a counting process, whose estimands are its log hazard ratios."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from estimators.errors import InputError
from estimators.formulas import build_design, formula_terms, join_terms
from simstudy.scenarios.cohort import check_size
from simstudy.scenarios.counting.process import CountingProcess

_PILOTS = 20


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
        """The true coefficients, once a pilot cohort has shown that they can be estimated."""
        for _ in range(_PILOTS):
            if not (problem := self._problem(rng.spawn(1)[0])):
                break
        else:
            raise InputError(f"None of {_PILOTS} pilot cohorts can be fitted. {problem}")
        truth = self.scenario.coefficients
        if self.target == "tests":
            truth = dict.fromkeys([*truth, "GLOBAL"], np.nan)
        return pd.DataFrame({"term": list(truth), "truth": list(truth.values())})

    def _problem(self, rng: np.random.Generator) -> str:
        try:
            data = self.draw(rng)
            design, matrix = build_design(data.formula, data.start_stop, intercept=False)
        except InputError as error:
            return str(error)
        if not data.start_stop["event"].any():
            return "There are no events. Raise n or the intensity, or censor less."
        # Sparse features are often constant in a cohort, which the penalised fits allow.
        named = self.scenario.hazard.coefficients
        for name, spread in zip(design.names, np.ptp(matrix, axis=0), strict=True):
            if name in named and not spread:
                return f"'{name}' never varies. Make it vary, or drop it from hazard.coefficients."
        return ""

    def draw(self, rng: np.random.Generator) -> CountingData:
        """One cohort."""
        terms = [formula_terms(label)[label] for label in self.scenario.coefficients]
        return CountingData(**self.scenario.tables(self.n, rng), formula=join_terms(terms))
