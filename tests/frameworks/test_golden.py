"""Each op, type and rewriter case gives the bits that are pinned in tests/golden."""

import unittest
from contextlib import suppress

from golden_files import GOLDEN, newest, read
from golden_suites import SUITES, file_name, start
from harness import PRELOAD

ADVICE = "If that is meant, pin the new bits with record_golden.py, and name them in CHANGELOG.md."


def pinned(suite):
    path = GOLDEN / file_name(suite)
    if not path.exists():
        raise unittest.SkipTest(f"nothing is pinned for this GPU and these releases: {path.name}")
    return {label: pin.digest for label, pin in newest(read(path)).items()}


class Golden(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        suites = []
        for suite in SUITES:
            with suppress(unittest.SkipTest):
                pinned(suite)
                suites.append(suite)
        cls.running = start(suites, PRELOAD["LD_PRELOAD"])

    def check(self, suite):
        pins = pinned(suite)
        found = self.running[suite]()
        self.assertTrue(found)
        changes = [
            f"{label}: pinned {pins.get(label, 'nothing')}, found {found.get(label, 'no such case')}"
            for label in sorted(pins | found)
            if pins.get(label) != found.get(label)
        ]
        if changes:
            self.fail("\n".join([f"{len(changes)} of {len(found)} differ. {ADVICE}", *changes]))


for name in SUITES:
    setattr(Golden, f"test_{name}", lambda self, suite=name: self.check(suite))
