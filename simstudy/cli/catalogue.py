"""The shipped commands and their help, read from the configuration files without Hydra."""

from itertools import takewhile
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"

_USAGE = """\
simstudy: simulation and validation studies of dynamic risk prediction

Usage: simstudy COMMAND [key=value ...]

Commands:
{commands}

  simstudy COMMAND --help    its examples and keys
  simstudy COMMAND --cfg     its resolved configuration, without running it
  simstudy --version"""


def commands() -> list[str]:
    """The names of the commands, ``run`` first."""
    return sorted((file.stem for file in CONF.glob("*.yaml")), key=lambda c: (c != "run", c))


def _split(command: str) -> tuple[list[str], list[str]]:
    lines = (CONF / f"{command}.yaml").read_text(encoding="utf-8").splitlines()
    comment = list(takewhile(lambda line: line.startswith("#"), lines))
    return [line[2:] for line in comment], lines[len(comment) :]


def overview() -> str:
    """The help of the program."""
    rows = [f"  {command:<10}{_split(command)[0][0]}" for command in commands()]
    return _USAGE.format(commands="\n".join(rows))


def _keys(lines: list[str]) -> list[str]:
    """A file's lines, indented, without those that only wire it together."""
    kept, in_defaults = [], False
    for line in lines:
        in_defaults = line.startswith("defaults:") or (in_defaults and line[:1] in (" ", "-"))
        if not in_defaults and not line.startswith(("_target_", "# @package")):
            kept.append(f"  {line}".rstrip())
    return "\n".join(kept).strip("\n").splitlines()


def command_help(command: str, arguments: list[str]) -> str:
    """The help of one command, with the keys of any options chosen in ``arguments``."""
    comment, body = _split(command)
    parts = [*comment, "", "Keys, with their defaults (??? is required):", *_keys(body)]
    groups = [
        folder
        for folder in sorted(CONF.iterdir())
        if folder.is_dir()
        and (
            any(f"- {prefix}{folder.name}:" in line for line in body for prefix in ("", "/"))
            or (folder.name == "scenario" and "  - study: r2_curve" in body)
        )
    ]
    if groups:
        parts += ["", "Options (add one to --help to see its keys):"]
    for folder in groups:
        options = sorted(file.stem for file in folder.glob("*.yaml") if file.stem[0] != "_")
        parts.append(f"  {folder.name}={' | '.join(options)}")
    for argument in arguments:
        group, _, option = argument.partition("=")
        file = CONF / group / f"{option}.yaml"
        if option and file.is_file():
            lines = file.read_text(encoding="utf-8").splitlines()
            parts += ["", f"Keys of {argument}:", *_keys(lines)]
    return "\n".join(parts)
