"""Pins the bits that a library gives on this GPU. What the folder already holds is kept."""

import argparse
import sys
import unittest
from pathlib import Path

from golden_files import GOLDEN, add_pins, number
from golden_suites import SUITES, VARIES, file_name, start


def record(path, release, hashes):
    added = add_pins(path, release, {label: digest for label, digest in hashes.items() if digest != VARIES})
    print(f"{path.name}: {len(added)} of {len(hashes)} hashes are new")
    if varying := [label for label, digest in hashes.items() if digest == VARIES]:
        raise ValueError(f"these vary, and are not pinned: {varying}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="a libdetshim.so")
    parser.add_argument("release", help="that library's, such as 0.5.1")
    parser.add_argument("--into", type=Path, default=GOLDEN, metavar="FOLDER", help="default: tests/golden")
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES), help="default: all that can run")
    options = parser.parse_args()
    # The loader would only warn, and the bits would be baseline's.
    if not options.library.is_file():
        parser.error(f"there is no {options.library}")
    try:
        number(options.release)
    except ValueError:
        parser.error(f"{options.release} is not a release's number")

    paths = {}
    for name in options.suites:
        try:
            paths[name] = options.into / file_name(name)
        except unittest.SkipTest as why:
            print(f"{name}: skipped: {why}")
    options.into.mkdir(parents=True, exist_ok=True)
    has_failed = not paths
    for name, wait in start(paths, options.library.resolve()).items():
        try:
            record(paths[name], options.release, wait())
        except (AssertionError, OSError, ValueError) as error:
            print(f"{name}: FAILED: {error}")
            has_failed = True
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
