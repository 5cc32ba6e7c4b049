"""The results file: tables that one version of detshim gave on one card."""

import json
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bench.tables import TABLES, Row


def read(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text())
        return {"detshim": content["detshim"], "card": content["card"], "tables": dict(content["tables"])}
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"bench: {path} is not a results file: {error!r}")


def measured_with(build: Path) -> dict[str, str]:
    try:
        version = subprocess.check_output([build / "detshim", "--version"], text=True).split()[-1]
        cards = subprocess.check_output(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: results need detshim's version and the card's name: {error}")
    return {"detshim": version, "card": " or ".join(sorted(set(cards.splitlines())))}


class Results:
    """Prints tables and, given a file, records them. A file that they do not belong in is refused before any timing."""

    def __init__(self, path: Path | None, build: Path) -> None:
        self.path = path
        if path:
            ours = measured_with(build)
            self.content: dict[str, Any] = read(path) if path.exists() else {**ours, "tables": {}}
            if any(self.content[key] != value for key, value in ours.items()):
                old, new = ("detshim {detshim} on {card}".format_map(each) for each in (self.content, ours))
                sys.exit(f"bench: {path} holds results of {old}, and this is {new}. Name another file, or delete it.")
            self._write(path)

    def report(self, key: str, rows: Iterable[Row], **about: Any) -> list[Row]:
        """Prints each row as it comes, and records the table once it is whole."""
        print(f"\n{TABLES[key].title}\n\n{TABLES[key].header()}")
        whole = []
        for row in rows:
            whole.append(json.loads(json.dumps(row), parse_float=lambda text: round(float(text), 3)))
            print(TABLES[key].line(whole[-1]), flush=True)
        print()
        if self.path and whole:
            self.content["tables"][key] = {**about, "rows": whole}
            self._write(self.path)
        return whole

    def _write(self, path: Path) -> None:
        # A line for each row keeps diffs readable.
        text = re.sub(r"\n {5,}|\n {4}(?=})", " ", json.dumps(self.content, indent=1))
        draft = path.with_name(path.name + ".new")
        try:
            draft.write_text(text + "\n")
            draft.replace(path)
        except OSError as error:
            sys.exit(f"bench: cannot write {path}: {error.strerror}")
