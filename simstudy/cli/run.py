"""`simstudy run`."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from estimators.errors import InputError
from simstudy.cli.arguments import Request
from simstudy.cli.cells import CellConfig
from simstudy.cli.launcher import launch_cells, uses_launcher
from simstudy.cli.show import show_result
from simstudy.config.build import build, convert
from simstudy.config.study import build_study
from simstudy.dry_run import forecast
from simstudy.report.terminal import print_note, print_table
from simstudy.results import Cell, StudyResult, SweepResult
from simstudy.run import Run, complete, open_pool
from simstudy.runner.workers import Pool
from simstudy.storage.folder import FolderBusy, clear, default_folder, stored_manifest
from simstudy.sweep import Plan, complete_sweep, run_cells


def run(request: Request, cells: Sequence[CellConfig]) -> int:
    """Run a study or a sweep. The status is 1 if a cell, or every replicate, failed."""
    config = cells[0].config
    plan = [(Cell.of(c.values), Run.of(build_study(c.config), c.config)) for c in cells]
    redo = [config["redo"]] if isinstance(config["redo"], str) else config["redo"]
    redo = convert(redo, list[str], "redo")
    report, dry_run = (convert(config[key], bool, key) for key in ("report", "dry_run"))
    n_jobs = convert(config["n_jobs"], int, "n_jobs")
    workers = partial(open_pool, [r for _, r in plan], build(config["backend"], "backend"), n_jobs)
    swept, launched = bool(cells[0].values), uses_launcher(request)
    if launched and not swept:
        raise InputError("A launcher runs one job per cell. Sweep a key: -m n=500,1000.")
    if dry_run:
        with workers() as pool:
            _print_forecasts(plan, pool)
        return 0

    result: StudyResult | SweepResult
    with _folder(config["out"], "sweep" if swept else "run") as folder:
        sweep = {key: list(dict.fromkeys(c.values[key] for c in cells)) for key in cells[0].values}
        combine = partial(complete_sweep, plan, folder, {**config, "sweep": sweep}, redo)
        if launched:
            result = combine(partial(launch_cells, request, plan, folder, redo), report=report)
        else:
            with workers() as pool:
                if swept:
                    result = combine(
                        partial(run_cells, plan, folder, pool, redo, True), report=report
                    )
                else:
                    result = complete(plan[0][1], folder, pool, redo, "Replicates", report=report)
    show_result(result)
    print(f"Written to {folder}" + (f"; open {folder / 'report.html'}" if report else ""))
    failed = isinstance(result, SweepResult) and len(result.finished) < len(result.cells)
    return int(failed or (result.summary["failure_rate"] == 1).all())


@contextmanager
def _folder(out: Any, kind: str) -> Iterator[Path]:
    """The run's folder. A stop says how to resume, or leaves no trace if nothing was stored."""
    folder = Path(str(out)).expanduser() if out else default_folder("run")
    existed = bool(out) and folder.exists()
    stored_manifest(folder, kind)
    new = not existed or not any(folder.iterdir())
    try:
        yield folder
    except BaseException as error:
        if any(folder.glob("blocks/*/*.parquet")) or any(folder.glob("*/blocks/*/*.parquet")):
            if not isinstance(error, InputError):
                error.add_note(
                    f"Finished replicates are kept. Repeat the command with out={folder}"
                )
        elif new and folder.exists() and not isinstance(error, FolderBusy):
            clear(folder, remove=not existed)
        raise


def _print_forecasts(plan: Plan, pool: Pool) -> None:
    rows, windows, notes = [], [], []
    for cell, run in plan:
        where = f"{cell.name}: " if cell.values else ""
        try:
            expected = forecast(run, pool)
        except InputError as error:
            if not cell.values:
                raise
            notes.append(f"{where}{error}")
            continue
        rows.append({**cell.values, "replicates": run.study.replicates, "s": expected.seconds})
        notes += [where + problem for problem in expected.problems]
        if expected.windows is not None:
            windows.append(pd.DataFrame({**cell.values, **expected.windows}))
    table = pd.DataFrame(rows, columns=list(rows[0]) if rows else ["s"])
    seconds = table.pop("s")
    print_table(table.assign(**{"expected time": seconds.map(_duration)}), "Cells", most=10_000)
    if windows:
        print_table(pd.concat(windows).round(1), "Expected numbers per window", most=10_000)
    for note in notes:
        print_note(note)
    print(f"Expected time: {_duration(seconds.sum())} on {pool.size} workers. Nothing was stored.")


def _duration(seconds: float) -> str:
    return "unknown" if math.isnan(seconds) else str(timedelta(seconds=math.ceil(seconds)))
