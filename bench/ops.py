"""Times single ops: the baseline, the framework's deterministic mode and detshim."""

from collections.abc import Iterator

from bench.configurations import NOISE, Trial, Worker, finish, judge_each, judge_mean, judge_worst, verdict
from bench.tables import Row, ratio

HEADLINE = "unsorted sum 30x256x256 into 4"


def time_ops(trial: Trial, framework: str, *keys: str) -> list[list[Row]]:
    workers = [Worker(trial, framework, name) for name in ("baseline", "deterministic", "detshim")]
    copy = workers[0].ask("bandwidth")
    bytes_per_us = copy["bytes"] / copy["us"]
    about = {"framework": trial.release(framework), "tb_per_second": round(bytes_per_us / 1e6, 2)}
    print("\n{framework}, {tb_per_second} TB/s".format_map(about))

    def rows(key: str) -> Iterator[Row]:
        for name in workers[0].ask(f"list {key.removesuffix('-newest')}"):
            if trial.only in name:
                answers = {worker.name: worker.ask(name) for worker in workers}
                times = {configuration: answer["us"] for configuration, answer in answers.items()}
                yield {"name": name, "bound": answers["baseline"]["bytes"] / bytes_per_us, **times}
                for configuration, answer in answers.items():
                    if trial.kernels and "kernels" in answer:
                        print(f"    {configuration}:", ", ".join(f"{k[:40]} {us:.1f}" for k, us in answer["kernels"]))

    tables = [trial.results.report(key, rows(key), **about) for key in keys]
    finish(workers)
    return tables


def judge_against_mode(title: str, rows: list[Row]) -> None:
    timed = [row for row in rows if not isinstance(row["deterministic"], str)]
    target = f"{title}: no slower than the deterministic mode"
    judge_each(target, timed, lambda row: ratio(row, base="deterministic") <= NOISE)


def judge_redirects(title: str, rows: list[Row], worst: float, noise: float = 1) -> None:
    judge_mean(title, rows, 0.8, noise)
    target = f"{title}: at most {worst}x the baseline, or 10 us more"
    judge_each(target, rows, lambda row: row["detshim"] <= noise * max(worst * row["baseline"], row["baseline"] + 10))
    judge_against_mode(title, rows)


def time_tensorflow(trial: Trial) -> None:
    sums, others, convolutions = time_ops(trial, "tensorflow", "tensorflow-sums", "tensorflow-others", "convolutions")
    judge_redirects("sums and cross-entropy", sums, 1.3, NOISE)
    judge_redirects("other ops", others, 1.5)
    for speedup in (1 / ratio(row) for row in sums if row["name"] == HEADLINE):
        verdict(f"{HEADLINE} at least 20x faster", f"{speedup:.0f}x", speedup * NOISE >= 20)
    judge_against_mode("convolutions", convolutions)


def time_assignments(trial: Trial) -> None:
    (rows,) = time_ops(trial, "torch", "assignments")
    target = "assignments: at most 1.5x the baseline, or 5 us more"
    judge_each(target, rows, lambda row: row["detshim"] <= NOISE * max(1.5 * row["baseline"], row["baseline"] + 5))


def judge_ops(title: str, rows: list[Row]) -> None:
    judge_each(f"{title}: at most 2x the baseline", rows, lambda row: ratio(row) <= 2)
    judge_against_mode(title, rows)


def judge_attention(title: str, rows: list[Row]) -> None:
    judge_mean(title, rows, 1.25)
    judge_worst(f"each form of {title}", rows, 1.6)
    judge_against_mode(title, rows)


def time_pytorch(trial: Trial) -> None:
    ops, attention = time_ops(trial, "torch", "pytorch", "forced-attention")
    judge_mean("PyTorch", ops, 1.0)
    judge_ops("PyTorch", ops)
    judge_ops("forced attention", attention)


def time_newest_pytorch(trial: Trial) -> None:
    if not trial.newest_python:
        print("\nThe part pytorch-newest is skipped: no --newest-python was given.")
        return
    ops, attention = time_ops(trial._replace(python=trial.newest_python), "torch", "pytorch-newest", "attention-newest")
    judge_mean("the newest PyTorch", ops, 1.0)
    judge_ops("the newest PyTorch", ops)
    judge_attention("its attention", attention)


def time_attention(trial: Trial) -> None:
    rows, _ = time_ops(trial, "torch", "attention", "decoding")
    judge_attention("attention", rows)
