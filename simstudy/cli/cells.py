"""Expand a `run` command line into the configuration of each cell."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from hydra.core.override_parser.types import ValueType

from estimators.errors import InputError
from simstudy.cli.arguments import Request, parse, parse_arguments, quoted
from simstudy.cli.compose import compose_config
from simstudy.config.design import MOST_CELLS, combinations

STUDY_KEYS = frozenset(
    {"experiment", "methods", "replicates", "seed", "level", "time_limit", "target_mcse"}
    | {"title", "aims"}
)
# These say how a study runs. They change no result, so there is nothing to learn from a sweep.
JOB_KEYS = frozenset({"out", "n_jobs", "backend", "redo", "dry_run", "sweep", "design", "report"})


@dataclass(frozen=True)
class CellConfig:
    """One cell's swept values, by key, and its resolved configuration."""

    values: dict[str, Any]
    config: dict[str, Any]


def expand(request: Request) -> list[CellConfig]:
    """Compose every cell, so that a wrong key in any of them shows before work starts."""
    fixed, factors = [], {}
    for text in request.overrides:
        override, key = parse(text), text.partition("=")[0]
        if key.lstrip("+~").startswith("hydra"):
            continue
        if override is None or not override.is_sweep_override():
            fixed.append(text)
        elif override.value_type in (ValueType.INTERVAL_SWEEP, ValueType.GLOB_CHOICE_SWEEP):
            raise InputError(f"{text}: list the values to sweep, as in 1,2,3 or range(1,4).")
        elif key.lstrip("+").partition(".")[0] in JOB_KEYS:
            raise InputError(f"{key} changes no result and cannot be swept. Give it one value.")
        else:
            factors[key] = list(islice(override.sweep_string_iterator(), MOST_CELLS + 1))

    def composed(values: Mapping[str, str]) -> dict[str, Any]:
        overrides = [*fixed, *(f"{key}={value}" for key, value in values.items())]
        return compose_config("run", overrides, request.folders, used=STUDY_KEYS | JOB_KEYS)

    first = composed({key: values[0] for key, values in factors.items() if values})
    typed = {_name(text.partition("=")[0]) for text in (*fixed, *factors)}
    if not isinstance(first["sweep"], Mapping | None):
        raise InputError("sweep must map keys to lists of values, as in sweep: {n: [200, 500]}.")
    for key, values in (first["sweep"] or {}).items():
        if not isinstance(values, list):
            raise InputError(f"sweep.{key} must be a list of values.")
        if _name(key) not in typed:
            meant = [parse_arguments([f"{key}={_text(value)}"]).overrides[0] for value in values]
            group = meant[0].partition("=")[0] if meant else key
            factors[group] = [text.partition("=")[2] for text in meant]
    if not factors:
        return [CellConfig({}, first)]
    return [
        CellConfig({_name(key): _value(text) for key, text in values.items()}, composed(values))
        for values in combinations(factors, first["design"])
    ]


def _name(key: str) -> str:
    return key.lstrip("+~").replace("/", ".")


def _text(value: Any) -> str:
    """A YAML value as one would type it."""
    if isinstance(value, list):
        return f"[{','.join(map(_text, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, str):
        return value if value.isidentifier() else quoted(value)
    return json.dumps(value)


def _value(text: str) -> Any:
    """A swept value for the tables: a number if it is one, and otherwise text."""
    override = parse(f"key={text}")
    value = None if override is None else override.value()
    return value if type(value) in (int, float, str) else text
