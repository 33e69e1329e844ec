"""Shipped and own study files, for use from Python."""

from estimators.errors import InputError
from simstudy.cli.arguments import parse_arguments
from simstudy.cli.cells import expand
from simstudy.config.study import build_study
from simstudy.runner.study import Study


def load_study(name: str = "r2_curve", *overrides: str) -> Study:
    """The study that ``simstudy run study=NAME OVERRIDES`` would run."""
    request = parse_arguments([f"study={name}", *overrides])
    request.expose_modules()
    cells = expand(request)
    if cells[0].values:
        keys = " ".join(f"{key}=..." for key in cells[0].values)
        raise InputError(f"The study '{name}' is a sweep. Choose one cell with {keys}")
    return build_study(cells[0].config)
