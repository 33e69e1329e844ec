"""From what a user types to overrides that Hydra parses as meant."""

import re
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from estimators.errors import InputError
from simstudy.cli.catalogue import CONF

# Keys whose values are paths or formulas, which are taken letter for letter.
_TEXT_KEYS = frozenset(
    {"out", "source", "data", "subjects", "visits", "outcomes", "file", "path", "address"}
    | {"formula", "marker", "hazard", "random", "title", "aims", "pattern", "by"}
)
# Mappings that start empty, so that `columns.time=futime` needs no plus sign.
_OPEN_MAPPINGS = ("columns", "outcome_columns", "visit_columns", "select", "target_mcse")


@dataclass(frozen=True)
class Request:
    """A parsed command line.

    Attributes
    ----------
    overrides
        Hydra overrides, quoted.
    folders
        The user's own configuration folders.
    multirun, show
        Whether ``-m`` and ``--cfg`` were given.
    """

    overrides: tuple[str, ...]
    folders: tuple[Path, ...]
    multirun: bool = False
    show: bool = False

    def expose_modules(self) -> None:
        """Let ``_target_`` find the user's files; last, so that they cannot hide ours."""
        places = map(str, (Path.cwd(), *self.folders))
        sys.path.extend(place for place in places if place not in sys.path)


def parse_arguments(arguments: list[str]) -> Request:
    """Sort the flags, which may stand anywhere, from the overrides."""
    typed, folders, flags = [], [], set()
    remaining = iter(arguments)
    for argument in remaining:
        flag, _, value = argument.partition("=")
        if flag in ("--config-dir", "-cd"):
            folder = Path(value or next(remaining, "?")).expanduser()
            if not folder.is_dir():
                raise InputError(f"--config-dir needs a folder, and '{folder}' is not one.")
            folders.append(folder.resolve())
        elif argument in ("-m", "--multirun", "--cfg"):
            flags.add(argument)
        elif argument.startswith("-") or not ("=" in argument or argument.startswith("~")):
            raise InputError(
                f"Cannot read '{argument}'. Settings are written key=value, "
                'in quotes if they hold spaces: "key=a value".'
            )
        else:
            typed.append(argument)
    own = Path("conf").resolve()
    if own.is_dir() and not (own.parent / "simstudy" / "cli").is_dir():
        folders.append(own)
    multirun = bool(flags & {"-m", "--multirun"})
    overrides = tuple(_as_meant(text, multirun, (CONF, *folders)) for text in typed)
    return Request(overrides, tuple(folders), multirun, "--cfg" in flags)


@cache
def parse(text: str) -> Override | None:
    """Hydra's reading of one override, or None if it has none."""
    try:
        return OverridesParser.create().parse_overrides([text])[0]
    except HydraException:
        return None


def quoted(value: str) -> str:
    """Text as a Hydra value that stays that text."""
    return QuotedString(value, Quote.single).with_quotes()


def group_key(key: str, folders: tuple[Path, ...]) -> str:
    """``scenario/censoring`` for ``scenario.censoring``, where such a group exists."""
    group = key.replace(".", "/")
    return group if any((folder / group.lstrip("+~")).is_dir() for folder in folders) else key


def _as_meant(text: str, multirun: bool, folders: tuple[Path, ...]) -> str:
    key, equals, value = text.partition("=")
    parent, _, term = key.rpartition(".")
    if parent and ":" in term:  # Hydra takes a name such as time:age only inside a mapping
        term = term.replace(":", r"\:")
        key, value = parent, ",".join(f"{{{term}:{item}}}" for item in value.split(","))
    if re.fullmatch(r"[\w,.-]+", value):
        key = group_key(key, folders)
    if key.partition(".")[0] in _OPEN_MAPPINGS and "." in key:
        key = f"++{key}"
    plain = f"{key}{equals}{value}"
    override = parse(plain)
    last = key.lstrip("+~").rpartition(".")[2]
    if override is not None:
        swept = override.is_sweep_override()
        is_text = last in _TEXT_KEYS and value != "null" and not value.startswith(("'", '"'))
        if swept and multirun and last != "out":
            return plain
        if not is_text or not equals or override.is_delete():
            if swept:
                raise InputError(
                    f"{text} lists several values. Add -m to sweep over them, "
                    f"or write a list as {key}=[{value}]."
                )
            return plain
        if isinstance(override.value(), list | dict):
            return plain
    elif value.startswith("[") and value.endswith("]"):
        # A list of formulas or of names with accents: split it at the commas outside brackets.
        items = re.findall(r"(?:\([^()]*\)|[^,])+", value[1:-1])
        plain = f"{key}=[{','.join(quoted(item.strip()) for item in items)}]"
        if parse(plain) is not None:
            return plain
    elif value.startswith(("[", "{")) and last not in _TEXT_KEYS:
        raise InputError(f"Cannot read {text}. Write a list as [1,2] and a mapping as {{a:1}}.")
    if value.startswith("~/"):
        value = str(Path(value).expanduser())
    literal = f"{key}={quoted(value)}".replace("${", r"\${")
    if parse(literal) is None:
        raise InputError(f"Cannot read the key in '{text}'. Keys hold letters, digits, _ and dots.")
    return literal
