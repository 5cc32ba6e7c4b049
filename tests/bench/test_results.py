"""The benchmark's results file and the page that is made from it, with a stand-in for each program."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from harness import BUILD, ROOT

STAND_IN = Path(__file__).resolve().with_name("stand_in.py")


def module(name, *arguments, **env):
    ours = {key: value for key, value in os.environ.items() if not key.startswith(("DETSHIM_", "LD_PRELOAD"))}
    command = [sys.executable, "-m", f"bench.{name}", *arguments]
    return subprocess.run(command, cwd=ROOT, env=ours | env, capture_output=True, text=True, check=False)


class Results(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.build = Path(folder.name)
        self.file, self.page = self.build / "results.json", self.build / "page.md"
        (self.build / "bench").mkdir()
        (self.build / "libdetshim.so").symlink_to(BUILD / "libdetshim.so")
        programs = (f"bench/{name}" for name in ("rewritten", "small_scatters", "launch_overhead"))
        for name in ("detshim", "nvidia-smi", "other_python", *programs):
            (self.build / name).symlink_to(STAND_IN)

    def record(self, *arguments, status=0, **env):
        options = ("--python", STAND_IN, "--results", self.file, "--processes", "1")
        result = module("run", self.build, *options, *arguments, PATH=f"{self.build}:{os.environ['PATH']}", **env)
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def tables(self):
        return json.loads(self.file.read_text())["tables"]

    def requests(self, *arguments):
        """Each as its process, configuration and text."""
        log = self.build / "requests"
        self.record(*arguments, STAND_IN_LOG=str(log))
        return [json.loads(line) for line in log.read_text().splitlines()]

    def generate(self, *arguments):
        return module("page", "--results", self.file, "--page", self.page, *arguments)

    def test_the_committed_page_is_what_the_committed_results_give(self):
        result = module("page", "--check")
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_every_part_reaches_the_page_as_it_was_printed(self):
        other = self.build / "other_python"
        output = self.record(
            "--library",
            STAND_IN,
            "--tensorflow-python",
            other,
            "--newest-python",
            other,
            "--processes",
            "2",
            "--kernels",
        ).stdout
        self.assertEqual(len(self.tables()), 22)
        self.assertEqual(self.generate().stderr, "")
        page = self.page.read_text()
        printed = [line for line in output.splitlines() if line.startswith("|")]
        self.assertCountEqual(printed, [line for line in page.partition("## Slow")[2].splitlines() if line[:1] == "|"])
        for text in (
            "detshim 1.2.3 on an NVIDIA A1.",
            "| PyTorch's ops | 2 | 1.25 | 3.06 |",
            "**PyTorch's ops:** slow pytorch (3.06x).",
            "**XLA, by default:** sum 8 x 8 (2.04x); JAX step (2.04x).",
            "PyTorch 9.0, at 4.0 TB/s.",
            "JAX 9.0 with Flax 9.0, and TensorFlow 8.0.",
            "| fast convolutions | 2.0 | 1000.0 | 4000.0 | 510.0 | 0.51 |",
            "| fast attention | 1000 | 4000 | 510 | 0.51 | 0.13 |",
            "| slow attention | 1000 | throws | 3060 | 3.06 |  |",
            "| JAX step | 1000 | 2040 | 51000 | 2.040 ± 0.000 | 51.00 |",
            "| fast language-models | 1000 (1000 to 1000) | 1020 (1020 to 1020) | 1.020 ± 0.000 | 500 | 510 | 1.020 |",
            "| from a graph | 2.0 | 7.0 | 3.50 |",
            "| sum | 10.0 | 25.0 | 2.50 | 26.0 |",
        ):
            self.assertIn(text, page)
        self.assertEqual([row["own"] for row in self.tables()["start-up"]["rows"]], [0.02, 0.02])
        self.assertNotIn("does not measure attention", page)
        for text in (
            "MISSED  at most 50 ns added to a launch: 54 ns",
            "MISSED  PyTorch: at most 2x the baseline: slow pytorch",
            "met     PyTorch: no slower than the deterministic mode: every case",
            "met     each rewritten kernel at most 4x the baseline: 2.500x",
            "MISSED  each small scatter at most 3x the baseline: 3.500x",
            "met     attention: geometric mean at most 1.25x the baseline: 1.249x",
            "MISSED  each form of attention at most 1.6x the baseline: 3.060x",
            "met     language models: geometric mean at most 1.03x the baseline: 1.020x",
            "met     each language model's step at most 1.05x the baseline: 1.020x",
            "MISSED  the JAX step by default at most 1.15x the baseline: 2.040x",
            "met     no scatter slower than under XLA's flag: every case",
            "    detshim: kernel 510.0",
        ):
            self.assertIn(text, output)

    def test_a_part_replaces_its_own_tables_and_keeps_the_others(self):
        self.record("--part", "ops", "--part", "attention")
        self.record("--part", "attention", STAND_IN_SCALE="2")
        times = {key: [row["baseline"] for row in table["rows"]] for key, table in self.tables().items()}
        self.assertEqual((times["convolutions"], times["attention"]), ([1000, 1000], [2000, 2000]))

    def test_a_run_that_is_cut_short_keeps_its_whole_tables(self):
        self.record("--part", "ops", status=1, STAND_IN_FAILS_AT="slow tensorflow-others")
        self.assertEqual(list(self.tables()), ["tensorflow-sums"])

    def test_a_part_that_cannot_run_records_nothing(self):
        parts = ("--part", "xla", "--part", "rewritten", "--part", "scan")
        result = self.record(*parts, STAND_IN_LACKS="jax", STAND_IN_CARD="NVIDIA B2")
        self.assertIn("does not have jax", result.stdout)
        self.assertEqual(self.tables(), {})

    def test_xla_without_tensorflow_has_no_keras_step(self):
        output = self.record("--part", "xla", "--processes", "1", STAND_IN_LACKS="tensorflow").stdout
        self.assertIn("The Keras step is skipped", output)
        self.generate()
        self.assertIn("The JAX step is", self.page.read_text())
        self.assertNotRegex(self.page.read_text(), "Keras|TensorFlow")

    def test_xla_tunes_each_baseline_after_the_others_have_compiled(self):
        requests = self.requests("--part", "xla", "--processes", "2")
        names = [name for _, name, text in requests if text == "JAX step"]
        self.assertEqual(sorted(names[:3]), ["detshim", "detshim", "flag"])
        self.assertEqual(names[3:5], ["baseline"] * 2)

    def test_only_two_processes_hold_a_language_model_at_once(self):
        holders, traced, most = set(), set(), 0
        for process, _, request in self.requests("--part", "language-models", "--processes", "3"):
            verb = request.split()[0]
            if verb == "free":
                holders.remove(process)
            elif verb != "list":
                holders.add(process)
            if verb == "kernels":
                traced.add(process)
            self.assertFalse(verb == "step" and process in traced)
            most = max(most, len(holders))
        self.assertEqual(most, 2)
        self.assertEqual([len(row["detshim"]) for row in self.tables()["language-models"]["rows"]], [3, 3])

    def test_a_model_is_tuned_once_its_cache_is_filled_and_timed_once_all_are_tuned(self):
        requests = [text.split() for _, _, text in self.requests("--part", "tuners")]
        for model in ("fast", "slow"):
            self.assertEqual(
                [verb for verb, name, *_ in requests if name == model], ["compile"] + ["tune"] * 4 + ["kernels"] * 9
            )
        self.assertEqual([verb for verb, *_ in requests[-18:]], ["kernels"] * 18)

    def test_what_would_spoil_a_file_is_refused_before_any_timing(self):
        self.record("--part", "launches")
        before = self.file.read_text()
        for arguments, env, status, message in (
            ((), {"STAND_IN_VERSION": "2.0"}, 1, "detshim 1.2.3 on NVIDIA A1, and this is detshim 2.0 on NVIDIA A1"),
            ((), {"STAND_IN_CARD": "NVIDIA B2"}, 1, "and this is detshim 1.2.3 on NVIDIA B2"),
            (("--only", "fast"), {}, 2, "cannot go with --only"),
            (("--results", self.build / "missing/results.json"), {}, 1, "cannot write"),
        ):
            with self.subTest(message):
                result = self.record("--part", "ops", *arguments, status=status, **env)
                self.assertIn(message, result.stderr)
                self.assertEqual((result.stdout, self.file.read_text()), ("", before))

    def test_another_kind_of_file_is_left_alone(self):
        for text in ("notes", "[]", "{}"):
            self.file.write_text(text)
            self.assertIn("is not a results file", self.record("--part", "launches", status=1).stderr)
            self.assertEqual(self.file.read_text(), text)

    def test_only_prints_the_rows_that_match(self):
        output = module("run", self.build, "--python", STAND_IN, "--only", "fast conv").stdout
        names = [line.split(" | ")[0] for line in output.splitlines() if line.startswith(("| fast", "| slow"))]
        self.assertEqual(names, ["| fast convolutions"])

    def test_a_part_is_on_the_page_only_with_results_and_check_notices_new_ones(self):
        self.record("--part", "rewritten")
        self.generate()
        self.assertEqual(self.generate("--check").returncode, 0)
        self.record("--part", "launches")
        self.assertIn("Run: python3 -m bench.page", self.generate("--check").stderr)
        headings = [line[3:] for line in self.page.read_text().splitlines() if line.startswith("## ")]
        self.assertEqual(headings, ["Slow cases", "Rewritten kernels", "Method"])
