"""No pinned hash changes unless the changelog names it. This needs no GPU."""

import tempfile
import unittest
from pathlib import Path

from golden_files import GOLDEN, add_pins, broken_seals, newest, pin_files, read, unnamed_changes
from golden_suites import VARIES, one_hash_for_each_label, op_and_type
from harness import ROOT

HALF, FLOAT = "torch.scans: cumsum float16", "torch.scans: cumsum float32"


class Pins(unittest.TestCase):
    def setUp(self):
        self.assertTrue(pin_files(GOLDEN), "nothing is pinned: run record_golden.py")

    def test_none_was_edited_or_removed(self):
        self.assertEqual(broken_seals(GOLDEN), [])

    def test_the_changelog_names_each_change(self):
        self.assertEqual(unnamed_changes(GOLDEN, (ROOT / "CHANGELOG.md").read_text()), [])


class Rules(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.path = self.folder / "suite.txt"
        add_pins(self.path, "0.9.0", {HALF: "aa", FLOAT: "bb"})

    def test_a_change_must_be_named_in_the_row_of_its_release(self):
        self.assertEqual(
            add_pins(self.path, "0.10.0", {HALF: "cc", FLOAT: "bb", "new: case": "dd"}), [HALF, "new: case"]
        )
        self.assertEqual(newest(read(self.path))[HALF].digest, "cc")
        self.assertEqual(broken_seals(self.folder), [])
        for row in ("", "| 0.10.0 | none |", f"| 0.9.0 | `{HALF}` |", f"| 0.10.0 | `{FLOAT}`, `*` |"):
            self.assertEqual(unnamed_changes(self.folder, row), [f"0.10.0 `{HALF}`"])
        for name in (HALF, "torch.scans: *16"):
            self.assertEqual(unnamed_changes(self.folder, f"| 0.10.0 | 1 | 1 | `{name}` |"), [])

    def test_a_release_has_one_hash_for_a_label(self):
        with self.assertRaisesRegex(ValueError, "needs a release after"):
            add_pins(self.path, "0.9.0", {HALF: "cc"})

    def test_an_edit_breaks_the_seal(self):
        self.path.write_text(self.path.read_text().replace("aa", "cc"))
        self.assertEqual(broken_seals(self.folder), ["suite.txt 0.9.0"])

    def test_a_file_cannot_be_recorded_afresh(self):
        self.path.unlink()
        with self.assertRaisesRegex(ValueError, "edited or removed"):
            add_pins(self.path, "0.10.0", {HALF: "cc"})

    def test_a_label_covers_all_the_cases_of_an_op_and_type(self):
        self.assertEqual(
            op_and_type("pooling: adaptive avg [3, 4] strided torch.bfloat16 7", {}), "pooling: adaptive avg bfloat16"
        )
        hashes = [
            one_hash_for_each_label([(HALF, ["a", "a"]), (HALF, last)])[HALF] for last in (["b"], ["c"], ["b", "c"])
        ]
        self.assertNotEqual(hashes[0], hashes[1])
        self.assertEqual(hashes[2], VARIES)
