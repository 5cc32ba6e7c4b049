"""PyTorch's ops under detshim, beside baseline as the control."""

import os
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor

from harness import STRICT, TOLERANCE, answer, hashes, require, run_all, summary, varying_in

CASES = "tests/frameworks/torch_cases.py"
# Below float64, positions are worked out in float32, and their error grows with the image.
POSITIONS = {**TOLERANCE, "float32": 3e-5, "float64": 1e-13}
EXACT = dict.fromkeys(TOLERANCE, 0)
# For each group: its limits, parts of the names of cases in which baseline must vary, and what must be verified.
GROUPS = {
    "index_add": (TOLERANCE, ["index_select", "strided"], ["index_add.few", "index_add.many"]),
    "puts": (TOLERANCE, ["put_", "take"], ["put_add"]),
    "scatter_add": (TOLERANCE, ["rows", "values", "gather", "mean"], ["scatter_add"]),
    "assignments": (
        EXACT,
        ["crowded index_put", "crowded scatter", "crowded index_copy", "crowded put_"],
        ["index_put", "index_copy", "scatter", "put", "max_unpool_2d", "max_unpool_3d"],
    ),
    "compiled_assignments": (EXACT, ["compiled crowded index_put", "captured crowded scatter"], []),
    "ties": (EXACT, [], []),
    "products": (TOLERANCE, ["index_reduce", "scatter_reduce"], ["index_prod.few", "index_prod.many", "scatter_prod"]),
    "embeddings": (TOLERANCE, [": embedding", "bag"], ["embedding_grad", "embedding_bag_grad"]),
    "losses": (TOLERANCE, ["nll", "ctc"], ["nll_loss", "ctc_grad"]),
    "counts": (TOLERANCE, ["bincount"], ["bincount"]),
    "scans": (TOLERANCE, ["cumsum", "cumprod"], ["float_scan.torch"]),
    "attention": (TOLERANCE, ["FLASH", "EFFICIENT", "default"], []),
    "interpolation": (
        POSITIONS,
        [": linear", ": bilinear", ": trilinear", ": bicubic", ": antialiased"],
        ["linear", "bilinear", "bilinear_nhwc", "trilinear", "bicubic", "antialiased"],
    ),
    "grid_sample": (POSITIONS, ["bilinear zeros True", "nearest", "bicubic", "large"], ["2d", "3d"]),
    "padding": (
        TOLERANCE,
        ["reflect", "replicate"],
        [f"{edge}_{rank}d" for edge in ("reflect", "replicate") for rank in (1, 2, 3)],
    ),
    "rare_images": (POSITIONS, ["reflect"], []),
    "pooling": (
        TOLERANCE,
        ["adaptive avg", "adaptive max", "fractional", "max 3D", "avg 3D"],
        [f"{op}_pool_grad.{form}" for op in ("average", "max") for form in ("adaptive_2d", "adaptive_3d", "3d")]
        + ["fractional_2d", "fractional_3d"],
    ),
    "vision": (POSITIONS, ["roi_align", "roi_pool", "deform"], ["roi_align_grad", "roi_pool_grad", "deform_conv_grad"]),
}
# Here the kernels around the replaced one, the rounding of positions or the reference itself set the error.
AS_GOOD_AS_BASELINE = ("ctc", "scans", "attention", "the grid", "sample: large", "vision", "nearest", "mean")


class Ops(unittest.TestCase):
    def check(self, group, results):
        limits, families, signatures = GROUPS[group]
        baseline, *fixed = map(answer, results)
        varying = varying_in([baseline])
        print(f"{group}: baseline varies in {len(varying)} of {len(baseline)} cases\n{summary(results[-1])}")
        for name, case in fixed[0].items():
            with self.subTest(name, baseline_error=baseline[name]["error"]):
                self.assertEqual(len(hashes(fixed, name)), 1)
                allowed = 1.5 * baseline[name]["error"] if any(part in name for part in AS_GOOD_AS_BASELINE) else 0
                self.assertLessEqual(max(case["error"], fixed[1][name]["error"]), max(allowed, limits[case["dtype"]]))
        # Which ties vary follows the release.
        for family in (*families, "torch.bfloat16" if group == "ties" else "torch.float32"):
            self.assertTrue(any(family in name for name in varying), family)
        for signature in signatures:
            self.assertRegex(summary(results[-1]), rf"verified +\d+ +\S+\.{signature}\b")

    def test_each_op_has_one_result_and_matches_float64(self):
        require("torch")

        def jobs(group):
            # Flash attention with wide heads cannot do without.
            scratch = "96M" if group == "attention" else "0"
            settings = [{}, STRICT, {**STRICT, "DETSHIM_SCRATCH": scratch}, {**STRICT, "DETSHIM_VERIFY": "1"}]
            return [([CASES, group], env) for env in settings]

        with ThreadPoolExecutor(max(os.cpu_count() // 4, 1)) as pool:
            runs = {group: pool.submit(run_all, jobs(group)) for group in GROUPS}
        for group, results in runs.items():
            with self.subTest(group):
                self.check(group, results.result())

    def test_assignments_and_ties_have_one_result_in_ten_processes(self):
        require("torch")
        groups = ["assignments", "compiled_assignments", "ties", "puts"]
        with tempfile.TemporaryDirectory() as folder:
            cold = [
                {"TORCHINDUCTOR_CACHE_DIR": f"{folder}/{i}", "TORCHINDUCTOR_COMPILE_THREADS": "1"} for i in range(10)
            ]
            reports = list(map(answer, run_all([([CASES, *groups, "--no-reference"], STRICT | env) for env in cold])))
        self.assertEqual(varying_in(reports), [])

    def test_an_index_out_of_range_is_still_an_error(self):
        require("torch")
        # Rows, the bad id and a factor. Each of the three sorts checks plain rows, and scaled ones are checked before.
        cases = ("100 3 1", "5000 -1 1", f"40000 {2**32} 1", "100 3 2")
        for result in run_all([([CASES, "out_of_range"], {**STRICT, "OUT_OF_RANGE": case}, 1) for case in cases]):
            self.assertRegex(result.stderr, "detshim.*index out of bounds")
            self.assertIn("device-side assert", result.stderr)
