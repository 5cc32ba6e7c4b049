"""Write the tables of docs/coverage.md and docs/signatures.md from `detshim db list --json` and the corpus."""

import argparse
import json
import re
import sys
import tomllib
from collections import Counter
from typing import Any

from corpus import CORPUS, FIXED, ROOT, add_command_option, output_of, releases_in

PAGES = ("docs/coverage.md", "docs/signatures.md")
TABLE = re.compile(r"(<!-- scripts/coverage.py: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
TYPES = ("f16", "bf16", "f32", "f64", "c64", "c128", "i8", "i16", "i32", "i64")

Entry = dict[str, Any]
Rows = list[list[str]]


def group_of(signature: Entry) -> str:
    return ".".join(signature["id"].split(".")[:2])


def signature_rows(signatures: list[Entry], remedy: str) -> Rows:
    redirected = {group_of(signature) for signature in signatures if signature["remedy"] == "redirect"}
    groups: dict[str, list[Entry]] = {}
    for signature in signatures:
        # The others in a redirected group only catch variants that no release has.
        if signature["remedy"] == remedy and (remedy == "redirect" or group_of(signature) not in redirected):
            groups.setdefault(group_of(signature), []).append(signature)
    rows = [["id", "op", "types", "grade"] if remedy == "redirect" else ["id", "op"]]
    for group, members in groups.items():
        row = [f"`{group}`", "<br>".join(dict.fromkeys(member["description"] for member in members))]
        if remedy == "redirect":
            types = {name for member in members for name in member["options"].get("dtype", [])}
            row.append(" ".join(name for name in TYPES if name in types))
            row.append(", ".join(sorted({member["grade"] for member in members})))
        rows.append(row)
    return rows


def replacement_rows(replacements: list[Entry]) -> Rows:
    rows = [["replacement", "what it does", "options", "arguments"]]
    for entry in replacements:
        options = [f"`{name}`: {' '.join(values)}" for name, values in entry["options"].items()]
        arguments = entry["arguments"] + [f"[{name}]" for name in entry["optional_arguments"]]
        rows.append(
            [f"`{entry['name']}`", entry["summary"], "<br>".join(options), " ".join(f"`{a}`" for a in arguments)]
        )
    return rows


def release_rows() -> Rows:
    evidence = tomllib.loads((CORPUS / "evidence.toml").read_text())
    rows = [["release", "redirected", "rewritten", "allowed", "no remedy", "evidence"]]
    for release in releases_in():
        counts = Counter(kernel["remedy"] for kernel in release.kernels())
        kind = next((kind for kind, releases in evidence.items() if str(release) in releases), "scanned")
        rows.append([str(release), *(str(counts[remedy]) for remedy in (*FIXED, "none")), kind])
    return rows


def markdown(rows: Rows) -> str:
    lines = [f"| {' | '.join(row)} |\n" for row in rows]
    return "".join([lines[0], "|---" * len(rows[0]) + "|\n", *lines[1:]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a table is out of date")
    add_command_option(parser)
    options = parser.parse_args()
    database = json.loads(output_of(options.command, "db", "list", "--json"))
    tables = {remedy: signature_rows(database["signatures"], remedy) for remedy in ("redirect", "rewrite", "report")}
    tables["replacements"] = replacement_rows(database["replacements"])
    tables["releases"] = release_rows()
    for name in PAGES:
        page = (ROOT / name).read_text()
        current, count = TABLE.subn(lambda found: f"{found[1]}\n{markdown(tables[found[2]])}\n{found[3]}", page)
        if not count:
            sys.exit(f"{name} has no marks for the tables")
        if not options.check:
            (ROOT / name).write_text(current)
        elif current != page:
            sys.exit(f"{name} is out of date: run python3 scripts/coverage.py")


if __name__ == "__main__":
    main()
