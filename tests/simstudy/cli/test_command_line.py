import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from simstudy.cli.arguments import parse_arguments
from simstudy.cli.catalogue import CONF, commands
from simstudy.cli.cells import expand
from simstudy.config.study import build_study


@pytest.mark.parametrize("command", commands())
def test_every_command_has_help_with_an_example_and_its_keys(cli, command):
    text = cli(command, "--help").out
    assert f"simstudy {command}" in text and "out:" in text
    assert f"  {command} " in cli("--help").out


def test_help_and_key_errors_import_nothing_heavy():
    code = (
        "import sys; from simstudy.cli.main import execute; execute(['run', '--help']);"
        "assert 'hydra' not in sys.modules; execute(['run', 'nn=1']);"
        "assert not {'numpy', 'pandas'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("replicats=5", "Did you mean 'replicates'"),
        ("+nn=5", "'nn' has no effect"),
        ("scenario.hazard.alpha_valu=1", "scenario.hazard.alpha_value"),
        ("+scenario.visits.evry=1", "Did you mean 'every'"),
        ("study=r2curve", "Did you mean 'r2_curve'"),
        ("study=missing.yaml", "no such file"),
        ("n=abc", "n=abc"),
        ("n=1.5", "n=1.5"),
        ("n=true", "should be a number"),
        ("n=1,2", "-m"),
        ("replicates=0", "replicates"),
        ("replicates=1e12", "10,000,000"),
        ("level=95", "between 0 and 1"),
        ("n_jobs=0", "n_jobs"),
        ("landmarks=[0,1", "list"),
        ("redo=[walt]", "Did you mean 'wald'"),
        ("+methods.mine._target_=nowhere.Mine", "no module 'nowhere'"),
        ("hydra.run.dir=x", "out="),
        ("500", "key=value"),
    ],
)
def test_a_wrong_key_or_value_fails_before_any_work(cli, argument, message):
    result = cli("run", argument)
    assert result.code == 2 and message in result.err
    assert len(result.err.splitlines()) <= 4
    assert not list(Path().glob("outputs/*"))


@pytest.mark.parametrize(
    "text",
    ["données (1).csv", "a=b, c's.csv", "y ~ a + b", "1.10", "true", r"C:\x\y", "${x}", "[1].csv"],
)
def test_paths_and_formulas_arrive_as_typed(cli, text):
    assert yaml.safe_load(cli("report", f"source={text}", "--cfg").out)["source"] == text


def test_an_interaction_can_be_named_as_a_key(cli):
    config = yaml.safe_load(cli("run", "scenario.marker.coefficients.time:age=0", "--cfg").out)
    coefficients = config["scenario"]["marker"]["coefficients"]
    assert (coefficients["time:age"], coefficients["time"]) == (0, 0.055)


def test_own_configuration_folders(cli):
    Path("conf/study").mkdir(parents=True)
    Path("conf/study/ours.yaml").write_text(
        "# @package _global_\ndefaults: [r2_curve, _self_]\nn: 77"
    )
    assert yaml.safe_load(cli("run", "study=ours", "--cfg").out)["experiment"]["n"] == 77

    Path("conf/study/broken.yaml").write_text("n: [1")
    assert "not valid YAML" in cli("run", "study=broken").err
    Path("conf/study/r2_curve.yaml").write_text("n: 5")
    assert "Rename it" in cli("run").err


def test_a_failed_command_leaves_no_folder(cli):
    assert cli("report", "source=missing.csv", "out=a").code == 2
    assert not Path("a").exists()


@pytest.mark.parametrize("study", sorted(file.stem for file in (CONF / "study").glob("[!_]*.yaml")))
def test_every_shipped_study_builds_and_states_its_aims(study):
    cells = expand(parse_arguments([f"study={study}", "design=one_at_a_time"]))
    assert all(build_study(cell.config).aims for cell in cells)
