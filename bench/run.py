"""Time the baseline, the frameworks' deterministic modes and detshim on one card. bench/README.md has the parts."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from bench import ops, programs, steps
from bench.configurations import Trial, settings_of
from bench.results import Results

# What each part runs, and the packages that it needs.
PARTS: dict[str, tuple[Callable[[Trial], None], list[str]]] = {
    "process-start": (programs.time_process_start, []),
    "launches": (programs.time_launches, []),
    "rewritten": (programs.time_rewritten, []),
    "small-scatters": (programs.time_small_scatters, []),
    "ops": (ops.time_tensorflow, ["tensorflow"]),
    "pytorch": (ops.time_pytorch, ["torchvision"]),
    "attention": (ops.time_attention, ["torchvision"]),
    "pytorch-newest": (ops.time_newest_pytorch, []),
    "assignments": (ops.time_assignments, ["torchvision"]),
    "tuners": (steps.time_tuners, ["torchvision", "fla"]),
    "pytorch-models": (steps.time_pytorch, ["torchvision", "torch_geometric"]),
    "language-models": (steps.time_language_models, ["torchvision", "transformers", "peft"]),
    "models": (steps.time_tensorflow, ["tensorflow"]),
    "xla": (steps.time_xla, ["jax", "flax", "optax"]),
    "start-up": (programs.time_start_up, ["tensorflow"]),
    "inspection": (programs.time_inspection, ["torchvision"]),
    "scan": (programs.time_scans, []),
}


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
    parser.add_argument("--tensorflow-python", metavar="PYTHON", help="another interpreter for TensorFlow")
    parser.add_argument("--newest-python", default="", metavar="PYTHON", help="one that has the newest PyTorch")
    parser.add_argument("--part", action="append", choices=PARTS, help="only this part; may be given again")
    parser.add_argument("--results", type=Path, metavar="FILE", help="record each table in this JSON file")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the ops or models whose names contain this")
    parser.add_argument("--kernels", action="store_true", help="also list each op's kernels")
    parser.add_argument("--processes", type=int, default=4, help="for each configuration, to time training steps")
    parser.add_argument("--library", action="append", default=[], type=Path, help="a file to scan; may be given again")
    parser.add_argument(
        "--variant",
        action="append",
        default=[],
        type=variant,
        metavar="SETTINGS",
        help="also time the models with detshim under these, such as DETSHIM_MODE=off; may be given again",
    )
    options = parser.parse_args()
    parts = dict.fromkeys(options.part or (["ops"] if options.only else PARTS))
    if options.variant and not {"models", "pytorch-models", "language-models"} & set(parts):
        parser.error("--variant needs --part models, pytorch-models or language-models")
    if options.only and options.results:
        parser.error("--results records whole tables, so it cannot go with --only")
    trial = Trial(
        build=options.build,
        python=options.python,
        tensorflow_python=options.tensorflow_python or options.python,
        newest_python=options.newest_python,
        processes=max(options.processes, 1),
        only=options.only,
        kernels=options.kernels,
        variants=options.variant,
        libraries=options.library,
        results=Results(options.results, options.build),
    )
    if not Path(trial.library).exists():
        parser.error(f"{trial.library} is not built")
    for part in parts:
        time_part, packages = PARTS[part]
        if missing := [package for package in packages if not trial.version(package)]:
            print(f"\nThe part {part} is skipped: {trial.python_for(missing[0])} does not have {missing[0]}.")
        else:
            time_part(trial)


if __name__ == "__main__":
    main()
