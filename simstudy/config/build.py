"""Build the objects that a configuration names, checking each value against its annotation."""

import inspect
import pkgutil
import traceback
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, get_args, get_type_hints

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from estimators.errors import InputError, listing, refuse, suggestion

Locate = Callable[[str], Any]
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def describe_error(error: BaseException) -> str:
    """An exception from a user's code in one line, with the place it came from."""
    frames = traceback.extract_tb(error.__traceback__)
    known = frames and not isinstance(error, SyntaxError) and frames[-1].filename != __file__
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if known else ""
    return f"{type(error).__name__}: {error}{place}"


def locate(target: str) -> Any:
    """Import the class or function with this dotted name."""
    try:
        return pkgutil.resolve_name(target)
    except ModuleNotFoundError as error:
        raise InputError(
            f"Cannot import {target}: there is no module '{error.name}'. "
            "Put your file in the working directory, or install the package."
        ) from error
    except AttributeError as error:
        if inspect.ismodule(error.obj) and error.name in target.split("."):
            public = [name for name in dir(error.obj) if not name.startswith("_")]
            raise InputError(
                f"Cannot import {target}: {error.obj.__file__} has no '{error.name}'. "
                + suggestion(error.name, public)
            ) from error
        raise InputError(f"Cannot import {target}: {describe_error(error)}") from error
    except Exception as error:
        raise InputError(f"Cannot import {target}: {describe_error(error)}") from error


def build(node: Any, path: str = "", *, find: Locate = locate) -> Any:
    """Replace each mapping that has a ``_target_`` by that target, called with its other keys.

    A function that still lacks arguments, such as a method's ``data`` and ``rng``, is bound to
    those it has and not called; ``_partial_: true`` asks for the same. ``path`` names the node
    in messages.
    """
    if isinstance(node, list):
        return [build(item, f"{path}[{i}]", find=find) for i, item in enumerate(node)]
    if not isinstance(node, Mapping):
        return node
    if "_target_" not in node:
        return {key: build(value, _join(path, key), find=find) for key, value in node.items()}
    call = bind(node, path, find=find)
    missing = missing_arguments(call)
    if node.get("_partial_") or (missing and not inspect.isclass(call.func)):
        return call
    refuse([f"{_join(path, name)} is required." for name in missing])
    try:
        return call()
    except InputError as error:
        raise InputError(f"{path}: {error}" if path else str(error)) from error
    except Exception as error:
        raise InputError(f"Cannot build {path}: {describe_error(error)}") from error


def bind(node: Mapping[str, Any], path: str = "", *, find: Locate = locate) -> partial[Any]:
    """A node's target with its checked arguments, ready to call."""
    target = find(str(node["_target_"]))
    if not callable(target):
        raise InputError(f"{node['_target_']} is neither a class nor a function.")
    parameters = _parameters(target)
    named = [name for name, p in parameters.items() if p.kind not in _VARIADIC]
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    hints = _hints(target)
    arguments, problems = {}, []
    for key, value in node.items():
        if key in ("_target_", "_partial_"):
            continue
        where = _join(path, key)
        if key not in named and not takes_any:
            problems.append(f"Unknown key '{where}'. {suggestion(str(key), named)}")
            continue
        try:
            arguments[key] = build(value, where, find=find)
            if key in hints and _is_plain(arguments[key]):
                arguments[key] = convert(arguments[key], hints[key], where)
        except InputError as error:
            problems.append(str(error))
    refuse(problems)
    return partial(target, **arguments)


def missing_arguments(call: partial[Any]) -> list[str]:
    """The required arguments that a bound call still lacks."""
    return [
        name
        for name, p in _parameters(call.func).items()
        if p.default is p.empty and p.kind not in _VARIADIC and name not in call.keywords
    ]


def convert(value: Any, hint: Any, where: str) -> Any:
    """A plain value as its annotation wants it, or an error naming the key."""
    if isinstance(value, bool) and {hint, *get_args(hint)} - {type(None)} <= {int, float}:
        raise InputError(f"{where}={value}: input should be a number.")
    try:
        adapter = _adapter(hint)
        return value if adapter is None else adapter.validate_python((value,))[0]
    except PydanticUserError:  # an annotation that cannot be resolved: the target checks alone
        return value
    except ValidationError as error:
        reasons = dict.fromkeys(_reason(item, value) for item in error.errors())
        raise InputError(f"{where}={value}: {listing(reasons, 3).rstrip('.')}.") from error


def _reason(item: Mapping[str, Any], value: Any) -> str:
    message = str(item["msg"]).removeprefix("Value error, ")
    inside = [str(part) for part in item["loc"][1:] if isinstance(value, Mapping)]
    return ": ".join([*inside[-1:], message[0].lower() + message[1:]])


@lru_cache(maxsize=256)
def _adapter(hint: Any) -> TypeAdapter[Any] | None:
    settings = ConfigDict(arbitrary_types_allowed=True, extra="forbid", coerce_numbers_to_str=True)
    try:
        # A one-item tuple carries the settings to dataclasses too, which refuse them directly.
        return TypeAdapter(tuple[hint], config=settings)
    except Exception:  # a type that pydantic cannot check, such as a protocol
        return None


def _parameters(target: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(target).parameters
    except ValueError:  # a built-in that hides its signature
        return {"any": inspect.Parameter("any", inspect.Parameter.VAR_KEYWORD)}


def _hints(target: Any) -> dict[str, Any]:
    try:
        return get_type_hints(target.__init__ if inspect.isclass(target) else target)
    except (NameError, TypeError):
        return {}


def _is_plain(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(_is_plain(item) for item in value.values())
    if isinstance(value, list):
        return all(_is_plain(item) for item in value)
    return value is None or isinstance(value, str | int | float)


def _join(path: str, key: object) -> str:
    # Users set the experiment's arguments through top-level keys of the same names.
    return str(key) if path in ("", "experiment") else f"{path}.{key}"
