"""Lets several processes tune in the time that one would take. Left alone, each compiles and times for minutes."""

import fcntl
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial, wraps
from operator import call
from pathlib import Path
from typing import Any
from unittest import mock


def run_untimed(launch: Callable[[], None], **_: Any) -> list[float]:
    """The launch shows whether a candidate fits the GPU."""
    launch()
    return [0.0] * 3


def time_with(timer: Callable[..., Any], triton_keywords: dict[str, int], inductor_keywords: dict[str, int]) -> None:
    import triton.testing
    from torch._inductor.runtime.benchmarking import benchmarker

    triton.testing.do_bench = wraps(triton.testing.do_bench)(partial(timer, triton.testing.do_bench, **triton_keywords))
    benchmarker.benchmark_gpu = partial(timer, benchmarker.benchmark_gpu, **inductor_keywords)


def take_turns(build: Path) -> None:
    """Only one process times at once, and for less than the usual time."""

    def in_turn(measure: Callable[..., Any], launch: Callable[[], Any], *arguments: Any, **keywords: Any) -> Any:
        # The first launch compiles, which must not hold the others up.
        launch()
        fcntl.flock(turn, fcntl.LOCK_EX)
        try:
            return measure(launch, *arguments, **keywords)
        finally:
            fcntl.flock(turn, fcntl.LOCK_UN)

    turn = os.open(build / "bench", os.O_RDONLY)
    time_with(in_turn, {"warmup": 2, "rep": 10}, {"memory_warmup_iters": 20, "benchmark_iters": 20})


def hurry() -> None:
    """For a job whose winners need not be the fastest."""
    time_with(call, {"warmup": 0, "rep": 0}, {"memory_warmup_iters": 0, "benchmark_iters": 1})


def fill_cache(step: Callable[[], Any]) -> None:
    """Compiles every candidate that `step` meets, on all cores. The process keeps arbitrary winners, the cache none."""
    import triton

    prune = triton.runtime.Autotuner.prune_configs

    def prune_and_compile(tuner: Any, keywords: dict[str, Any]) -> Any:
        tuner.cache_results, tuner.do_bench = False, run_untimed
        candidates = prune(tuner, keywords)
        # The tuner meets any error again, and knows which ones to pass over.
        with (
            ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool,
            triton.AsyncCompileMode(pool, ignore_errors=True),
        ):
            for candidate in candidates:
                named = keywords | candidate.all_kwargs()
                if candidate.pre_hook:
                    candidate.pre_hook(tuner.nargs | named)
                tuner.fn.run(*tuner.nargs.values(), **named | {"warmup": True})
        return candidates

    with mock.patch.object(triton.runtime.Autotuner, "prune_configs", prune_and_compile):
        step()
