"""Triton's configurations: their spelling in a lock file, and the order of preference that stands in for timing."""

from __future__ import annotations

import math
import re
import sys
from typing import Any, Callable, Sequence, TypeVar

from . import host

T = TypeVar("T")
# Inductor does not time a kernel that spills more.
MOST_SPILLS = 16
# About one for each multiprocessor of a large GPU.
ENOUGH_BLOCKS = 128


def plain(value: object) -> str:
    """Without the addresses that differ between runs."""
    return re.sub(r" at 0x[0-9a-f]+", "", str(value))


def word(text: str) -> str:
    return re.sub(r"[^\w=,.+-]", "_", text, flags=re.ASCII)[:1024]


def fields_of(config: Any) -> dict[str, Any]:
    options = {name: getattr(config, name, None) for name in ("num_warps", "num_stages", "num_ctas", "maxnreg")}
    return {**dict(sorted(config.kwargs.items())), **{name: value for name, value in options.items() if value}}


def spelling(config: Any) -> str:
    return word(",".join(f"{name}={plain(value)}" for name, value in fields_of(config).items()))


def facts(*own: object) -> str:
    releases = [getattr(sys.modules.get(package), "__version__", "") for package in ("torch", "triton")]
    return plain([*releases, *own])


def choose(choice: host.Choice, candidates: dict[str, T], timed: Callable[[], T], by_rule: Callable[[], T]) -> T:
    """`candidates` are listed by their spellings."""
    choice = choice._replace(facts=f"{choice.facts} {list(candidates)}")
    locked = choice.replay(candidates.__contains__)
    if locked:
        return candidates[locked]
    if not host.is_recording():
        return by_rule()
    winner = timed()
    for text, candidate in candidates.items():
        if candidate is winner:
            choice.record(text)
    return winner


def by_preference(configs: Sequence[T], blocks: Callable[[T], int | None]) -> list[T]:
    """Changing this changes results: see CHANGELOG.md."""

    def cost(config: Any) -> tuple[float, ...]:
        count = blocks(config) or 0
        tile = math.fsum(math.log2(size) for size in config.kwargs.values() if isinstance(size, int) and size > 0)
        # Triton's default warps and stages, and then the largest tiles that still fill the GPU.
        return abs(config.num_warps - 4), abs((config.num_stages or 3) - 3), max(ENOUGH_BLOCKS - count, 0), count, -tile

    return sorted(configs, key=cost)
