"""Fills Triton's cache on all cores. Its own autotuner compiles one candidate at a time, which can take minutes."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest import mock


def run_untimed(launch: Callable[[], None], **_: Any) -> list[float]:
    """The launch shows whether a candidate fits the GPU."""
    launch()
    return [0.0] * 3


def fill(step: Callable[[], Any]) -> None:
    """Compiles every candidate that `step` meets. The process keeps arbitrary winners, and the cache none."""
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
