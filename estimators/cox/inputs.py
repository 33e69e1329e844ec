"""From a formula and a table to checked follow-up and centred covariates."""

import re
from dataclasses import dataclass
from typing import Any

from estimators.columns import Table
from estimators.cox.follow_up import AUTO, FollowUp, column_names, read_follow_up
from estimators.cox.solve import Covariates
from estimators.errors import InputError, suggestion
from estimators.formulas import Design, build_design, split_formula

_ROLES = {"start": AUTO, "stop": AUTO, "event": "event", "id": AUTO} | dict.fromkeys(
    ("strata", "cluster", "weights", "offset")
)


@dataclass(frozen=True, eq=False)
class ModelInputs:
    """What every regression in this package starts from. ``columns`` maps roles to names."""

    design: Design
    x: Covariates
    rows: FollowUp
    columns: dict[str, Any]

    @property
    def splines(self) -> dict[str, dict[str, list[float]]]:
        """The knots and smoothing of each ``pspline`` term, by label."""
        found = {}
        for label, term in self.design.factors.items() if self.design.states else ():
            keys = [factor.key for factor in term if factor.key.startswith("pspline(")]
            if keys and len(term) > 1:
                raise InputError(f"'{label}': a pspline cannot be in an interaction. Use ns().")
            if keys:
                found[label] = self.design.states[keys[0]]
        return found

    def refuse_splines(self, method: str) -> None:
        """Raise if there are penalised splines, which ``method`` would leave unpenalised."""
        if self.splines:
            raise InputError(f"{method} cannot use pspline terms. Use ns(x, df=4) instead.")


def read_inputs(formula: str, data: Table, **names: Any) -> ModelInputs:
    """Read a model's data. ``names`` are the columns for the roles that `fit_cox` describes."""
    outcome, covariates = outcome_and_covariates(formula)
    for role in names.keys() - _ROLES.keys():
        raise InputError(f"There is no option '{role}'. {suggestion(role, _ROLES)}")
    columns = column_names(data, **(_ROLES | names | outcome))
    rows = read_follow_up(data, columns)
    design, matrix = build_design(covariates, data, intercept=False)
    for role in ("stop", "event"):
        if columns[role] in design.variables:
            raise InputError(
                f"The formula uses the outcome '{columns[role]}', which looks into the future. "
                "For an effect that changes over time, use fit_time_varying_cox or split the rows."
            )
    return ModelInputs(design, Covariates.centred(matrix, design.names), rows, columns)


def outcome_and_covariates(formula: str) -> tuple[dict[str, str | None], str]:
    """The columns that a leading ``Surv(...) ~`` names, by role, and the rest of the formula."""
    if not isinstance(formula, str):
        raise InputError("Give the formula first, as text such as 'age + sex', and then the data.")
    response, covariates = split_formula(formula)
    if response is None:
        return {}, covariates
    call = re.fullmatch(r"Surv\((.*)\)", response)
    names = [name.strip(" `") for name in call[1].split(",")] if call else []
    if len(names) not in (2, 3):
        raise InputError(
            f"Cannot read the outcome '{response}'. Write Surv(time, event) or "
            "Surv(start, stop, event), or give only the covariates."
        )
    start = names[0] if len(names) == 3 else None
    return {"start": start, "stop": names[-2], "event": names[-1]}, covariates
