#!/usr/bin/env python3
"""Stands in for an interpreter with a framework. Its step's time tells which settings the process was given."""

import json
import os
import sys

STEP_US = {
    (None, None): 1000,
    ("strict", None): 1020,
    ("off", None): 1100,
    ("fix", "cublas"): 1200,
    ("audit", "xla"): 1300,
}

step_us = STEP_US[os.environ.get("DETSHIM_MODE"), os.environ.get("DETSHIM_DISABLE")]
assert ("libdetshim.so" in os.environ.get("LD_PRELOAD", "")) == (sys.argv[-1] != "stock")
for line in sys.stdin:
    answers = {"describe": {"steps": ["model"]}, "step": step_us, "kernels": {"us": step_us / 2}}
    print(json.dumps(answers[line.split()[0]]), flush=True)
