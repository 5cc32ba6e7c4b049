"""Runs scripts on real frameworks in fresh processes, with and without detshim."""

import json
import os
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("DETSHIM_BUILD", ROOT / "build")).resolve()
PYTHON = os.environ.get("DETSHIM_PYTHON", sys.executable)
PROCESSES = int(os.environ.get("TEST_PROCESSES", 10))
PRELOAD = {"LD_PRELOAD": str(BUILD / "libdetshim.so")}
STRICT = {**PRELOAD, "DETSHIM_MODE": "strict"}
# 16-bit results are rounded once, or a few times inside cross-entropy. Long products drift in any order.
TOLERANCE = {"float16": 2e-3, "bfloat16": 1e-2, "float32": 3e-6, "float64": 1e-14}
SHARE_GPU = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


@cache
def require(framework):
    """Skips the test unless the interpreter has the framework and there is a GPU."""
    probe = (
        f"import ctypes, importlib.util; assert importlib.util.find_spec('{framework}'), 'no {framework}';"
        "assert ctypes.CDLL('libcuda.so.1').cuInit(0) == 0, 'no GPU'"
    )
    result = subprocess.run([PYTHON, "-c", probe], capture_output=True, text=True, check=False)
    if result.returncode:
        raise unittest.SkipTest(result.stderr.strip().splitlines()[-1])


def run(arguments, env, status=0, launcher=(), program=PYTHON):
    result = subprocess.run(
        [*launcher, program, *arguments],
        cwd=ROOT,
        env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", **os.environ, **SHARE_GPU, **env},
        capture_output=True,
        text=True,
        timeout=900,
        check=False,
    )
    if result.returncode != status:
        output = result.stdout[:3000] + result.stderr[-3000:]
        raise AssertionError(f"{arguments} with {env} ended with {result.returncode}:\n{output}")
    return result


def run_all(jobs):
    """Runs side by side. A job is the arguments of `run`."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(lambda job: run(*job), jobs))


def answer(result):
    return json.loads(result.stdout.splitlines()[-1])


def hashes(reports, name):
    return {digest for report in reports for digest in report[name]["hashes"]}


def varying_in(reports):
    return [name for name in reports[0] if len(hashes(reports, name)) > 1]


def summary(result):
    return "\n".join(line for line in result.stderr.splitlines() if line.startswith("detshim:"))


if __name__ == "__main__":
    # CTest reads status 77 as "skipped". A run in which nothing but skips happened must not read as a pass.
    outcome = unittest.main(module=None, exit=False, verbosity=2).result
    skipped_tests = sum(isinstance(test, unittest.TestCase) for test, _ in outcome.skipped)
    sys.exit(1 if not outcome.wasSuccessful() else 77 if outcome.testsRun <= skipped_tests else 0)
