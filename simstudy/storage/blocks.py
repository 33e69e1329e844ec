"""The stored unit: one method's results for consecutive replicates, in one Parquet file."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from estimators.errors import InputError
from simstudy.storage.columns import in_order
from simstudy.storage.files import atomic
from simstudy.storage.folder import safe_name

_CHUNK_ROWS = 100_000
_CHUNK_REPLICATES = 5_000


@dataclass(frozen=True)
class Incident:
    """A failure or a warning in one replicate, of a method or of the draw."""

    replicate: int
    method: str
    kind: Literal["error", "crash", "timeout", "warning"]
    error: str
    traceback: str = ""


@dataclass(frozen=True, eq=False)
class Block:
    """One method's rows and incidents for the replicates ``first`` to ``last``, both included.

    ``most_rows`` is the largest number of rows in one replicate.
    """

    method: str
    first: int
    last: int
    table: pa.Table
    incidents: tuple[Incident, ...]
    most_rows: int


@dataclass(frozen=True)
class StoredBlock:
    """Where a block lies on disk."""

    first: int
    last: int
    path: Path


def merge(blocks: Sequence[Block]) -> Block:
    """Join consecutive blocks of one method."""
    return Block(
        blocks[0].method,
        blocks[0].first,
        blocks[-1].last,
        _concatenate([block.table for block in blocks]),
        tuple(incident for block in blocks for incident in block.incidents),
        max(block.most_rows for block in blocks),
    )


def _concatenate(tables: Sequence[pa.Table]) -> pa.Table:
    try:
        return pa.concat_tables(tables, promote_options="default")
    except pa.ArrowTypeError as error:
        raise InputError(f"A key column holds both text and numbers. {error}") from error


def method_folder(run: Path, method: str) -> Path:
    """Where a method's blocks lie."""
    return run / "blocks" / f"method={safe_name(method)}"


def write_block(run: Path, block: Block) -> None:
    """Store a block atomically. Its incidents travel in the same file, so the two always agree."""
    notes = {"most_rows": block.most_rows, "incidents": [astuple(i) for i in block.incidents]}
    table = block.table.replace_schema_metadata({"simstudy": json.dumps(notes)})
    path = method_folder(run, block.method) / f"{block.first:08d}-{block.last:08d}.parquet"
    with atomic(path) as temporary:
        pq.write_table(table, temporary, **parquet_options(table.schema))


def parquet_options(schema: pa.Schema) -> dict[str, object]:
    """Dictionary-encode only the columns that repeat: trying it on estimates wastes time."""
    varying = {"estimate", "se", "lower", "upper", "band_lower", "band_upper", "p_value"}
    repeating = [name for name in schema.names if name not in varying]
    return {"use_dictionary": repeating, "write_statistics": ["replicate"]}


def stored_blocks(run: Path, method: str) -> list[StoredBlock]:
    """A method's complete blocks, in order."""
    names = (
        (re.fullmatch(r"(\d+)-(\d+)", path.stem), path)
        for path in method_folder(run, method).glob("*.parquet")
    )
    found = [StoredBlock(int(name[1]), int(name[2]), path) for name, path in names if name]
    return sorted(found, key=lambda block: block.first)


class BlockReader:
    """The stored results of replicates 1 to ``last``, read a chunk at a time."""

    def __init__(self, run: Path, methods: Sequence[str], keys: Sequence[str], last: int) -> None:
        self.last = last
        self._blocks = {
            method: [block for block in stored_blocks(run, method) if block.first <= last]
            for method in methods
        }
        self.attempted = {
            method: sum(min(block.last, last) - block.first + 1 for block in blocks)
            for method, blocks in self._blocks.items()
        }
        incidents: dict[Incident, None] = {}  # a failed draw is noted by every method
        schemas, rows = [], 0
        for blocks in self._blocks.values():
            most = 0
            for block in blocks:
                schema = _read(block, pq.read_schema)
                notes = json.loads(schema.metadata[b"simstudy"])
                incidents |= {Incident(*row): None for row in notes["incidents"] if row[0] <= last}
                most = max(most, notes["most_rows"])
                schemas.append(schema.remove_metadata())
            rows += most
        self.incidents = sorted(incidents, key=lambda incident: incident.replicate)
        # Chunks ignore the blocks' bounds, so that sums are formed alike however work was split.
        self._step = max(1, min(_CHUNK_REPLICATES, _CHUNK_ROWS // max(rows, 1)))
        found = _concatenate([schema.empty_table() for schema in {*schemas, pa.schema([])}]).schema
        types = {field.name: field.type for field in found if field.type != pa.null()}
        types |= {"replicate": pa.int64(), "method": pa.string()}
        self.schema = pa.schema(
            [(name, types.get(name, pa.float64())) for name in in_order(found.names, keys)]
        )

    def chunks(self) -> Iterator[pa.Table]:
        """Tables of whole replicates, sorted by replicate and then by method."""
        streams = [self._pieces(method, blocks) for method, blocks in self._blocks.items()]
        for pieces in zip(*streams, strict=True):
            table = pa.concat_tables(pieces)
            if len(table):
                yield table.sort_by("replicate")

    def _pieces(self, method: str, blocks: list[StoredBlock]) -> Iterator[pa.Table]:
        waiting = blocks[::-1]
        held = self.schema.empty_table()
        for first in range(1, self.last + 1, self._step):
            last = min(first + self._step - 1, self.last)
            tables = [held]
            while waiting and waiting[-1].first <= last:
                tables.append(self._load(method, waiting.pop()))
            held = pa.concat_tables(tables)
            rows = pc.sum(pc.less_equal(held["replicate"], last)).as_py() or 0
            yield held.slice(0, rows)
            held = held.slice(rows)

    def _load(self, method: str, block: StoredBlock) -> pa.Table:
        table = _read(block, lambda path: pq.ParquetFile(path).read(use_threads=False))
        table = table.append_column("method", pa.repeat(method, len(table)))
        columns = [
            table[field.name].cast(field.type)
            if field.name in table.column_names
            else pa.nulls(len(table), field.type)
            for field in self.schema
        ]
        return pa.table(columns, schema=self.schema)


def _read(block: StoredBlock, reader: Callable[[Path], Any]) -> Any:
    try:
        return reader(block.path)
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(
            f"Cannot read {block.path} ({error}). If it is damaged, delete it and run the same "
            "command again: its replicates will be recomputed."
        ) from error
