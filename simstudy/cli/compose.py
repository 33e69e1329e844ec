"""Compose a command's configuration with Hydra, and word its errors."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from estimators.errors import InputError, listing, refuse, suggestion
from simstudy.cli.arguments import parse, quoted
from simstudy.cli.catalogue import CONF

_LIST_OR_MAPPING = ("predictors", "methods")


def compose_config(
    command: str,
    overrides: Sequence[str],
    folders: Sequence[Path] = (),
    *,
    used: frozenset[str] | None = None,
) -> dict[str, Any]:
    """The resolved configuration as plain values.

    With ``used``, any top-level key is refused that is not among those, nor reached from them by
    interpolation: it would have no effect.
    """
    # Hydra refuses to merge a list onto a mapping, so such a list is set afterwards.
    lists: dict[str, Any] = {
        o.key_or_group: o.value() for text in overrides if (o := _list_override(text))
    }
    merged = [text for text in overrides if not _list_override(text)]
    with hydra_session(command, merged, folders) as config:
        for key, value in lists.items():
            if key not in config:
                raise InputError(f"The key '{key}' has no effect here. Remove it.")
            known = config[key] if isinstance(config[key], DictConfig) else {}
            # A list of names that the mapping has picks those entries, in that order.
            picks = all(isinstance(name, str) and name in known for name in value)
            if key == "methods" and known and not picks:
                raise InputError(f"methods={value}: choose among {listing(known, 20)}.")
            config[key] = {name: known[name] for name in value} if picks and known else value
        missing = sorted(OmegaConf.missing_keys(config))
        if missing:
            keys = ", ".join(f"{key}=" for key in missing)
            raise InputError(f"Missing: {keys}. See `simstudy {command} --help`.")
        if used is not None:
            _refuse_unused(cast(dict[str, Any], OmegaConf.to_container(config)), used)
        return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))


def _list_override(text: str) -> Override | None:
    override = parse(text)
    named = text.partition("=")[0] in _LIST_OR_MAPPING
    return override if named and override and isinstance(override.value(), list) else None


def print_config(config: Mapping[str, Any]) -> None:
    """Show a resolved configuration."""
    print(yaml.safe_dump(config, sort_keys=False, allow_unicode=True), end="")


@contextmanager
def hydra_session(
    command: str, overrides: Sequence[str], folders: Sequence[Path], *, with_hydra: bool = False
) -> Iterator[DictConfig]:
    """Hydra's own configuration object, while Hydra is initialised."""
    try:
        _refuse_hidden_files(folders)
        given = [_register_file(text) for text in overrides]
        if not with_hydra and any(text.lstrip("+~").startswith("hydra") for text in given):
            raise InputError("hydra settings need `run -m` and hydra/launcher=. Use out=.")
        places = ",".join(quoted(f"file://{folder.as_posix()}") for folder in folders)
        given += [f"hydra.searchpath=[{places}]"] if folders else []
        with initialize_config_dir(str(CONF), version_base="1.3"):
            try:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", ".*Defaults list is missing `_self_`")
                    config = compose(command, given, return_hydra_config=with_hydra)
            except HydraException as error:
                raise InputError(_explain(error, command, given)) from error
            yield config
    except yaml.YAMLError as error:
        raise InputError(f"A configuration file is not valid YAML: {error}") from error
    except OmegaConfBaseException as error:
        key = f"{error.full_key}: " if error.full_key else ""
        raise InputError(key + str(error).splitlines()[0]) from error
    except (UnicodeError, ValueError, OSError) as error:
        if with_hydra or isinstance(error, InputError):
            raise
        raise InputError(f"Cannot read the configuration: {error}") from error


def _register_file(text: str) -> str:
    """Let ``study=mine.yaml`` choose a file by its path."""
    group, _, value = text.partition("=")
    file = Path(value.strip("'\""))
    if file.suffix not in (".yaml", ".yml") or not (CONF / group).is_dir():
        return text
    if not file.is_file():
        raise InputError(f"{group}={file}: there is no such file.")
    content = OmegaConf.load(file)
    if not isinstance(content, DictConfig):
        raise InputError(f"{file} should hold keys and values, not a list.")
    package = "_global_" if group == "study" else None
    ConfigStore.instance().store("_file_", content, group=group, package=package)
    return f"{group}=_file_"


def _refuse_hidden_files(folders: Sequence[Path]) -> None:
    refuse(
        [
            f"{file} has the name of a shipped configuration, which would hide it. Rename it."
            for folder in folders
            for file in folder.glob("*/**/*.yaml")
            if (CONF / file.relative_to(folder)).is_file()
        ]
    )


def _explain(error: HydraException, command: str, overrides: Sequence[str]) -> str:
    message = str(error)
    if isinstance(error, MissingConfigException) and error.missing_cfg_file:
        group, _, option = error.missing_cfg_file.rpartition("/")
        known = [name for name in error.options or () if not name.startswith("_")]
        return f"There is no {group} '{option}'. {suggestion(option, known)}"
    if wanted := re.match(r"You must specify '([^']+)'", message):
        return f"Missing: {wanted[1]}=. See `simstudy {command} --help`."
    if unknown := re.match(r"Could not override '([^']+)'", message):
        key = unknown[1]
        parsed = [(text, parse(text)) for text in overrides]
        groups = [
            text
            for text, override in parsed
            if override and override.key_or_group != key and (CONF / override.key_or_group).is_dir()
        ]
        try:
            known = list(_dotted(OmegaConf.to_container(compose(command, groups))))
        except HydraException:
            known = []
        hint = suggestion(key, known)
        if hint.startswith("Known"):
            hint = f"See `simstudy {command} --cfg` for the keys; +{key}= adds one."
        return f"Unknown key '{key}': it is misspelt, or has no effect here. {hint}"
    cause = f": {str(error.__cause__).splitlines()[0]}" if error.__cause__ else ""
    return " ".join(message.split("\n\n")[0].split()) + cause


def _dotted(node: Any, prefix: str = "") -> Iterator[str]:
    if isinstance(node, Mapping):
        for key, value in node.items():
            yield f"{prefix}{key}"
            yield from _dotted(value, f"{prefix}{key}.")


def _refuse_unused(config: Mapping[str, Any], used: frozenset[str]) -> None:
    reached, pending = set(used), list(used)
    while pending:
        for name in re.findall(r"\$\{\.*(\w+)", repr(config.get(pending.pop()))):
            if name not in reached:
                reached.add(name)
                pending.append(name)
    if "study" in config and "study" not in reached:
        raise InputError("A study file in a folder must begin with the line `# @package _global_`.")
    refuse(
        [
            f"The key '{key}' has no effect in this study. {suggestion(key, sorted(reached))}"
            for key in config
            if key not in reached
        ]
    )
