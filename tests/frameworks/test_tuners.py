"""No clock and no cache decides bits, and a lock file replays what was timed."""

import os
import shutil
import tempfile
import unittest
from pathlib import Path

from harness import (
    BUILD,
    PRELOAD,
    PROCESSES,
    PYTHON,
    STRICT,
    answer,
    hashes,
    require,
    run,
    run_all,
    summary,
    varying_in,
)

CACHES = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR", "CUPY_CACHE_DIR", "DETSHIM_CACHE")


class Jobs(unittest.TestCase):
    def setUp(self):
        self.folder = tempfile.TemporaryDirectory()
        self.addCleanup(self.folder.cleanup)

    def job(self, words, settings, cache):
        caches = {name: f"{self.folder.name}/{cache}/{name}" for name in CACHES}
        return ["tests/frameworks/tuner_jobs.py", *words], {"TORCHINDUCTOR_COMPILE_THREADS": "2", **caches, **settings}

    def check_one_right_result(self, results, baseline):
        print(summary(results[0]))
        fixed = list(map(answer, results))
        for name, case in fixed[0].items():
            with self.subTest(name):
                self.assertEqual(len(hashes(fixed, name)), 1)
                if "error" in case:
                    self.assertLess(case["error"], 1e-5)
                else:
                    self.assertLess(case["losses"][-1], case["losses"][0])
                    for ours, theirs in zip(case["losses"], answer(baseline)[name]["losses"], strict=True):
                        self.assertAlmostEqual(ours / theirs, 1, delta=2e-3)


class Rule(Jobs):
    def check(self, framework, words, remedy, controls=2):
        """Cold caches first, and then those that the controls have filled."""
        require(framework)
        cold = [self.job(words, STRICT, f"cold{i}") for i in range(PROCESSES)]
        if framework == "fla":
            # Each control would compile hundreds of candidates, one at a time.
            fixed = run_all([self.job(["fill_cache", words[1]], {}, 0), *cold])[1:]
            for i in range(1, controls):
                shutil.copytree(f"{self.folder.name}/0", f"{self.folder.name}/{i}")
            results = run_all([self.job(words, {}, i) for i in range(controls)]) + fixed
        else:
            results = run_all([self.job(words, {}, i) for i in range(controls)] + cold)
        results += run_all([self.job(words, STRICT, i) for i in range(controls)] + cold[:1])
        baseline = list(map(answer, results[:controls]))
        self.assertTrue(varying_in(baseline), "no control varies")
        self.check_one_right_result(results[controls:], results[0])
        self.assertIn(remedy, summary(results[controls]))

    def test_triton_autotune(self):
        self.check("triton", ["triton_sum"], "triton.choice: chosen by rule", 4)

    def test_compiled_gpt(self):
        self.check("triton", ["train", "compiled GPT"], "torch.compile.choice: chosen by rule")

    def test_gpt_with_max_autotune(self):
        self.check("triton", ["train", "GPT with max-autotune"], "torch.compile.choice: chosen by rule")

    def test_flash_linear_attention(self):
        self.check("fla", ["train", "gated linear attention"], "triton.choice: chosen by rule", 4)

    def test_jax_with_its_compilation_cache(self):
        self.check("jax", ["jax_sum_and_convolution"], "xla.cache: set", 4)

    def test_cupy_with_its_cache(self):
        self.check("cupy", ["cupy_sums"], "rewritten")

    def test_tunable_op_neither_times_nor_leaves_a_file(self):
        require("torch")
        script = (
            f"import os, torch; os.chdir({self.folder.name!r}); x = torch.ones(256, 256, device='cuda');"
            "assert (x @ x == 256).all(); print(len(torch.cuda.tunable.get_results()))"
        )
        result = run(["-c", script], {**STRICT, "PYTORCH_TUNABLEOP_ENABLED": "1"})
        self.assertIn("torch.tunable: set PYTORCH_TUNABLEOP_TUNING=0", summary(result))
        self.assertEqual((answer(result), os.listdir(self.folder.name)), (0, []))
        self.assertGreater(answer(run(["-c", script], {"PYTORCH_TUNABLEOP_ENABLED": "1"})), 0)


class Pins(Jobs):
    def test_mamba(self):
        require("mamba_ssm")
        # The controls keep Triton's rule, or each would compile hundreds of candidates.
        unpinned = {**PRELOAD, "DETSHIM_DISABLE": "mamba,rewrite"}
        results = run_all([self.job(["mamba_scan"], env, 0) for env in [unpinned] * 2 + [STRICT] * PROCESSES])
        print(summary(results[2]))
        controls, fixed = list(map(answer, results[:2])), list(map(answer, results[2:]))
        self.assertTrue(varying_in(controls), "no control varies")
        self.assertEqual(varying_in(fixed), [])
        # Its products are in TF32.
        self.assertLess(max(case["error"] for case in fixed[0].values()), 1e-2)
        self.assertIn("mamba: set MAMBA_DETERMINISTIC=1", summary(results[2]))


class Lock(Jobs):
    def check(self, words, tuners):
        require("triton")
        lock = Path(self.folder.name, "detshim.lock")
        arguments, env = self.job(words, {}, "recording")
        run(["tune", "--lock", lock, "--", PYTHON, *arguments], env, program=BUILD / "detshim")
        print(text := lock.read_text())
        self.assertLessEqual(tuners, {line.split()[0] for line in text.splitlines() if line})
        results = run_all([self.job(words, {**STRICT, "DETSHIM_LOCK": str(lock)}, i) for i in range(3)])
        self.check_one_right_result(results, None)
        self.assertIn("from the lock file", summary(results[0]))
        self.assertNotIn("by rule", summary(results[0]))
        self.assertEqual(lock.read_text(), text)

    def test_triton(self):
        self.check(["triton_sum"], {"triton"})

    def test_inductor(self):
        self.check(["compiled_sums", "max-autotune"], {"inductor", "inductor.descent", "inductor.template"})

    def test_cublaslt(self):
        self.check(["matmul"], {"cublaslt"})

    def test_cudnn(self):
        self.check(["convolutions"], {"cudnn"})
