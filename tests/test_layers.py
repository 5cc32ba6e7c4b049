"""Holds the includes to the table of folders in docs/architecture.md."""

import graphlib
import re
import unittest
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SUFFIXES = {".h", ".cpp", ".cuh", ".cu"}


def read_table():
    """Maps each folder to what it may include. NAME stands for any one name."""
    rows = re.findall(r"^\| `(\S+/)` \|.*\|(.*)\|$", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    return {folder: re.findall(r"`(\S+)`", allowed) for folder, allowed in rows}


def matches(pattern, path):
    name = path if not pattern.endswith("/") else path.rpartition("/")[0] + "/"
    return re.fullmatch(re.escape(pattern).replace("NAME", r"\w+"), name) is not None


def reachable(table, row):
    """A folder may include what those that it names may."""
    found = {"base/"}
    for allowed in table.get(row, []):
        found |= {allowed} | reachable(table, allowed)
    return found


def violations(table, includes):
    for path, included in includes.items():
        rows = [row for row in table if matches(row, path)]
        if not rows:
            yield f"{path} is in no folder of the table"
            continue
        allowed = reachable(table, rows[0])
        for other in included:
            if Path(other).parent != Path(path).parent and not any(matches(each, other) for each in allowed):
                yield f"{path} may not include {other}"


def cycle_among(includes, unit_of):
    graph = defaultdict(set)
    for path, included in includes.items():
        graph[unit_of(path)] |= set(map(unit_of, included)) - {unit_of(path)}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def file_of(path):
    """A header and its source count as one."""
    return str(Path(path).with_suffix(""))


def folder_of(path):
    return str(Path(path).parent)


class Layers(unittest.TestCase):
    def setUp(self):
        self.table = read_table()
        others = {"tests", "bench", "examples"}
        tops = [top for top in ROOT.iterdir() if top.is_dir() and top.name not in others]
        tops = [top for top in tops if not top.name.startswith(".") and not (top / "CMakeCache.txt").exists()]
        self.includes = {
            str(path.relative_to(ROOT)): re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE)
            for top in tops
            for path in top.rglob("*")
            if path.suffix in SUFFIXES
        }

    def test_each_folder_includes_only_what_the_table_allows(self):
        self.assertGreater(len(self.includes), 200)
        self.assertEqual(list(violations(self.table, self.includes)), [])

    def test_there_is_no_cycle(self):
        self.assertIsNone(cycle_among(self.includes, file_of))
        self.assertIsNone(cycle_among(self.includes, folder_of))

    def test_each_row_has_files(self):
        self.assertEqual([row for row in self.table if not any(matches(row, path) for path in self.includes)], [])

    def test_a_breach_is_found(self):
        for path, included in [
            ("runtime/a.h", "interpose/launch/kernel.h"),
            ("replacements/ops/one/plan.cpp", "replacements/ops/other/op.h"),
            ("cli/main.cpp", "runtime/queue.h"),
            ("elsewhere/a.h", "base/text.h"),
        ]:
            self.assertEqual(len(list(violations(self.table, {path: [included]}))), 1, path)
        self.assertIsNotNone(cycle_among({"a/x.cpp": ["a/y.h"], "a/y.cpp": ["a/x.h"]}, file_of))


if __name__ == "__main__":
    unittest.main()
