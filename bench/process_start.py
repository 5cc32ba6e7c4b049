"""Time what the preload adds to a process that never uses CUDA. It needs no GPU."""

import os
import statistics
import sys
import time
from pathlib import Path

from bench.configurations import verdict

TURNS = 1001


def milliseconds(env: dict[str, str]) -> float:
    start = time.perf_counter()
    os.waitpid(os.posix_spawn("/bin/true", ["true"], env), 0)
    return (time.perf_counter() - start) * 1e3


def main() -> None:
    library = (Path(sys.argv[1]) / "libdetshim.so").resolve(strict=True)
    added = statistics.median(milliseconds({"LD_PRELOAD": str(library)}) - milliseconds({}) for _ in range(TURNS))
    verdict("a process without CUDA takes at most 1 ms more", f"{added:.2f} ms", added <= 1)


if __name__ == "__main__":
    main()
