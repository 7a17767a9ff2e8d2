"""Prints the benchmarks' results as one table of ratios, marking the targets that were missed."""

import argparse
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

import headlines

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/performance.md"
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


def replace_part(page: Path, name: str, text: str) -> None:
    start, end = f"<!-- {name} -->", f"<!-- end of {name} -->"
    before, _, rest = page.read_text("utf-8").partition(start)
    if end not in rest:
        sys.exit(f"{page} needs the lines {start} and {end}, for a table to go between")
    page.write_text(f"{before}{start}\n{text}\n{rest[rest.index(end) :]}", "utf-8")


def write_headlines(gains: headlines.Gains) -> None:
    replace_part(PAGE, "headlines", headlines.table(headlines.WHOLE_JOBS + headlines.OTHERS, gains))
    replace_part(ROOT / "README.md", "headlines", headlines.table(headlines.WHOLE_JOBS, gains))
    headlines.draw(gains, PAGE.with_suffix(".svg"))


def write(rows: list[Row]) -> None:
    replace_part(PAGE, "results", table(rows, aligned=False))
    write_headlines(
        {
            (row["work"], row["against"]): row["ratio"] if row["better"] == "higher" else 1 / row["ratio"]
            for row in rows
            if row["ratio"]
        }
    )


def main() -> None:
    default = os.environ.get("FERRULE_BENCH_OUT") or ROOT / "build" / "bench"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", type=Path, default=default, help="where the NAME.jsonl files are"
    )
    parser.add_argument(
        "--write",
        action="store_true",
        help="also put the tables and the chart into the manual and the README",
    )
    arguments = parser.parse_args()
    rows = read(arguments.folder)
    if not rows:
        sys.exit(f"{arguments.folder} holds no results; run `make bench`")
    print(table(rows, aligned=True))
    targets = [row for row in rows if row["target"] is not None]
    print(f"\n{sum(not is_missed(row) for row in targets)} of {len(targets)} targets met")
    if arguments.write:
        write(rows)


if __name__ == "__main__":
    main()
