"""Times detshim check and detshim hunt."""

import subprocess
import sys
import time
from pathlib import Path

from bench.configurations import ROOT, verdict


def seconds(*command: str | Path) -> float:
    start = time.perf_counter()
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(f"bench: {command} ended with {result.returncode}:\n{result.stdout}{result.stderr}")
    print(result.stdout, end="")
    return time.perf_counter() - start


def time_inspection(python: str, build: Path) -> None:
    print()
    detshim, job = build / "detshim", [python, "bench/inspected.py"]
    # This also warms the file cache for the plain runs.
    hunt = seconds(detshim, "hunt", "--", *job, "resnet", "3")
    verdict("a hunt through three ResNet-50 steps in under a minute", f"{hunt:.1f} s", hunt < 60)
    for name, steps in (("resnet", "120"), ("small", "3000")):
        plain = seconds(*job, name, steps)
        checked = seconds(detshim, "check", "-n", "2", "--", *job, name, steps) / 2
        measured = f"{checked / plain:.2f}x, {checked:.1f} s against {plain:.1f} s"
        verdict(f"a checked run at most 1.5x a plain one, {steps} {name} steps", measured, checked <= 1.5 * plain)
