"""detshim beside profilers, debugging tools and NCCL."""

import json
import shutil
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import BUILD, STRICT, TOLERANCE, require, run, run_all, summary

JOBS = "tests/frameworks/neighbour_jobs.py"


def answers(result):
    return [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]


def torchrun():
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = ["--master-addr", "127.0.0.1", "--master-port", str(free.getsockname()[1])]
    return ["-m", "torch.distributed.run", *address, "--nproc-per-node", "2"]


class Neighbours(unittest.TestCase):
    def check(self, fixed, baseline):
        self.assertEqual(len({digest for answer in answers(fixed) for digest in answer["hashes"]}), 1)
        self.assertLessEqual(answers(fixed)[0]["error"], TOLERANCE["float32"])
        self.assertGreater(len(set(answers(baseline)[0]["hashes"])), 1)

    def check_profiler(self, framework):
        require(framework)
        fixed, baseline = run_all([([JOBS, f"{framework}_profiler"], env) for env in (STRICT, {})])
        self.check(fixed, baseline)
        if not answers(baseline)[0]["traced"]:
            self.skipTest("this profiler sees no GPU kernel here, also without detshim")
        self.assertIn("detshim_", answers(fixed)[0]["traced"])

    def under(self, tool, *options):
        require("torch")
        if not shutil.which(tool):
            self.skipTest(f"no {tool}")
        fixed = run([JOBS, "plain"], {}, launcher=[tool, *options, BUILD / "detshim", "run", "--mode", "strict", "--"])
        self.check(fixed, run([JOBS, "plain"], {}))
        return fixed.stdout

    def test_pytorchs_profiler(self):
        self.check_profiler("torch")

    def test_tensorflows_profiler(self):
        self.check_profiler("tensorflow")

    def test_jaxs_profiler(self):
        self.check_profiler("jax")

    def test_compute_sanitizer(self):
        self.assertIn("ERROR SUMMARY: 0 errors", self.under("compute-sanitizer", "--report-api-errors", "no"))

    def test_nsight_compute(self):
        options = ["--clock-control", "none", "--metrics", "gpu__time_duration.sum"]
        self.assertRegex(self.under("ncu", *options), r"detshim_\w+ \(\d")

    def test_two_nccl_ranks_get_one_result_and_one_verdict(self):
        require("torch")
        with tempfile.TemporaryDirectory() as folder:
            settings = {**STRICT, "DETSHIM_REPORT": f"{folder}/%r.json"}
            fixed, baseline = run_all([([*torchrun(), JOBS, "all_reduce"], env) for env in (settings, {})])
            print(summary(fixed))
            self.check(fixed, baseline)
            self.assertEqual(len(answers(fixed)), 2)
            self.assertRegex(summary(fixed), r"vouched +\d+  nccl.collective")
            self.assertIn("set NCCL_ALGO=Ring", summary(fixed))
            subprocess.run([BUILD / "detshim", "report", "--ranks", "2", *Path(folder).iterdir()], check=True)

    def test_a_hunt_leaves_collectives_alone(self):
        require("torch")
        result = run([*torchrun(), JOBS, "all_reduce"], {}, 1, [BUILD / "detshim", "hunt", "--"])
        self.assertRegex(result.stdout, "it is a collective.*ncclDevKernel_AllReduce")
        self.assertIn("indexFuncLargeIndex varies", result.stdout)
