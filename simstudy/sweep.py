"""Run a study over combinations of settings, with the same random numbers in every cell."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from estimators.errors import InputError, listing
from simstudy.config.design import Design, combinations
from simstudy.report.cells import exact
from simstudy.results import Cell, SweepResult
from simstudy.run import Run, complete, open_pool, result_folder
from simstudy.runner.resume import check_folder
from simstudy.runner.study import Study
from simstudy.runner.workers import Backend, Pool
from simstudy.storage.folder import claim, write_config, write_manifest

Plan = Sequence[tuple[Cell, Run]]


def run_sweep(
    make_study: Callable[..., Study],
    factors: Mapping[str, Sequence[Any]],
    *,
    design: Design = "factorial",
    out: str | Path | None = None,
    n_jobs: int = -1,
    backend: str | Backend = "local",
    redo: Sequence[str] = (),
    progress: bool = True,
    report: bool = True,
) -> SweepResult:
    """Run ``make_study(**values)`` for each combination of the factors' values.

    A cell that fails is reported in ``result.cells`` and does not stop the others. The further
    parameters are those of `run_study`.
    """
    plan = [(Cell.of(v), Run.of(make_study(**v))) for v in combinations(factors, design)]
    config = {"sweep": {key: list(map(str, values)) for key, values in factors.items()}}
    with result_folder(out) as folder, open_pool([r for _, r in plan], backend, n_jobs) as pool:
        cells = partial(run_cells, plan, folder, pool, redo, progress)
        result = complete_sweep(
            plan, folder, config, redo, cells, report=report and out is not None
        )
        if out is not None:
            return result
        return SweepResult(
            [replace(c, result=c.result and c.result.in_memory()) for c in result.cells]
        )


def run_cells(
    plan: Plan, folder: Path, pool: Pool, redo: Sequence[str], progress: bool
) -> list[Cell]:
    """Run the cells one after another, each with all the workers."""
    cells = []
    for number, (cell, run) in enumerate(plan, 1):
        values = " ".join(f"{key}={exact(value)}" for key, value in cell.values.items())
        label = f"{number}/{len(plan)} {values}" if progress else None
        try:
            result = complete(run, folder / cell.name, pool, redo, label, report=False)
        except (InputError, ChildProcessError) as error:
            cells.append(replace(cell, error=str(error)))
        else:
            cells.append(replace(cell, result=result))
    return cells


def complete_sweep(
    plan: Plan,
    folder: Path,
    config: Mapping[str, Any],
    redo: Sequence[str],
    run_all: Callable[[], list[Cell]],
    *,
    report: bool,
) -> SweepResult:
    """Check every cell against its folder, call ``run_all``, and combine what it returns."""
    names = [cell.name for cell, _ in plan]
    if len(set(names)) < len(names):
        repeated = dict.fromkeys(name for name in names if names.count(name) > 1)
        raise InputError(f"The sweep holds {listing(repeated)} twice. List each value once.")
    with claim(folder, "sweep") as stored:
        keys = sorted(plan[0][0].values)
        if stored is not None and (before := sorted(stored["cells"][0]["values"])) != keys:
            raise InputError(
                f"{folder} holds a sweep over {listing(before)}, not over {listing(keys)}. "
                "Name another out=."
            )
        for cell, run in plan:
            check_folder(folder / cell.name, run.study, run.identity.record, redo)
        _record(folder, [cell for cell, _ in plan])
        write_config(folder, config)
        result = SweepResult(run_all(), folder)
        _record(folder, result.cells)
        if not result.finished:
            raise InputError(f"Every cell failed. {result.cells[0].name}: {result.cells[0].error}")
        result.write_tables(folder)
        if report:
            from simstudy.report.study import write_report  # seaborn is slow to import

            write_report(result, folder)
    return result


def _record(folder: Path, cells: Sequence[Cell]) -> None:
    entries = [{"values": cell.values, "name": cell.name, "error": cell.error} for cell in cells]
    write_manifest(folder, "sweep", {"cells": entries})
