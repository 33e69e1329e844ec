"""Decide whether a study may continue in a folder, so that old and new results never mix."""

import inspect
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from estimators.errors import InputError, listing, refuse, suggestion
from simstudy.runner.fingerprint import Fingerprint, fingerprint
from simstudy.runner.study import Study
from simstudy.storage.blocks import method_folder, stored_blocks
from simstudy.storage.folder import stored_manifest, versions
from simstudy.storage.runs import RunRecord, open_blocks


@dataclass(frozen=True, eq=False)
class Identity:
    """A study's record before any work, and the user's modules and files that it needs."""

    record: RunRecord
    modules: set[str]
    files: set[str]


def identify(study: Study) -> Identity:
    """Fingerprint a study's experiment and each of its methods."""
    modules: set[str] = set()
    files: set[str] = set()

    def entry(part: object) -> dict[str, Any]:
        found, needed = fingerprint(part)
        modules.update(needed)
        files.update(found.files)
        return {"summary": _summary(part), **asdict(found)}

    record = RunRecord(
        title=study.title,
        aims=study.aims,
        seed=int(study.seed),
        level=study.level,
        time_limit=study.time_limit,
        keys=study.keys,
        axis=study.axis,
        experiment=entry(study.experiment),
        methods={name: entry(method) for name, method in study.methods.items()},
        replicates=0,
        redoing=[],
        versions=versions(),
    )
    return Identity(record, modules, files)


def _summary(part: object) -> str:
    """The first paragraph of a part's own docstring."""
    owner = part.func if isinstance(part, partial) else part
    text = inspect.cleandoc(owner.__doc__ or "").split("\n\n")[0]
    return "" if text.startswith(f"{type(part).__name__}(") else " ".join(text.split())


def changes(stored: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """How one part differs between two records."""
    before, after = (Fingerprint(e["settings"], e["code"], e["files"]) for e in (stored, now))
    return before.differences(after)


def data_changes(stored: RunRecord, now: RunRecord) -> list[str]:
    """The differences that would change the drawn data."""
    seed = [f"seed was {stored.seed} and is now {now.seed}"] if stored.seed != now.seed else []
    return seed + changes(stored.experiment, now.experiment)


def check_folder(
    folder: Path, study: Study, now: RunRecord, redo: Sequence[str]
) -> RunRecord | None:
    """The stored record if the study may continue it, None if nothing is stored, else an error."""
    manifest = stored_manifest(folder, "run")
    stored = None if manifest is None else RunRecord.from_manifest(manifest)
    known = {**now.methods, **(stored.methods if stored else {})}
    refuse([f"redo: no method '{m}'. {suggestion(m, known)}" for m in redo if m not in known])
    if stored is None or not any(stored_blocks(folder, method) for method in stored.methods):
        return None
    if differences := data_changes(stored, now):
        raise InputError(
            f"{folder} holds a run with other data: {listing(differences)}. "
            "Nothing was changed. Undo that, or name another out=."
        )
    problems = []
    if study.replicates < stored.replicates:
        problems.append(
            f"{folder} already holds {stored.replicates} replicates, and a run never shrinks. "
            f"Use replicates={stored.replicates} or more, or another out=."
        )
    timed_out = set()
    if stored.time_limit != now.time_limit:
        incidents = open_blocks(folder, replace(stored, replicates=0)).incidents
        timed_out = {incident.method for incident in incidents if incident.kind == "timeout"}
    for method, entry in now.methods.items():
        if method in redo or method not in stored.methods or not stored_blocks(folder, method):
            continue
        differences = changes(stored.methods[method], entry)
        if method in timed_out:
            differences.append(f"time_limit was {stored.time_limit}, and some replicates passed it")
        if differences:
            problems.append(
                f"Method '{method}' differs from the one stored in {folder}: "
                f"{listing(differences)}. Nothing was changed. Add redo=[{method}] to recompute it."
            )
    refuse(problems)
    return stored


def begin(folder: Path, stored: RunRecord | None, now: RunRecord, redo: Sequence[str]) -> RunRecord:
    """Discard what ``redo`` names, and save the record under which work goes on."""
    if stored is None:
        _discard(folder / "prepared")
        now.save(folder)
        return now
    methods = dict(now.methods)
    for method, entry in stored.methods.items():
        same = method in now.methods and not changes(entry, now.methods[method])
        if method in redo and not (same and method in stored.redoing):
            _discard(method_folder(folder, method))
        elif stored_blocks(folder, method):
            methods[method] = {**entry, "summary": methods.get(method, entry)["summary"]}
    record = replace(
        now,
        experiment=stored.experiment,
        methods=methods,
        replicates=stored.replicates,
        redoing=list(redo),
    )
    record.save(folder)
    return record


def _discard(folder: Path) -> None:
    """Remove a folder so that a kill on the way cannot leave half of it in use."""
    trash = folder.with_name(f"discarded-{folder.name}")
    shutil.rmtree(trash, ignore_errors=True)
    if folder.exists():
        folder.rename(trash)
        shutil.rmtree(trash)
