"""Everyday models on the PyTorch release at hand, and the first TensorFlows that detshim covers."""

import os
import unittest
from pathlib import Path

from harness import STRICT, answer, hashes, require, run, run_all, summary, varying_in


class PyTorch(unittest.TestCase):
    def test_everyday_models_repeat_in_strict_mode(self):
        require("transformers")
        results = run_all([(["tests/frameworks/release_models.py"], env) for env in [STRICT] * 5 + [{}] * 2])
        print(summary(results[0]))
        *fixed, baseline, baseline_again = map(answer, results)
        varying = [name for name in baseline if baseline[name]["weights"] != baseline_again[name]["weights"]]
        print(f"the baseline varies in {len(varying)} of {len(baseline)}: {varying}")
        self.assertGreater(len(varying), len(baseline) / 2)
        for name, ours in fixed[0].items():
            with self.subTest(name):
                print(name, ours, baseline[name])
                self.assertEqual([other[name] for other in fixed[1:]], [ours] * 4)
                self.assertLess(ours["losses"][-1], ours["losses"][0])
                # Another attention kernel draws another dropout mask, and 16 bits pick other regions.
                share = 0.1 if "autocast" in name else 0.01
                self.assertAlmostEqual(ours["losses"][0] / baseline[name]["losses"][0], 1, delta=share)
                self.assertAlmostEqual(ours["gradient"] / baseline[name]["gradient"], 1, delta=share)


class OldTensorFlow(unittest.TestCase):
    def test_its_own_kernels_agree_with_their_replacements(self):
        """TEST_PTX has a folder for each release, with the PTX files that its library holds."""
        require("cupy")
        if "TEST_PTX" not in os.environ:
            self.skipTest("TEST_PTX is not set")
        folders = sorted(Path(os.environ["TEST_PTX"]).iterdir())
        self.assertTrue(folders)
        settings = [{}, STRICT, {**STRICT, "DETSHIM_VERIFY": "1"}]
        for folder in folders:
            results = run_all([(["tests/frameworks/old_tensorflow_kernels.py", folder], env) for env in settings])
            print(folder.name, summary(results[-1]), sep="\n")
            baseline, *fixed = map(answer, results)
            self.assertEqual(summary(results[-1]).count("verified         3"), len(baseline))
            for name in baseline:
                with self.subTest(name, release=folder.name):
                    self.assertGreater(len(hashes([baseline], name)), 1)
                    self.assertEqual(len(hashes(fixed, name)), 1)
                    self.assertLess(fixed[0][name]["error"], 3e-6)

    def test_its_ops_and_training_repeat_in_strict_mode(self):
        """Its first start on a newer GPU compiles all its PTX: raise CUDA_CACHE_MAXSIZE, so that this is kept."""
        require("tensorflow")
        release = run(["-c", "import tensorflow; print(tensorflow.__version__)"], {}).stdout
        if not release.startswith(("1.", "2.0.", "2.1.", "2.2.")):
            self.skipTest("this TensorFlow is newer")
        settings = [{}, *[STRICT] * 5, {**STRICT, "DETSHIM_VERIFY": "1"}]
        results = run_all([(["tests/frameworks/old_tensorflow_jobs.py"], env) for env in settings])
        print(summary(results[1]), summary(results[-1]), sep="\n")
        baseline, *fixed = map(answer, results)
        varying = varying_in([baseline])
        print(f"the baseline varies in {varying}")
        self.assertGreater(len(varying), len(baseline) / 2)
        for name, case in fixed[0].items():
            with self.subTest(name):
                self.assertEqual(len(hashes(fixed, name)), 1)
                if "error" in case:
                    self.assertLess(case["error"], 3e-6)
                else:
                    self.assertAlmostEqual(case["losses"][8] / baseline[name]["losses"][8], 1, delta=1e-3)
        for name in ("unsorted_segment", "sorted_segment", "scatter_nd", "scatter", "bias_grad"):
            self.assertRegex(summary(results[-1]), rf"verified +\d+  tf\.{name}\.")
