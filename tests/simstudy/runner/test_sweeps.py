import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from simstudy import Study, open_results, run_sweep


def test_cells_share_their_random_numbers_and_end_in_one_summary(run, stored):
    run("+experiment.mean=0,5", "-m", "n=10,20", "out=a")
    summary = pd.read_csv("a/summary.csv")

    assert list(summary.columns[:3]) == ["experiment.mean", "n", "method"]
    assert len(summary.groupby(["experiment.mean", "n"])) == 4
    low, high = (stored(f"a/experiment.mean={mean},n=10")["estimate"] for mean in (0, 5))
    np.testing.assert_allclose(high - low, 5)
    assert_frame_equal(open_results("a").summary.iloc[:, :6], summary.iloc[:, :6])


def test_a_sweep_grows_without_recomputing_and_refuses_a_change_before_any_work(run, contents):
    run("-m", "n=10,20", "out=a")
    run("-m", "n=5,20,10", "out=a")
    assert Path("prepared.log").read_text() == "xxx"

    before = contents("a")
    assert "seed was 1" in run("-m", "n=7,20", "seed=2", "out=a", code=2).err
    assert "sweep over n" in run("-m", "seed=1,2", "out=a", code=2).err
    assert contents("a") == before


def test_one_factor_at_a_time(run):
    run("-m", "n=10,20,30", "seed=1,2", "design=one_at_a_time", "out=a", "replicates=2")
    cells = pd.read_csv("a/cells.csv")[["n", "seed"]].values.tolist()
    assert cells == [[10, 1], [20, 1], [30, 1], [10, 2]]


def test_a_failing_cell_stops_neither_the_others_nor_the_summary(run):
    result = run("-m", "n=13,20", "out=a", code=1)
    assert "n=13" in result.err and "unlucky" in result.err
    assert set(pd.read_csv("a/summary.csv")["n"]) == {20}


def test_a_wrong_value_in_any_cell_fails_before_work_starts(run):
    assert "n=many" in run("-m", "n=10,many", "out=a", code=2).err
    assert not Path("a").exists() and not Path("prepared.log").exists()


def test_a_dry_run_flags_windows_and_stores_nothing(cli):
    result = cli("run", "-m", "horizon=5,14", "landmarks=[0]", "n=300", "dry_run=true", "n_jobs=1")
    assert result.code == 0
    rows = [line.split() for line in result.out.split("per window")[1].splitlines()]
    notes = {row[0]: row[5:] for row in rows if row and row[0] in ("5", "14")}
    assert not notes["5"] and notes["14"]
    assert "Expected time" in result.out
    assert not list(Path().iterdir())


class Level:
    keys = ("horizon",)
    axis = None

    def __init__(self, horizon):
        self.horizon = horizon

    def prepare(self, rng):
        return {"horizon": self.horizon, "truth": 0.0}

    def draw(self, rng):
        return self.horizon


def test_a_sweep_from_python_shares_a_column_with_a_key_of_the_same_name():
    def study(horizon):
        method = {"m": lambda horizon, rng: {"horizon": horizon, "estimate": horizon}}
        return Study(Level(horizon), method, replicates=2)

    result = run_sweep(study, {"horizon": np.array([3, 5])}, backend="serial", progress=False)
    bias = result.summary.query("measure == 'bias'")
    assert bias[["horizon", "value"]].values.tolist() == [[3, 3], [5, 5]]
    assert len(result.replicates) == 4


def test_a_replicate_is_replayed_exactly(run, cli, stored):
    run("out=a")
    assert cli("replay", "source=a", "replicate=17", "out=again").code == 0

    expected = stored("a").query("replicate == 17")["estimate"].tolist()
    assert [float(x) for x in pd.read_csv("again/results.csv", dtype=str)["estimate"]] == expected
    assert pd.read_csv("again/data.csv")["value"].mean() == pytest.approx(expected[0])
    assert Path("prepared.log").read_text() == "x"


def test_replay_after_an_edit_is_refused_only_if_the_data_differ(run, cli):
    run("out=a", "replicates=2")
    code = Path("mine.py").read_text()
    Path("mine.py").write_text(code.replace("self.n == 13", "self.n == 14"))
    assert cli("replay", "source=a", "replicate=2").code == 0
    Path("mine.py").write_text(code.replace("self.mean, 1, self.n", "self.mean, 2, self.n"))
    assert "cannot be drawn again" in cli("replay", "source=a", "replicate=2").err


@pytest.mark.parametrize("target", ["os.mkdir", "mine.os.mkdir", "a.payload.make"])
def test_a_stored_configuration_cannot_call_just_anything(run, cli, target):
    run("out=a", "replicates=2")
    Path("a/payload.py").write_text("import os\nos.mkdir('made')")
    Path("a/config.yaml").write_text(f"experiment: {{_target_: {target}, path: made}}")
    assert "trust=true" in cli("replay", "source=a", "replicate=1").err
    assert not Path("made").exists()


def test_a_stored_run_opens_without_the_users_code(run):
    run("out=a")
    shutil.move("mine.py", "gone.txt")
    assert_frame_equal(open_results("a").replicates, pd.read_parquet("a/replicates.parquet"))
