"""Draws docs/speed.svg from the tables of ratios in the manual, which the races measure.

Usage: plot.py. It needs Matplotlib.
"""

import importlib
import re
from itertools import takewhile
from pathlib import Path
from typing import Any

pyplot: Any = importlib.import_module("matplotlib.pyplot")

DOCS = Path(__file__).resolve().parent.parent / "docs"
DTYPES = ("float64", "float32", "complex128", "complex64")
PAGES = {
    "inverse": "performance.md",
    "solve": "performance.md",
    "lu": "factorisations.md",
    "cholesky": "factorisations.md",
    "matmul": "performance.md",
}


def table_of(op: str) -> list[dict[str, str]]:
    """The rows, one for each n, of the first table under the op's heading."""
    section = re.split(rf"^#+ `?{op}`?$", (DOCS / PAGES[op]).read_text(), flags=re.MULTILINE)[1]
    lines = takewhile(bool, section[section.index("| n |") :].splitlines())
    headings, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    return [dict(zip(headings, row, strict=True)) for row in rows if row[0].isdigit()]


def main() -> None:
    # Text stays text, and the same figures give the same file.
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "shoal"})
    figure, panels = pyplot.subplots(
        1, len(PAGES), figsize=(11, 2.9), sharey=True, layout="constrained"
    )
    for op, panel in zip(PAGES, panels, strict=True):
        rows = [row for row in table_of(op) if int(row["n"]) <= 128]
        for dtype, marker in zip(DTYPES, "osD^", strict=True):
            ratios = [float(row[dtype].split()[0]) for row in rows]
            panel.loglog([int(row["n"]) for row in rows], ratios, marker=marker, ms=3, label=dtype)
        panel.axhline(1, color="black", linewidth=1)
        panel.set(title=op, xlabel="n")
        panel.set_xticks([2, 8, 32, 128], ["2", "8", "32", "128"])
        panel.set_yticks([1, 2, 4, 8, 16], ["1×", "2×", "4×", "8×", "16×"])
        panel.minorticks_off()
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("Speed over the fastest peer")
    panels[-1].legend(frameon=False)
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
