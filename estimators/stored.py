"""Model files: JSON that a person can read, with the model's kind and a format version."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from estimators.errors import InputError


def write_model_file(model: Mapping[str, Any], path: Path) -> None:
    """Write the file whole or not at all."""
    partial = path.with_name(path.name + ".partial")
    partial.write_text(_layout(model, "") + "\n", encoding="utf-8")
    partial.replace(path)


def read_model_file(path: Path, kind: str, version: int) -> dict[str, Any]:
    """The contents of a model file of this kind, in this format version or an earlier one."""
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path} is not a model file: {error}.") from None
    if not isinstance(stored, dict) or stored.get("model") != kind:
        raise InputError(f"{path} is not a {kind} model.")
    if stored.get("format_version") not in range(1, version + 1):
        raise InputError(
            f"{path} has format version {stored.get('format_version')}, and this release reads up "
            f"to {version}. Upgrade simstudy."
        )
    return stored


def _layout(value: Any, indent: str) -> str:
    """Indented JSON, but with each list of numbers on one line."""
    inner = indent + "  "
    if isinstance(value, Mapping) and value:
        lines = [
            f"{inner}{_layout(key, '')}: {_layout(item, inner)}" for key, item in value.items()
        ]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], list | Mapping):
        return "[\n" + ",\n".join(inner + _layout(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
