"""Tables for a paper, in LaTeX and Markdown."""

import re
import textwrap
import unicodedata
from pathlib import Path

import pandas as pd

from simstudy.report.cells import is_numeric
from simstudy.storage.files import write_text

_ROWS_PER_PAGE = 42
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # harmless even after a line break
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "−": "$-$",
}
_LATEX |= {
    letter: f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}


def latex_text(text: str) -> str:
    """Text that pdflatex prints as it stands. A character that it lacks is given by its name."""

    def escaped(character: str) -> str:
        plain = unicodedata.normalize("NFD", character)[0].isascii() or character in "²³ßøØæÆ±×–"
        if character in _LATEX or plain:
            return _LATEX.get(character, character)
        return f"({unicodedata.name(character, '?').lower()})"

    return "".join(map(escaped, " ".join(text.split())))


def markdown_text(text: str) -> str:
    """Text that Markdown shows as it stands, HTML included."""
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\`*\[\]|$~]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)


def to_markdown(table: pd.DataFrame, caption: str = "") -> str:
    """A table of text as a pipe table."""
    rule = ["--:" if is_numeric(column) else "---" for _, column in table.items()]
    head, *body = ([markdown_text(str(c)) for c in row] for row in [table.columns, *table.values])
    lines = [f"| {' | '.join(row)} |" for row in (head, rule, *body)]
    return "\n".join([*([markdown_text(caption), ""] if caption else []), *lines, ""])


def to_latex(table: pd.DataFrame, caption: str = "") -> str:
    """A table of text as floats of a page each. They need only the booktabs package."""
    numeric = [is_numeric(column) for _, column in table.items()]

    def cell(text: str, is_number: bool) -> str:
        return re.sub(r"(?<!\w)-", "$-$", latex_text(text)) if is_number else latex_text(text)

    def heading(text: str, is_number: bool) -> str:
        lines = textwrap.wrap(text, 12, break_long_words=False) if is_number else [text]
        if len(lines) < 2:
            return latex_text(text)
        return r"\shortstack[r]{" + r"\\".join(map(latex_text, lines)) + "}"

    floats = []
    for first in range(0, len(table), _ROWS_PER_PAGE):
        rows = table.iloc[first : first + _ROWS_PER_PAGE].values
        lines = [
            r"\begin{table}[htbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{latex_text(caption)}{' (continued)' if first else ''}}}",
            rf"\begin{{tabular}}{{{''.join('r' if number else 'l' for number in numeric)}}}",
            r"\toprule",
            " & ".join(map(heading, table.columns, numeric)) + r" \\",
            r"\midrule",
            *(" & ".join(map(cell, row, numeric)) + r" \\" for row in rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
        floats.append("\n".join(lines) + "\n")
    return "% Needs \\usepackage{booktabs}\n" + "\\clearpage\n".join(floats)


def write_publication_table(table: pd.DataFrame, caption: str, stem: Path) -> None:
    """Save a table as ``<stem>.tex`` and ``<stem>.md``."""
    write_text(stem.with_suffix(".tex"), to_latex(table, caption))
    write_text(stem.with_suffix(".md"), to_markdown(table, caption))
