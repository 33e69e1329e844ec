"""Model formulas: from ``"age + C(sex) + ns(time, df=3)"`` and a table to a design matrix.

formulaic expands the formula into terms. Their values come from `estimators.expressions`, which
executes no code, so a formula read from a stored model is as safe as a number.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from estimators.arrays import Floats, Ints
from estimators.columns import (
    Table,
    as_levels,
    as_numbers,
    is_numeric,
    known_levels,
    row_count,
    row_listing,
)
from estimators.errors import InputError, listing, suggestion
from estimators.expressions import Expression, parse_expression
from estimators.transforms import State

MAX_LEVELS = 1_000
MAX_COLUMNS = 100_000
MAX_CELLS = 1_000_000_000
INTERCEPT = "Intercept"

Term = tuple[Expression, ...]
_Columns = list[tuple[str, Any]]

_NAME = r"[^\W\d][\w.]*"
_SUM_OF_NAMES = re.compile(rf"{_NAME}(\s*\+\s*{_NAME})*")


@dataclass(frozen=True, eq=False)
class Design:
    """A formula with all that it learnt from the training data.

    Attributes
    ----------
    formula
        The right-hand side, as written.
    intercept
        Whether the formula's intercept gets a column. Factors are coded alike without it.
    names
        The columns of the matrix.
    terms
        The columns of each term, by its label.
    levels, states
        The levels of each factor, reference first, and the knots or means of each transform.
    """

    formula: str
    intercept: bool
    names: tuple[str, ...]
    terms: dict[str, slice]
    levels: dict[str, list[str]]
    states: dict[str, State]

    @cached_property
    def factors(self) -> dict[str, Term]:
        """The expressions that each term multiplies."""
        return _model_terms(self.formula, self.intercept)

    @cached_property
    def term_variables(self) -> dict[str, tuple[str, ...]]:
        """The data columns that each term reads."""
        return {label: _variables([term]) for label, term in self.factors.items()}

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The data columns that the formula reads."""
        return _variables(self.factors.values())

    def matrix(self, data: Table) -> Floats:
        """The design matrix of new data, coded as the training data were."""
        coder = _Coder(data, self.levels, self.states, learn=False)
        names, _, matrix = coder.assemble(self.formula, self.intercept)
        if names != self.names:
            raise InputError(f"The stored columns do not belong to the formula '{self.formula}'.")
        return matrix

    def to_dict(self) -> dict[str, Any]:
        """The design as values that JSON can hold."""
        return {
            "formula": self.formula,
            "intercept": self.intercept,
            "terms": {label: list(self.names[span]) for label, span in self.terms.items()},
            "levels": self.levels,
            "transforms": self.states,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Design":
        """The design that `to_dict` described."""
        try:
            formula, intercept = str(stored["formula"]), bool(stored["intercept"])
            names: list[str] = []
            terms = {}
            for label in _model_terms(formula, intercept):
                terms[label] = slice(len(names), len(names) + len(stored["terms"][label]))
                names += map(str, stored["terms"][label])
            levels = {key: list(map(str, items)) for key, items in stored["levels"].items()}
            states = {
                key: {part: list(map(float, numbers)) for part, numbers in state.items()}
                for key, state in stored["transforms"].items()
            }
        except InputError:
            raise
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"The stored formula is damaged ({error!r}).") from None
        return cls(formula, intercept, tuple(names), terms, levels, states)


def build_design(formula: str, data: Table, *, intercept: bool = True) -> tuple[Design, Floats]:
    """Learn a formula's coding from ``data``, and return it with their design matrix.

    Text and categorical columns are factors, coded against their first level as in R. A missing
    value is refused, never dropped. The matrix is new, and in column-major order.

    Parameters
    ----------
    intercept
        False suits models whose baseline hazard takes the intercept's place.
    """
    coder = _Coder(data, {}, {}, learn=True)
    if coder.rows == 0:
        raise InputError("The data have no rows.")
    names, terms, matrix = coder.assemble(formula, intercept)
    return Design(formula, intercept, names, terms, coder.levels, coder.states), matrix


def split_formula(formula: str) -> tuple[str | None, str]:
    """The response, or None if there is none, and the right-hand side."""
    parts = re.fullmatch(r"((?:`[^`]*`|[^`~])*)~(.*)", formula, flags=re.DOTALL)
    if parts is None:
        return None, formula.strip()
    return parts[1].strip() or None, parts[2].strip()


def expression_variables(text: str) -> tuple[str, ...]:
    """The columns that an expression such as ``log(bili)`` reads."""
    return parse_expression(text).variables


def evaluate_expression(text: str, data: Table) -> Floats:
    """The finite values of an expression that learns nothing from the data, such as a response."""
    states: dict[str, State] = {}
    expression = parse_expression(text)
    values = expression.evaluate(data, states, learn=True)
    if states:
        raise InputError(f"'{text}' would differ between data sets. Compute it as a column first.")
    return _finite(values, expression)


def formula_terms(formula: str) -> dict[str, Term]:
    """The terms of a formula but its intercept, by label, main effects first."""
    return _model_terms(formula, intercept=False)


def formula_variables(formula: str) -> tuple[str, ...]:
    """The columns that a formula's right-hand side reads."""
    return _variables(formula_terms(formula).values())


def join_terms(terms: list[Term]) -> str:
    """The formula that has these terms."""

    def source(factor: Expression) -> str:
        if factor.variables == (factor.text,):
            return factor.text if re.fullmatch(_NAME, factor.text) else f"`{factor.text}`"
        return factor.text

    return " + ".join(":".join(map(source, term)) for term in terms) or "1"


def _variables(terms: Iterable[Term]) -> tuple[str, ...]:
    return tuple({name: None for term in terms for factor in term for name in factor.variables})


def _model_terms(formula: str, intercept: bool) -> dict[str, Term]:
    if not isinstance(formula, str):
        raise InputError(f"A formula is text such as 'age + sex', not {formula!r}.")
    return {label: term for label, term in _parse(formula.strip()).items() if term or intercept}


@lru_cache(maxsize=256)
def _parse(formula: str) -> dict[str, Term]:
    """The terms by label. The intercept is the term without factors."""
    if formula in ("", "1") or _SUM_OF_NAMES.fullmatch(formula):
        # Needs no grammar: this spares the parser's import, and seconds on thousands of names.
        return _labelled([(), *((Expression.of_column(n),) for n in re.findall(_NAME, formula))])
    response, right = split_formula(formula)
    if response is not None:
        raise InputError(f"Give only the covariates here, without '{response} ~'.")
    return _labelled(
        tuple(_expression(factor, formula) for factor in factors if factor.expr != "1")
        for factors in _expand(right)
    )


def _labelled(terms: Iterable[Term]) -> dict[str, Term]:
    labelled = {":".join([factor.text for factor in term]) or INTERCEPT: term for term in terms}
    if labelled.get(INTERCEPT):
        raise InputError(f"A column cannot be called '{INTERCEPT}' in a formula. Rename it.")
    return labelled


def _expand(formula: str) -> list[Any]:
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    try:
        return [term.factors for term in Formula(formula)]
    except FormulaicError as error:
        reason = str(error).splitlines()[0].split(". ")[0].rstrip(".")
    except (AttributeError, LookupError, RecursionError, SyntaxError, TypeError, ValueError):
        reason = "Write terms joined by +, : and *"
    raise InputError(f"Cannot read the formula '{formula}'. {reason}.")


def _expression(factor: Any, formula: str) -> Expression:
    kind, text = factor.eval_method.value, factor.expr
    if kind == "literal":
        raise InputError(f"The formula '{formula}' has the bare number {text}. Use I({text} * x).")
    if kind == "lookup":
        return Expression.of_column(text)
    is_call = re.fullmatch(rf"{_NAME}\(.*\)", text, flags=re.DOTALL)
    return parse_expression(text if is_call else f"I({text})")  # formulaic strips {braces}


def _finite(values: Any, expression: Expression) -> Floats:
    if not expression.is_column and not np.isfinite(values).all():
        undefined = ~np.isfinite(values.reshape(len(values), -1)).all(axis=1)
        raise InputError(f"{expression.text} is undefined or infinite in {row_listing(undefined)}.")
    return as_numbers(values, expression.text)


class _Coder:
    """Turns the terms of a formula into columns, on one table."""

    def __init__(
        self, data: Table, levels: dict[str, list[str]], states: dict[str, State], *, learn: bool
    ) -> None:
        self.data, self.levels, self.states, self.learn = data, levels, states, learn
        self.rows = row_count(data)
        self.values: dict[str, Any] = {}

    def assemble(
        self, formula: str, intercept: bool
    ) -> tuple[tuple[str, ...], dict[str, slice], Floats]:
        """The column names, each term's columns, and the matrix."""
        terms = _model_terms(formula, intercept)
        if _SUM_OF_NAMES.fullmatch(formula) and (plain := self.plain_numbers(terms)) is not None:
            return tuple(terms), {name: slice(j, j + 1) for j, name in enumerate(terms)}, plain
        self.require(_variables(terms.values()))
        spanned: set[frozenset[str]] = set() if intercept else {frozenset()}
        blocks = [self.code_term(term, spanned) for term in terms.values()]
        width = sum(prod(map(len, block)) for block in blocks)
        if width > MAX_COLUMNS or width * self.rows > MAX_CELLS:
            raise InputError(
                f"The formula gives {width:,} columns of {self.rows:,} rows. "
                f"The limits are {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells."
            )
        matrix = np.empty((self.rows, width), order="F")
        names: list[str] = []
        spans = {}
        for label, block in zip(terms, blocks, strict=True):
            first = len(names)
            for reverse in product(*reversed(block)):  # the first factor varies fastest, as in R
                target = matrix[:, len(names)]
                target[:] = reverse[0][1] if reverse else 1.0
                for _, values in reverse[1:]:
                    target *= values
                names.append(":".join(name for name, _ in reversed(reverse)) or INTERCEPT)
            spans[label] = slice(first, len(names))
        return tuple(names), spans, matrix

    def plain_numbers(self, terms: dict[str, Term]) -> Floats | None:
        """The matrix in one copy, if the terms are finite columns that fill a wide frame."""
        data = self.data
        if not isinstance(data, pd.DataFrame) or len(terms) < max(30, data.shape[1] / 2):
            return None
        if self.levels or not data.columns.is_unique or data.size > MAX_CELLS:
            return None
        numeric = [isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in data.dtypes]
        numbers = data if all(numeric) else data.loc[:, numeric]
        places = numbers.columns.get_indexer(list(terms))
        if (places < 0).any():
            return None
        matrix = numbers.to_numpy(dtype=float).T.take(places, axis=0).T
        return matrix if np.isfinite(matrix).all() else None

    def require(self, variables: tuple[str, ...]) -> None:
        absent = [name for name in variables if name not in self.data]
        if absent:
            names = listing(f"'{name}'" for name in absent)
            raise InputError(f"The data have no column {names}. {suggestion(absent[0], self.data)}")

    def code_term(self, term: Term, spanned: set[frozenset[str]]) -> list[_Columns]:
        """Each factor's columns. It loses its reference level if the rest is already spanned."""
        members = frozenset(factor.text for factor in term)
        block = []
        for factor in term:
            columns = self.columns(factor)
            if factor.text in self.levels:
                rest = members - {factor.text}
                if rest in spanned:
                    columns = [(f"{factor.text}[T.{level}]", dummy) for level, dummy in columns[1:]]
                else:
                    columns = [(f"{factor.text}[{level}]", dummy) for level, dummy in columns]
                    spanned.add(rest)
            block.append(columns)
        spanned.add(members)
        return block

    def columns(self, factor: Expression) -> _Columns:
        """Named numeric columns, or for a factor one indicator per level."""
        if factor.text not in self.values:
            self.values[factor.text] = factor.evaluate(self.data, self.states, learn=self.learn)
        values = self.values[factor.text]
        if len(values) != self.rows:
            raise InputError(f"'{factor.text}' has {len(values)} values for {self.rows} rows.")
        if self.learn and (factor.categorical or not is_numeric(values)):
            self.levels[factor.text] = _learn_levels(factor, values)
        if factor.text in self.levels:
            levels = self.levels[factor.text]
            codes = known_levels(values, factor.text, levels)
            return [(level, codes == code) for code, level in enumerate(levels)]
        numbers = _finite(values, factor)
        if numbers.ndim == 1:
            return [(factor.text, numbers)]
        return [(f"{factor.text}[{k}]", basis) for k, basis in enumerate(numbers.T, start=1)]


def _learn_levels(factor: Expression, values: Any) -> list[str]:
    name = factor.text
    if values.dtype.kind in "mM" or values.ndim != 1:
        raise InputError(f"'{name}' is neither numbers nor categories. Convert it to numbers.")
    codes, levels = as_levels(values, name)
    if not factor.categorical and values.dtype != "category":
        _refuse_spoilt_numbers(name, codes, levels)
    if not 2 <= len(levels) <= MAX_LEVELS:
        raise InputError(
            f"The factor '{name}' has {len(levels):,} level(s), and needs 2 to {MAX_LEVELS:,}."
        )
    if factor.reference is None:
        return levels
    if factor.reference not in levels:
        raise InputError(f"{name} has no such level. {suggestion(factor.reference, levels)}")
    return [factor.reference, *(level for level in levels if level != factor.reference)]


def _refuse_spoilt_numbers(name: str, codes: Ints, levels: list[str]) -> None:
    """Text is no factor if it has many levels that are numbers, or is numbers in most rows."""
    numeric = pd.to_numeric(pd.Series(levels), errors="coerce").notna().to_numpy()
    text = ~numeric[codes]
    if (len(levels) > 20 and numeric.sum() > 10) or 0 < text.mean() < 0.2:
        where = f" in {row_listing(text)}" if text.any() else ""
        raise InputError(
            f"'{name}' looks numeric but holds text such as '{levels[codes[text.argmax()]]}'"
            f"{where}. Convert it to numbers, or write C({name}) if it is a factor."
        )
