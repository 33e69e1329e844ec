"""Data flow one way: the lower layers never import the higher ones."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
STATISTICS = ("simstudy.scenarios", "simstudy.experiments", "estimators.accuracy", "estimators.cox")


def imports(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module


@pytest.mark.parametrize(
    ("layer", "forbidden"),
    [
        ("estimators", ("simstudy", "hydra", "omegaconf", "matplotlib", "seaborn")),
        ("simstudy/storage", ("simstudy.runner", "simstudy.performance", "simstudy.report")),
        ("simstudy/runner", (*STATISTICS, "simstudy.performance", "simstudy.report")),
        ("simstudy/performance", (*STATISTICS, "simstudy.runner", "simstudy.report")),
        ("simstudy/scenarios", ("simstudy.experiments", "simstudy.report")),
        ("simstudy/experiments", ("simstudy.performance", "simstudy.report")),
        ("simstudy", ("hydra", "omegaconf", "simstudy.cli")),
    ],
)
def test_layer_imports_nothing_above_it(layer, forbidden):
    files = [f for f in (ROOT / layer).rglob("*.py") if f.parent.name != "cli"]
    assert files
    found = [(f.name, name) for f in files for name in imports(f) if name.startswith(forbidden)]
    assert [pair for pair in found if pair[0] != "__main__.py"] == []
