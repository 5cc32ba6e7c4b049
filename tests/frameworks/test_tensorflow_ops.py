"""TensorFlow's ops under detshim, beside baseline as the control."""

import tempfile
import unittest

from harness import PRELOAD, STRICT, TOLERANCE, answer, hashes, require, run, run_all, summary, varying_in

CASES = "tests/frameworks/tf_cases.py"
LUCK = {"float16": 1e-4, "bfloat16": 5e-4, "float32": 2 * 2**-23, "float64": 2 * 2**-52}
TF32_TOLERANCE = 2e-3
INNER_SUMS = """format = 1
[[signature]]
id = "inner_sums"
description = "Eigen's inner sums"
pattern = 'void Eigen::internal::InnerReductionKernel*>(Eigen::internal::SumReducer<*'
remedy = "rewrite"
"""


class Checks(unittest.TestCase):
    def check_one_right_result(self, reports, tolerance):
        self.assertTrue(reports[0])
        for name, case in reports[0].items():
            with self.subTest(name):
                self.assertEqual(len(hashes(reports, name)), 1)
                self.assertLessEqual(case["error"], max(tolerance, TOLERANCE.get(case["dtype"], 0)))

    def check_error_is_no_worse(self, fixed, baseline):
        for name, case in fixed.items():
            with self.subTest(name):
                # Where both are within a rounding or two of the truth, which is closer is luck.
                worst = max(report[name]["error"] for report in baseline)
                self.assertLessEqual(case["error"], max(1.25 * worst, LUCK[case["dtype"]]))

    def check_baseline_varies(self, baseline, families):
        varying = varying_in(baseline)
        print(f"baseline varies in {len(varying)} of {len(baseline[0])} cases")
        for family in families:
            with self.subTest(family):
                self.assertTrue(any(family in name for name in varying))


class OwnKernels(Checks):
    GROUPS = ("segments", "cross_entropy", "bias", "edges")

    @classmethod
    def setUpClass(cls):
        require("tensorflow")
        job = [CASES, *cls.GROUPS]
        settings = [{}, {}, PRELOAD, PRELOAD, {**PRELOAD, "DETSHIM_SCRATCH": "0"}]
        results = run_all([(job, env) for env in settings])
        cls.baseline, cls.fixed = [answer(r) for r in results[:2]], [answer(r) for r in results[2:5]]
        cls.summary = summary(results[2])
        print(cls.summary)

    def test_one_right_result_in_every_process_whatever_the_scratch(self):
        self.check_one_right_result(self.fixed, 0)

    def test_baseline_varies_in_every_family(self):
        families = (
            *(
                f"{order} {op} {dtype}"
                for order in (": unsorted", ": sorted")
                for op in ("sum", "prod")
                for dtype in TOLERANCE
            ),
            *("complex64", "complex128", "unsorted mean", ": sorted mean", "sqrt_n", "gather", "warp"),
            *(f"{route} {kind}" for route in ("raw", "tf.nn", "keras") for kind in ("dense", "sparse")),
            *("NHWC (16", "NHWC (300", "NCHW"),
        )
        self.check_baseline_varies(self.baseline, families)

    def test_error_is_no_worse_than_baseline(self):
        self.check_error_is_no_worse(self.fixed[0], self.baseline)

    def test_everything_was_redirected(self):
        self.assertIn("every kernel was deterministic", self.summary)
        for signature in (
            *("unsorted_segment.real", "unsorted_segment.complex", "sorted_segment", "bias_grad.tuner"),
            *("bias_grad.nhwc\n", "bias_grad.nhwc_naive", "bias_grad.nchw"),
            *(
                f"cross_entropy.{part}"
                for part in ("dense_max", "dense_sum_exp", "sparse_sum_exp", "dense_loss", "sparse_loss")
            ),
        ):
            self.assertIn(f"tf.{signature}", self.summary)


class Families(Checks):
    GROUPS = (
        "scatter",
        "scatter_nd",
        "sparse_matmul",
        "bincount",
        "max_pool",
        "resize",
        "crop",
        "dilation",
        "depthwise",
    )

    @classmethod
    def setUpClass(cls):
        require("tensorflow")
        job = ["tests/frameworks/tf_random_cases.py", *cls.GROUPS, "edges", "unreferenced"]
        settings = [{}, {}, STRICT, {**STRICT, "DETSHIM_SCRATCH": "0"}, {**STRICT, "DETSHIM_VERIFY": "1"}]
        results = run_all([(job, env) for env in settings])
        cls.baseline, cls.fixed = [answer(r) for r in results[:2]], [answer(r) for r in results[2:]]
        cls.summary = summary(results[-1])
        print(cls.summary)

    def test_one_right_result_in_every_process_whatever_the_scratch(self):
        self.check_one_right_result(self.fixed, 0)

    def test_baseline_varies_in_every_family(self):
        families = (
            *(f"scatter: {op}" for op in ("add", "sub", "mul", "div", "update")),
            *(f"scatter_nd: {op}" for op in ("add", "sub", "update")),
            *("sparse_matmul", "7 bins", "3000 bins", "max_pool", "resize: bilinear", "resize: nearest"),
            *("crop: image bilinear", "crop: image nearest", "crop: boxes", "dilation: input", "dilation: filter"),
            *("depthwise: NHWC", "depthwise: NCHW"),
        )
        self.check_baseline_varies(self.baseline, families)

    def test_error_is_no_worse_than_baseline(self):
        # The reference rounds as much as a float64 result does, and integers are exact.
        narrow = {name: case for name, case in self.fixed[0].items() if case["dtype"] in LUCK.keys() - {"float64"}}
        self.check_error_is_no_worse(narrow, self.baseline)

    def test_every_family_was_verified(self):
        for signature in (
            *("scatter.assign", "scatter.arithmetic", "scatter_nd.number", "max_pool_argmax_grad", "bincount.rows"),
            *("sparse_dense_matmul.wide", "sparse_dense_matmul.half", "resize_bilinear_grad"),
            *("resize_nearest_grad.half_pixel", "resize_nearest_grad.legacy"),
            *(
                "crop_and_resize_grad.image",
                "crop_and_resize_grad.boxes",
                "dilation_grad.input",
                "dilation_grad.filter",
            ),
            *("depthwise_filter_grad.counted", "depthwise_filter_grad.uncounted"),
        ):
            self.assertRegex(self.summary, rf"verified +\d+ +tf.{signature}")


class Rewritten(Checks):
    def test_eigens_reductions_and_the_rare_kernels(self):
        require("tensorflow")
        job = ["tests/frameworks/tf_random_cases.py", "reductions"]
        results = run_all([(job, env) for env in ({}, {}, {**STRICT, "DETSHIM_VERIFY": "1"}, STRICT)])
        print(summary(results[-2]))
        self.assertRegex(summary(results[-2]), "verified .*reduction.outer")
        self.check_one_right_result([answer(result) for result in results[2:]], 0)
        self.check_baseline_varies([answer(result) for result in results[:2]], ("frozen", "contrast", "quant"))
        for subject in ("reduction.outer", "reduction.full", "svd", "counters", "cub.histogram"):
            self.assertRegex(summary(results[-1]), f"rewritten .*{subject}")

    def test_eigens_inner_reductions(self):
        """Only cross-entropy reaches them, so its redirects are overruled."""
        require("tensorflow")
        with tempfile.NamedTemporaryFile("w", suffix=".toml") as file:
            print(INNER_SUMS, file=file, flush=True)
            strict = {**STRICT, "DETSHIM_DB": file.name}
            results = run_all([([CASES, "cross_entropy"], strict)] * 2)
        self.check_one_right_result([answer(result) for result in results], 0)
        self.assertRegex(summary(results[0]), "rewritten .*inner_sums")


class BesideDeterministicMode(Checks):
    def test_a_script_that_turns_it_on_keeps_its_results(self):
        require("tensorflow")
        job = ["tests/frameworks/tf_random_cases.py", "scatter", "scatter_nd", "--switch"]
        alone, beside = run_all([(job, {}), (job, STRICT)])
        self.assertTrue(answer(alone))
        self.assertEqual(answer(beside), answer(alone))


class Huge(unittest.TestCase):
    def test_more_than_two_to_the_31_elements(self):
        require("tensorflow")
        try:
            result = run([CASES, "huge"], PRELOAD)
        except AssertionError as error:
            if "work_element_count >= 0" in str(error):
                self.skipTest("this TensorFlow counts a kernel's elements in 32 bits, and stops before the launch")
            raise
        self.assertEqual([case["error"] for case in answer(result).values()], [0])
        self.assertIn("tf.unsorted_segment", summary(result))


class Cudnn(Checks):
    @classmethod
    def setUpClass(cls):
        require("tensorflow")
        job = [CASES, "convolutions", "pooling", "ctc"]
        no_workspace = {**PRELOAD, "TF_CUDNN_WORKSPACE_LIMIT_IN_MB": "0"}
        nothing = {**no_workspace, "DETSHIM_SCRATCH": "0"}
        jobs = {
            "baseline": [(job, {})] * 2,
            "fixed": [(job, PRELOAD)] * 2,
            "no workspace": [(job, no_workspace)],
            "no memory at all": [(job, nothing)] * 2,
            "no tf32": [([*job, "--no-tf32"], PRELOAD)] * 2,
        }
        results = iter(run_all([job for group in jobs.values() for job in group]))
        runs = {name: [next(results) for _ in group] for name, group in jobs.items()}
        cls.reports = {name: [answer(result) for result in group] for name, group in runs.items()}
        cls.summaries = {name: summary(group[0]) for name, group in runs.items()}
        print(*(f"{name}:\n{text}" for name, text in cls.summaries.items() if text), sep="\n")

    def test_baseline_varies(self):
        self.check_baseline_varies(self.reports["baseline"], (": convolution", ": transposed", ": max pool", ": ctc"))

    def test_one_right_result_with_or_without_workspace(self):
        self.check_one_right_result(self.reports["fixed"] + self.reports["no workspace"], TF32_TOLERANCE)
        self.assertNotIn("NOT FIXED", self.summaries["fixed"] + self.summaries["no workspace"])
        self.assertIn("scratch as its workspace", self.summaries["no workspace"])

    def test_with_no_memory_at_all_runs_agree_and_the_user_is_told(self):
        self.check_one_right_result(self.reports["no memory at all"], TF32_TOLERANCE)
        self.assertIn("too little workspace", self.summaries["no memory at all"])

    def test_turning_tf32_off_is_respected(self):
        self.check_one_right_result(self.reports["no tf32"], 1e-4)
