"""Describe an experiment or a method so fully that any change to its results shows."""

import dataclasses
import hashlib
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import cache, cached_property, partial
from importlib import metadata
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

import joblib
import numpy as np
import pandas as pd

import estimators
import simstudy
from simstudy.runner.bytecode import Code, read_code

_OURS = ("simstudy", "estimators")
_OUR_LIBRARIES = ("numpy", "scipy", "numba")
_LONGEST_LIST = 40
_CLASS_BOOKKEEPING = ("_abc_impl", "_is_protocol", "_is_runtime_protocol")


@dataclasses.dataclass(frozen=True)
class Fingerprint:
    """An object's settings in words, and digests of the code and the input files that it uses."""

    settings: dict[str, str]
    code: dict[str, str]
    files: dict[str, str]

    def differences(self, now: "Fingerprint") -> list[str]:
        """What has changed since this fingerprint was stored."""
        found = [
            f"{key or 'it'} was {self.settings.get(key, 'absent')} "
            f"and is now {now.settings.get(key, 'absent')}"
            for key in _changed(self.settings, now.settings)
        ]
        if found:  # other settings bring other code and files, which would only add noise
            return found
        found += [f"the code of {name} has changed" for name in _changed(self.code, now.code)]
        # A file that has only appeared since is something that the run itself writes.
        edited = [name for name, digest in self.files.items() if now.files.get(name) != digest]
        return found + [f"the file {name} has changed" for name in edited]


def _changed(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    return [key for key in {**before, **after} if before.get(key) != after.get(key)]


def fingerprint(part: object) -> tuple[Fingerprint, set[str]]:
    """A part's fingerprint, and the names of the user's modules that it needs."""
    walk = _Walk()
    walk.value(part, "", walk.settings)
    return Fingerprint(walk.settings, walk.code, walk.files), walk.modules


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


@cache
def shipped_code() -> str:
    """A digest of the shipped code that can change a replicate."""
    package = Path(simstudy.__file__).parent
    folders = (Path(estimators.__file__).parent, package / "scenarios", package / "experiments")
    files = [file for folder in folders for file in sorted(folder.rglob("*.py"))]
    return _digest("".join(file.read_text(encoding="utf-8") for file in files))


@cache
def _library_folders() -> tuple[Path, ...]:
    paths = sysconfig.get_paths()
    folders = [paths["stdlib"], paths["purelib"], paths["platlib"], site.getusersitepackages()]
    return tuple(Path(folder).resolve() for folder in (*folders, *site.getsitepackages()))


def is_users(module_name: str) -> bool:
    """Whether a module is the user's own: neither shipped, installed, nor part of Python."""
    top = module_name.partition(".")[0]
    if top in _OURS or (top in sys.stdlib_module_names and top != "__main__"):
        return False
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if file is None:
        return True  # a notebook, or code that was never in a file
    return not any(Path(file).resolve().is_relative_to(folder) for folder in _library_folders())


@cache
def _version(package: str) -> str:
    with suppress(metadata.PackageNotFoundError, ValueError):
        return metadata.version(package)
    return str(getattr(sys.modules.get(package), "__version__", ""))


class _Walk:
    """Follows attributes, and from the user's code the globals that it names."""

    def __init__(self) -> None:
        self.settings: dict[str, str] = {}
        self.code: dict[str, str] = {}
        self.files: dict[str, str] = {}
        self.modules: set[str] = set()
        self._inside: set[int] = set()
        self._followed: set[object] = set()

    def value(self, item: Any, path: str, into: dict[str, str]) -> None:
        """Describe any value under ``path``."""
        if isinstance(item, np.ndarray) and item.size <= _LONGEST_LIST:
            item = item.tolist()
        text = self._leaf(item)
        if text is not None:
            into[path] = text
        elif id(item) not in self._inside:
            self._inside.add(id(item))
            if not isinstance(item, dict | list | tuple | partial | MethodType):
                into[path] = self._definition(type(item))
            for name, child in _children(item):
                self.value(child, ".".join(part for part in (path, name) if part), into)
            self._inside.discard(id(item))

    def _leaf(self, item: Any) -> str | None:
        if isinstance(item, np.generic):
            item = item.item()
        if isinstance(item, str | Path):
            self._file(str(item))
            return str(item)
        if item is None or isinstance(item, int | float | complex | Enum | range | bytes):
            return repr(item).removesuffix(".0")
        if isinstance(item, np.ndarray | pd.DataFrame | pd.Series | pd.Index):
            return f"{item.shape} values with digest {_data_digest(item)}"
        if isinstance(item, set | frozenset):
            return self._leaf(sorted(item, key=str))
        if isinstance(item, list | tuple):
            texts = [self._leaf(child) for child in item]
            if None in texts:
                return None
            text = f"[{', '.join(map(str, texts))}]"
            return text if len(item) <= _LONGEST_LIST else f"{len(item)} values, {_digest(text)}"
        if isinstance(item, np.random.Generator):
            return f"generator {_digest(str(item.bit_generator.state))}"
        if isinstance(item, ModuleType):
            return self._module(item.__name__)
        if not isinstance(item, MethodType | partial) and callable(item):
            item = inspect.unwrap(item)  # sees through caches, decorators and numba
            if inspect.isclass(item) or inspect.isroutine(item) or isinstance(item, np.ufunc):
                return self._definition(item)
        return None if _has_children(item) else _opaque(item)

    def _file(self, name: str) -> None:
        with suppress(OSError, ValueError):
            path = Path(name)
            if name not in self.files and path.is_file() and path.stat().st_size:
                with path.open("rb") as file:
                    self.files[name] = hashlib.file_digest(file, "sha256").hexdigest()[:16]

    def _module(self, name: str) -> str:
        top = name.partition(".")[0]
        if top in _OURS:
            self.code["simstudy"] = shipped_code()
            self.code |= {library: _version(library) for library in _OUR_LIBRARIES}
        elif is_users(name):
            self.modules.add(name)
        elif top not in sys.stdlib_module_names:
            self.code[top] = _version(top)
        return name

    def _definition(self, item: Any) -> str:
        """A class's or function's name. The user's own are followed into their code."""
        module = getattr(item, "__module__", None) or "builtins"
        name = f"{self._module(module)}.{getattr(item, '__qualname__', item.__name__)}"
        if not is_users(module) or item in self._followed:
            return name
        self._followed.add(item)
        found: dict[str, str] = {}
        if inspect.isclass(item):
            self.value(list(item.__bases__), "bases", found)
            for key, member in vars(item).items():
                if _is_behaviour(key, member):
                    self.value(_functions_of(member), key, found)
        elif isinstance(item, FunctionType):
            self._function(item, found)
        self.code[name] = _digest(self.code.get(name, "") + repr(sorted(found.items())))
        return name

    def _function(self, function: FunctionType, found: dict[str, str]) -> None:
        code = read_code(function.__code__)
        found["instructions"] = _digest(repr(code.instructions))
        self.value([function.__defaults__, function.__kwdefaults__], "defaults", found)
        for text in code.texts:
            self._file(text)
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):  # a cell that is still empty
                self.value(cell.cell_contents, name, found)
        for name, item in _named_globals(function, code):
            self.value(item, name, found)
        for name in code.imports:
            file = Path(*name.split(".")).with_suffix(".py")
            if name.partition(".")[0] in _OURS:
                self._module(name)
            elif file.is_file():
                found[f"import {name}"] = _digest(file.read_text(errors="replace"))


def _named_globals(function: FunctionType, code: Code) -> Iterator[tuple[str, Any]]:
    """The globals that a function names, and what it may take from the user's modules."""
    pending, seen = [("", function.__globals__, code.names)], set()
    while pending:
        prefix, space, names = pending.pop()
        for name in dict.fromkeys(names):
            if name not in space or name.startswith("__"):
                continue
            item = space[name]
            yield prefix + name, item
            if isinstance(item, ModuleType) and is_users(item.__name__) and item not in seen:
                seen.add(item)
                pending.append((f"{prefix}{name}.", vars(item), code.attributes))


def _data_digest(data: Any) -> str:
    if isinstance(data, np.ndarray):
        return str(joblib.hash(data.tolist() if data.dtype == object else data.copy()))[:16]
    frame = pd.DataFrame(data)
    return _digest(repr(list(frame)) + _data_digest(pd.util.hash_pandas_object(frame).to_numpy()))


def _has_children(item: Any) -> bool:
    if isinstance(item, Mapping | partial | MethodType) or dataclasses.is_dataclass(item):
        return True
    module = type(item).__module__
    ours = module.partition(".")[0] in _OURS
    return ours or is_users(module) or (hasattr(item, "__dict__") and module.startswith("scipy"))


def _children(item: Any) -> list[tuple[str, Any]]:
    if isinstance(item, partial):
        return [("", item.func), *_children(item.args), *item.keywords.items()]
    if isinstance(item, MethodType):
        return [("", item.__func__), ("self", item.__self__)]
    if isinstance(item, Mapping):
        pairs = [(str(key), value) for key, value in item.items()]
        return [*pairs, *([("_order", [key for key, _ in pairs])] if len(pairs) > 1 else [])]
    if isinstance(item, list | tuple):
        return [(str(position + 1), value) for position, value in enumerate(item)]
    if type(item).__module__.startswith("scipy"):
        # A distribution holds the global generator, whose state says nothing about the study.
        return [(key, value) for key, value in vars(item).items() if not key.startswith("_")]
    if dataclasses.is_dataclass(item) and not is_users(type(item).__module__):
        return [(field.name, getattr(item, field.name, None)) for field in dataclasses.fields(item)]
    slots = [name for kind in type(item).__mro__ for name in getattr(kind, "__slots__", ())]
    return [
        (name, getattr(item, name))
        for name in (*getattr(item, "__dict__", ()), *slots)
        if hasattr(item, name)
        and not name.startswith("__")
        and not isinstance(getattr(type(item), name, None), cached_property)
    ]


def _opaque(item: Any) -> str:
    """Another library's object, such as a fitted model, by its pickled state."""
    try:
        return f"{type(item).__name__} {str(joblib.hash(item))[:16]}"
    except Exception:  # a lock or an open file, which holds no setting
        return type(item).__name__


def _is_behaviour(name: str, member: Any) -> bool:
    """Whether a class attribute is something its author wrote, and not Python's bookkeeping."""
    if name.startswith("__"):
        code = getattr(inspect.unwrap(member), "__code__", None) if callable(member) else None
        generated = code is None or code.co_filename == "<string>" or "annotate" in name
        return not generated or name == "__call__"
    return name not in _CLASS_BOOKKEEPING and not inspect.ismemberdescriptor(member)


def _functions_of(member: Any) -> Any:
    if isinstance(member, property):
        return [member.fget, member.fset]
    return member.func if isinstance(member, cached_property) else member
