"""Prints the benchmarks' results as one table of ratios, marking the targets that were missed."""

import argparse
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
START, END = "<!-- results -->", "<!-- end of results -->"
HEADINGS = ("work", "against", "Ferrule", "peer", "ratio", "target", "note")

Row = dict[str, Any]


def read(folder: Path) -> list[Row]:
    """The rows of every NAME.jsonl. Of rows with the same work, peer and unit, the last stands."""
    lines = (line for path in sorted(folder.glob("*.jsonl")) for line in path.read_text("utf-8").splitlines())
    rows = (json.loads(line) for line in lines if line.strip())
    return list({(row["work"], row["against"], row["unit"]): row for row in rows}.values())


def is_missed(row: Row) -> bool:
    """A target bounds the ratio or, in a row without a peer, Ferrule's own figure."""
    if row["target"] is None:
        return False
    value = row["ours"] if row["ratio"] is None else row["ratio"]
    return bool(value > row["target"] if row["better"] == "lower" else value < row["target"])


def figure(value: float | None, unit: str = "") -> str:
    if value is None:
        return ""
    return f"{f'{value:,.0f}' if abs(value) >= 100 else f'{value:.3g}'} {unit}".strip()


def cells(row: Row) -> list[str]:
    sign = "≤" if row["better"] == "lower" else "≥"
    bound = figure(row["target"], row["unit"] if row["ratio"] is None else "")
    target = f"{sign} {bound}{' **missed**' * is_missed(row)}" if bound else ""
    figures = figure(row["ours"], row["unit"]), figure(row["peer"], row["unit"]), figure(row["ratio"])
    texts = (row["work"], row["against"] or "", *figures, target, row["note"] or "")
    return [re.sub(r"([|<])", r"\\\1", " ".join(text.split())) for text in texts]


def table(rows: list[Row], *, aligned: bool) -> str:
    """Markdown, with its columns lined up if it is for a terminal. Notes are too long for that."""
    lines = [list(HEADINGS), ["---"] * len(HEADINGS), *map(cells, rows)]
    if aligned:
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines = [list(map(str.ljust, line[:-1], widths)) for line in lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def draw(rows: list[Row], path: Path) -> None:
    """One bar a ratio, turned so that longer is always better."""
    import matplotlib
    from matplotlib.figure import Figure

    def gain(row: Row, ratio: float) -> float:
        return ratio if row["better"] == "higher" else 1 / ratio

    rows = [row for row in rows if row["ratio"] and row["ratio"] > 0]
    # Text stays text, and the same results give the same file.
    matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "ferrule", "text.parse_math": False}
    chart = Figure(figsize=(11, 1.2 + 0.24 * len(rows)))
    axes = chart.subplots()
    for at, row in enumerate(rows):
        value = gain(row, row["ratio"])
        axes.barh(at, value - 1, left=1, color="#d55e00" if is_missed(row) else "#0072b2")
        marks = [value, 1.0]
        if row["target"]:
            marks.append(gain(row, row["target"]))
            axes.plot(marks[-1], at, "k|", markersize=11)
        axes.text(max(marks) * 1.06, at, f"{figure(value)}×", va="center", fontsize=8)
    axes.set_yticks(range(len(rows)), [f"{row['work']} / {row['against']}" for row in rows], fontsize=8)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.set_xscale("log")
    axes.set_xlim(axes.get_xlim()[0] * 0.9, axes.get_xlim()[1] * 1.5)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.xaxis.set_minor_formatter("")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("Ferrule's advantage over the peer. A tick is the target, and orange a miss.")
    chart.savefig(path, bbox_inches="tight", metadata={"Date": None})


def write(rows: list[Row], page: Path) -> None:
    before, start, rest = page.read_text("utf-8").partition(START)
    _, end, after = rest.partition(END)
    if not (start and end):
        sys.exit(f"{page} needs the lines {START} and {END}, for the table to go between")
    draw(rows, page.with_suffix(".svg"))
    page.write_text(f"{before}{START}\n{table(rows, aligned=False)}\n{END}{after}", "utf-8")


def main() -> None:
    default = os.environ.get("FERRULE_BENCH_OUT") or ROOT / "build" / "bench"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", type=Path, default=default, help="where the NAME.jsonl files are"
    )
    parser.add_argument(
        "--write",
        nargs="?",
        type=Path,
        const=ROOT / "docs" / "performance.md",
        metavar="PAGE",
        help="also put the table into docs/performance.md, and draw its chart beside it",
    )
    arguments = parser.parse_args()
    rows = read(arguments.folder)
    if not rows:
        sys.exit(f"{arguments.folder} holds no results; run `make bench`")
    print(table(rows, aligned=True))
    targets = [row for row in rows if row["target"] is not None]
    print(f"\n{sum(not is_missed(row) for row in targets)} of {len(targets)} targets met")
    if arguments.write:
        write(rows, arguments.write)


if __name__ == "__main__":
    main()
