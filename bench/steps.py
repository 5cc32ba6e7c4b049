"""Times whole training steps."""

import tempfile
from collections.abc import Iterator

from bench.configurations import NOISE, Trial, Worker, finish, judge_each, judge_worst, time_rounds, verdict, warm_up
from bench.tables import Row, Table, quotient, ratio

STEP_SECONDS = 0.5


def time_steps(trial: Trial, framework: str, key: str) -> list[Row]:
    workers = [Worker(trial, framework, name) for name in ("baseline", "detshim", *trial.variants) * trial.processes]
    names = [name for name in workers[0].ask("list steps") if trial.only in name]
    warm_up(workers, [f"step {name}" for name in names])
    walls = [{"name": name, **time_rounds(workers, f"step {name}", STEP_SECONDS)} for name in names]

    # Tracing slows launches down, so it comes after all wall times.
    def rows() -> Iterator[Row]:
        for wall in walls:
            gpu = {f"{worker.name}_gpu": worker.ask(f"kernels {wall['name']}")["us"] for worker in workers[:2]}
            yield {field: wall[field] for field in ("name", "baseline", "detshim")} | gpu

    reported = trial.results.report(key, rows(), framework=trial.release(framework), processes=trial.processes)
    if trial.variants:
        table = Table("", "wall time / baseline", {each: quotient(each, digits=3) for each in trial.variants})
        print(table.header(), *map(table.line, walls), "", sep="\n")
    finish(workers)
    return reported


def time_pytorch(trial: Trial) -> None:
    judge_worst("each PyTorch model's step", time_steps(trial, "torch", "pytorch-steps"), 1.05)


def time_tensorflow(trial: Trial) -> None:
    rows = time_steps(trial, "tensorflow", "tensorflow-steps")
    judge_worst("the example's step", [row for row in rows if row["name"] == "example"], 1.02, NOISE)
    judge_worst("each model's step", [row for row in rows if row["name"] != "example"], 1.03)


def time_tuners(trial: Trial) -> None:
    with tempfile.TemporaryDirectory() as folder:
        lock = f"DETSHIM_LOCK={folder}/detshim.lock"
        workers = {key: Worker(trial, "torch", key) for key in ("baseline", "detshim")}
        workers["timed"] = Worker(trial, "torch", "DETSHIM_DISABLE=torch.compile.choice,triton.choice")
        recorder = Worker(trial, "torch", lock, records=True)
        names = [name for name in recorder.ask("list tuners") if trial.only in name]
        steps = [f"step {name}" for name in names]
        warm_up([*workers.values(), recorder], steps)
        finish([recorder])
        workers["locked"] = Worker(trial, "torch", f"DETSHIM_MODE=strict {lock}")
        warm_up([workers["locked"]], steps)
        rows = (
            {"name": name, **{key: [each.ask(f"kernels {name}")["us"] for _ in "123"] for key, each in workers.items()}}
            for name in names
        )
        framework = f"{trial.release('torch')} and flash-linear-attention {trial.version('fla')}"
        reported = trial.results.report("tuners", rows, framework=framework)
        finish(list(workers.values()))
    for key, title, most in (("detshim", "by rule", 1.1), ("locked", "from a lock file", 1.02)):
        worst = max(ratio(row, key, "timed") for row in reported)
        verdict(f"a step {title} at most {most}x the timed one", f"{worst:.3f}x at worst", worst <= most)


def time_xla(trial: Trial) -> None:
    # XLA's flag is too far behind to need more than one process.
    names = ("detshim", *("baseline", "rewrite") * trial.processes)
    keras, jax = ([Worker(trial, framework, name) for name in names] for framework in ("tensorflow", "jax"))
    for worker in keras:
        worker.send("step Keras")
    cases = jax[0].ask("list")
    warm_up(jax, cases)
    for worker in keras:
        worker.receive()
    rows = [{"name": name, **time_rounds(jax, name, STEP_SECONDS / 5)} for name in cases]
    rows.append({"name": "Keras step", **time_rounds(keras, "step Keras", STEP_SECONDS)})
    releases = f"{trial.release('jax')} and {trial.release('tensorflow')}"
    reported = trial.results.report("xla", rows, framework=releases, processes=trial.processes)
    finish(keras + jax)
    wide = [row for row in reported if " x " in row["name"]]
    judge_each("rewritten wide scatters ahead of XLA's flag", wide, lambda row: max(row["rewrite"]) < row["detshim"][0])
    for row in reported:
        if row["name"].endswith(" step"):
            judge_worst(f"the rewritten {row['name']}", [row], 1.1, key="rewrite")
