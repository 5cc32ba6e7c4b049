"""detshim check and detshim hunt on the real frameworks."""

import json
import unittest
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

from harness import BUILD, PRELOAD, require, run, run_all

JOBS = "tests/frameworks/inspected_jobs.py"
# The job's own line, and not that of the guilty op which follows it.
PLANTED = {"atomic": ("index_add(", "segment_sum(", ".add("), "race": ("scatter(", "update(", ".set(")}
PLANTED["cumsum"] = ("cumsum(",)


def inspect(command, job, status, **env):
    result = run([JOBS, *job], env, status, launcher=[BUILD / "detshim", *command, "--json", "--"])
    return json.loads(result.stdout)


def source_of(find):
    path, number = find["python_line"].rsplit(":", 1)
    with open(path) as file:
        return file.readlines()[int(number) - 1]


class Inspection:
    """What each framework has to pass. Its jobs run side by side."""

    framework: str
    guilty: dict  # for each job: parts of the kernel's name and of the op's
    innocent: dict  # for each job: the mode

    def each(self, names, command, status, **env):
        require(self.framework)
        with ThreadPoolExecutor() as pool:
            runs = {name: pool.submit(inspect, command(name), [self.framework, name], status, **env) for name in names}
        return runs.items()

    def test_an_unseeded_shuffle_is_named(self):
        require(self.framework)
        answer = inspect(["check"], [self.framework, "shuffle"], 1)
        print(answer["cause"])
        self.assertEqual(answer["cause"]["kind"], "data")
        # Each job is one whole epoch.
        self.assertEqual(answer["cause"]["detail"], "order")
        self.assertIn("shuffle", answer["cause"]["advice"])

    def test_the_guilty_kernel_is_named_first(self):
        for name, result in self.each(self.guilty, lambda _: ["check"], 1):
            with self.subTest(name):
                kernel, op = self.guilty[name]
                self.assertEqual(result.result()["cause"]["kind"], "kernel", result.result())
                first, *later = result.result()["finds"]
                print(name, {key: str(value)[:120] for key, value in first.items()})
                self.assertIn(kernel, first["kernel"])
                self.assertIn(op, first["op"] or "")
                self.assertTrue(first["remedy"])
                self.assertGreater(first["values"], 0)
                self.assertEqual(first["largest_difference"] > 0.1, name == "race")
                self.assertTrue(any(call in source_of(first) for call in PLANTED[name]), first["python_line"])
                self.assertTrue(later)

    def test_deterministic_jobs_are_identical(self):
        for name, result in self.each(self.innocent, lambda name: ["check", "--mode", self.innocent[name]], 0):
            with self.subTest(name):
                print(name, result.result())
                self.assertGreater(result.result()["results"], 0)

    def test_a_hunt_finds_nothing_in_deterministic_jobs(self):
        for name, result in self.each(self.innocent, lambda name: ["hunt", "--mode", self.innocent[name]], 0):
            with self.subTest(name):
                print(name, result.result())
                self.assertGreater(result.result()["replayed"], 0)
                reasons = {kernel["reason"] for kernel in result.result()["skipped"]}
                self.assertTrue(name != "graph" or "a graph was being captured" in reasons)

    def check_result_after_a_hunt(self, name, variable, *values):
        require(self.framework)
        job, hunt = [JOBS, self.framework, name], [BUILD / "detshim", "hunt", "--mode", "fix", "--"]
        expected = run(job, PRELOAD).stdout
        self.assertTrue(expected)
        for result in run_all([(job, {variable: value}, 0, hunt) for value in values]):
            self.assertIn(expected, result.stderr)


class PyTorch(Inspection, unittest.TestCase):
    framework = "torch"
    guilty: ClassVar = {
        "atomic": ("indexFuncLargeIndex", "aten::index_add"),
        "race": ("scatter_gather_elementwise_kernel", "aten::scatter"),
        "cumsum": ("DeviceScanKernel", "aten::cumsum"),
    }
    innocent = dict.fromkeys(["workers", "convolutions", "sorting", "graph"], "audit")

    def test_an_unseeded_gpu_generator_is_named(self):
        require("torch")
        cause = inspect(["check"], ["torch", "dropout"], 1)["cause"]
        self.assertRegex(cause["text"], "the seed of .*dropout")
        self.assertEqual(cause["detail"], "seed")

    def test_unseeded_weights_are_told_from_unseeded_augmentation(self):
        details = {"weights": "initial_values", "augmentation": "batches"}
        for name, result in self.each(details, lambda _: ["check", "--mode=audit"], 1):
            self.assertEqual(result.result()["cause"]["detail"], details[name], result.result())

    def test_timed_convolutions_are_named_with_the_pair(self):
        require("torch")
        cause = inspect(["check", "--mode=audit", "-n", "20"], ["torch", "benchmark"], 1)["cause"]
        print(cause)
        self.assertEqual(cause["kind"], "kernel_choice")
        self.assertEqual(len(set(cause["kernels"]) - {"no other kernel"}), 2)

    def test_a_hunted_job_keeps_its_result(self):
        allocators = ("backend:native", "expandable_segments:True", "backend:cudaMallocAsync")
        self.check_result_after_a_hunt("convolutions", "PYTORCH_CUDA_ALLOC_CONF", *allocators)


class Jax(Inspection, unittest.TestCase):
    framework = "jax"
    guilty: ClassVar = {"atomic": ("scatter", ""), "race": ("scatter", "")}
    innocent: ClassVar = {"training": "audit", "sorting": "audit", "products": "fix"}


class TensorFlow(Inspection, unittest.TestCase):
    framework = "tensorflow"
    guilty: ClassVar = {"atomic": ("UnsortedSegmentCustomKernel", ""), "race": ("ScatterNdOpKernel", "")}
    innocent: ClassVar = {"dense": "audit", "branches": "audit", "convolutions": "fix"}

    def test_a_hunted_job_that_holds_all_memory_keeps_its_result(self):
        self.check_result_after_a_hunt("convolutions", "TF_FORCE_GPU_ALLOW_GROWTH", "false")


class CuPy(unittest.TestCase):
    def test_a_replay_undoes_a_modules_variables_and_skips_host_memory(self):
        require("cupy")
        answer = inspect(["hunt"], ["cupy", "counters"], 0)
        self.assertEqual([kernel["symbol"] for kernel in answer["skipped"]], ["in_managed", "in_pinned"])
        self.assertEqual(answer["replayed"], 1)

    def test_a_race_of_plain_stores_is_found_and_has_no_remedy(self):
        require("cupy")
        (find,) = inspect(["hunt"], ["cupy", "race"], 1)["finds"]
        self.assertEqual((find["symbol"], find["remedy"]), ("last_wins", None))
