"""Launches kernels from the PTX of an old TensorFlow. Prints each one's hashes, and its error against float64.

usage: old_tensorflow_kernels.py FOLDER
"""

import hashlib
import json
import re
import struct
import sys
from pathlib import Path

import cupy
import numpy as np

ROWS, WIDTH, SEGMENTS = 60_000, 24, 50
RANDOM = np.random.default_rng(1)
DATA = RANDOM.standard_normal([ROWS, WIDTH], np.float32)
IDS = RANDOM.integers(SEGMENTS, size=ROWS, dtype=np.int32)
TEXTS = {path: path.read_text() for path in Path(sys.argv[1]).glob("*.ptx")}


def judged(results, expected):
    return {
        "hashes": [hashlib.sha1(result.tobytes()).hexdigest() for result in results],
        "error": float(np.linalg.norm(results[0] - expected) / np.linalg.norm(expected)),
    }


def outcome(pattern, ids, arguments):
    """`arguments` is given the symbol, and the ids, data and output on the GPU."""
    path, symbol = next(
        (path, found[1]) for path, text in TEXTS.items() if (found := re.search(rf"\.entry (\w*{pattern}\w*)", text))
    )
    kernel = cupy.RawModule(path=str(path)).get_function(symbol)
    expected = np.zeros([SEGMENTS, WIDTH])
    np.add.at(expected, ids, DATA.astype(np.float64))
    inputs = cupy.asarray(ids), cupy.asarray(DATA)
    results = []
    for _ in range(3):
        out = cupy.zeros([SEGMENTS, WIDTH], np.float32)
        kernel((264,), (512,), tuple(arguments(symbol, *inputs, out)), shared_mem=4 * WIDTH)
        results.append(out.get())
    return judged(results, expected)


def unsorted_sum(symbol, *arrays):
    size = np.int64 if "xxx" in symbol else np.int32
    return [size(ROWS), size(WIDTH), size(SEGMENTS), *arrays]


def sorted_sum(_, *arrays):
    return [np.int32(ROWS), np.int32(WIDTH), np.int32(SEGMENTS), *arrays, np.int32(WIDTH * ROWS // 8)]


def scatter_nd(_, *arrays):
    return [*arrays, np.int64(SEGMENTS), np.int64(1), np.int64(ROWS), np.int32(WIDTH)]


def scatter(_, ids, data, out):
    return [out, data, ids, np.int32(SEGMENTS), np.int32(DATA.size), np.int32(ROWS)]


def bias(_, ids, data, out):
    return [np.int32(DATA.size), data, out, np.int32(WIDTH)]


CASES = {
    "unsorted_segment": ("UnsortedSegmentCustomKernelIfiNS_7functor8SumOpGpu", IDS, unsorted_sum),
    "sorted_segment": ("SortedSegmentSumCustomKernelIfi", np.sort(IDS), sorted_sum),
    "scatter_nd": ("ScatterNdOpKernelIfiLNS_13scatter_nd_op8UpdateOpE1ELi1E", IDS, scatter_nd),
    "scatter": ("ScatterOpCustomKernelIfiLNS_10scatter_op8UpdateOpE1E", IDS, scatter),
    "bias_grad": ("BiasGradNHWC_SharedAtomicsIf", np.zeros_like(IDS), bias),
}


def cross_entropy():
    """The sum of exponentials. Its evaluator is a struct, of which the kernel reads only a pointer."""
    symbol = r"\w*InnerReductionKernelI\w*SumReducerIfE\w*?_18TensorCwiseUnaryOpINS0_13scalar_exp_opIf\w*"
    entry = rf"\.entry ({symbol})\(.*?_1\[(1[12]\d)\]"
    path, found = next((path, found) for path, text in TEXTS.items() if (found := re.search(entry, text, re.DOTALL)))
    kernel = cupy.RawModule(path=str(path)).get_function(found[1])
    logits = DATA.reshape(8, -1)
    on_gpu = cupy.asarray(logits)
    evaluator = bytearray(int(found[2]))
    struct.pack_into("<Qii", evaluator, 64, on_gpu.data.ptr, *logits.shape)
    results = []
    for _ in range(3):
        out = cupy.zeros(len(logits), np.float32)
        by_value = np.frombuffer(evaluator, f"V{len(evaluator)}")
        kernel((264,), (256,), (np.int8(0), by_value, *map(np.int32, logits.shape[::-1]), out))
        results.append(out.get())
    return judged(results, np.exp(logits.astype(np.float64)).sum(1))


print(json.dumps({**{name: outcome(*case) for name, case in CASES.items()}, "cross_entropy": cross_entropy()}))
