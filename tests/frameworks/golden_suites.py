"""The jobs whose bits are pinned in tests/golden, and what else those bits depend on."""

import hashlib
import os
import re
import unittest
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import NamedTuple

from harness import BUILD, answer, require, run

VARIES = "varies"
# With these the bits follow the GPU's model. Without, only its architecture and size.
LIBRARIES = ("cudnn", "cublas")
# Some inputs are worked out on the CPU, whose model must not show.
SETTINGS = {"DETSHIM_CACHE": "off", "REPEATS": "2", "MKL_CBWR": "COMPATIBLE", "ATEN_CPU_CAPABILITY": "avx2"}
REWRITE_XLA = {"DETSHIM_XLA": "rewrite"}


def op_and_type(name, case):
    """The words before the first that has a number or a bracket, and the type."""
    words = re.match(r"([A-Za-z_.,:-]+( |$))*", name).group().split()
    kind = re.search(r"\b(b?float|complex)\d+", name) or re.search(r"\bu?int\d+", name)
    return " ".join([*words, kind.group() if kind else case["dtype"]])


# A job takes the environment, and returns a label and the hashes of its runs for each case.


def op_cases(prefix, arguments, env):
    report = answer(run([f"tests/frameworks/{arguments[0]}", *arguments[1:]], env))
    return [(prefix + op_and_type(name, case), case["hashes"]) for name, case in report.items()]


def groups(prefix, script, names, *options):
    """Each in a process of its own, where no other has drawn random numbers."""
    return [partial(op_cases, prefix, [script, name, *options]) for name in names.split()]


def rewritten(name, env, settings=None):
    return op_cases(f"rewriter.{name}: ", ["rewriter_jobs.py", name], {**env, **(settings or {})})


def native_kernels(env):
    report = answer(run([], env, program=BUILD / "tests/gpu/gpu_golden_kernels"))
    return [(f"rewriter.{name}", case["hashes"]) for name, case in report.items()]


def decoding(env):
    report = answer(run(["tests/frameworks/attention_jobs.py", "decoding"], env))
    return [(f"torch.decoding: {name}", case["hashes"]) for name, case in report.items()]


def example(label, options, env):
    return [(f"tf.example: {label}", re.findall(r"weights (\w+)", run(["examples/train.py", *options], env).stdout))]


class Suite(NamedTuple):
    packages: tuple  # whose releases may change the bits; the first must be there
    jobs: list


torch_groups = partial(groups, "torch.", "torch_cases.py")
tf_groups = partial(groups, "tf.", "tf_cases.py")
SUITES = {
    "tensorflow_libraries": Suite(
        ("tensorflow", "keras", "numpy", *LIBRARIES),
        [
            partial(example, "with XLA", []),
            partial(example, "without XLA", ["--no-xla"]),
            partial(rewritten, "keras_training", settings=REWRITE_XLA),
            *tf_groups("convolutions pooling ctc"),
        ],
    ),
    "tensorflow": Suite(
        ("tensorflow", "keras", "numpy"),
        [
            *tf_groups("segments cross_entropy bias edges"),
            *groups("tf.", "tf_random_cases.py", "scatter scatter_nd sparse_matmul bincount max_pool resize crop"),
            *groups("tf.", "tf_random_cases.py", "dilation depthwise reductions edges unreferenced"),
        ],
    ),
    "pytorch_libraries": Suite(
        ("torch", "torchvision", *LIBRARIES), [*torch_groups("attention vision", "--no-reference"), decoding]
    ),
    "pytorch": Suite(
        ("torch",),
        [
            *torch_groups("pooling grid_sample interpolation padding index_add scatter_add", "--no-reference"),
            *torch_groups("products embeddings losses counts scans puts", "--no-reference"),
        ],
    ),
    "jax_libraries": Suite(("jax", "numpy", *LIBRARIES), [partial(rewritten, "jax_training", settings=REWRITE_XLA)]),
    "jax": Suite(("jax", "numpy"), [partial(rewritten, "jax", settings=REWRITE_XLA)]),
    "triton": Suite(("triton", "numpy"), [partial(rewritten, "triton")]),
    "cupy": Suite(("cupy", "numpy"), [partial(rewritten, "cupy")]),
    "native": Suite((), [native_kernels]),
}


@cache
def machine():
    return answer(run(["tests/frameworks/describe_machine.py"], {}))


def file_name(name):
    """That of the suite's pins for this GPU and these releases. Skips the test if the suite cannot run here."""
    packages = SUITES[name].packages
    require(packages[0] if packages else "ctypes")
    gpu, releases = machine()["gpu"], machine()["releases"]
    if packages:
        hardware = gpu["model"] if LIBRARIES[0] in packages else f"{gpu['architecture']}x{gpu['multiprocessors']}"
    elif (hardware := gpu["architecture"]) != "sm_90":
        raise unittest.SkipTest("the rewriter's test kernels need an sm_90 GPU")
    parts = [name, *(f"{package}-{releases.get(package, 'none')}" for package in packages), hardware]
    return re.sub(r"[^\w.]+", "-", "_".join(parts)) + ".txt"


def one_hash_for_each_label(cases):
    runs = defaultdict(list)
    for label, hashes in cases:
        runs[label].append(hashes)

    def combined(each):
        if any(len(set(hashes)) != 1 for hashes in each):
            return VARIES
        joined = " ".join(hashes[0] for hashes in each)
        return (joined if len(each) == 1 else hashlib.sha256(joined.encode()).hexdigest())[:16]

    return {label: combined(each) for label, each in runs.items()}


def start(names, library):
    """Runs the suites side by side. Returns for each a function that waits for its hashes, by label."""
    pool = ThreadPoolExecutor(os.cpu_count())
    env = {**SETTINGS, "LD_PRELOAD": str(library)}

    def wait(jobs):
        return one_hash_for_each_label(case for job in jobs for case in job.result())

    return {name: partial(wait, [pool.submit(job, env) for job in SUITES[name].jobs]) for name in names}
