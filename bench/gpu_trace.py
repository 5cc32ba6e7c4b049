"""What ran on the GPU, according to CUPTI."""

import ctypes
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

REPEATS = 15
STEP_REPEATS = 5  # a step has many kernels, whose noise averages out
# Kernels that are launched back to back are about this far apart. Real gaps are left out because Python makes
# them, but a configuration with more kernels must still pay for them.
GAP_US = 1.0


class Activity(NamedTuple):
    start_ns: int
    end_ns: int
    call: int  # the id of the call that it came from
    name: str  # in brackets for a copy, a fill or a launch call


def gpu_us(activities: list[Activity]) -> float:
    return sum((activity.end_ns - activity.start_ns) / 1e3 + GAP_US for activity in activities)


class Trace:
    def __init__(self, build: Path, launch_calls: bool = False) -> None:
        self._library = ctypes.CDLL(str(build / "bench" / "libgpu_trace.so"))
        self._library.gpu_trace_take.restype = ctypes.c_char_p
        if status := self._library.gpu_trace_start() or (launch_calls and self._library.gpu_trace_launch_calls()):
            raise RuntimeError(f"CUPTI would not start: status {status}")

    def take(self) -> list[Activity]:
        """The activities since the last call. Wait for the GPU first."""
        rows = (line.split(" ", 3) for line in self._library.gpu_trace_take().decode().splitlines())
        return sorted(Activity(int(start), int(end), int(call), name) for start, end, call, name in rows)

    def median_of(self, run: Callable[[], Any], wait: Callable[[], Any], repeats: int = REPEATS) -> dict[str, Any]:
        """The GPU time of the median call, and its kernels."""

        def traced() -> list[Activity]:
            wait()
            self.take()
            run()
            wait()
            return self.take()

        median = sorted((traced() for _ in range(repeats)), key=gpu_us)[repeats // 2]
        return {"us": gpu_us(median), "kernels": [(each.name, (each.end_ns - each.start_ns) / 1e3) for each in median]}


@cache
def workers_trace() -> Trace:
    """Starts at the first call, because tracing slows launches. A worker's first argument is the build folder."""
    return Trace(Path(sys.argv[1]))
