"""Claim an output folder, and keep its manifest and configuration."""

import json
import platform
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from hashlib import sha256
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from estimators.errors import InputError, listing
from simstudy.storage.files import PARTIAL, write_text

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
CONFIG = "config.yaml"
_LOCK = ".lock"
_PACKAGES = ("simstudy", "numpy", "scipy", "pandas", "numba", "formulaic", "joblib", "pyarrow")


class FolderBusy(InputError):
    """Another job holds the folder."""


@cache
def versions() -> dict[str, str]:
    """The versions of Python and of the packages that results depend on."""
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def safe_name(text: str) -> str:
    """A file name for any text, valid everywhere and distinct where the texts are."""
    plain = re.sub(r"[^a-z0-9_=,.+-]+", "_", text.lower())[:80].strip(".")
    return text if plain == text else f"{plain}-{sha256(text.encode()).hexdigest()[:8]}"


def default_folder(name: str) -> Path:
    """Make a new folder under ``outputs/``, named after the job and the time."""
    stem = f"{safe_name(name)}-{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in count(1):
        folder = Path("outputs", stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
        if not folder.is_dir():
            raise InputError("'outputs' is not a folder. Name one with out=.")
    return folder


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """The manifest of a folder that we wrote, or None for any other folder."""
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    if not isinstance(manifest, dict) or not {"format_version", "kind"} <= manifest.keys():
        return None
    if manifest["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"{folder} has format version {manifest['format_version']}, and this release reads "
            f"version {FORMAT_VERSION}. Upgrade simstudy."
        )
    return manifest


def write_manifest(folder: Path, kind: str, content: Mapping[str, Any]) -> None:
    """Record what a folder holds, with the format version and the package versions."""
    head = {"format_version": FORMAT_VERSION, "kind": kind, "versions": versions()}
    write_text(folder / MANIFEST, json.dumps({**head, **content}, indent=1) + "\n")


def write_config(folder: Path, config: Mapping[str, Any]) -> None:
    """Keep the resolved configuration beside the results."""
    write_text(folder / CONFIG, yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True))


def stored_manifest(folder: Path, kind: str | None) -> dict[str, Any] | None:
    """The manifest of a resumable folder of this kind, None if it is empty, or else an error."""
    if not folder.exists():
        return None
    if not folder.is_dir():
        raise InputError(f"out={folder} is a file. Name a new or empty folder.")
    manifest = read_manifest(folder)
    if manifest is not None and manifest["kind"] == kind:
        return manifest
    held = sorted({entry.name for entry in folder.iterdir()} - {_LOCK, MANIFEST + PARTIAL})
    if held:
        what = f"the output of another job ({manifest['kind']})" if manifest else listing(held, 3)
        raise InputError(
            f"out={folder} is not empty: it holds {what}. Nothing was changed. "
            "Name a new or empty folder."
        )
    return None


@contextmanager
def claim(folder: Path, kind: str | None) -> Iterator[dict[str, Any] | None]:
    """Hold a folder against other writers, and give its `stored_manifest`."""
    stored_manifest(folder, kind)  # first, so that not even a lock lands in a stranger's folder
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise FolderBusy(
            f"Another job is writing to {folder}. Wait for it, or name another out=."
        ) from None
    try:
        yield stored_manifest(folder, kind)
    finally:
        lock.release()


def wait_for(folder: Path) -> None:
    """Wait until no job holds the folder."""
    if folder.is_dir():
        with FileLock(folder / _LOCK):
            pass


def clear(folder: Path, *, remove: bool) -> None:
    """Undo a job that began in an empty folder and stored nothing of value."""
    for entry in folder.iterdir():
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()
    if remove:
        folder.rmdir()


@contextmanager
def fresh_folder(out: Path | None, command: str, config: Mapping[str, Any]) -> Iterator[Path]:
    """A new or empty folder for one command's output, which a failure leaves as it was."""
    existed = out is not None and out.exists()
    folder = default_folder(command) if out is None else out
    claimed = False
    try:
        with claim(folder, None):
            claimed = True
            write_manifest(folder, command, {})
            write_config(folder, config)
            yield folder
    except BaseException:
        if claimed:
            clear(folder, remove=not existed)
        raise
    (folder / _LOCK).unlink(missing_ok=True)
