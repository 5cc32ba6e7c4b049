"""Whole PyTorch models in fresh processes."""

import tempfile
import unittest

from harness import PRELOAD, STRICT, answer, require, run, run_all, summary


class Models(unittest.TestCase):
    def check(self, cases):
        require("torch_geometric")
        with tempfile.TemporaryDirectory() as folder:
            jobs = [
                (["tests/frameworks/train_torch_model.py", *case], env) for case in cases for env in [STRICT, {}] * 2
            ]
            # A shared cache would hand one process's timed choices to the next.
            caches = ({"TORCHINDUCTOR_CACHE_DIR": f"{folder}/{i}"} for i in range(len(jobs)))
            results = iter(run_all([(job, env | next(caches)) for job, env in jobs]))
        for case in cases:
            runs = [next(results) for _ in range(4)]
            print(case, summary(runs[0]), sep="\n")
            for precision in answer(runs[0]):
                with self.subTest(case, precision=precision):
                    fixed, baseline, fixed_again, baseline_again = (answer(one)[precision] for one in runs)
                    print(precision, fixed, "baseline", baseline["weights"], baseline_again["weights"])
                    self.assertEqual(fixed, fixed_again)
                    self.assertNotEqual(baseline["weights"], baseline_again["weights"])
                    self.assertLess(fixed["losses"][-1], fixed["losses"][0])
                    self.assertAlmostEqual(
                        fixed["losses"][0], baseline["losses"][0], delta=0.02 * baseline["losses"][0]
                    )

    def test_weights_repeat_in_strict_mode(self):
        self.check([[name] for name in ("Mask R-CNN", "DeepLabV3", "3D U-Net", "spatial transformer", "GCN")])

    def test_with_timed_convolutions_and_in_a_graph(self):
        self.check([["3D U-Net", "benchmark"], ["DeepLabV3", "benchmark"], ["spatial transformer", "graph"]])

    def test_compiled(self):
        self.check([["spatial transformer", "compile"]])

    def test_a_compiled_scan_is_reported(self):
        require("torch")
        script = "import torch; torch.compile(lambda x: x.cumsum(0))(torch.randn(1 << 24, device='cuda'))"
        self.assertRegex(summary(run(["-c", script], PRELOAD)), r"NOT FIXED +\d+  torch.compile.scan")
