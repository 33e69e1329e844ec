"""A study's design in the ADEMP structure: aims, data, estimands, methods, performance."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from estimators.errors import listing
from simstudy.report.cells import exact
from simstudy.report.measures import LABELS
from simstudy.report.publication import markdown_text, to_markdown
from simstudy.report.view import View
from simstudy.storage.runs import RunRecord


@dataclass(frozen=True, eq=False)
class Section:
    """One part of the description."""

    heading: str
    text: str
    table: pd.DataFrame | None = None


def describe(view: View, records: Sequence[RunRecord]) -> list[Section]:
    """The design of a run, or of a sweep's cells, from what was stored."""
    record = records[0]
    data = f"{record.experiment['summary']} The settings are listed below.".strip()
    if view.factors:
        levels = [f"{name} ({_values(view.summary[name])})" for name in view.factors]
        data += (
            f" {len(records)} scenarios vary {' and '.join(levels)}, with common random numbers."
        )
    estimands = view.summary.drop_duplicates(view.keys or "method")
    named = [f"{key} ({_values(estimands[key])})" for key in view.keys]
    targets = f"Estimands are identified by {'; '.join(named)}." if named else "One estimand."
    if view.axis:
        targets += f" Curves run along {view.axis}."
    methods = pd.DataFrame(
        [
            (
                name,
                entry["summary"],
                _in_one_line(_settings([r.methods.get(name) for r in records])),
            )
            for name, entry in record.methods.items()
        ],
        columns=["Method", "Description", "Settings"],
    )
    software = ", ".join(f"{name} {version}" for name, version in record.versions.items())
    settings = _settings([r.experiment for r in records])
    return [
        Section("Aims", record.aims or f"To evaluate {listing(record.methods, 20)}."),
        Section(
            "Data-generating mechanisms",
            data,
            pd.DataFrame(list(settings.items()), columns=["Setting", "Value"]),
        ),
        Section("Estimands", targets),
        Section("Methods", "Every method is applied to the same data sets.", methods),
        Section("Performance measures", _performance(view)),
        Section(
            "Reproducibility",
            f"Seed {listing(dict.fromkeys(r.seed for r in records), 20)}; each replicate and each "
            f"method has its own PCG64 stream. Software: {software}.",
        ),
    ]


def _performance(view: View) -> str:
    present = [m for m in dict.fromkeys(view.summary["measure"]) if m not in ("truth", "mean")]
    names = [LABELS.get(measure, measure) for measure in present]
    names = [name if name[:2].isupper() else name[0].lower() + name[1:] for name in names]
    fewest = max(1, min(view.counts))
    error = 100 * math.sqrt(view.level * (1 - view.level) / fewest)
    return (
        f"The measures are {listing(names, 40)}, each with its Monte Carlo standard error. With "
        f"{view.replicates} replicates, that of a coverage of {100 * view.level:g}% is {error:.2g} "
        "percentage points. Failed replicates are counted and are not drawn again."
    )


def _values(column: pd.Series) -> str:
    return listing(map(exact, column.dropna().unique().tolist()), 25)


def _settings(entries: Sequence[Mapping[str, Any] | None]) -> dict[str, str]:
    """Each public setting with its value, or with the values that it takes across cells."""
    values: dict[str, dict[str, None]] = {}
    for entry in filter(None, entries):
        for key, value in entry["settings"].items():
            if value != "None" and not any(part.startswith("_") for part in key.split(".")):
                shipped = value.startswith(("simstudy.", "estimators."))
                short = value.rpartition(".")[2] if shipped else value
                values.setdefault(key or "code", {})[short] = None
    return {key: " | ".join(taken) for key, taken in values.items()}


def _in_one_line(settings: Mapping[str, str]) -> str:
    return ", ".join(f"{key} = {value}" for key, value in settings.items())


def as_markdown(title: str, sections: Sequence[Section]) -> str:
    """The description as a document."""
    parts = [f"# {markdown_text(title)}\n"]
    for section in sections:
        parts.append(f"## {section.heading}\n\n{markdown_text(section.text)}\n")
        if section.table is not None:
            parts.append(to_markdown(section.table))
    return "\n".join(parts)
