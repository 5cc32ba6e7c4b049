"""The rewriter on CuPy, Triton and XLA, in strict mode."""

import tempfile
import unittest

from harness import STRICT, TOLERANCE, answer, hashes, require, run_all, summary, varying_in

FLAG = {**STRICT, "DETSHIM_XLA": "flag"}
LIMITS = {**TOLERANCE, "exact": 0, "training": 0.8}


class Rewriter(unittest.TestCase):
    def check(self, framework, job, settings, processes=2, remedy="rewritten"):
        require(framework)
        arguments = ["tests/frameworks/rewriter_jobs.py", job]
        with tempfile.TemporaryDirectory() as folder:
            results = run_all([(arguments, {**settings, "DETSHIM_CACHE": folder})] * processes + [(arguments, {})] * 2)
        fixed, baseline = [answer(r) for r in results[:processes]], [answer(r) for r in results[processes:]]
        varying = varying_in(baseline)
        print(f"{job}: baseline varies in {len(varying)} of {len(baseline[0])}\n{summary(results[0])}")
        self.assertGreater(len(varying), len(baseline[0]) // 2)
        self.assertIn(remedy, summary(results[0]))
        for name, case in fixed[0].items():
            with self.subTest(name):
                self.assertEqual(len(hashes(fixed, name)), 1)
                self.assertLessEqual(case["error"], LIMITS[case["dtype"]])
                if case["dtype"] == "training":
                    self.assertAlmostEqual(case["error"], baseline[0][name]["error"], delta=0.02)

    def test_cupy(self):
        self.check("cupy", "cupy", STRICT)

    def test_triton(self):
        self.check("triton", "triton", STRICT)

    def test_jax_sums_and_assignments(self):
        self.check("jax", "jax", STRICT)

    def test_jax_training(self):
        self.check("jax", "jax_training", STRICT, 10)

    def test_keras_default_fit(self):
        self.check("tensorflow", "keras_training", STRICT, 10)

    def test_jax_training_under_xlas_flag(self):
        self.check("jax", "jax_training", FLAG, 10, "xla: added")

    def test_keras_default_fit_under_xlas_flag(self):
        self.check("tensorflow", "keras_training", FLAG, 10, "xla: added")
