import errno
import json
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import simstudy.storage.blocks
from simstudy.runner.replicate import Task
from simstudy.runner.schedule import missing_tasks
from simstudy.storage.blocks import StoredBlock

LOGGED = "+methods.noisy.log=calls.log"


def calls():
    return len(Path("calls.log").read_text().split())


def edit(old, new):
    Path("mine.py").write_text(Path("mine.py").read_text().replace(old, new))


def test_extending_computes_only_the_new_replicates_and_equals_a_straight_run(run, stored):
    run("out=straight")
    Path("prepared.log").unlink()
    run("out=grown", "replicates=11", LOGGED)
    run("out=grown", LOGGED)
    run("out=grown", LOGGED)

    assert calls() == 30
    assert Path("prepared.log").read_text() == "x"
    assert_frame_equal(stored("grown"), stored("straight"), check_exact=True)
    assert Path("grown/summary.csv").read_bytes() == Path("straight/summary.csv").read_bytes()


def test_adding_a_method_computes_it_alone_even_when_its_file_has_grown(run, stored):
    run("out=a", LOGGED)
    edit(
        "def vandal", "# A comment.\ndef other(x, rng):\n    return mean(x[:5], rng)\n\ndef vandal"
    )
    run("out=a", LOGGED, "+methods.other._target_=mine.other")

    assert calls() == 30
    assert stored("a")["method"].value_counts().to_dict() == {"mean": 30, "noisy": 30, "other": 30}


def test_no_method_can_change_the_results_of_another(run, stored):
    run("out=a")
    run("out=b", "+methods.vandal._target_=mine.vandal", "methods=[vandal,noisy,mean]")

    a, b = (stored(out).set_index(["method", "replicate"]).sort_index() for out in "ab")
    assert_frame_equal(a, b.drop("vandal"), check_exact=True)
    assert a.loc["noisy", "estimate"].nunique() == 30


def test_an_edited_method_is_refused_by_name_until_it_is_redone(run, stored, contents):
    run("out=a", LOGGED)
    before, first = contents("a"), stored("a")
    edit("x.mean(), ", "x.mean() + 1, ")

    refusal = run("out=a", LOGGED, code=2).err
    assert "'mean'" in refusal and "redo=[mean]" in refusal
    assert contents("a") == before

    run("out=a", LOGGED, "redo=[mean]")
    shift = (stored("a")["estimate"] - first["estimate"]).groupby(first["method"]).mean()
    assert shift.to_dict() == pytest.approx({"mean": 1, "noisy": 0})
    assert calls() == 30


def test_a_change_in_a_helper_of_a_method_is_noticed(run):
    extra = ("+methods.bad._target_=mine.misbehave", "+methods.bad.how=none", "methods=[bad]")
    run("out=a", *extra)
    edit("ddof=1", "ddof=0")
    assert "mine.mean" in run("out=a", *extra, code=2).err


def test_a_changed_input_file_is_refused(run):
    Path("shift.txt").write_text("1")
    edit("x.mean(), ", "x.mean() + float(Path('shift.txt').read_text()), ")
    run("out=a")
    Path("shift.txt").write_text("2")
    assert "shift.txt" in run("out=a", code=2).err


@pytest.mark.parametrize(
    ("change", "named"),
    [("n=21", "n was 20 and is now 21"), ("seed=2", "seed was 1"), ("replicates=9", "holds 30")],
)
def test_other_data_are_refused_and_the_folder_stays_intact(run, contents, change, named):
    run("out=a")
    before = contents("a")
    assert named in run("out=a", change, code=2).err
    assert contents("a") == before


def test_a_method_left_out_keeps_its_results(run, stored):
    run("out=a")
    with pytest.warns(UserWarning, match="noisy"):
        run("out=a", "~methods.noisy")
    assert set(stored("a")["method"]) == {"mean", "noisy"}
    run("out=a", "~methods.noisy", "redo=[noisy]")
    assert set(stored("a")["method"]) == {"mean"}


def test_a_folder_of_the_users_files_is_refused(run):
    Path("thesis").mkdir()
    Path("thesis/summary.csv").write_text("mine")
    assert "not empty" in run("out=thesis", code=2).err
    assert [path.read_text() for path in Path("thesis").iterdir()] == ["mine"]


def test_a_full_disk_is_no_failure_and_the_run_resumes(run, stored, monkeypatch):
    write, written = simstudy.storage.blocks.pq.write_table, []

    def fill_up(table, path, **options):
        written.append(path)
        if len(written) > 3:
            path.write_bytes(b"half a file")
            raise OSError(errno.ENOSPC, "No space left on device")
        write(table, path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(simstudy.storage.blocks.pq, "write_table", fill_up)
        message = run("out=a", code=1).err
    assert "No space left" in message and "out=a" in message

    run("out=a")
    run("out=b")
    assert_frame_equal(stored("a"), stored("b"), check_exact=True)
    assert pd.read_csv("a/failures.csv").empty


def test_a_preparation_kept_in_attributes_survives_a_resume(run, stored):
    edit("        if self.n == 13", "        self.centre = rng.normal()\n        if self.n == 13")
    edit("rng.normal(self.mean,", "rng.normal(self.centre,")
    run("out=a", "replicates=5")
    run("out=a")
    run("out=b")
    assert len(stored("a")) == 60
    assert_frame_equal(stored("a"), stored("b"), check_exact=True)


def test_a_target_precision_stops_at_the_first_checkpoint_that_meets_it(run, stored):
    # The mean's sd is 1 / sqrt(20), so the bias's Monte Carlo SE passes 0.0148 near 228.
    run("out=a", "methods=[mean]", "replicates=5000", "target_mcse.bias=0.0148")
    error = stored("a")["estimate"]
    mcse = {n: error[:n].std() / n**0.5 for n in (100, 150, 200, 250, 350)}
    assert len(error) == min(n for n in mcse if mcse[n] <= 0.0148) > 100
    assert json.loads(Path("a/manifest.json").read_text())["replicates"] == len(error)


def test_missing_tasks_are_the_gaps_of_each_method():
    def blocks(*ranges):
        return [StoredBlock(first, last, Path()) for first, last in ranges]

    stored = {"a": blocks((1, 3), (4, 5), (9, 20)), "b": blocks((1, 2))}
    assert missing_tasks(stored, 10) == [
        Task(3, 5, ("b",)),
        Task(6, 8, ("a", "b")),
        Task(9, 10, ("b",)),
    ]
