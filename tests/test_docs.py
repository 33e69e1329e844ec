"""Run each page of the manual from top to bottom, in an empty folder."""

import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

import pandas as pd
import pytest

import estimators
import simstudy
from simstudy.cli.catalogue import commands

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").glob("*.md"))


def examples(page):
    text = page.read_text(encoding="utf-8")
    return re.findall(r"^```(python|console|yaml)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def follow(page, cli):
    sys.path.append(str(Path.cwd()))
    namespace = {"__name__": "__main__"}
    for language, code in examples(page):
        if file := re.match(r"# file: (\S+)", code):
            Path(file[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(file[1]).write_text(code, encoding="utf-8")
            sys.path_importer_cache.clear()
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "console":
            for line in re.findall(r"^\$ simstudy (.*)", code.replace("\\\n", " "), re.MULTILINE):
                result = cli(*shlex.split(line, comments=True))
                assert result.code == 0, f"{line}\n{result.err}"


@pytest.mark.parametrize(
    "page", [p for p in PAGES if examples(p) and p.stem != "guide-study"], ids=lambda p: p.stem
)
def test_the_examples_run(page, cli):
    follow(page, cli)


def test_the_tutorial_ends_in_a_table_and_a_zip_plot_that_show_what_it_says(cli):
    follow(ROOT / "docs" / "guide-study.md", cli)

    assert r"complete\_case" in Path("paper/tables/performance.tex").read_text(encoding="utf-8")
    assert Path("paper/figures/zip.pdf").stat().st_size > 1000
    rows = pd.read_csv("sweep/summary.csv").query("metric == 'pe' and model == 'true_risk'")
    bias = rows.query("measure == 'bias' and landmark == 2 and n == 1000").set_index("method")
    z = bias["value"] / bias["mcse"]
    assert z["complete_case"] > 5 and abs(z["adjusted"]) < 3.5


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda p: p.stem)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reference_lists_every_public_name_and_command():
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    names = [*estimators.__all__, *simstudy.__all__, *commands()]
    assert [name for name in names if f"`{name}`" not in text] == []
    for package in (estimators, simstudy):
        assert not any(isinstance(getattr(package, name), ModuleType) for name in package.__all__)
