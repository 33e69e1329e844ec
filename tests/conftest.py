import sys
from dataclasses import dataclass

import pytest

from simstudy.cli.main import execute


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command in this process, in an empty folder, as if the process were new."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(*arguments):
        capsys.readouterr()
        sys.path_importer_cache.pop(str(tmp_path), None)
        code = execute([str(argument) for argument in arguments])
        for file in tmp_path.glob("*.py"):
            sys.modules.pop(file.stem, None)
        return Outcome(code, *capsys.readouterr())

    return run
