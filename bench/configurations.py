"""The processes that a benchmark compares, and the line-by-line talk with them."""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from bench.results import Results
from bench.tables import Row, ratio

ROOT = Path(__file__).resolve().parent.parent
NOISE = 1.05  # what some targets allow for it
LEAST_ROUNDS = 5
ROUND_SECONDS = 0.05
# Each package's name and the module of its worker.
FRAMEWORKS = {
    "tensorflow": ("TensorFlow", "worker"),
    "torch": ("PyTorch", "torch_worker"),
    "jax": ("JAX", "jax_worker"),
}


class Trial(NamedTuple):
    build: Path
    python: str
    tensorflow_python: str
    newest_python: str  # with the newest PyTorch, or empty
    processes: int  # for each configuration
    only: str
    kernels: bool
    variants: list[str]  # each a text of settings
    libraries: list[Path]
    results: Results

    @property
    def library(self) -> str:
        return str(self.build / "libdetshim.so")

    def python_for(self, package: str) -> str:
        return self.tensorflow_python if package == "tensorflow" else self.python

    def version(self, package: str) -> str:
        """Empty if the package is missing."""
        command = [self.python_for(package), "-m", "bench.version", package]
        return subprocess.check_output(command, cwd=ROOT, text=True).strip()

    def release(self, framework: str) -> str:
        return f"{FRAMEWORKS[framework][0]} {self.version(framework)}"


def settings_of(text: str) -> dict[str, str]:
    """The variables in a text such as "DETSHIM_MODE=audit DETSHIM_DISABLE=cublas"."""
    words = text.split()
    if not words or not all(re.fullmatch(r"DETSHIM_\w+=.*", word) for word in words):
        raise ValueError(f"'{text}' is not a list of settings, such as DETSHIM_MODE=off")
    return dict(word.split("=", 1) for word in words)


class Worker:
    """A process that stays alive, so that the configurations can alternate on an otherwise idle GPU.

    Its name is baseline, deterministic, detshim, flag for XLA's, or a text of settings to run detshim with.
    If it records, it runs under `detshim tune`.
    """

    def __init__(self, trial: Trial, framework: str, name: str, records: bool = False) -> None:
        self.name = name
        env = {"TF_CPP_MIN_LOG_LEVEL": "2", **os.environ, "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
        env["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        # Otherwise its place follows whether the process has used torch.compile, and kernels are compiled twice.
        env.setdefault("TRITON_CACHE_DIR", str(trial.build / "bench/triton-cache"))
        if name not in ("baseline", "deterministic"):
            env = {"DETSHIM_LOG": "quiet", **env, "LD_PRELOAD": trial.library, "DETSHIM_MODE": "strict"}
            env.pop("DETSHIM_XLA", None)
        if name == "flag":
            env["DETSHIM_XLA"] = name
        if "=" in name:
            # Strict mode could end the process at a kernel that these settings leave unfixed.
            env |= {"DETSHIM_MODE": "fix", **settings_of(name)}
        tune = [str(trial.build / "detshim"), "tune", "--"] if records else []
        self.process = subprocess.Popen(
            [*tune, trial.python_for(framework), "-m", f"bench.{FRAMEWORKS[framework][1]}", trial.build, name],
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


def warm_up(workers: list[Worker], requests: list[str]) -> None:
    """Side by side, because the first answer takes long and is not a timing."""
    for worker in workers:
        for request in requests:
            worker.send(request)
    for worker in workers:
        for _ in requests:
            worker.receive()


def time_rounds(workers: list[Worker], request: str, seconds: float) -> dict[str, list[float]]:
    """Each process's median, by configuration. Short timing rounds spread the machine's drift over them all.

    A process gets about `seconds`, so a short step, whose time varies most, gets the most rounds.
    """
    answers: list[list[float]] = []
    end = time.perf_counter() + seconds * len(workers)
    while len(answers) < LEAST_ROUNDS or time.perf_counter() < end:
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


@contextmanager
def running(trial: Trial, framework: str, names: Iterable[str]) -> Iterator[list[Worker]]:
    workers = [Worker(trial, framework, name) for name in names]
    yield workers
    finish(workers)


def verdict(target: str, measured: str, met: bool) -> None:
    print(f"{'met   ' if met else 'MISSED'}  {target}: {measured}", flush=True)


def judge_each(target: str, rows: list[Row], meets: Callable[[Row], bool]) -> None:
    if rows:
        misses = [row["name"] for row in rows if not meets(row)]
        verdict(target, "; ".join(misses) or "every case", not misses)


def judge_mean(what: str, rows: list[Row], most: float, noise: float = 1) -> None:
    if rows:
        mean = statistics.geometric_mean(map(ratio, rows))
        verdict(f"{what}: geometric mean at most {most}x the baseline", f"{mean:.3f}x", mean <= most * noise)


def judge_worst(what: str, rows: list[Row], most: float, noise: float = 1, key: str = "detshim") -> None:
    if rows:
        worst = max(ratio(row, key) for row in rows)
        verdict(f"{what} at most {most}x the baseline", f"{worst:.3f}x at worst", worst <= most * noise)


def wall_us(run: Callable[[], Any], wait: Callable[[Any], Any]) -> float:
    """The mean time of calls in a row, as in a training loop. One call before them wakes the process up."""

    def seconds_for_each(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            result = run()
        wait(result)
        return (time.perf_counter() - start) / count

    return 1e6 * seconds_for_each(max(round(ROUND_SECONDS / seconds_for_each(1)), 2))


def serve(answer: Callable[[str], Any]) -> None:
    """A worker's side."""
    # Keeps whatever else prints out of the answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        print(json.dumps(answer(line.strip())), file=answers, flush=True)
