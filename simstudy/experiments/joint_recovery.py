"""Whether a joint fit recovers the parameters of the model that made its data."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from estimators.errors import InputError
from estimators.joint.fit import ASSOCIATIONS, checked_association, refit
from estimators.joint.layout import Layout
from estimators.joint.model import JointModel
from simstudy.scenarios.cohort import check_size, simulate_cohort


@dataclass(frozen=True, eq=False)
class CohortData:
    """One replicate's tables, and the model that made them."""

    subjects: pd.DataFrame
    visits: pd.DataFrame
    model: JointModel


@dataclass(frozen=True)
class JointRecovery:
    """Cohorts from a joint model, whose parameters are the estimands."""

    scenario: Any
    n: int

    keys: ClassVar[tuple[str, ...]] = ("term",)
    axis: ClassVar[None] = None

    def __post_init__(self) -> None:
        check_size(self.n)
        if not isinstance(getattr(self.scenario, "model", None), JointModel):
            raise InputError("This study needs a joint model as its scenario, such as divat.")
        self._truth()  # refuses a model that the fit cannot express

    def prepare(self, rng: np.random.Generator) -> pd.DataFrame:
        truth = self._truth()
        return pd.DataFrame({"term": list(truth), "truth": list(truth.values())})

    def draw(self, rng: np.random.Generator) -> CohortData:
        cohort = simulate_cohort(self.scenario, self.n, rng)
        return CohortData(cohort.subjects_table(), cohort.visits_table(), self.scenario.model)

    def _truth(self) -> dict[str, float]:
        model = self.scenario.model
        layout = Layout.of(model.marker, model.hazards, ASSOCIATIONS)
        return layout.reported(layout.vector(model.marker, model.hazards))


@dataclass(frozen=True)
class JointMaximumLikelihood:
    """Maximum likelihood for a joint model of the true form, with Wald intervals.

    A fit that does not converge is a failure of its replicate.
    """

    association: tuple[str, ...] = ASSOCIATIONS
    level: float = 0.95

    def __post_init__(self) -> None:
        checked_association(self.association)

    def __call__(self, data: CohortData, rng: np.random.Generator) -> pd.DataFrame:
        fit = refit(
            data.model, data.subjects, data.visits, association=self.association, level=self.level
        )
        if not fit.converged:
            raise RuntimeError(f"{fit.status}: {fit.message}")
        return fit.coefficients.drop(columns="p_value").reset_index()
