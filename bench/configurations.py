"""The processes that a benchmark compares, and the line-by-line talk with them."""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
NOISE = 1.05  # docs/benchmarks.md says which targets allow it
LEAST_TURNS = 5
TURN_SECONDS = 0.05


def settings_of(text: str) -> dict[str, str]:
    """The variables in a text such as "DETSHIM_MODE=audit DETSHIM_DISABLE=cublas"."""
    words = text.split()
    if not words or not all(re.fullmatch(r"DETSHIM_\w+=.*", word) for word in words):
        raise ValueError(f"'{text}' is not a list of settings, such as DETSHIM_MODE=off")
    return dict(word.split("=", 1) for word in words)


class Worker:
    """A process that stays alive, so that the contenders can take turns on an otherwise idle GPU.

    Its name is stock, switch, detshim or rewrite, or a text of settings to run detshim with.
    """

    def __init__(self, name: str, python: str, build: Path, module: str = "worker") -> None:
        self.name = name
        env = {"TF_CPP_MIN_LOG_LEVEL": "2", **os.environ, "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
        env["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        if name not in ("stock", "switch"):
            env = {"DETSHIM_LOG": "quiet", **env, "LD_PRELOAD": str(build / "libdetshim.so"), "DETSHIM_MODE": "strict"}
            env["DETSHIM_XLA"] = "rewrite" if name == "rewrite" else "flag"
        if "=" in name:
            # Strict mode could end the process at a kernel that these settings leave unfixed.
            env |= {"DETSHIM_MODE": "fix", **settings_of(name)}
        self.process = subprocess.Popen(
            [python, "-m", f"bench.{module}", str(build), name],
            cwd=ROOT,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def send(self, request: str) -> None:
        print(request, file=self.process.stdin, flush=True)

    def receive(self) -> Any:
        assert self.process.stdout
        reply = self.process.stdout.readline()
        if not reply:
            sys.exit(f"bench: the {self.name} process failed")
        return json.loads(reply)

    def ask(self, request: str) -> Any:
        self.send(request)
        return self.receive()


def can_import(python: str, package: str) -> bool:
    probe = f"import importlib.util; assert importlib.util.find_spec('{package}')"
    if subprocess.run([python, "-c", probe], capture_output=True).returncode == 0:
        return True
    print(f"\nThe part that needs {package} is skipped: {python} does not have it.")
    return False


def warm_up(workers: list[Worker], requests: list[str]) -> None:
    """Side by side, because the first answer takes long and is not a timing."""
    for worker in workers:
        for request in requests:
            worker.send(request)
    for worker in workers:
        for _ in requests:
            worker.receive()


def take_turns(workers: list[Worker], request: str, seconds: float) -> dict[str, list[float]]:
    """Each process's median, by contender. Short turns spread the machine's drift over them all.

    A process gets about `seconds`, so a short step, whose time varies most, gets the most turns.
    """
    answers: list[list[float]] = []
    end = time.perf_counter() + seconds * len(workers)
    while len(answers) < LEAST_TURNS or time.perf_counter() < end:
        answers.append([worker.ask(request) for worker in workers])
    times: dict[str, list[float]] = {}
    for worker, own in zip(workers, zip(*answers, strict=True), strict=True):
        times.setdefault(worker.name, []).append(statistics.median(own))
    return times


def finish(workers: list[Worker]) -> None:
    for worker in workers:
        assert worker.process.stdin
        worker.process.stdin.close()
    for worker in workers:
        worker.process.wait()


def verdict(target: str, measured: str, met: bool) -> None:
    print(f"{'met   ' if met else 'MISSED'}  {target}: {measured}", flush=True)


def wall_us(run: Callable[[], Any], wait: Callable[[Any], Any]) -> float:
    """The mean time of calls in a row, as in a training loop. One call before them wakes the process up."""

    def seconds_for_each(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            result = run()
        wait(result)
        return (time.perf_counter() - start) / count

    return 1e6 * seconds_for_each(max(round(TURN_SECONDS / seconds_for_each(1)), 2))


def serve(answer: Callable[[str], Any]) -> None:
    """A worker's side."""
    # Keeps whatever else prints out of the answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        print(json.dumps(answer(line.strip())), file=answers, flush=True)
