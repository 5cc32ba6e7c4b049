"""Time a stock framework, its determinism switch and detshim on one card. docs/benchmarks.md has the method."""

import argparse
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

from bench import programs, steps
from bench.configurations import NOISE, Worker, can_import, finish, settings_of, verdict

HEADLINE = "unsorted sum 30x256x256 into 4"
PARTS = ("ops", "pytorch", "pytorch-models", "models", "xla", "start-up", "inspection")


class Row(NamedTuple):
    name: str
    stock: float
    switch: float | None  # None: it throws
    detshim: float


def time_table(title: str, names: list[str], workers: list[Worker], bytes_per_us: float, show: bool) -> list[Row]:
    print(f"\n| {title} | floor | stock | switch | detshim | detshim / stock |\n|---|--:|--:|--:|--:|--:|")
    rows = []
    for name in names:
        results = [worker.ask(name) for worker in workers]
        row = Row(name, *(result["us"] for result in results))
        switch = "throws" if row.switch is None else f"{row.switch:.1f}"
        floor = results[0]["bytes"] / bytes_per_us
        ratio = row.detshim / row.stock
        print(f"| {name} | {floor:.1f} | {row.stock:.1f} | {switch} | {row.detshim:.1f} | {ratio:.2f} |", flush=True)
        for worker, result in zip(workers, results, strict=True):
            if show and result["us"]:
                print(f"    {worker.name}:", ", ".join(f"{kernel[:40]} {us:.1f}" for kernel, us in result["kernels"]))
        rows.append(row)
    return rows


def verdict_for_each(target: str, misses: list[Row]) -> None:
    verdict(target, "; ".join(row.name for row in misses) or "every case", not misses)


def slower_than_switch(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row.switch is not None and row.detshim > NOISE * row.switch]


def judge_redirects(title: str, rows: list[Row], worst: float, noise: float = 1) -> None:
    if not rows:
        return
    mean = statistics.geometric_mean(row.detshim / row.stock for row in rows)
    verdict(f"{title}: geometric mean at most 0.8x stock", f"{mean:.2f}x", mean <= 0.8 * noise)
    slow = [row for row in rows if row.detshim > noise * max(worst * row.stock, row.stock + 10)]
    verdict_for_each(f"{title}: at most {worst}x stock, or 10 us more", slow)
    verdict_for_each(f"{title}: no slower than the switch", slower_than_switch(rows))


def judge(redirected: list[Row], families: list[Row], convolutions: list[Row]) -> None:
    print()
    judge_redirects("redirected", redirected, 1.3, NOISE)
    judge_redirects("families", families, 1.5)
    for row in redirected:
        if row.name == HEADLINE:
            speedup = row.stock / row.detshim
            verdict(f"{HEADLINE} at least 20x faster", f"{speedup:.0f}x", speedup * NOISE >= 20)
    if convolutions:
        verdict_for_each("convolutions no slower than under the switch", slower_than_switch(convolutions))


def judge_pytorch(ops: list[Row], attention: list[Row]) -> None:
    print()
    if ops:
        mean = statistics.geometric_mean(row.detshim / row.stock for row in ops)
        verdict("PyTorch: geometric mean at most 1.0x stock", f"{mean:.2f}x", mean <= 1)
    for title, rows in (("PyTorch", ops), ("attention", attention)):
        if rows:
            verdict_for_each(f"{title}: at most 2x stock", [row for row in rows if row.detshim > 2 * row.stock])
            verdict_for_each(f"{title}: no slower than the switch", slower_than_switch(rows))


def time_ops(options: argparse.Namespace, module: str, *kinds: str) -> list[list[Row]]:
    workers = [Worker(name, options.python, options.build, module) for name in ("stock", "switch", "detshim")]
    about = workers[0].ask("describe")
    copy = workers[0].ask("bandwidth")
    bandwidth = copy["bytes"] / copy["us"]
    print(f"{about['card']}, {bandwidth / 1e6:.2f} TB/s, {about['framework']}. Times in microseconds.")
    tables = [
        time_table(kind, [name for name in about[kind] if options.only in name], workers, bandwidth, options.kernels)
        for kind in kinds
    ]
    finish(workers)
    return tables


def variant(text: str) -> str:
    try:
        settings_of(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda text: Path(text).resolve(), help="the build folder")
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has the frameworks")
    parser.add_argument("--part", action="append", choices=PARTS, help="only this part; may be given again")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the ops or models whose names contain this")
    parser.add_argument("--kernels", action="store_true", help="also list each op's kernels")
    parser.add_argument("--processes", type=int, default=4, help="for each contender, to time training steps")
    parser.add_argument(
        "--variant",
        action="append",
        default=[],
        type=variant,
        metavar="SETTINGS",
        help="also time the models with detshim under these, such as DETSHIM_MODE=off; may be given again",
    )
    options = parser.parse_args()
    python, build, processes = options.python, options.build, max(options.processes, 1)
    parts = options.part or (["ops"] if options.only else PARTS)
    if options.variant and not {"models", "pytorch-models"} & set(parts):
        parser.error("--variant needs --part models or --part pytorch-models")
    trial = steps.Trial(python, build, processes, options.only, options.variant)
    if "ops" in parts:
        judge(*time_ops(options, "worker", "redirected", "families", "convolutions"))
    if "pytorch" in parts and can_import(python, "torch"):
        judge_pytorch(*time_ops(options, "torch_worker", "PyTorch", "attention"))
    if "pytorch-models" in parts and can_import(python, "torch_geometric"):
        steps.time_torch_models(trial)
    if "models" in parts:
        steps.time_models(trial)
    if "start-up" in parts:
        steps.time_start_up(python, build)
    if "xla" in parts:
        steps.time_xla(python, build, processes)
    if "inspection" in parts and can_import(python, "torchvision"):
        programs.time_inspection(python, build)


if __name__ == "__main__":
    main()
