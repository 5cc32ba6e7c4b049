"""Attention's gradient on Hopper: one result, whatever the scratch, the stream or a capture, and the right one."""

import unittest

from harness import STRICT, answer, hashes, require, run, run_all, summary, varying_in


class Attention(unittest.TestCase):
    def setUp(self):
        require("torch")
        if run(["-c", "import torch; print(torch.cuda.get_device_capability()[0])"], {}).stdout.strip() != "9":
            self.skipTest("this GPU is not a Hopper")

    def check(self, group, remedy):
        settings = [{}, STRICT, {**STRICT, "DETSHIM_SCRATCH": "0" if group != "ordered" else "96M"}]
        results = run_all([(["tests/frameworks/attention_jobs.py", group], env) for env in settings])
        baseline, *fixed = map(answer, results)
        varying = varying_in([baseline])
        print(f"{group}: baseline varies in {len(varying)} of {len(baseline)} cases\n{summary(results[1])}")
        # Under a causal mask, blocks often arrive in one order.
        self.assertGreater(len(varying), len(baseline) / 4)
        for name, case in fixed[0].items():
            with self.subTest(name):
                self.assertEqual(len(hashes(fixed, name)), 1)
                for ours, theirs in zip(case["errors"], baseline[name]["errors"], strict=True):
                    self.assertLess(ours, 1e-2)
                    self.assertFalse(ours > 1.25 * theirs, (ours, theirs))
        self.assertRegex(summary(results[1]), remedy)
        return summary(results[1])

    def test_cudnn(self):
        self.assertNotIn("deterministic kernels", self.check("cudnn", "cudnn.attention: detshim's own kernel"))

    def test_flash(self):
        self.check("flash", "torch.attention.flash")

    def test_forms_that_are_left_to_cudnn(self):
        self.check("ordered", "cudnn.attention: cuDNN's deterministic kernels")

    def test_decoding(self):
        # Four warps nearly always arrive in one order, so the control is that the atomic kernel is named.
        settings = [{**STRICT, "DETSHIM_MODE": "audit"}, STRICT, STRICT]
        audit, *results = run_all([(["tests/frameworks/attention_jobs.py", "decoding"], env) for env in settings])
        if "cudnn_generated" not in summary(audit):
            self.skipTest("this release decodes without cuDNN's atomic kernel")
        fixed = list(map(answer, results))
        for name, case in fixed[0].items():
            with self.subTest(name):
                self.assertEqual(len(hashes(fixed, name)), 1)
                for ours, theirs in zip(case["errors"], answer(audit)[name]["errors"], strict=True):
                    self.assertLess(ours, min(1e-2, 1.25 * theirs))
        self.assertIn("detshim's own kernel for one query", summary(results[0]))
        self.assertIn("an engine without atomics for one query", summary(results[0]))

    def test_packed_sequences(self):
        self.check("packed", "cudnn.attention: detshim's own kernel|torch.attention.flash")

    def test_jax(self):
        require("jax")
        self.check("jax", "xla")
