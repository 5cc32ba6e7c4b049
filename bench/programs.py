"""Times whole programs, and runs those that time themselves."""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench.configurations import ROOT, Trial, judge_each, judge_mean, judge_worst, verdict
from bench.tables import Row

PROCESS_ROUNDS = 1001


def run(*command: str | Path, **env: str) -> tuple[float, subprocess.CompletedProcess[str]]:
    """Returns the seconds that it took, too."""
    start = time.perf_counter()
    result = subprocess.run(command, cwd=ROOT, env=os.environ | env, capture_output=True, text=True, errors="replace")
    if result.returncode:
        sys.exit(f"bench: {command} ended with {result.returncode}:\n{result.stdout}{result.stderr}")
    return time.perf_counter() - start, result


def rows_from(trial: Trial, program: str, **env: str) -> list[Row]:
    _, result = run(trial.build / "bench" / program, **{"LD_PRELOAD": trial.library, "DETSHIM_LOG": "quiet"} | env)
    print(result.stderr, end="", file=sys.stderr)
    return [json.loads(line) for line in result.stdout.splitlines()]


def time_rewritten(trial: Trial) -> None:
    rows = rows_from(trial, "rewritten", DETSHIM_DISABLE="rewrite.patch")
    # With the patcher on, the kernels that have no PTX are no longer a baseline.
    _, result = run(trial.build / "bench/rewritten", LD_PRELOAD=trial.library)
    left = re.findall(r"NOT FIXED +\d+ +(\w+)", result.stderr)
    for row, other in zip(rows, map(json.loads, result.stdout.splitlines()), strict=True):
        is_left = row.pop("kernel") in left
        del row["baseline_in_one"]
        row["patched"] = "not fixed" if is_left else other["baseline"]
        row["patched_in_one"] = "not fixed" if is_left else other["baseline_in_one"]
    rows = trial.results.report("rewritten", rows)
    judge_mean("rewritten", rows, 2)
    judge_worst("each rewritten kernel", rows, 4)
    patched = [row | {"detshim": row["patched"]} for row in rows if row["patched"] != "not fixed"]
    judge_mean("patched", patched, 2.5)
    judge_worst("each patched kernel", patched, 6)


def time_small_scatters(trial: Trial) -> None:
    plain = rows_from(trial, "small_scatters", LD_PRELOAD="")
    # A launch that found no scratch would run as it is, and look fast.
    fixed = rows_from(trial, "small_scatters", DETSHIM_MODE="strict")
    rows = ({"name": a["name"], "baseline": a["us"], "detshim": b["us"]} for a, b in zip(plain, fixed, strict=True))
    judge_worst("each small scatter", trial.results.report("small-scatters", rows), 3)


def time_launches(trial: Trial) -> None:
    rows = trial.results.report("launches", rows_from(trial, "launch_overhead"))
    looked_up, linked, runtime = (row["added"] for row in rows)
    worst = max(linked, looked_up + max(runtime, 0))
    verdict("at most 50 ns added to a launch", f"{worst:.0f} ns", worst <= 50)


def time_process_start(trial: Trial) -> None:
    def milliseconds(**env: str) -> float:
        start = time.perf_counter()
        os.waitpid(os.posix_spawn("/bin/true", ["true"], env), 0)
        return (time.perf_counter() - start) * 1e3

    added = statistics.median(milliseconds(LD_PRELOAD=trial.library) - milliseconds() for _ in range(PROCESS_ROUNDS))
    trial.results.report("process-start", [{"name": "`true`", "added": added}])
    verdict("a process without CUDA takes at most 1 ms more", f"{added:.2f} ms", added <= 1)


def time_start_up(trial: Trial) -> None:
    """Start-up varies by more than the target, so this adds up the one-time work that detshim logs."""
    rows = []
    for name, use_xla in (("without XLA", False), ("with XLA", True)):
        first_step = f"from examples.train import *; make_model({use_xla}).fit(*make_data(), BATCH, steps_per_epoch=1)"
        total, result = run(trial.tensorflow_python, "-c", first_step, LD_PRELOAD=trial.library, DETSHIM_LOG="debug")
        own = sum(map(float, re.findall(r"^detshim: ([\d.]+) ms:", result.stderr, re.MULTILINE))) / 1e3
        if not own:
            sys.exit("bench: detshim logged no start-up work")
        rows.append({"name": name, "total": total, "own": own})
    for row in trial.results.report("start-up", rows, framework=trial.release("tensorflow")):
        growth = row["own"] / (row["total"] - row["own"])
        verdict(f"start-up {row['name']} grows by at most 3%", f"{growth:.1%}", growth <= 0.03)


def time_inspection(trial: Trial) -> None:
    def seconds(*command: str | Path) -> float:
        elapsed, result = run(*command)
        print(result.stdout, end="", flush=True)
        return elapsed

    detshim, job = trial.build / "detshim", [trial.python, "bench/inspected.py"]
    # This also warms the file cache for the plain runs.
    hunt = seconds(detshim, "hunt", "--", *job, "resnet", "3")
    rows = [{"name": "hunt, 3 steps of ResNet-50", "detshim": hunt}]
    for title, name, steps in (("ResNet-50", "resnet", "120"), ("a small network", "small", "3000")):
        plain, checked = (
            seconds(*job, name, steps),
            seconds(detshim, "check", "--mode=audit", "-n2", "--", *job, name, steps) / 2,
        )
        rows.append({"name": f"check, {steps} steps of {title}", "baseline": plain, "detshim": checked})
    _, *checks = trial.results.report("inspection", rows, framework=trial.release("torch"))
    verdict("a hunt through three ResNet-50 steps in under a minute", f"{hunt:.1f} s", hunt < 60)
    judge_worst("a checked run", checks, 1.5)


def scan(trial: Trial, library: Path) -> Row:
    times, heaps = [], []
    for _ in range(3):
        start = time.perf_counter()
        process = subprocess.Popen([trial.build / "detshim", "scan", library], stdout=subprocess.DEVNULL)
        while process.poll() is None:
            # The peak that the kernel keeps counts the mapped file too.
            status = Path(f"/proc/{process.pid}/status").read_text()
            heaps += [int(kib) * 1024 / 1e6 for kib in re.findall(r"RssAnon:\s+(\d+)", status)]
            time.sleep(0.005)
        if process.returncode:
            sys.exit(f"bench: the scan of {library} ended with {process.returncode}")
        times.append(time.perf_counter() - start)
    row = {"name": f"`{library.name}`", "size": library.stat().st_size / 1e6, "seconds": statistics.median(times)}
    return row | {"heap": max(heaps) if heaps else "unknown"}


def time_scans(trial: Trial) -> None:
    if not trial.libraries:
        print("\nThe part scan is skipped: no --library was given.")
        return
    scans = (scan(trial, library) for library in trial.libraries)
    rows = trial.results.report("scan", scans, cores=len(os.sched_getaffinity(0)))
    for key, most, unit in (("seconds", 10, "s"), ("heap", 500, "MB")):
        shares = [row | {"share": row[key] / most / max(row["size"] / 1e3, 1)} for row in rows if row[key] != "unknown"]
        judge_each(f"a scan takes at most {most} {unit} for 1 GB", shares, lambda row: row["share"] <= 1)
