"""Bring one run's folder up to date with its study."""

import math
import threading
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from pathlib import Path

from rich import progress
from rich.console import Console
from rich.markup import escape

from simstudy.runner.fingerprint import fingerprint
from simstudy.runner.parcel import Outcome, pack
from simstudy.runner.prepare import prepare_job
from simstudy.runner.replicate import Task
from simstudy.runner.resume import Identity
from simstudy.runner.schedule import Scheduler, missing_tasks
from simstudy.runner.study import Study
from simstudy.runner.workers import Pool
from simstudy.storage.blocks import stored_blocks, write_block
from simstudy.storage.runs import RunRecord

_FIRST_CHECKPOINT = 100


def checkpoints(study: Study, finished: int) -> Iterator[int]:
    """The counts at which a run may stop. They depend on the study alone, never on the workers."""
    count = _FIRST_CHECKPOINT
    while study.target_mcse and count < study.replicates:
        if count >= finished:
            yield count
        count = math.ceil(count * 1.25 / 50) * 50
    yield int(study.replicates)


def fill(
    folder: Path,
    study: Study,
    identity: Identity,
    record: RunRecord,
    pool: Pool,
    precise_enough: Callable[[int], bool],
    label: str | None,
) -> None:
    """Compute and store what the folder lacks, and mark the run as finished.

    The run ends at the first checkpoint that is ``precise_enough``. ``label`` names the progress
    bar; None hides it.
    """
    parcel, done = None, 0
    lock = threading.Lock()
    with _progress_bar(label) as show:

        def store(task: Task, outcome: Outcome) -> None:
            nonlocal done
            with lock:
                _forget_outputs(record, outcome.written, folder)
            for block in outcome.blocks:
                write_block(folder, block)
            with lock:
                done += len(task.replicates)
                show(done, last)

        for last in checkpoints(study, record.replicates):
            stored = {method: stored_blocks(folder, method) for method in study.methods}
            tasks = missing_tasks(stored, last)
            done = last - sum(len(task.replicates) for task in tasks)
            show(done, last)
            if tasks and parcel is None:
                pool.start(last - done)  # workers import while the truth is computed
                parcel = pack(prepare_job(study, folder), identity.modules, identity.files)
                # A file that the preparation has just changed is no input either.
                now = fingerprint(study.experiment)[0].files.items()
                _forget_outputs(
                    record, {n for n, _ in record.experiment["files"].items() - now}, folder
                )
            if tasks and parcel is not None:
                Scheduler(pool, parcel, study.time_limit, store).run(tasks)
            if study.target_mcse and precise_enough(last):
                break
    record.replicates, record.redoing = last, []
    record.save(folder)


def _forget_outputs(record: RunRecord, written: Set[str], folder: Path) -> None:
    entries = (record.experiment, *record.methods.values())
    if [entry["files"].pop(name) for entry in entries for name in written & entry["files"].keys()]:
        record.save(folder)


@contextmanager
def _progress_bar(label: str | None) -> Iterator[Callable[[int, int], None]]:
    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(24),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(
        *columns, console=Console(stderr=True), disable=label is None, refresh_per_second=4
    ) as bar:
        task = bar.add_task(escape(label or ""), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
