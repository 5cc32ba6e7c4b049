"""detshim sees every launch that CUPTI sees."""

import re
import unittest

from harness import BUILD, PRELOAD, answer, require, run, summary


class LaunchCount(unittest.TestCase):
    def check(self, framework):
        require(framework)
        if not (BUILD / "bench" / "libgpu_trace.so").exists():
            self.skipTest("the CUDA toolkit has no CUPTI")
        # With these remedies off, detshim launches nothing of its own.
        result = run(
            ["tests/frameworks/count_launches.py", str(BUILD), framework],
            {**PRELOAD, "DETSHIM_DISABLE": "tf,torch,cub,cudnn.attention,rewrite"},
        )
        cupti = answer(result)
        print(f"{framework}: CUPTI saw {cupti}\n{summary(result)}")
        # There can be more calls than kernels: cuDNN makes some that run nothing while it builds a plan.
        self.assertGreater(cupti["kernels"], 0)
        self.assertEqual(cupti["kernels from no call"], [])
        self.assertEqual(int(re.search(r"(\d+) launches seen", summary(result))[1]), cupti["calls"])
        return summary(result)

    def test_tensorflow(self):
        self.assertIn("added --xla_gpu_deterministic_ops", self.check("tensorflow"))

    def test_pytorch(self):
        self.check("torch")

    def test_jax(self):
        self.assertIn("added --xla_gpu_deterministic_ops", self.check("jax"))
