"""Whole models in fresh processes."""

import re
import tempfile
import unittest

from harness import PRELOAD, STRICT, answer, require, run, run_all, summary

EXAMPLE = "examples/train.py"


def parse(result):
    digest, first, last, xla = re.search(r"weights (\w+)  loss (\S+) -> (\S+)  xla (\w+)", result.stdout).groups()
    return digest, float(first), float(last), xla == "True"


class Training(unittest.TestCase):
    def check(self, arguments, with_xla, remedies):
        require("tensorflow")
        results = run_all([(arguments, PRELOAD)] * 10 + [(arguments, {})] * 4)
        fixed, baseline = [parse(r) for r in results[:10]], [parse(r) for r in results[10:]]
        print(f"fixed {set(fixed)}\nbaseline {baseline}\n{summary(results[0])}")
        self.assertEqual(len(set(fixed)), 1)
        self.assertGreater(len({digest for digest, *_ in baseline}), 1)
        digest, first, last, xla = fixed[0]
        self.assertEqual(xla, with_xla)
        self.assertLess(last, first / 2)
        self.assertAlmostEqual(last, baseline[0][2], delta=0.05 * last)
        self.assertIn("every kernel was deterministic", summary(results[0]))
        for remedy in remedies:
            self.assertIn(remedy, summary(results[0]))
        return digest

    def test_on_tensorflows_own_kernels(self):
        remedies = ["tf.unsorted_segment", "tf.bias_grad", "tf.cross_entropy", "cudnn.convolution", "cudnn.max_pool"]
        digest = self.check([EXAMPLE, "--no-xla"], False, remedies)
        greedy = run([EXAMPLE, "--no-xla"], {**PRELOAD, "TF_FORCE_GPU_ALLOW_GROWTH": "false"})
        self.assertEqual(parse(greedy)[0], digest)
        self.assertNotIn("short of scratch", summary(greedy))

    def test_with_keras_default_xla(self):
        self.check([EXAMPLE], True, ["added --xla_gpu_deterministic_ops"])


class Models(unittest.TestCase):
    """Weights repeat in strict mode, and after a resume."""

    def test_with_convolutions(self):
        self.check("MobileNet", "U-Net")

    def test_without_convolutions(self):
        self.check("Transformer", "LSTM", "embedding")

    def check(self, *names):
        require("tensorflow")
        cases = [(name, policy) for name in names for policy in ("float32", "mixed_float16")]
        with tempfile.TemporaryDirectory() as folder:
            jobs = []
            for number, case in enumerate(cases):
                job = ["tests/frameworks/train_model.py", *case]
                jobs += [([*job, f"{folder}/{number}.npz"], STRICT), (job, STRICT), (job, {}), (job, {})]
            answers = map(answer, run_all(jobs))
        for case in cases:
            with self.subTest(case):
                resumed, whole, baseline, baseline_again = (next(answers) for _ in range(4))
                print(case, whole, "baseline", baseline["weights"], baseline_again["weights"])
                self.assertEqual(resumed["weights"], whole["weights"])
                self.assertNotEqual(baseline["weights"], baseline_again["weights"])
                self.assertLess(whole["losses"][-1], whole["losses"][0])
                self.assertAlmostEqual(whole["losses"][0], baseline["losses"][0], delta=0.02 * baseline["losses"][0])
