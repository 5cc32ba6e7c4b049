"""Strict mode, audit mode, reports and verification on the real frameworks."""

import json
import tempfile
import unittest
from pathlib import Path

from harness import PRELOAD, require, run, summary

STOPPED = 86


def audit(job, mode, status=0, **more):
    """The job's output and its report."""
    require(job.split("_")[0])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.json"
        settings = {**PRELOAD, "DETSHIM_MODE": mode, "DETSHIM_REPORT": str(path), **more}
        result = run(["tests/frameworks/audit_jobs.py", job], settings, status)
        print(summary(result))
        return result, json.loads(path.read_text())


def subjects(report, *remedies):
    return [kernel["subject"] for kernel in report["kernels"] if kernel["remedy"] in remedies]


class Audit(unittest.TestCase):
    def check_strict(self, job, culprit):
        # The rewriter would leave no op to stop at.
        result, report = audit(job, "strict", STOPPED, DETSHIM_DISABLE="rewrite")
        self.assertIn("ordinary", result.stdout)
        self.assertEqual(report["state"], "stopped")
        (left,) = subjects(report, "not_fixed", "suspect", "unexamined")
        self.assertEqual(left, culprit)
        self.assertTrue(subjects(report, "clean"))
        self.assertLessEqual({"cpu", "database", "library libcuda"}, set(report["setup"]))
        self.assertTrue(any(key.startswith("gpu ") for key in report["setup"]))
        print(report["setup"])

    def test_tensorflow(self):
        self.check_strict("tensorflow", "cub.histogram")

    def test_tensorflow_without_cudnn(self):
        self.check_strict("tensorflow_without_cudnn", "cub.histogram")

    def test_pytorch(self):
        self.check_strict("torch", "at::native::index_elementwise_kernel")

    def test_jax_passes_strict_mode(self):
        self.assertTrue(audit("jax", "strict")[1]["deterministic"])

    def test_audit_mode_leaves_xla_alone_and_finds_its_scatter(self):
        report = audit("jax", "audit")[1]
        self.assertTrue(any("scatter" in subject for subject in subjects(report, "not_fixed")))
        self.assertEqual(subjects(report, "unexamined"), [])


class Verify(unittest.TestCase):
    def test_every_redirect_agrees_with_tensorflows_kernel(self):
        require("tensorflow")
        job = ["tests/frameworks/tf_cases.py", "segments", "cross_entropy", "bias", "edges"]
        text = summary(run(job, {**PRELOAD, "DETSHIM_VERIFY": "1"}))
        print(text)
        self.assertNotIn("MISMATCH", text)
        for family in ("unsorted_segment", "sorted_segment", "cross_entropy", "bias_grad"):
            self.assertRegex(text, rf"verified +\d+  tf\.{family}")
