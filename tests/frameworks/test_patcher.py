"""Atomic kernels with no signature and no PTX, through the patcher."""

import json
import os
import tempfile
import unittest
from collections import Counter
from pathlib import Path

from harness import BUILD, PRELOAD, PROCESSES, ROOT, STRICT, TOLERANCE, answer, hashes, require, run, run_all, summary
from test_pytorch_ops import AS_GOOD_AS_BASELINE, CASES, GROUPS

# The others assign, scan or multiply, or are attention.
SUMS = [
    "index_add",
    "puts",
    "scatter_add",
    "embeddings",
    "losses",
    "counts",
    "interpolation",
    "grid_sample",
    "padding",
    "pooling",
    "vision",
]


def without_signatures(folder):
    """A user's signature replaces the built-in one of its id."""
    listed = json.loads(run(["db", "list", "--json"], {}, program=BUILD / "detshim").stdout)["signatures"]
    ids = [one["id"] for one in listed if one["id"].startswith("torch") and one["remedy"] in ("redirect", "report")]
    entry = '[[signature]]\nid = "{}"\ndescription = "unused"\npattern = "no kernel"\nremedy = "report"\n'
    path = Path(folder, "none.toml")
    path.write_text("format = 1\n" + "".join(entry.format(id) for id in ids if not id.startswith("torch.assign")))
    return {"DETSHIM_DB": str(path)}


class PyTorch(unittest.TestCase):
    def test_most_sums_are_fixed_and_none_is_wrong(self):
        require("torch")
        with tempfile.TemporaryDirectory() as folder:
            path = os.pathsep.join([str(ROOT / "python"), *filter(None, [os.environ.get("PYTHONPATH")])])
            env = {**PRELOAD, **without_signatures(folder), "PYTHONPATH": path}
            jobs = [([CASES, group, "--verdicts"], env) for group in SUMS] + [([CASES, group], {}) for group in SUMS]
            jobs += [([CASES, group, "--no-reference"], env) for group in SUMS] * (PROCESSES - 1)
            reports = list(map(answer, run_all(jobs)))
        fixed, left, varying = 0, Counter(), 0
        for place, group in enumerate(SUMS):
            ours, baseline, *others = reports[place :: len(SUMS)]
            for name, case in ours.items():
                with self.subTest(name):
                    # A kernel keeps its own arithmetic, so its error may be the baseline's.
                    factor = 1.5 if any(part in name for part in AS_GOOD_AS_BASELINE) else 1.25
                    limit = max(factor * baseline[name]["error"], GROUPS[group][0][case["dtype"]])
                    if reasons := [row for row in case["verdicts"] if row.startswith("left")]:
                        left[reasons[0]] += 1
                    elif any(row.startswith("rewritten") for row in case["verdicts"]):
                        fixed += 1
                        varying += len(hashes([baseline], name)) > 1
                        self.assertLessEqual(case["error"], limit)
                        self.assertEqual(len(hashes([ours, *others], name)), 1)
        print(f"{fixed} cases are fixed, of which the baseline varies in {varying}; {left.total()} are not:")
        print(*(f"{count:5} {reason}" for reason, count in left.most_common()), sep="\n")
        self.assertGreater(varying, fixed / 4)
        self.assertGreaterEqual(fixed, 9 * left.total())


class Strict(unittest.TestCase):
    def check(self, package, job):
        require(package)
        arguments = ["tests/frameworks/patcher_jobs.py", job]
        # causal-conv1d would be steered to a path with no atomics.
        strict = {**STRICT, "CAUSAL_CONV1D_DETERMINISTIC": "0"}
        patching = [(arguments, strict)] * PROCESSES
        # The first stops, which shows that nothing else fixes them.
        _, *results = run_all(
            [(arguments, {**strict, "DETSHIM_DISABLE": "rewrite.patch"}, 86), (arguments, {}), *patching]
        )
        baseline, *fixed = map(answer, results)
        for name, case in fixed[0].items():
            with self.subTest(name):
                self.assertGreater(len(hashes([baseline], name)), 1)
                self.assertEqual(len(hashes(fixed, name)), 1)
                self.assertLess(case["error"], TOLERANCE[case["dtype"]])

    def test_pytorchs_complex_sums(self):
        self.check("torch", "pytorch")

    def test_torchvisions_position_sensitive_ops(self):
        self.check("torchvision", "torchvision")

    def test_a_hash_grids_gradient_in_pairs_of_halves(self):
        self.check("cupy", "hash_grid")

    def test_pytorch_scatter(self):
        self.check("torch_scatter", "torch_scatter")

    def test_causal_conv1d(self):
        self.check("causal_conv1d", "causal_conv1d")

    def test_causal_conv1d_takes_its_own_deterministic_path_by_default(self):
        require("causal_conv1d")
        results = run_all([(["tests/frameworks/patcher_jobs.py", "causal_conv1d"], STRICT)] * 2)
        self.assertIn("mamba: set CAUSAL_CONV1D_DETERMINISTIC=1", summary(results[0]))
        fixed = list(map(answer, results))
        for name, case in fixed[0].items():
            self.assertEqual(len(hashes(fixed, name)), 1)
            self.assertLess(case["error"], TOLERANCE[case["dtype"]])
