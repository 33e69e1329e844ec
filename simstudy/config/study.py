"""Build a study from the plain configuration of `simstudy run`."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, get_type_hints

from estimators.errors import InputError, refuse
from simstudy.config.build import Locate, build, convert, locate
from simstudy.runner.study import Study


def build_study(config: Mapping[str, Any], *, find: Locate = locate) -> Study:
    """The study that a configuration describes. A method set to null is left out."""
    settings, problems = {}, []
    hints = get_type_hints(Study)
    for name in (field.name for field in fields(Study) if field.name in config):
        try:
            if name in ("experiment", "methods"):
                settings[name] = build(config[name], name, find=find)
            else:
                settings[name] = convert(config[name], hints[name], name)
        except InputError as error:
            problems.append(str(error))
    refuse(problems)
    methods = settings.pop("methods", {})
    if isinstance(methods, Mapping):
        methods = {name: method for name, method in methods.items() if method is not None}
    return Study(settings.pop("experiment", None), methods, **settings)
