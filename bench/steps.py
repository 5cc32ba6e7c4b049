"""Times whole training steps, and start-up."""

import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench.contenders import NOISE, ROOT, Worker, can_import, finish, take_turns, verdict, warm_up


def spans(times: dict[str, list[float]]) -> str:
    return " | ".join(f"{statistics.mean(each):.0f} ({min(each):.0f} to {max(each):.0f})" for each in times.values())


def ratio(times: dict[str, list[float]], name: str) -> float:
    return statistics.mean(times[name]) / statistics.mean(times["stock"])


def time_steps(python: str, build: Path, processes: int, module: str) -> list[float]:
    """Prints a table, and returns each step's wall time over stock's."""
    workers = [Worker(name, python, build, module) for name in ("stock", "detshim") * processes]
    names = workers[0].ask("describe")["steps"]
    warm_up(workers, [f"step {name}" for name in names])
    walls = [take_turns(workers, f"step {name}", 7) for name in names]
    print("\n| step | stock | detshim | detshim / stock | GPU time: stock | detshim | detshim / stock |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    # Tracing slows launches down, so it comes after all wall times.
    for name, wall in zip(names, walls, strict=True):
        stock, fixed = (worker.ask(f"kernels {name}")["us"] for worker in workers[:2])
        print(f"| {name} | {spans(wall)} | {ratio(wall, 'detshim'):.3f} | {stock:.0f} | {fixed:.0f} |", end=" ")
        print(f"{fixed / stock:.3f} |", flush=True)
    finish(workers)
    print()
    return [ratio(wall, "detshim") for wall in walls]


def time_torch_models(python: str, build: Path, processes: int) -> None:
    worst = max(time_steps(python, build, processes, "torch_worker"))
    verdict("each PyTorch model's step at most 1.05x stock", f"{worst:.3f}x at worst", worst <= 1.05)


def time_models(python: str, build: Path, processes: int) -> None:
    example, *others = time_steps(python, build, processes, "worker")
    verdict("the example's step at most 1.02x stock", f"{example:.3f}x", example <= 1.02 * NOISE)
    verdict("each model's step at most 1.03x stock", f"{max(others):.3f}x at worst", max(others) <= 1.03)


def time_xla(python: str, build: Path) -> None:
    if not can_import(python, "jax"):
        return
    names = ("stock", "detshim", "rewrite")
    keras = [Worker(name, python, build) for name in names]
    jax = [Worker(name, python, build, "jax_worker") for name in names]
    for worker in keras:
        worker.send("step Keras")
    cases = jax[0].ask("describe")
    warm_up(jax, cases)
    for worker in keras:
        worker.receive()
    rows = {name: take_turns(jax, name, 3) for name in cases} | {"Keras step": take_turns(keras, "step Keras")}
    finish(keras + jax)
    print("\n| XLA, wall time | stock | XLA's flag | rewrite | flag / stock | rewrite / stock |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, row in rows.items():
        times = " | ".join(f"{row[contender][0]:.0f}" for contender in names)
        print(f"| {name} | {times} | {ratio(row, 'detshim'):.2f} | {ratio(row, 'rewrite'):.2f} |")
    print()
    behind = [name for name, row in rows.items() if " x " in name and row["rewrite"] >= row["detshim"]]
    verdict("rewritten wide scatters ahead of XLA's flag", "; ".join(behind) or "every case", not behind)
    for name in ("JAX step", "Keras step"):
        slowdown = ratio(rows[name], "rewrite")
        verdict(f"the {name} at most 1.10x stock, rewritten", f"{slowdown:.2f}x", slowdown <= 1.10)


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
