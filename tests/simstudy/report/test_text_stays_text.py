import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from simstudy import summarise, write_report
from simstudy.report.cells import with_error
from simstudy.report.publication import to_markdown
from simstudy.tables.write import write_csv

NAMES = ["<script>", "my_cox 5% & co", r"[$\x^{$#~|β", "=1+1"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The report of a sweep over two factors, with awkward names."""
    index = pd.MultiIndex.from_product(
        [[50, 500], ["none", "a_b"], range(20), NAMES],
        names=["n", "censoring", "replicate", "method"],
    )
    table = index.to_frame(index=False).assign(se=1.0)
    table["estimate"] = np.random.default_rng(1).normal(size=len(table))
    out = tmp_path_factory.mktemp("report")
    result = summarise(table, truth=0, factors=["n", "censoring"])
    write_report(result, out)
    write_csv(result.summary, out / "summary.csv")
    return out


def test_the_page_is_self_contained_and_names_stay_text(folder):
    tags, texts, sources = set(), set(), []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.add(tag)
            sources.extend(value for name, value in attributes if name in ("src", "href"))

        def handle_data(self, data):
            texts.add(data)

    Reader().feed((folder / "report.html").read_text(encoding="utf-8"))
    assert "script" not in tags and "img" in tags
    assert set(NAMES) <= texts
    assert all(source.startswith(("data:", "#")) for source in sources)


def test_every_kind_of_sweep_figure_is_saved_in_both_formats(folder):
    for name in ("zip", "lollipop_coverage", "nested_loop_bias", "heat_coverage", "coverage_by_n"):
        assert (folder / f"figures/{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (folder / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")


def test_latex_escapes_names(folder):
    assert r"my\_cox 5\% \& co" in (folder / "tables/estimation.tex").read_text(encoding="utf-8")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(folder):
    tables = "".join(rf"\input{{tables/{file.stem}}}" for file in folder.glob("tables/*.tex"))
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (folder / "paper.tex").write_text(preamble + tables + r"\end{document}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]


def test_markdown_escapes_names():
    text = to_markdown(pd.DataFrame({"method": ["<script>", "a|b", "true_risk", "_x_"]}))
    assert text.splitlines()[2:] == [
        "| &lt;script&gt; |",
        r"| a\|b |",
        "| true_risk |",
        r"| \_x\_ |",
    ]


def test_spreadsheets_get_no_formula_and_numbers_stay_numbers(tmp_path):
    write_csv(
        pd.DataFrame({"=a": ["=1+1", "-1+2", "@x", "-1.5", "a - b"], "b": -1}), tmp_path / "t"
    )
    assert (tmp_path / "t").read_text().splitlines() == [
        "'=a,b",
        "'=1+1,-1",
        "'-1+2,-1",
        "'@x,-1",
        "-1.5,-1",
        "a - b,-1",
    ]


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.123456, 0.0034, "0.123 (0.003)"),
        (0.123456, 0.0014, "0.1235 (0.0014)"),
        (-0.00001, 0.003, "0.000 (0.003)"),
        (1234.5, 56.0, "1230 (60)"),
        (100.0, 0.0, "100 (0)"),
        (0.5, np.nan, "0.5"),
    ],
)
def test_values_are_rounded_to_the_digits_that_their_error_supports(value, error, text):
    assert with_error(value, error) == text
