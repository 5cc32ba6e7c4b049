"""Leaves triton.autotune one configuration, and so nothing to time."""

from __future__ import annotations

import math
from typing import Any, Callable

from . import configs, host, imports

REMEDY = "triton.choice"
# The errors for which Triton's own tuner passes a configuration over.
UNFIT = ("OutOfResources", "CompileTimeAssertionFailure", "PTXASError")


class Call:
    def __init__(self, tuner: Any, keywords: dict[str, Any]) -> None:
        self.tuner = tuner
        self.keywords = keywords
        self.positional = dict(tuner.nargs)
        self.named = {**tuner.nargs, **keywords}

    def choice(self) -> host.Choice:
        tuner = kernel = self.tuner
        while not hasattr(kernel, "src"):
            kernel = kernel.fn
        keys = tuner.keys if hasattr(tuner, "keys") else [tuner.arg_names[index] for index in tuner.key_idx]
        values = [self.named.get(name) for name in keys]
        types = [getattr(self.named.get(name), "dtype", None) for name in tuner.arg_names]
        return host.Choice(REMEDY, "triton", tuner.base_fn.__name__, configs.facts(kernel.src, values, types))

    def blocks(self, config: Any) -> int | None:
        grid = self.keywords["grid"]
        try:
            return int(math.prod(grid({**self.named, **config.all_kwargs()}) if callable(grid) else grid))
        except KeyError:
            # It needs a value that triton.heuristics adds later.
            return None

    def spills(self, config: Any) -> float:
        """Compiles it, and runs nothing."""
        if config.pre_hook:
            config.pre_hook({**self.named, **config.all_kwargs()})
        try:
            keywords = {**self.keywords, **config.all_kwargs(), "warmup": True}
            kernel = self.tuner.fn.run(*self.positional.values(), **keywords)
            if not hasattr(kernel, "_init_handles"):
                return 0
            kernel._init_handles()
            return float(kernel.n_spills)
        except Exception as error:
            if any(kind.__name__ in UNFIT for kind in type(error).__mro__):
                return math.inf
            raise

    def by_rule(self, candidates: list[Any]) -> Any:
        tried = []
        for config in configs.by_preference(candidates, self.blocks):
            tried.append((self.spills(config), config))
            if tried[-1][0] <= configs.MOST_SPILLS:
                break
        return min(tried, key=lambda pair: pair[0])[1]

    def timed(self, candidates: list[Any]) -> Any:
        bench = type(self.tuner)._bench.__wrapped__
        winner = min(
            candidates, key=lambda one: bench(self.tuner, *self.positional.values(), config=one, **self.keywords)
        )
        # Newer releases do not clean up after trials that they did not run.
        arguments = (
            {**self.named, **winner.all_kwargs()} if hasattr(self.tuner, "keys") else [*self.positional.values()]
        )
        self.tuner.pre_hook(arguments, reset_only=True)
        return winner


def prune(original: Callable[..., Any], self: Any, kwargs: dict[str, Any]) -> Any:
    candidates = original(self, kwargs)
    # Autotuner.warmup compiles them all, and chooses none.
    if "warmup" not in kwargs or not candidates or host.count_if_left_alone(REMEDY):
        return candidates
    self.detshim_has_chosen = True
    if len(candidates) == 1:
        return candidates
    try:
        call = Call(self, kwargs)
        choice = call.choice()
        by_spelling = {configs.spelling(config): config for config in candidates}
    except (AttributeError, TypeError):
        self.detshim_has_chosen = False
        imports.report_change(REMEDY, "Triton's Autotuner")
        return candidates
    unique = list(by_spelling.values())
    return [configs.choose(choice, by_spelling, lambda: call.timed(unique), lambda: call.by_rule(unique))]


def bench(original: Callable[..., Any], self: Any, *arguments: Any, **keywords: Any) -> Any:
    """The number of trials follows the clock, and would show in what a kernel adds to its output."""
    if getattr(self, "detshim_has_chosen", False):
        return [math.nan] * 3
    return original(self, *arguments, **keywords)


def check_disk_cache(original: Callable[..., Any], self: Any, tuning_key: Any, configs: Any, bench_fn: Any) -> Any:
    if not getattr(self, "detshim_has_chosen", False):
        return original(self, tuning_key, configs, bench_fn)
    bench_fn()
    return False


imports.patch(
    REMEDY,
    "triton.runtime.autotuner",
    {"Autotuner.prune_configs": prune, "Autotuner._bench": bench, "Autotuner.check_disk_cache": check_disk_cache},
    optional=("Autotuner.check_disk_cache",),
)
