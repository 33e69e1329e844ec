"""``python -m benchmarks [area ...]`` prints a Markdown table of timings for each area."""

import importlib
import os
import sys
from pathlib import Path

# One thread for us and for the peers. This must precede the first import of NumPy.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"):
    os.environ[variable] = "1"

from benchmarks.harness import Row  # noqa: E402


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def line(row: Row) -> str:
    ratio = row.peer_seconds / row.seconds if row.peer_seconds and row.seconds else None
    met = ratio >= row.target if ratio and row.target else row.met
    verdict = {True: "met", False: "**missed**", None: ""}[None if met is None else bool(met)]
    target = f"{row.target:g}x {verdict or 'not measured'}" if row.target else verdict
    speed = "" if ratio is None else f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.2g}x"
    cells = (row.job, row.size, duration(row.seconds), row.peer, duration(row.peer_seconds), speed)
    return "| " + " | ".join([*cells, target, row.note]) + " |"


def main() -> None:
    files = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    areas = [file.stem for file in files if "\ndef rows(" in file.read_text(encoding="utf-8")]
    if unknown := set(sys.argv[1:]) - set(areas):
        sys.exit(f"Unknown: {', '.join(unknown)}. The areas are {', '.join(areas)}.")
    for area in sys.argv[1:] or areas:
        print(f"\n### {area}\n")
        print("| Job | Size | simstudy | Peer | Peer's time | Speed-up | Target | Note |")
        print("|---|---|--:|---|--:|--:|---|---|")
        for row in importlib.import_module(f"benchmarks.{area}").rows():
            print(line(row), flush=True)


main()
