"""Times whole training steps, and start-up."""

import math
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from bench.configurations import NOISE, ROOT, Worker, can_import, finish, take_turns, verdict, warm_up

STEP_SECONDS = 0.5


class Trial(NamedTuple):
    python: str
    build: Path
    processes: int  # for each contender
    only: str
    variants: list[str]  # each a text of settings


def span(times: list[float]) -> str:
    return f"{statistics.mean(times):.0f} ({min(times):.0f} to {max(times):.0f})"


def ratio(times: dict[str, list[float]], name: str) -> float:
    return statistics.mean(times[name]) / statistics.mean(times["stock"])


def ratio_and_error(times: dict[str, list[float]], name: str) -> str:
    """With the standard error that the differences between processes give it."""
    pair = (times[name], times["stock"])
    if min(map(len, pair)) < 2:
        return f"{ratio(times, name):.3f}"
    error = math.hypot(*(statistics.stdev(each) / statistics.mean(each) / len(each) ** 0.5 for each in pair))
    return f"{ratio(times, name):.3f} ± {ratio(times, name) * error:.3f}"


def print_variants(variants: list[str], walls: dict[str, dict[str, list[float]]]) -> None:
    print(f"\n| wall time / stock | {' | '.join(variants)} |\n|---|{'--:|' * len(variants)}")
    for name, wall in walls.items():
        print(f"| {name} | {' | '.join(ratio_and_error(wall, variant) for variant in variants)} |")


def time_steps(trial: Trial, module: str) -> dict[str, float]:
    """Prints a table, and returns each step's wall time over stock's."""
    contenders = ("stock", "detshim", *trial.variants) * trial.processes
    workers = [Worker(name, trial.python, trial.build, module) for name in contenders]
    names = [name for name in workers[0].ask("describe")["steps"] if trial.only in name]
    warm_up(workers, [f"step {name}" for name in names])
    walls = {name: take_turns(workers, f"step {name}", STEP_SECONDS) for name in names}
    print("\n| step | stock | detshim | detshim / stock | GPU time: stock | detshim | detshim / stock |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    # Tracing slows launches down, so it comes after all wall times.
    for name, wall in walls.items():
        stock, fixed = (worker.ask(f"kernels {name}")["us"] for worker in workers[:2])
        print(f"| {name} | {span(wall['stock'])} | {span(wall['detshim'])} |", end=" ")
        print(f"{ratio_and_error(wall, 'detshim')} | {stock:.0f} | {fixed:.0f} | {fixed / stock:.3f} |", flush=True)
    if trial.variants:
        print_variants(trial.variants, walls)
    finish(workers)
    print()
    return {name: ratio(wall, "detshim") for name, wall in walls.items()}


def judge_worst(what: str, ratios: dict[str, float], most: float) -> None:
    if ratios:
        worst = max(ratios.values())
        verdict(f"{what} at most {most}x stock", f"{worst:.3f}x at worst", worst <= most)


def time_torch_models(trial: Trial) -> None:
    judge_worst("each PyTorch model's step", time_steps(trial, "torch_worker"), 1.05)


def time_models(trial: Trial) -> None:
    ratios = time_steps(trial, "worker")
    if example := ratios.pop("example", None):
        verdict("the example's step at most 1.02x stock", f"{example:.3f}x", example <= 1.02 * NOISE)
    judge_worst("each model's step", ratios, 1.03)


def time_xla(python: str, build: Path, processes: int) -> None:
    if not can_import(python, "jax"):
        return
    names = ("stock", "detshim", "rewrite")
    # XLA's flag is too far behind to need more than one process.
    contenders = ("detshim", *("stock", "rewrite") * processes)
    keras = [Worker(name, python, build) for name in contenders]
    jax = [Worker(name, python, build, "jax_worker") for name in contenders]
    for worker in keras:
        worker.send("step Keras")
    cases = jax[0].ask("describe")
    warm_up(jax, cases)
    for worker in keras:
        worker.receive()
    rows = {name: take_turns(jax, name, STEP_SECONDS / 5) for name in cases}
    rows["Keras step"] = take_turns(keras, "step Keras", STEP_SECONDS)
    finish(keras + jax)
    print("\n| XLA, wall time | stock | XLA's flag | rewrite | flag / stock | rewrite / stock |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, row in rows.items():
        times = " | ".join(f"{statistics.mean(row[contender]):.0f}" for contender in names)
        print(f"| {name} | {times} | {ratio(row, 'detshim'):.2f} | {ratio_and_error(row, 'rewrite')} |")
    print()
    behind = [name for name, row in rows.items() if " x " in name and max(row["rewrite"]) >= row["detshim"][0]]
    verdict("rewritten wide scatters ahead of XLA's flag", "; ".join(behind) or "every case", not behind)
    for name in ("JAX step", "Keras step"):
        slowdown = ratio(rows[name], "rewrite")
        verdict(f"the {name} at most 1.10x stock, rewritten", f"{slowdown:.3f}x", slowdown <= 1.10)


def time_start_up(python: str, build: Path) -> None:
    """Start-up varies by more than the target, so this adds up the one-time work that detshim logs."""
    print()
    for use_xla in (False, True):
        first_step = f"from examples.train import *; make_model({use_xla}).fit(*make_data(), BATCH, steps_per_epoch=1)"
        env = {**os.environ, "LD_PRELOAD": str(build / "libdetshim.so"), "DETSHIM_LOG": "debug"}
        start = time.perf_counter()
        log = subprocess.run([python, "-c", first_step], cwd=ROOT, env=env, capture_output=True, check=True).stderr
        total = time.perf_counter() - start
        own = sum(map(float, re.findall(rb"^detshim: ([\d.]+) ms:", log, re.MULTILINE))) / 1e3
        if not own:
            sys.exit("bench: detshim logged no start-up work")
        growth = own / (total - own)
        measured = f"{growth:.1%}, {own:.2f} s of {total:.1f} s"
        verdict(f"start-up {'with' if use_xla else 'without'} XLA grows by at most 3%", measured, growth <= 0.03)
