"""Every kind of XLA scatter repeats and is right, in strict mode and with no other setting."""

import tempfile
import unittest

from harness import STRICT, TOLERANCE, answer, hashes, require, run, run_all, summary, varying_in

LIMITS = {**TOLERANCE, "exact": 0, "coarse": 0.1}
IN_GRAPHS = {"XLA_FLAGS": "--xla_gpu_graph_min_graph_size=1"}
JOBS = "tests/frameworks/xla_jobs.py"


class Xla(unittest.TestCase):
    def check(self, framework, job, *other_settings):
        """The other settings must not change the bits."""
        require(framework)
        with tempfile.TemporaryDirectory() as folder:
            fixed = [{**STRICT, "DETSHIM_CACHE": folder, **settings} for settings in ({}, *other_settings)]
            *results, control = run_all([([JOBS, job], settings) for settings in (*fixed, {})])
        reports, baseline = [answer(result) for result in results], answer(control)
        varying = varying_in([baseline])
        print(f"{job}: baseline varies in {len(varying)} of {len(baseline)}\n{summary(results[0])}")
        self.assertGreater(len(varying), len(baseline) // 4)
        self.assertIn("rewritten", summary(results[0]))
        for name, case in reports[0].items():
            with self.subTest(name):
                self.assertEqual(len(hashes(reports, name)), 1)
                self.assertLessEqual(case["error"], LIMITS[case["dtype"]])

    def test_every_combiner_and_type(self):
        self.check("jax", "kinds", {})

    def test_the_least_scratch_gives_the_same_bits(self):
        self.check("jax", "shapes", {"DETSHIM_SCRATCH": "4M"}, {"DETSHIM_SCRATCH": "4M", **IN_GRAPHS})

    def test_ten_times_the_table(self):
        self.check("jax", "large", {"DETSHIM_SCRATCH": "6G"})

    def test_tensorflow(self):
        self.check("tensorflow", "tensorflow", {"DETSHIM_SCRATCH": "4M"})

    def test_the_flag_alone_subtracts_rightly(self):
        require("jax")
        script = (
            "import jax, numpy as np; ids = np.arange(4096) % 7;"
            "x = jax.numpy.zeros([7, 64]).at[ids].subtract(np.ones([4096, 64], np.float32));"
            "print(float(abs(np.asarray(x) + np.bincount(ids)[:, None]).max()))"
        )
        self.assertEqual(answer(run(["-c", script], {**STRICT, "DETSHIM_XLA": "flag"})), 0)

    def test_jaxs_cache_keeps_the_flags_programs_apart(self):
        require("jax")
        arguments = [JOBS, "shapes", "4", "1000"]
        with tempfile.TemporaryDirectory() as folder:
            cached = {
                **STRICT,
                "JAX_COMPILATION_CACHE_DIR": folder,
                "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
            }
            first, flagged, again = (run(arguments, {**cached, **more}) for more in ({}, {"DETSHIM_XLA": "flag"}, {}))
        self.assertIn("rewritten", summary(again))
        self.assertNotIn("rewritten", summary(flagged))
        self.assertEqual(answer(again), answer(first))
        self.assertNotEqual(answer(flagged), answer(first))
