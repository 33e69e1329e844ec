"""Run one study: replicates, then the summary, then the report."""

import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from estimators.errors import InputError, listing, refuse, suggestion
from simstudy.results import StudyResult, open_run, stored_performance
from simstudy.runner.cluster import Dask
from simstudy.runner.execute import fill
from simstudy.runner.experiment import Experiment, Method
from simstudy.runner.resume import Identity, begin, check_folder, identify
from simstudy.runner.study import Study
from simstudy.runner.workers import Backend, Local, Pool, Serial
from simstudy.storage.folder import claim, write_config
from simstudy.storage.runs import REPLICATES, RunRecord, open_blocks

_BACKENDS: dict[str, type[Backend]] = {"local": Local, "serial": Serial, "dask": Dask}
_DERIVED = (REPLICATES, "summary.csv", "comparisons.csv", "failures.csv", "report.html")


@dataclass(frozen=True, eq=False)
class Run:
    """A study with its fingerprints, and the configuration to keep beside its results."""

    study: Study
    identity: Identity
    config: Mapping[str, Any]

    @classmethod
    def of(cls, study: Study, config: Mapping[str, Any] | None = None) -> "Run":
        """Without a configuration, one is written out from the study's objects."""
        identity = identify(study)
        record = identity.record
        described = {
            **{name: getattr(record, name) for name in ("title", "seed", "level", "time_limit")},
            "replicates": int(study.replicates),
            "experiment": record.experiment["settings"],
            "methods": {name: entry["settings"] for name, entry in record.methods.items()},
        }
        return cls(study, identity, config or described)


def run_study(
    experiment: Experiment | Study,
    methods: Mapping[str, Method] | None = None,
    *,
    out: str | Path | None = None,
    n_jobs: int = -1,
    backend: str | Backend = "local",
    redo: Sequence[str] = (),
    progress: bool = True,
    report: bool = True,
    **settings: Any,
) -> StudyResult:
    """Run a study and return its tables.

    Parameters
    ----------
    experiment, methods
        An experiment and the named methods to compare on it; or a whole `Study`, to whose
        methods any given here are added.
    out
        The folder for the stored replicates, tables and report. Calling again with the same
        folder resumes or extends the run. Without one, nothing is kept and no figure is drawn.
    n_jobs, backend
        The number of workers (-1: all cores), and ``"local"``, ``"serial"`` or ``"dask"``.
        Neither changes any result.
    redo
        Methods whose stored results are to be discarded and computed again.
    progress, report
        Whether to show a progress bar, and to draw the report in ``out``.
    **settings
        Further fields of `Study`: ``replicates``, ``seed``, ``level``, ``time_limit`` ...
    """
    if isinstance(experiment, Study):
        study = replace(experiment, methods={**experiment.methods, **(methods or {})}, **settings)
    else:
        study = Study(experiment, methods or {}, **settings)
    run = Run.of(study)
    label = "Replicates" if progress else None
    with result_folder(out) as folder, open_pool([run], backend, n_jobs) as pool:
        result = complete(run, folder, pool, redo, label, report=report and out is not None)
        return result if out is not None else result.in_memory()


@contextmanager
def result_folder(out: str | Path | None) -> Iterator[Path]:
    """The folder asked for, or else a temporary one."""
    if out is not None:
        yield Path(out)
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)


def open_pool(runs: Sequence[Run], backend: str | Backend, n_jobs: int) -> closing[Pool]:
    """The workers for some runs. Shipped code alone needs no second process for one worker."""
    if isinstance(backend, str):
        if backend not in _BACKENDS:
            raise InputError(f"There is no backend '{backend}'. {suggestion(backend, _BACKENDS)}")
        backend = _BACKENDS[backend]()
    timed = any(run.study.time_limit for run in runs)
    if isinstance(backend, Serial) and timed:
        raise InputError("time_limit needs a worker that can be ended. Use backend=local.")
    guarded = timed or any(run.identity.modules for run in runs)
    if isinstance(backend, Local) and n_jobs == 1 and not guarded:
        backend = Serial()
    return closing(backend.open(n_jobs))


def complete(
    run: Run, folder: Path, pool: Pool, redo: Sequence[str], label: str | None, *, report: bool
) -> StudyResult:
    """Finish a run in its folder: what is stored stays, and what is missing is computed."""
    study, now = run.study, run.identity.record
    with claim(folder, "run"):
        stored = check_folder(folder, study, now, redo)
        if redo:
            for name in _DERIVED:
                (folder / name).unlink(missing_ok=True)
        record = begin(folder, stored, now, redo)
        write_config(folder, run.config)
        if kept := [method for method in record.methods if method not in study.methods]:
            warnings.warn(
                f"Stored results of {listing(kept)} stay in the tables; redo= discards them.",
                stacklevel=2,
            )
        precise = partial(_precise_enough, folder, record, study)
        fill(folder, study, run.identity, record, pool, precise, label)
        result = open_run(folder)
        result.write_tables(folder)
        if report:
            from simstudy.report.study import write_report  # seaborn is slow to import

            write_report(result, folder)
    return result


def _precise_enough(folder: Path, record: RunRecord, study: Study, last: int) -> bool:
    summary = stored_performance(open_blocks(folder, record, last), record).summary
    targets, known = study.target_mcse or {}, list(dict.fromkeys(summary["measure"]))
    refuse(
        [f"target_mcse: no measure '{m}'. {suggestion(m, known)}" for m in {*targets} - {*known}]
    )
    worst = summary[summary["method"].isin(study.methods)].groupby("measure")["mcse"].max()
    short = [f"{m} ({worst[m]:.2g})" for m, target in targets.items() if not worst[m] <= target]
    if short and last == study.replicates:
        warnings.warn(
            f"After replicates={last}, the Monte Carlo SE of {listing(short)} is still above its "
            "target. Raise replicates to go on.",
            stacklevel=2,
        )
    return not short
