"""Tuners in Python, pins and `detshim tune`, with a stand-in for Triton and the fake driver."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["DETSHIM_BUILD"])
CONTEXT = """
import ctypes, os, sys
driver = ctypes.CDLL("libcuda.so.1")
driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)
import triton
"""
TUNED = """
from triton.runtime.autotuner import *
def kernel(width, block, warmup, grid):
    if block == 8:
        raise OutOfResources
    return block
tuner = Autotuner(kernel, [config(2, 4), config(8, 4), config(3, 32), config(4, 32)])
print(*(tuner.run(int(width), warmup=False, grid=(1000,)) for width in os.environ.get("WIDTHS", "8").split()))
sys.exit(int(os.environ.get("STATUS", 0)))
"""


class Python(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.lock = self.folder / "detshim.lock"

    def job(self, script=TUNED, words=("run",), status=0, around=(), **settings):
        paths = f"{Path(__file__).resolve().parent}/python_packages:{self.folder}"
        env = {"PYTHONPATH": paths, "LD_LIBRARY_PATH": str(BUILD / "tests/hooks/fakes"), "FAKE_QUIET": "1"}
        result = subprocess.run(
            [BUILD / "detshim", *words, "--", *around, sys.executable, "-B", "-c", CONTEXT + script],
            env={**os.environ, **env, "DETSHIM_CACHE": "off", "FASTEST": "3", **settings},
            cwd=self.folder,
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(result.returncode, status, result.stderr)
        self.summary = result.stderr
        return result.stdout

    def tune(self, **settings):
        return self.job(words=["tune"], **settings)

    def replay(self, **settings):
        return self.job(words=["run", "--lock", "detshim.lock", "--mode", "strict"], **settings)

    def test_the_clock_decides_nothing(self):
        for fastest in "34":
            self.assertEqual(self.job(FASTEST=fastest), "2\n")
            self.assertIn("triton.choice: chosen by rule", self.summary)
            for setting in ({"DETSHIM_DISABLE": "triton"}, {"DETSHIM_MODE": "off"}, {"DETSHIM_MODE": "audit"}):
                self.assertEqual(self.job(FASTEST=fastest, **setting), "timed\n" * 4 + f"{fastest}\n")

    def test_a_changed_interface_is_left_alone_and_reported(self):
        self.assertEqual(self.job(CHANGED="1"), "timed\n" * 4 + "3\n")
        self.assertRegex(self.summary, "NOT FIXED .*Autotuner.prune_configs is not as detshim knows it")

    def test_a_recorded_winner_is_replayed_without_timing(self):
        self.assertEqual(self.tune(FASTEST="4"), "timed\n" * 4 + "4\n")
        self.assertEqual([path.name for path in self.folder.iterdir()], ["detshim.lock"])
        self.assertEqual(self.replay(DETSHIM_REPORT="report.json"), "4\n")
        self.assertIn("from the lock file", self.summary)
        self.assertRegex(json.loads((self.folder / "report.json").read_text())["setup"]["lock"], "^[0-9a-f]{16}$")

    def test_a_missing_or_stale_line_falls_back_and_is_counted(self):
        self.tune()
        self.assertEqual(self.replay(WIDTHS="8 9 10"), "3 2 2\n")
        self.assertRegex(self.summary, "2  triton.choice: chosen by rule, as the lock file has no winner")
        self.assertEqual(self.replay(SOURCE="edited"), "2\n")
        self.lock.write_text(self.lock.read_text().replace("block=3", "block=9"))
        self.assertEqual(self.replay(), "2\n")
        self.assertIn("winner is not a candidate", self.summary)
        self.tune(FASTEST="4")
        self.assertEqual(self.replay(), "4\n")

    def test_recording_again_keeps_what_there_is_even_if_the_job_fails(self):
        self.tune()
        self.tune(FASTEST="4", WIDTHS="8 9", STATUS="5", status=5)
        self.assertEqual(self.replay(WIDTHS="8 9"), "3 4\n")

    def test_ranks_merge_and_the_lowest_wins(self):
        ranks = 'RANK=10 FASTEST=3 WIDTHS="8 9" "$@" & RANK=2 FASTEST=4 "$@"; wait'
        self.tune(around=["sh", "-c", ranks, "sh"], WORLD_SIZE="11")
        self.assertEqual(self.replay(WIDTHS="8 9"), "4 3\n")

    def test_a_damaged_file_stops_the_job_and_is_kept(self):
        self.lock.write_text(text := "detshim-lock 1\n[GPU]\ntriton kernel 12\n")
        for run in (self.tune, self.replay):
            self.assertEqual(run(status=125), "")
            self.assertIn("detshim.lock:3: expected a tuner", self.summary)
        self.assertEqual(self.lock.read_text(), text)

    def test_a_pin_is_set_and_shown_only_where_its_package_is_imported(self):
        (self.folder / "mamba_ssm.py").write_text("import os; print(os.environ.get('MAMBA_DETERMINISTIC'))")
        self.assertEqual(self.job("import mamba_ssm"), "1\n")
        self.assertIn("mamba: set MAMBA_DETERMINISTIC=1", self.summary)
        self.assertEqual(self.job("import mamba_ssm", MAMBA_DETERMINISTIC="0"), "0\n")
        self.assertEqual(self.job("import mamba_ssm", DETSHIM_DISABLE="mamba"), "None\n")
        self.assertEqual(self.job("print(os.environ.get('MAMBA_DETERMINISTIC'))"), "None\n")
        self.assertNotIn("mamba", self.summary)


if __name__ == "__main__":
    unittest.main()
