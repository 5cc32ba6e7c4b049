"""Write docs/benchmarks.md from bench/results.json."""

import argparse
import statistics
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.configurations import ROOT
from bench.results import read
from bench.tables import TABLES, ratio

SLOW = 1.3
INTRODUCTION = """detshim {detshim} on an {card}. The baseline is the same program without detshim, and a ratio below 1
    means that detshim is faster. `python3 -m bench.page` writes this page from `bench/results.json`;
    [bench/README.md](../bench/README.md) says how to measure."""


def wrap(text: str, bullet: str = "") -> str:
    words = bullet + " ".join(text.split())
    return textwrap.fill(words, 120, subsequent_indent=" " * len(bullet), break_on_hyphens=False)


def blocks(results: dict[str, Any]) -> Iterator[str]:
    found = results["tables"]
    tables = [(table.fitted_to(found[key]["rows"]), found[key]) for key, table in TABLES.items() if key in found]
    headlines = ["| detshim / baseline | cases | geometric mean | worst |\n|---|--:|--:|--:|"]
    slow_cases = []
    for table, recorded in tables:
        for suffix, key in table.headlines:
            ratios = {row["name"]: ratio(row, key) for row in recorded["rows"]}
            mean, worst = statistics.geometric_mean(ratios.values()), max(ratios.values())
            headlines.append(f"| {table.title}{suffix} | {len(ratios)} | {mean:.2f} | {worst:.2f} |")
            if worst > SLOW:
                names = sorted((name for name in ratios if ratios[name] > SLOW), key=lambda name: -ratios[name])
                cases = "; ".join(f"{name} ({ratios[name]:.2f}x)" for name in names)
                why = table.why_slow if key == "detshim" else ""
                slow_cases.append(f"**{table.title}{suffix}:** {cases}. {why}")
    yield from ("# Benchmarks", wrap(INTRODUCTION.format_map(results)), "\n".join(headlines))
    yield "## Slow cases"
    yield (f"{'These take' if slow_cases else 'No row takes'} more than {SLOW}x the baseline's time.")
    yield "\n".join(wrap(text, "- ") for text in slow_cases)
    for table, recorded in tables:
        yield from (f"## {table.title}", wrap(table.note.format_map(recorded)))
        yield "\n".join([table.header(), *map(table.line, recorded["rows"])])
    yield "## Method"
    yield "\n".join(wrap(text, "- ") for text in dict.fromkeys(table.method for table, _ in tables))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=ROOT / "bench/results.json", metavar="FILE")
    parser.add_argument("--page", type=Path, default=ROOT / "docs/benchmarks.md", metavar="FILE")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the page is out of date")
    options = parser.parse_args()
    text = "\n\n".join(filter(None, blocks(read(options.results)))) + "\n"
    if not options.check:
        options.page.write_text(text, "utf-8")
    elif not options.page.exists() or options.page.read_text("utf-8") != text:
        sys.exit(f"bench: {options.page} is not what {options.results} gives. Run: python3 -m bench.page")


if __name__ == "__main__":
    main()
