"""Times whole training steps."""

import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from bench.configurations import (
    NOISE,
    Trial,
    Worker,
    finish,
    judge_each,
    judge_mean,
    judge_worst,
    running,
    time_rounds,
    warm_up,
)
from bench.tables import Row, Table, quotient, ratio

STEP_SECONDS = 0.5
COMPARED = ("baseline", "detshim")


def listed(trial: Trial, worker: Worker, request: str) -> list[str]:
    return [name for name in worker.ask(request) if trial.only in name]


def gpu_times(workers: list[Worker], name: str) -> Row:
    """Tracing slows launches down for good, so these workers give no wall time afterwards."""
    return {f"{worker.name}_gpu": worker.ask(f"kernels {name}")["us"] for worker in workers}


def report_steps(trial: Trial, key: str, rows: Iterable[Row], releases: str) -> list[Row]:
    with_variants = []

    def without_variants() -> Iterator[Row]:
        for row in rows:
            with_variants.append(row)
            yield {field: value for field, value in row.items() if field not in trial.variants}

    reported = trial.results.report(key, without_variants(), framework=releases, processes=trial.processes)
    if trial.variants:
        table = Table("", "wall time / baseline", {each: quotient(each, digits=3) for each in trial.variants})
        print(table.header(), *map(table.line, with_variants), "", sep="\n")
    return reported


def time_steps(trial: Trial, framework: str, key: str) -> list[Row]:
    with running(trial, framework, (*COMPARED, *trial.variants) * trial.processes) as workers:
        names = listed(trial, workers[0], "list steps")
        warm_up(workers, [f"step {name}" for name in names])
        walls: list[Row] = [{"name": name, **time_rounds(workers, f"step {name}", STEP_SECONDS)} for name in names]
        rows = (wall | gpu_times(workers[:2], wall["name"]) for wall in walls)
        return report_steps(trial, key, rows, trial.release(framework))


def time_large_step(groups: list[list[Worker]], tracers: list[Worker], name: str) -> Row:
    """The GPU holds only a few such models, so the groups take turns. Each has one process of each configuration."""
    row: Row = {"name": name}
    for group in groups:
        warm_up(group, [f"step {name}"])
        for configuration, times in time_rounds(group, f"step {name}", STEP_SECONDS).items():
            row.setdefault(configuration, []).extend(times)
        warm_up(group, ["free"])
    warm_up(tracers, [f"kernels {name}"])
    row |= gpu_times(tracers, name)
    warm_up(tracers, ["free"])
    return row


def time_language_models(trial: Trial) -> None:
    group = (*COMPARED, *trial.variants)
    with running(trial, "torch", group * trial.processes) as workers, running(trial, "torch", COMPARED) as tracers:
        warm_up(workers + tracers, ["list language-models"])
        groups = [workers[start : start + len(group)] for start in range(0, len(workers), len(group))]
        steps = (time_large_step(groups, tracers, name) for name in listed(trial, workers[0], "list language-models"))
        releases = f"{trial.release('torch')} and Transformers {trial.version('transformers')}"
        rows = report_steps(trial, "language-models", steps, releases)
    judge_mean("language models", rows, 1.03)
    judge_worst("each language model's step", rows, 1.05)


def time_pytorch(trial: Trial) -> None:
    judge_worst("each PyTorch model's step", time_steps(trial, "torch", "pytorch-steps"), 1.05)


def time_tensorflow(trial: Trial) -> None:
    rows = time_steps(trial, "tensorflow", "tensorflow-steps")
    judge_worst("the example's step", [row for row in rows if row["name"] == "example"], 1.02, NOISE)
    judge_worst("each model's step", [row for row in rows if row["name"] != "example"], 1.03)


def tuned_workers(trial: Trial, name: str, folder: str) -> dict[str, Worker]:
    """One for each column, with all its kernels chosen."""
    lock = f"DETSHIM_LOCK={tempfile.mkdtemp(dir=folder)}/detshim.lock"
    workers = {key: Worker(trial, "torch", key) for key in COMPARED}
    recorder = Worker(trial, "torch", lock, records=True)
    # torch.compile uses all cores by itself.
    if "GPT" not in name:
        with running(trial, "torch", ["baseline"]) as (compiler,):
            compiler.ask(f"compile {name}")
    for worker in (*workers.values(), recorder):
        worker.send(f"tune {name}")
    recorder.receive()
    finish([recorder])
    locked = Worker(trial, "torch", f"DETSHIM_MODE=strict {lock}")
    locked.ask(f"tune {name}")
    for worker in workers.values():
        worker.receive()
    return workers | {"locked": locked}


def time_tuners(trial: Trial) -> None:
    with running(trial, "torch", ["baseline"]) as (lister,):
        names = listed(trial, lister, "list tuners")
    with tempfile.TemporaryDirectory() as folder:
        with ThreadPoolExecutor(max(len(names), 1)) as pool:
            groups = list(pool.map(lambda name: tuned_workers(trial, name, folder), names))
        rows = (
            {"name": name, **{key: [each.ask(f"kernels {name}")["us"] for _ in "123"] for key, each in group.items()}}
            for name, group in zip(names, groups, strict=True)
        )
        framework = f"{trial.release('torch')} and flash-linear-attention {trial.version('fla')}"
        reported = trial.results.report("tuners", rows, framework=framework)
        finish([worker for group in groups for worker in group.values()])
    judge_worst("a step by rule", reported, 1.1)
    judge_worst("a step from a lock file", reported, 1.02, key="locked")


def xla_rows(trial: Trial, has_tensorflow: bool) -> Iterator[Row]:
    # XLA's flag is too far behind to need more than one process.
    configurations = ("flag", *COMPARED * trial.processes)
    with running(trial, "jax", configurations) as workers:
        names = listed(trial, workers[0], "list")
        scatters = [name for name in names if " step" not in name]
        warm_up(workers, scatters)
        yield from ({"name": name, **time_rounds(workers, name, STEP_SECONDS / 5)} for name in scatters)
    steps = [(name, "jax", name) for name in names if name not in scatters]
    if has_tensorflow and trial.only in "Keras step":
        steps.append(("Keras step", "tensorflow", "step Keras"))
    # XLA gives no memory back, so each step has processes of its own.
    for name, framework, request in steps:
        with running(trial, framework, configurations) as workers:
            warm_up([worker for worker in workers if worker.name != "baseline"], [request])
            # Only these choose their kernels by timing. On a busy GPU they would choose worse, and flatter detshim.
            for baseline in (worker for worker in workers if worker.name == "baseline"):
                baseline.ask(request)
            yield {"name": name, **time_rounds(workers, request, STEP_SECONDS)}


def time_xla(trial: Trial) -> None:
    releases = f"{trial.release('jax')} with Flax {trial.version('flax')}"
    if has_tensorflow := bool(trial.version("tensorflow")):
        releases += f", and {trial.release('tensorflow')}"
    else:
        print(f"\nThe Keras step is skipped: {trial.tensorflow_python} does not have tensorflow.")
    rows = trial.results.report("xla", xla_rows(trial, has_tensorflow), framework=releases, processes=trial.processes)
    scatters = [row for row in rows if " step" not in row["name"]]
    judge_each("no scatter slower than under XLA's flag", scatters, lambda row: ratio(row, base="flag") <= NOISE)
    for row in rows:
        if row not in scatters:
            judge_worst(f"the {row['name']} by default", [row], 1.15)
