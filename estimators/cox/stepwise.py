"""Stepwise search over the terms of a formula, by AIC or BIC."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from estimators.columns import Table
from estimators.cox.fit import CoxFit, Criterion, cost_per_coefficient, fit_cox
from estimators.cox.inputs import ModelInputs, read_inputs
from estimators.cox.risk_sets import RiskSets, Ties
from estimators.cox.solve import FitError, solve
from estimators.cox.tables import Printable
from estimators.errors import InputError, listing, suggestion
from estimators.formulas import join_terms

Direction = Literal["backward", "forward", "both"]

MAX_TERMS = 200


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Printable):
    """The outcome of a stepwise search.

    Attributes
    ----------
    terms, fit
        The chosen terms and their fit, whose limits and p-values take no account of the search.
    steps
        The starting model and each move, with its degrees of freedom and criterion.
    skipped
        Terms that could not be added at some step, being collinear or separating the events.
    """

    terms: tuple[str, ...]
    fit: CoxFit
    steps: pd.DataFrame
    skipped: tuple[str, ...]

    def _display(self) -> tuple[str, pd.DataFrame, list[str]]:
        notes = [f"Could not be added: {listing(self.skipped)}."] if self.skipped else []
        return f"Stepwise search chose: {self.fit.inputs.design.formula}", self.steps, notes


def stepwise_cox(
    formula: str,
    data: Table,
    *,
    criterion: Criterion = "aic",
    direction: Direction = "both",
    keep: Sequence[str] = (),
    initial: Sequence[str] | None = None,
    ties: Ties = "efron",
    **columns: str | Sequence[str] | None,
) -> Selection:
    """Add or drop, one at a time, the term that most lowers the criterion, until none does.

    A factor's columns move together, and an interaction is only in a model with its parts.

    Parameters
    ----------
    formula
        Every candidate term.
    keep, initial
        Terms that always stay, and those to start from: by default all, or none going forward.
    columns
        ``start, stop, event, strata, cluster, weights, offset, id``, as for `fit_cox`.
    """
    if direction not in ("backward", "forward", "both"):
        raise InputError(f"direction must be 'backward', 'forward' or 'both', not {direction!r}.")
    inputs = read_inputs(formula, data, **columns)
    inputs.refuse_splines("A stepwise search")
    search = _Search(inputs, ties, cost_per_coefficient(criterion, inputs.rows))
    if initial is None:
        initial = [] if direction == "forward" else list(inputs.design.terms)
    fixed = search.with_parts(keep)
    current = fixed | search.with_parts(initial)
    history, skipped = [("start", *search.score(current))], set()
    while True:
        options = {}
        for term in search.moves(current, fixed, direction):
            try:
                options[term] = search.score(current ^ {term})
            except FitError:
                skipped.add(term)
        best = min(options, key=lambda term: options[term][1], default=None)
        if best is None or options[best][1] >= history[-1][2] - 1e-7:
            break
        history.append((f"{'-' if best in current else '+'} {best}", *options[best]))
        current ^= {best}
    chosen = tuple(term for term in inputs.design.terms if term in current)
    final = join_terms([inputs.design.factors[term] for term in chosen])
    named: dict[str, Any] = {"start": None, "id": None} | inputs.columns
    steps = pd.DataFrame(history, columns=["step", "df", criterion])
    return Selection(
        chosen, fit_cox(final, data, ties=ties, **named), steps, tuple(sorted(skipped))
    )


class _Search:
    """The models within a formula, fitted on shared risk sets."""

    def __init__(self, inputs: ModelInputs, ties: Ties, cost: float) -> None:
        self.inputs, self.cost = inputs, cost
        members = {term: {f.text for f in parts} for term, parts in inputs.design.factors.items()}
        if len(members) > MAX_TERMS:
            raise InputError(
                f"A stepwise search takes up to {MAX_TERMS} terms. Use an elastic net."
            )
        self.parts = {a: {b for b in members if members[b] < members[a]} for a in members}
        self.sets = RiskSets.of(inputs.rows, ties)
        self.scores: dict[frozenset[str], tuple[int, float]] = {}

    def with_parts(self, terms: Sequence[str]) -> frozenset[str]:
        """These terms, and those that their interactions contain."""
        terms = [terms] if isinstance(terms, str) else terms
        for term in terms:
            if term not in self.parts:
                raise InputError(
                    f"The formula has no term '{term}'. {suggestion(term, self.parts)}"
                )
        return frozenset(terms).union(*(self.parts[term] for term in terms))

    def moves(self, model: frozenset[str], fixed: frozenset[str], direction: str) -> list[str]:
        """The terms that may leave or join the model."""
        needed = fixed.union(*(self.parts[term] for term in model))
        leaving = set() if direction == "forward" else model - needed
        joining = {term for term, parts in self.parts.items() if parts <= model} - model
        allowed = leaving if direction == "backward" else leaving | joining
        return [term for term in self.parts if term in allowed]

    def score(self, model: frozenset[str]) -> tuple[int, float]:
        """A model's degrees of freedom and criterion."""
        if model not in self.scores:
            used = np.zeros(len(self.inputs.x.names), dtype=bool)
            for term in model:
                used[self.inputs.design.terms[term]] = True
            solution = solve(self.sets, self.inputs.x.select(np.flatnonzero(used)))
            size = solution.beta.size
            self.scores[model] = size, -2 * solution.loglik + self.cost * size
        return self.scores[model]
