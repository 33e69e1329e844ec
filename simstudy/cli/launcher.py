"""Hand a sweep's cells to a Hydra launcher, such as submitit for Slurm."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig

from estimators.errors import InputError
from simstudy.cli.arguments import Request, quoted
from simstudy.cli.compose import hydra_session
from simstudy.config.study import build_study
from simstudy.report.terminal import print_note
from simstudy.results import Cell, open_run
from simstudy.run import Run, complete, open_pool
from simstudy.storage.files import write_text
from simstudy.storage.folder import wait_for
from simstudy.sweep import Plan


def _hydra_overrides(request: Request) -> list[str]:
    return [text for text in request.overrides if text.lstrip("+~").startswith("hydra")]


def uses_launcher(request: Request) -> bool:
    """Whether the command line chooses a launcher. Hydra's other settings have no effect here."""
    given = _hydra_overrides(request)
    chosen = any(text.startswith("hydra/launcher=") for text in given)
    if given and not (chosen and all("launcher" in text.partition("=")[0] for text in given)):
        raise InputError(
            "Of Hydra's own settings only the launcher's apply. For a folder use out=."
        )
    return chosen


@dataclass(frozen=True)
class _CellJob:
    """What a launched job does. It leaves a file with its error's message, empty on success."""

    request: Request
    directory: Path
    folders: list[Path]
    configs: list[Any]
    redo: Sequence[str]

    def outcome(self, cell: int) -> Path:
        return self.folders[cell].parent / "launcher" / f"outcome-{cell}.txt"

    def __call__(self, config: DictConfig) -> None:
        os.chdir(self.directory)
        self.request.expose_modules()
        cell, message = config.cell, ""
        try:
            run = Run.of(build_study(self.configs[cell]), self.configs[cell])
            with open_pool([run], "local", 1) as pool:  # the cells are what runs in parallel
                complete(run, self.folders[cell], pool, self.redo, None, report=False)
        except (InputError, OSError) as error:
            message = str(error)
        write_text(self.outcome(cell), message)


def launch_cells(request: Request, plan: Plan, folder: Path, redo: Sequence[str]) -> list[Cell]:
    """Run one job per cell, wait for them, and read what they stored."""
    folders = [folder.resolve() / cell.name for cell, _ in plan]
    job = _CellJob(request, Path.cwd(), folders, [run.config for _, run in plan], redo)
    for number in range(len(plan)):
        job.outcome(number).unlink(missing_ok=True)
    logs = job.outcome(0).parent
    settings = [f"hydra.sweep.dir={quoted(str(logs))}", "hydra.output_subdir=null"]
    trouble = "The job ended early"
    with hydra_session(
        "run", [*_hydra_overrides(request), *settings], request.folders, with_hydra=True
    ) as config:
        hydra: Any = GlobalHydra.instance().hydra
        context = HydraContext(hydra.config_loader, Callbacks(config))
        launcher = Plugins.instance().instantiate_launcher(context, job, config)
        print_note(f"Launching {len(plan)} jobs of one worker each. Their logs go to {logs}")
        try:
            launcher.launch([[f"+cell={number}"] for number in range(len(plan))], 0)
        except Exception as error:  # a launcher stops waiting at the first job that is lost
            trouble = f"The launcher failed ({' '.join(str(error).split())[:200]})"

    cells = []
    for number, (cell, _) in enumerate(plan):
        wait_for(folders[number])
        try:
            message = job.outcome(number).read_text(encoding="utf-8")
        except FileNotFoundError:
            message = f"{trouble}. See {logs}, and repeat the command to resume."
        result = None if message else open_run(folders[number])
        cells.append(replace(cell, result=result, error=message))
    return cells
