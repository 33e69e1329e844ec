"""A sweep stored in format version 1 opens whole, without the code that made it."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from simstudy import open_results

ARCHIVE = Path(__file__).parents[2] / "data" / "runs" / "format_1.zip"


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    return tmp_path / "format_1"


def assert_as_written(table, file):
    stored = pd.read_csv(file).dropna(axis=1, how="all")
    opened = table[list(stored)]
    assert len(stored)
    assert_frame_equal(opened.mask(opened == ""), stored, check_dtype=False, rtol=1e-9)


def test_every_table_comes_back(folder):
    result = open_results(folder)
    for name in ("summary", "comparisons", "failures", "warnings"):
        assert_as_written(getattr(result, name), folder / f"{name}.csv")
    assert [cell.values for cell, _ in result.finished] == [{"n": 200}, {"n": 300}]
    for cell, run in result.finished:
        own = folder / cell.name
        assert_frame_equal(run.replicates, pd.read_parquet(own / "replicates.parquet"))
        for name in ("truth", "windows", "true_split"):
            assert_as_written(run.tables[name], own / "experiment" / f"{name}.csv")
        assert run.attempted == {"adjusted": 6, "flaky": 6}


def test_a_later_format_is_refused(folder, cli):
    manifest = folder / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    refusal = cli("report", f"source={folder}")
    assert refusal.code == 2 and "Upgrade simstudy" in refusal.err
