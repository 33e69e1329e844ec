"""From formulas to the model's form, in which each term is a covariate times a function of time."""

import ast
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from estimators.arrays import Floats, Ints
from estimators.columns import Table, column, row_listing
from estimators.errors import InputError, listing, refuse
from estimators.formulas import INTERCEPT, Design, build_design, split_formula
from estimators.formulas import formula_variables as formula_variables
from estimators.joint.cubics import Cubics
from estimators.joint.history import History
from estimators.joint.parameters import MAX_RANDOM_EFFECTS
from estimators.joint.tables import absent_columns
from estimators.joint.time_basis import FormulaBasis, TimeBasis, split_term

MAX_TIME_FUNCTIONS = 20
MAX_TERMS = 200


@dataclass(frozen=True, eq=False)
class Coding:
    """How a fitted model turns covariates into the columns of its terms."""

    marker: Design
    hazard: Design

    @property
    def covariates(self) -> tuple[str, ...]:
        """The columns that the formulas read from the subjects."""
        names = dict.fromkeys((*self.marker.variables, *self.hazard.variables))
        return tuple(name for name in names if name != "time")

    def marker_columns(
        self, subjects: Table, n: int, basis: TimeBasis | FormulaBasis
    ) -> dict[str, Floats]:
        """What multiplies each term's function of time, for each subject."""
        curves = basis.curves()
        ends = np.append(curves.breaks, 2 * curves.breaks[-1] or 1.0)
        times = np.linspace(ends[1:], ends[:-1], 4, endpoint=False).T.ravel()[::-1]
        values = curves(times)
        largest = np.abs(values).argmax(axis=1)  # where it is safe to divide by each function
        largest[0] = largest[-1]
        table = {name: column(subjects, name) for name in self.marker.variables if name != "time"}
        matrices = {
            at: self.marker.matrix({**table, "time": np.full(n, times[at])}) for at in set(largest)
        }
        columns = {}
        for j, term in enumerate(term_names(self.marker)):
            function = split_term(term, basis.names)[0]
            at = largest[function]
            columns[term] = matrices[at][:, j] / values[function, at]
        return columns

    def hazard_columns(self, subjects: Table) -> dict[str, Floats]:
        """The hazard's covariate terms, for each subject."""
        if not self.hazard.names:
            return {}
        return dict(zip(self.hazard.names, self.hazard.matrix(subjects).T, strict=True))


def term_names(design: Design) -> list[str]:
    """The design's columns, named as a model names them."""
    return ["intercept" if name == INTERCEPT else name for name in design.names]


def split_marker(marker: str) -> tuple[str, str]:
    """The response and the terms of a marker's formula."""
    response, terms = split_formula(marker) if isinstance(marker, str) else (None, "")
    if response is None:
        raise InputError(f"marker needs a response, as in 'log_bili ~ age + time', not {marker!r}.")
    return response.strip("`") if response.count("`") == 2 and response[
        0
    ] == "`" else response, terms


def learn_coding(
    subjects: Table, history: History, marker: str, hazard: str, random: str
) -> tuple[Coding, TimeBasis | FormulaBasis, int]:
    """The coding, the functions of time, and how many of those have a random effect."""
    in_marker = [name for name in formula_variables(marker) if name != "time"]
    _check_covariates(subjects, in_marker, list(formula_variables(hazard)))
    if set(formula_variables(random)) - {"time"}:
        raise InputError(f"random may hold only functions of time, such as 'time', not '{random}'.")
    if history.time.size == 0:
        raise InputError("visits holds no measurement of the marker.")
    owner: Ints = history.subject
    long = {name: column(subjects, name)[owner] for name in in_marker} | {"time": history.time}
    marker_design = build_design(marker, long)[0]
    random_design = build_design(random, {"time": history.time})[0]
    hazard_design = build_design(hazard, subjects, intercept=False)[0]
    n_random = len(random_design.names)
    if random_design.names[:1] != (INTERCEPT,) or n_random > MAX_RANDOM_EFFECTS:
        raise InputError(
            f"random must keep the intercept and add at most {MAX_RANDOM_EFFECTS - 1} functions of "
            f"time, as in 'time' or 'ns(time, df=2)'. It gives {listing(random_design.names)}."
        )
    if len(marker_design.names) + len(hazard_design.names) > MAX_TERMS:
        raise InputError(f"The formulas give more than {MAX_TERMS} terms, which is the limit.")
    basis = _time_basis([random_design, marker_design], history.time)
    return Coding(marker_design, hazard_design), basis, n_random


def _check_covariates(subjects: Table, in_marker: list[str], in_hazard: list[str]) -> None:
    problems = [
        f"'{name}' cannot be a covariate: it is the outcome, or a reserved name."
        for name in ("time", "event", "intercept")
        if name in in_marker + in_hazard
    ]
    absent = absent_columns(subjects, "subjects", in_marker + in_hazard)
    refuse(problems + [f"{message} Covariates are read from subjects." for message in absent])
    for name in dict.fromkeys(in_marker + in_hazard):
        missing = np.asarray(pd.isna(column(subjects, name)))
        if missing.any():
            problems.append(f"subjects: '{name}' is missing in {row_listing(missing)}.")
    refuse(problems)


def _time_basis(designs: list[Design], times: Floats) -> TimeBasis | FormulaBasis:
    """Every function of time in the designs, as exact piecewise cubics."""
    factors: dict[str, tuple[Any, Design]] = {}
    for design in designs:
        for label, term in design.factors.items():
            timed = [factor for factor in term if "time" in factor.variables]
            if len(timed) > 1 or any(f.variables != ("time",) or f.categorical for f in timed):
                raise InputError(
                    f"Write '{label}' as covariates times one function of time, as in age:time."
                )
            factors.update({f.text: (f, design) for f in timed if f.text not in factors})
    if list(factors) == ["time"]:
        return TimeBasis()

    last = float(times.max()) or 1.0
    names, parts = ["intercept"], [Cubics(np.zeros(1), np.eye(4)[:1, None])]
    for text, (factor, design) in factors.items():
        parts.append(_as_cubics(factor, design, last))
        count = len(parts[-1].coefficients)
        is_matrix = factor.evaluate({"time": times[:1]}, design.states, learn=False).ndim == 2
        names += [f"{text}[{k + 1}]" for k in range(count)] if is_matrix else [text]
    if len(names) > MAX_TIME_FUNCTIONS:
        raise InputError(f"A trajectory may hold up to {MAX_TIME_FUNCTIONS} functions of time.")
    breaks = np.unique(np.concatenate([part.breaks for part in parts]))
    cubics = np.concatenate([part.split_at(breaks).coefficients for part in parts])
    return FormulaBasis(tuple(names), tuple(breaks), cubics.tolist())


def _as_cubics(factor: Any, design: Design, last: float) -> Cubics:
    """Interpolate a function of time between its knots, and check that nothing is lost."""
    knots = list(design.states.get(factor.key, {}).get("knots", []))
    if not knots:  # as in pmax(time - 2, 0)
        constants = [node.value for node in ast.walk(factor.tree) if isinstance(node, ast.Constant)]
        knots = [value for value in constants if isinstance(value, int | float)]
    u = np.linspace(0.001, 0.999, 9)
    for breaks in (np.zeros(1), np.union1d(0.0, np.maximum(knots, 0.0))):
        widths = np.append(np.diff(breaks), 2 * max([last, *knots]))
        grid = breaks[:, None] + widths[:, None] * u
        values = factor.evaluate({"time": grid.ravel()}, design.states, learn=False)
        values = np.asarray(values, dtype=float).reshape(*grid.shape, -1).transpose(2, 0, 1)
        if not np.isfinite(values).all():
            break
        powers = u[:, None] ** np.arange(4)
        cubics = values @ np.linalg.pinv(powers).T
        noise = 1e-11 * np.abs(values).max(axis=(1, 2), keepdims=True)
        if (np.abs(cubics @ powers.T - values) <= noise).all():
            if not noise.all():
                raise InputError(f"'{factor.text}' is always 0. Remove it.")
            cubics[np.abs(cubics) < noise] = 0
            return Cubics(breaks, cubics / widths[:, None] ** np.arange(4))
    raise InputError(
        f"'{factor.text}' is not made of cubic pieces. For a curved trajectory use "
        "ns(time, df=3), bs(time, df=4), I(time^2) or pmax(time - 2, 0)."
    )
