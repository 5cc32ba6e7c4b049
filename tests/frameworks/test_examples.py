"""The examples of docs/training.md. A control is a copy of an example with one piece of the page's advice undone."""

import os
import re
import shutil
import subprocess
import tempfile
import textwrap
import unittest
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from harness import PYTHON, ROOT, STRICT, require, run, run_all, summary

EXAMPLES = ROOT / "examples"
NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
# An epoch has 8 steps, and every fourth is saved. So these resume in the first epoch, at its end, and in the second.
STOPS = (6, 9, 13)

SHARED_GENERATOR = ("job.py", "np.random.default_rng([AUGMENT, self.seed, epoch, index])", "np.random")
EPOCH_FROM_ITS_START = ("job.py", "[done:]", "")
WORKERS_TRANSFORM = (
    "train_pytorch.py",
    "with torch.random.fork_rng(devices=[]):\n            torch.default_generator.manual_seed(hash((self.seed, *key)))",
    "if True:",
)


@cache
def interpreter_with(packages):
    probe = f"import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, {packages})))"
    # Debian's packages are for its own interpreter.
    for python in (PYTHON, "/usr/bin/python3"):
        if shutil.which(python) and subprocess.run([python, "-c", probe], check=False).returncode == 0:
            return python
    raise unittest.SkipTest(f"no interpreter has {', '.join(packages)}")


def weights(result):
    return re.search(r"^weights (\w+)  on (\w+)$", result.stdout, re.MULTILINE).groups()


def side_by_side(function, edits):
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(zip(edits, pool.map(function, edits), strict=True))


class Page(unittest.TestCase):
    def test_each_snippet_is_part_of_the_example_that_it_names(self):
        blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/training.md").read_text(), re.DOTALL)
        self.assertTrue(blocks)
        for block in blocks:
            name, snippet = re.fullmatch(r"# (examples/\S+)\n(.*)", block, re.DOTALL).groups()
            source = "\n" + (ROOT / name).read_text()
            for piece in re.split(r"^ *\.\.\.\n", snippet, flags=re.MULTILINE):
                forms = ["\n" + textwrap.indent(piece, " " * depth) for depth in range(0, 20, 4)]
                self.assertTrue(any(form in source for form in forms), f"{name} lacks:\n{piece}")


class Example(unittest.TestCase):
    def folder(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    def job(self, *options, examples=EXAMPLES):
        return [examples / self.script, *map(str, options)], self.env, 0, (), self.python

    def stopped_at(self, stops, examples=EXAMPLES):
        folder = self.folder() / "checkpoints"
        for stop in stops:
            stopped = run(*self.job("--checkpoints", folder, "--stop", stop, examples=examples))
            self.assertIn(f"stopped after step {stop}", stopped.stdout)
        return folder

    def resumed(self, folder, examples=EXAMPLES):
        # A run that started afresh would stop at step 1, and print no hash.
        return weights(run(*self.job("--checkpoints", folder, "--stop", 1, examples=examples)))


class OnCpu:
    env = NO_GPU
    packages: tuple
    script: str
    unseeded: tuple  # an edit after which fresh runs differ
    forgetful: tuple  # edits that only change what a resumed run restores
    stateful: tuple  # edits that leave state out of the checkpoint

    @classmethod
    def setUpClass(cls):
        cls.python = interpreter_with((*cls.packages, "numpy"))
        cls.expected = weights(run([EXAMPLES / cls.script], cls.env, program=cls.python))

    def edited(self, name, old, new):
        examples = shutil.copytree(EXAMPLES, self.folder() / "examples", ignore=shutil.ignore_patterns("__pycache__"))
        source = (examples / name).read_text()
        self.assertEqual(source.count(old), 1, old)
        (examples / name).write_text(source.replace(old, new))
        return examples

    def test_the_hash_follows_the_seed_and_not_the_workers(self):
        options = [("--workers", 0), ("--workers", 3), ("--seed", 1)]
        *same, other = map(weights, run_all([self.job(*words) for words in options]))
        print(self.python, self.script, self.expected)
        self.assertEqual(self.expected[1], "cpu")
        self.assertEqual(set(same), {self.expected})
        self.assertNotEqual(other, self.expected)

    def test_without_the_seed_runs_differ(self):
        first, second = map(weights, run_all([self.job(examples=self.edited(*self.unseeded))] * 2))
        self.assertNotEqual(first, second)

    def test_a_run_that_is_stopped_three_times_ends_with_the_same_bits(self):
        self.assertEqual(self.resumed(self.stopped_at(STOPS)), self.expected)

    def test_a_resumed_run_that_restores_less_differs(self):
        saved = self.stopped_at(STOPS[-1:])

        def resumed_with(edit):
            return self.resumed(shutil.copytree(saved, self.folder() / "copy"), self.edited(*edit))

        for edit, resumed in side_by_side(resumed_with, self.forgetful):
            self.assertNotEqual(resumed, self.expected, edit)

    def test_with_state_that_is_not_saved_fresh_runs_repeat_and_a_resumed_run_differs(self):
        def runs_with(edit):
            examples = self.edited(*edit)
            fresh = [weights(run(*self.job(examples=examples))) for _ in range(2)]
            return *fresh, self.resumed(self.stopped_at(STOPS[-1:], examples), examples)

        for edit, (first, second, resumed) in side_by_side(runs_with, self.stateful):
            self.assertEqual(first, second, edit)
            self.assertNotEqual(first, resumed, edit)


class PyTorch(OnCpu, Example):
    packages, script = ("torch",), "train_pytorch.py"
    unseeded = (script, "torch.manual_seed(options.seed)", "torch.seed()")
    forgetful = (
        (script, 'restore_generators(state["generators"])', "pass"),
        (script, '"optimizer": optimizer, ', ""),
        (script, ', "schedule": schedule', ""),
        EPOCH_FROM_ITS_START,
    )
    stateful = ((script, "generator=torch.Generator(),", ""), WORKERS_TRANSFORM)


class Transformers(OnCpu, Example):
    packages, script = ("torch", "transformers", "accelerate"), "train_transformers.py"
    unseeded = (script, "transformers.set_seed(options.seed)", "")
    forgetful = ((script, "seed=options.seed,", "seed=options.seed, ignore_data_skip=True,"),)
    stateful = (
        SHARED_GENERATOR,
        (script, "seed=options.seed,", "seed=options.seed, dataloader_persistent_workers=True,"),
        (script, "seed=options.seed,", "seed=options.seed, save_only_model=True,"),
    )


class Lightning(OnCpu, Example):
    packages, script = ("torch", "lightning"), "train_lightning.py"
    unseeded = (script, "lightning.seed_everything(options.seed, workers=True)", "")
    forgetful = ((script, "[KeepGenerators()]", "[]"), EPOCH_FROM_ITS_START)
    stateful = (SHARED_GENERATOR,)


class Jax(OnCpu, Example):
    packages, script = ("jax", "optax", "orbax"), "train_jax.py"
    unseeded = SHARED_GENERATOR
    forgetful = (EPOCH_FROM_ITS_START,)
    stateful = ((script, "jax.random.fold_in(dropout_key, step)", "(dropout_key := jax.random.split(dropout_key)[0])"),)


class OnGpu(Example):
    python, env = PYTHON, STRICT

    def check(self, example, remedy):
        for package in example.packages:
            require(package)
        self.script = example.script
        results = run_all([self.job()] * 3 + [([EXAMPLES / self.script], {})] * 3)
        fixed, baseline = set(map(weights, results[:3])), set(map(weights, results[3:]))
        print(f"fixed {fixed}\nbaseline {baseline}\n{summary(results[0])}")
        self.assertNotIn("cpu", {device for _, device in fixed | baseline})
        self.assertGreater(len(baseline), 1)
        self.assertEqual(fixed, {self.resumed(self.stopped_at(STOPS))})
        self.assertIn("every kernel was deterministic", summary(results[0]))
        self.assertRegex(summary(results[0]), remedy)

    # Some releases run index_add on scatter_add's kernels.
    SUM = r"torch\.(index|scatter)_add"

    def test_pytorch(self):
        self.check(PyTorch, self.SUM)

    def test_transformers(self):
        self.check(Transformers, self.SUM)

    def test_lightning(self):
        self.check(Lightning, self.SUM)

    def test_jax(self):
        self.check(Jax, "added --xla_gpu_deterministic_ops")
