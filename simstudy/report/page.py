"""One self-contained HTML page, whose figures are also saved as files."""

import warnings
from base64 import b64encode
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure
from matplotlib.text import Text

from simstudy.report.cells import is_numeric, show
from simstudy.report.style import theme
from simstudy.storage.files import atomic, write_text
from simstudy.storage.folder import safe_name, versions

_MOST_ROWS = 2000
_OPEN_ROWS = 45
_DPI = 130


class Page:
    """A report under construction. All text is escaped; `write` saves ``report.html``."""

    def __init__(self, title: str, folder: Path) -> None:
        self.title = title
        self.folder = folder
        self._blocks: list[dict[str, Any]] = []

    def heading(self, text: str) -> None:
        """Start a section."""
        self._blocks.append({"kind": "heading", "text": text})

    def text(self, text: str) -> None:
        """Add a paragraph."""
        self._blocks.append({"kind": "text", "text": text})

    def warning(self, text: str) -> None:
        """Add a paragraph that stands out."""
        self._blocks.append({"kind": "warning", "text": text})

    def table(self, frame: pd.DataFrame, caption: str = "") -> None:
        """Add a table without its index. A long one is folded until the reader opens it."""
        rows = frame.head(_MOST_ROWS).itertuples(index=False)
        self._blocks.append(
            {
                "kind": "table",
                "caption": caption,
                "columns": [(str(name), is_numeric(column)) for name, column in frame.items()],
                "rows": [[show(value) for value in row] for row in rows],
                "total": len(frame),
                "folded": len(frame) > _OPEN_ROWS,
            }
        )

    def figure(self, figure: Figure, name: str, caption: str = "") -> None:
        """Add a figure, and save it as ``figures/<name>.png`` and ``.pdf``."""
        image = save_figure(figure, self.folder / "figures", name).read_bytes()
        self._blocks.append(
            {
                "kind": "figure",
                "image": b64encode(image).decode(),
                "width": round(figure.get_figwidth() * 100),
                "name": name,
                "caption": caption,
            }
        )

    def write(self) -> Path:
        """Save the page and return its path."""
        environment = Environment(
            loader=PackageLoader("simstudy.report"), autoescape=True, trim_blocks=True
        )
        html = environment.get_template("page.html").render(
            title=self.title, blocks=self._blocks, version=versions().get("simstudy", "")
        )
        write_text(self.folder / "report.html", html)
        return self.folder / "report.html"


def save_figure(figure: Figure, folder: Path, name: str) -> Path:
    """Save a figure as PNG and PDF, and return the PNG's path."""
    png, pdf = (folder / f"{safe_name(name)}.{suffix}" for suffix in ("png", "pdf"))
    with theme(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for text in figure.findobj(Text):
            text.set_parse_math(False)  # a name with two $ is still a name
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
            if not axis.get_label_text():
                axis.set_label_coords(0.5, 0.5)  # or every tick is measured to place nothing
        if engine := figure.get_layout_engine():  # lay out once, and not again for each format
            engine.execute(figure)
            figure.set_layout_engine(None)
        with atomic(png) as temporary:
            figure.savefig(temporary, format="png", dpi=_DPI, pil_kwargs={"compress_level": 3})
        with atomic(pdf) as temporary:
            figure.savefig(temporary, format="pdf", metadata={"CreationDate": None})
    return png
