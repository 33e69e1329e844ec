"""The expressions inside a formula, such as ``log(bili)`` or ``I(age > 50)``.

They are read into a syntax tree and computed by walking it. Only columns, numbers, text,
arithmetic, comparisons and the functions listed here have a meaning; nothing is ever executed.
"""

import ast
import inspect
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from estimators.columns import Table, as_numbers, column, group_codes, is_numeric, numeric_column
from estimators.errors import InputError, suggestion
from estimators.transforms import TRANSFORMS, State

_FUNCTIONS: dict[str, np.ufunc] = {
    "I": np.positive,
    "abs": np.absolute,
    "exp": np.exp,
    "log": np.log,
    "log1p": np.log1p,
    "log2": np.log2,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "pmax": np.maximum,
    "pmin": np.minimum,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_FACTORS = ("C", "factor", "as.factor")
_ARGUMENTS = ("strata", "cluster", "offset", "Surv")
_QUOTED_OR_CARET = re.compile(r"""`[^`]*`|'[^']*'|"[^"]*"|\^""")


@dataclass(frozen=True, eq=False)
class Expression:
    """A checked expression.

    Attributes
    ----------
    text, tree, variables
        The expression as written, its syntax tree, and the columns it reads.
    categorical, reference
        Whether it was wrapped in ``C()``, and the reference level given there.
    """

    text: str
    tree: ast.expr
    variables: tuple[str, ...]
    categorical: bool = False
    reference: str | None = None

    @classmethod
    def of_column(cls, name: str) -> "Expression":
        """The expression that reads one column, whatever its name."""
        return cls(name, ast.Name(name), (name,))

    @property
    def is_column(self) -> bool:
        """Whether it only reads a column."""
        return isinstance(self.tree, ast.Name)

    @property
    def key(self) -> str:
        """The name under which the state of its outermost transform is kept."""
        return ast.unparse(self.tree)

    def evaluate(self, data: Table, states: dict[str, State], *, learn: bool) -> Any:
        """The values on ``data``. With ``learn``, transforms first fill in ``states``."""
        if self.is_column:
            return column(data, self.variables[0])
        with np.errstate(all="ignore"):  # callers refuse what is not finite, naming the rows
            return _Evaluator(data, states, learn).value(self.tree)


@lru_cache(maxsize=1024)
def parse_expression(text: str) -> Expression:
    """Read an expression, and refuse anything in it that is not known to be harmless."""
    quoted: dict[str, str] = {}

    def as_python(match: re.Match[str]) -> str:
        if match[0].startswith("`"):
            placeholder = f"_quoted_{len(quoted)}_"
            quoted[placeholder] = match[0][1:-1]
            return placeholder
        return "**" if match[0] == "^" else match[0]

    source = _QUOTED_OR_CARET.sub(as_python, text.strip()).replace("as.factor(", "factor(")
    checker = _Checker(text, quoted)
    try:
        tree = ast.parse(source, mode="eval").body
        categorical = isinstance(tree, ast.Call) and ast.unparse(tree.func) in _FACTORS
        tree, reference = _unwrap_factor(tree, text) if categorical else (tree, None)
        tree = checker.check(tree)
    except InputError:
        raise
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(f"Cannot read '{text}'. Put odd column names in `backticks`.") from None
    if not checker.variables:
        raise InputError(f"'{text}' uses no column.")
    return Expression(text, tree, tuple(checker.variables), categorical, reference)


def _unwrap_factor(call: Any, text: str) -> tuple[ast.expr, str | None]:
    match call:
        case ast.Call(args=[inner], keywords=[]):
            return inner, None
        case ast.Call(args=[inner], keywords=[ast.keyword(arg="ref", value=level)]):
            return inner, str(ast.literal_eval(level))
    raise InputError(f"Cannot read '{text}'. Write a factor as C(x) or C(x, ref='level').")


class _Checker:
    """Rebuilds a syntax tree from the allowed kinds of node only, noting the columns."""

    def __init__(self, text: str, quoted: dict[str, str]) -> None:
        self.text = text
        self.quoted = quoted
        self.variables: dict[str, None] = {}

    def check(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.Constant(value=int() | float() | str()):
                return node
            case ast.Name() | ast.Attribute():
                name = self.name(node)
                self.variables[name] = None
                return ast.Name(name)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return ast.BinOp(self.check(left), op, self.check(right))
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return ast.UnaryOp(sign, self.check(operand))
            case ast.Compare(left, [relation], [right]) if type(relation) in _OPERATORS:
                return ast.Compare(self.check(left), [relation], [self.check(right)])
            case ast.Call():
                return self.call(node)
        raise self.refusal()

    def name(self, node: ast.expr) -> str:
        """A name, in which a dot is an ordinary character as it is in R."""
        match node:
            case ast.Name(name):
                return self.quoted.get(name, name)
            case ast.Attribute(owner, part):
                return f"{self.name(owner)}.{part}"
        raise self.refusal()

    def call(self, node: ast.Call) -> ast.expr:
        name = self.name(node.func).removeprefix("np.")
        if name in _FUNCTIONS:
            if len(node.args) != _FUNCTIONS[name].nin or node.keywords:
                raise InputError(f"In '{self.text}', {name} takes {_FUNCTIONS[name].nin} value(s).")
            return ast.Call(ast.Name(name), [self.check(value) for value in node.args], [])
        if name in TRANSFORMS:
            return self.transform(name, node)
        if name in _ARGUMENTS:
            fix = "start=, stop= and event=" if name == "Surv" else f"{name}="
            raise InputError(f"{name}() does not go in the formula. Name the column with {fix}.")
        if name in _FACTORS:
            raise InputError(f"In '{self.text}', {name}() must be the outermost function.")
        known = [*_FUNCTIONS, *TRANSFORMS, *_FACTORS]
        raise InputError(f"'{name}' is not allowed in a formula. {suggestion(name, known)}")

    def transform(self, name: str, node: ast.Call) -> ast.expr:
        """A transform's call, with every option named and a number or a list of numbers."""
        signature = inspect.signature(TRANSFORMS[name].learn)
        try:
            keywords = {str(keyword.arg): keyword.value for keyword in node.keywords}
            options = signature.bind(*node.args, **keywords).arguments
            values = options.pop("x")
            for option in options.values():
                _option_value(option)
        except (TypeError, ValueError):
            accepted = ", ".join(f"{option}=" for option in list(signature.parameters)[1:])
            raise InputError(
                f"In '{self.text}', {name} takes a column"
                + (f" and the numeric options {accepted}." if accepted else " and nothing else.")
            ) from None
        named = [ast.keyword(option, value) for option, value in options.items()]
        return ast.Call(ast.Name(name), [self.check(values)], named)

    def refusal(self) -> InputError:
        return InputError(
            f"'{self.text}' is not allowed in a formula. Use columns, numbers, + - * / **, "
            "comparisons and known transforms, or compute it as a column beforehand."
        )


def _option_value(node: ast.expr) -> float | list[float]:
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Call(func=ast.Name("c"), args=items):
            return [float(ast.literal_eval(item)) for item in items]
    return float(ast.literal_eval(node))


@dataclass(frozen=True)
class _Evaluator:
    """Computes a tree that `_Checker` built."""

    data: Table
    states: dict[str, State]
    learn: bool

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return column(self.data, name)
            case ast.Constant(constant):
                return constant
            case ast.BinOp(left, op, right):
                return _OPERATORS[type(op)](self.number(left), self.number(right))
            case ast.UnaryOp(sign, operand):
                return _OPERATORS[type(sign)](self.number(operand))
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as same], [ast.Constant(str(text))]):
                return _OPERATORS[type(same)](self.text(left), text)
            case ast.Compare(left, [relation], [right]):
                return _OPERATORS[type(relation)](self.number(left), self.number(right))
            case ast.Call(ast.Name(name), arguments) if name in _FUNCTIONS:
                return _FUNCTIONS[name](*(self.number(argument) for argument in arguments))
            case ast.Call(ast.Name(name)):
                return self.transform(name, node)
        raise AssertionError(f"unchecked node {ast.dump(node)}")

    def number(self, node: ast.expr) -> Any:
        """One finite number, or one per row."""
        if isinstance(node, ast.Name):
            return numeric_column(self.data, node.id)
        values = np.asarray(self.value(node))
        if values.ndim > 1 or not is_numeric(values):
            raise InputError(f"{ast.unparse(node)} cannot be used as a number.")
        return as_numbers(values, ast.unparse(node))

    def text(self, node: ast.expr) -> Any:
        values = self.value(node)
        if np.ndim(values) != 1 or is_numeric(values):
            raise InputError(f"'{ast.unparse(node)}' is not text. Compare it with a number.")
        codes, distinct = group_codes(values, ast.unparse(node))
        return np.array([str(value) for value in distinct], dtype=str)[codes]

    def transform(self, name: str, node: ast.Call) -> Any:
        key, x = ast.unparse(node), self.number(node.args[0])
        try:
            if self.learn and key not in self.states:
                options = {str(item.arg): _option_value(item.value) for item in node.keywords}
                self.states[key] = TRANSFORMS[name].learn(x, **options)
            return TRANSFORMS[name].apply(x, self.states[key])
        except InputError as error:
            raise InputError(f"In {key}, {error}") from None
        except (LookupError, TypeError, ValueError):
            cause = "Check its options" if self.learn else "Its stored state is damaged"
            raise InputError(f"Cannot compute {key}. {cause}.") from None
