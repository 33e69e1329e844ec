"""Tables and notes in the terminal."""

import sys

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from simstudy.report.cells import is_numeric, show


def print_table(frame: pd.DataFrame, title: str = "", *, most: int = 60) -> None:
    """Print up to ``most`` rows, without the index. Numbers are never cut or folded."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for name, column in frame.items():
        table.add_column(Text(str(name)), justify="right" if is_numeric(column) else "left")
    for row in frame.head(most).itertuples(index=False):
        table.add_row(*(Text(show(value)) for value in row))
    console = Console(width=400, highlight=False, soft_wrap=True)
    if title:
        console.print(Text(f"\n{title}\n", style="bold"))
    console.print(table)
    if len(frame) > most:
        console.print(f"... and {len(frame) - most:,} more rows")
    console.print()


def print_note(text: str) -> None:
    """Tell the user something beside the results."""
    print(text, file=sys.stderr)
