"""The layout of a run's folder, and reading it back."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from estimators.errors import InputError
from simstudy.storage.blocks import BlockReader, Incident, parquet_options, stored_blocks
from simstudy.storage.files import atomic, write_text
from simstudy.storage.folder import read_manifest, safe_name, versions, write_manifest

REPLICATES = "replicates.parquet"


@dataclass
class RunRecord:
    """A run's manifest.

    Attributes
    ----------
    experiment, methods
        For each part, its ``summary`` in words and its fingerprint: ``settings, code, files``.
    replicates
        The number of replicates in the finished tables; 0 until the run first finishes.
    redoing
        Methods whose recomputation has begun, so that repeating ``redo=`` resumes it.
    """

    title: str
    aims: str
    seed: int
    level: float
    time_limit: float | None
    keys: list[str]
    axis: str | None
    experiment: dict[str, Any]
    methods: dict[str, dict[str, Any]]
    replicates: int
    redoing: list[str]
    versions: dict[str, str]

    @classmethod
    def from_manifest(cls, manifest: Mapping[str, Any]) -> "RunRecord":
        """The record in a manifest of kind ``run``."""
        try:
            return cls(**{field.name: manifest[field.name] for field in fields(cls)})
        except KeyError as error:
            raise InputError(f"The run's manifest.json is damaged: it has no {error}.") from error

    def save(self, folder: Path) -> None:
        """Write the manifest."""
        write_manifest(folder, "run", {**asdict(self), "versions": self.versions or versions()})


def read_record(folder: Path) -> RunRecord:
    """The record of a stored run."""
    manifest = read_manifest(folder)
    if manifest is None or manifest["kind"] != "run":
        hint = " Name one of its cells." if manifest and manifest["kind"] == "sweep" else ""
        raise InputError(f"{folder} is not the folder of one run.{hint}")
    return RunRecord.from_manifest(manifest)


def open_blocks(folder: Path, record: RunRecord, last: int | None = None) -> BlockReader:
    """The replicates up to ``last``; by default the finished ones, or else all that are stored."""
    if last is None:
        ends = [block.last for name in record.methods for block in stored_blocks(folder, name)]
        last = record.replicates or max(ends, default=0)
    return BlockReader(folder, list(record.methods), record.keys, last)


def write_replicates(path: Path, schema: pa.Schema, chunks: Iterable[pa.Table]) -> None:
    """Write the replicate table, one row group per chunk."""
    options = parquet_options(schema)
    with atomic(path) as temporary, pq.ParquetWriter(temporary, schema, **options) as writer:
        for chunk in chunks:
            writer.write_table(chunk, row_group_size=len(chunk))


def failure_table(incidents: Sequence[Incident]) -> pd.DataFrame:
    """One row per failure."""
    columns = ["replicate", "method", "error", "traceback"]
    failures = [incident for incident in incidents if incident.kind != "warning"]
    return pd.DataFrame([[getattr(f, name) for name in columns] for f in failures], columns=columns)


def warning_table(incidents: Sequence[Incident]) -> pd.DataFrame:
    """One row per distinct warning, with the number of replicates that gave it and the first."""
    groups = defaultdict(list)
    for incident in incidents:
        if incident.kind == "warning":
            groups[incident.method, incident.error].append(incident.replicate)
    rows = [(*key, len(replicates), replicates[0]) for key, replicates in groups.items()]
    return pd.DataFrame(rows, columns=["method", "warning", "replicates", "first_replicate"])


def write_prepared(
    folder: Path,
    truth: pd.DataFrame | None,
    state: Mapping[str, Any],
    tables: Mapping[str, pd.DataFrame],
    repeat: bool,
) -> None:
    """Store a preparation. ``repeat`` says that it also changes the experiment object."""
    frames = {**tables, **({} if truth is None else {"truth": truth})}
    for name, frame in frames.items():
        with atomic(_table_path(folder, name)) as temporary:
            try:
                frame.to_parquet(temporary, index=False)
            except (pa.ArrowException, ValueError) as error:
                raise InputError(f"The table '{name}' cannot be stored: {error}") from error
    index = {"tables": list(frames), "repeat": repeat, "state": state}
    write_text(folder / "prepared" / "index.json", json.dumps(index))  # last: marks it complete


def read_prepared(folder: Path) -> tuple[dict[str, pd.DataFrame], dict[str, Any], bool] | None:
    """A stored preparation's tables (``truth`` among them), state and ``repeat``, if complete."""
    path = folder / "prepared" / "index.json"
    if not path.exists():
        return None
    try:
        index = json.loads(path.read_text(encoding="utf-8"))
        tables = {name: pd.read_parquet(_table_path(folder, name)) for name in index["tables"]}
        return tables, index["state"], index["repeat"]
    except (ValueError, KeyError) as error:
        raise InputError(
            f"{path.parent} is damaged ({error}). Delete it and run the same command again."
        ) from error


def _table_path(folder: Path, name: str) -> Path:
    return folder / "prepared" / f"{safe_name(name)}.parquet"
