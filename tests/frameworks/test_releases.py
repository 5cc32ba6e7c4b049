"""Everyday models on the PyTorch release at hand, and the kernels of TensorFlows that are too old to install."""

import os
import unittest
from pathlib import Path

from harness import PRELOAD, answer, hashes, require, run_all, summary

STRICT = {**PRELOAD, "DETSHIM_MODE": "strict"}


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
    """DETSHIM_TEST_PTX has a folder for each release, with the PTX files that its library holds."""

    def test_its_own_kernels_agree_with_their_replacements(self):
        require("cupy")
        if "DETSHIM_TEST_PTX" not in os.environ:
            self.skipTest("DETSHIM_TEST_PTX is not set")
        folders = sorted(Path(os.environ["DETSHIM_TEST_PTX"]).iterdir())
        self.assertTrue(folders)
        settings = [{}, STRICT, {**STRICT, "DETSHIM_VERIFY": "1"}]
        for folder in folders:
            results = run_all([(["tests/frameworks/old_tensorflow_kernels.py", folder], env) for env in settings])
            print(folder.name, summary(results[-1]), sep="\n")
            baseline, *fixed = map(answer, results)
            for name in baseline:
                with self.subTest(name, release=folder.name):
                    self.assertGreater(len(hashes([baseline], name)), 1)
                    self.assertEqual(len(hashes(fixed, name)), 1)
                    self.assertLess(fixed[0][name]["error"], 3e-6)
                    self.assertRegex(summary(results[-1]), rf"verified +3  tf\.{name}\.")
