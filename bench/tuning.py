"""Lets several processes tune in the time that one would take. Left alone, each compiles and times for minutes."""

import fcntl
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial, wraps
from pathlib import Path
from typing import Any
from unittest import mock


def run_untimed(launch: Callable[[], None], **_: Any) -> list[float]:
    """The launch shows whether a candidate fits the GPU."""
    launch()
    return [0.0] * 3


def take_turns(build: Path) -> None:
    """Only one process times at once. Triton times each candidate for 20 ms, and not 100."""
    import triton.testing
    from torch._inductor.runtime.benchmarking import benchmarker

    def in_turn(measure: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        fcntl.flock(turn, fcntl.LOCK_EX)
        try:
            return measure(*arguments, **keywords)
        finally:
            fcntl.flock(turn, fcntl.LOCK_UN)

    @wraps(triton.testing.do_bench)
    def do_bench(launch: Callable[[], Any], *arguments: Any, **keywords: Any) -> Any:
        # The first launch compiles.
        launch()
        return in_turn(original, launch, *arguments, **{"warmup": 5, "rep": 20} | keywords)

    turn = os.open(build / "bench", os.O_RDONLY)
    original, triton.testing.do_bench = triton.testing.do_bench, do_bench
    benchmarker.benchmark_gpu = partial(in_turn, benchmarker.benchmark_gpu)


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
