"""`simstudy report`."""

from pathlib import Path
from typing import Any

from estimators.errors import InputError
from simstudy.cli.show import show_result
from simstudy.external import summarise
from simstudy.results import StudyResult, SweepResult, open_results, write_measures
from simstudy.storage.runs import REPLICATES


def report(
    *,
    source: Path,
    select: dict[str, Any] | None,
    measures: list[str] | None,
    truth: float | None,
    keys: list[str] | None,
    axis: str | None,
    factors: list[str],
    columns: dict[str, str] | None,
    level: float | None,
    out: Path,
) -> None:
    """Write the summary, tables, figures and page of a stored run or a replicate table."""
    options = {"truth": truth, "keys": keys, "axis": axis, "columns": columns, "level": level}
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    given |= {"factors": factors} if factors else {}
    result: StudyResult | SweepResult
    if not source.is_dir():
        result = summarise(source, **given)
    elif (source / REPLICATES).is_file() and not (source / "blocks").is_dir():
        result = summarise(source / REPLICATES, **given)
    elif given:
        raise InputError(f"A stored run knows its own {' and '.join(given)}. Leave that out.")
    else:
        result = open_results(source)
    if result.summary.empty or not result.summary["replicates"].any():
        raise InputError(f"{source} holds no replicates yet. Run the study first.")

    from simstudy.report.study import write_report  # seaborn is slow to import

    write_measures(result, out)
    write_report(result, out, select=select, measures=measures)
    show_result(result)
