"""Jobs for test_neighbours.py. Each prints the hashes of a sum with many collisions, and its error.

usage: neighbour_jobs.py JOB
"""

import hashlib
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

RANK = int(os.environ.get("RANK", 0))
SEEDED = np.random.default_rng(0)
VALUES = SEEDED.standard_normal((2, 100_000, 4), np.float32)
INDICES = SEEDED.integers(0, 10, VALUES.shape[1])


def report(results, ranks=1, **more):
    reference = np.zeros((10, 4))
    np.add.at(reference, INDICES, VALUES[:ranks].astype(np.float64).sum(0))
    error = np.linalg.norm(results[0] - reference) / np.linalg.norm(reference)
    hashes = [hashlib.sha1(result.tobytes()).hexdigest() for result in results]
    # One write, since ranks share the pipe.
    sys.stdout.write(json.dumps({"hashes": hashes, "error": error, **more}) + "\n")


def torch_sums():
    import torch

    values, indices = torch.tensor(VALUES[RANK]).cuda(), torch.tensor(INDICES).cuda()
    return [values.new_zeros(10, 4).index_add(0, indices, values) for _ in range(3)]


def plain():
    report([result.cpu().numpy() for result in torch_sums()])


def traced_in(trace):
    kernels = ("detshim_", "indexFuncLargeIndex", "UnsortedSegmentCustomKernel", "scatter_fusion")
    return [name for name in kernels if name.encode() in trace]


def torch_profiler():
    import torch

    with torch.profiler.profile() as profile:
        results = [result.cpu().numpy() for result in torch_sums()]
    report(results, traced=traced_in(" ".join(event.name for event in profile.events()).encode()))


def with_trace(start, stop, run):
    with tempfile.TemporaryDirectory() as folder:
        start(folder)
        results = [np.asarray(run()) for _ in range(3)]
        stop()
        report(results, traced=traced_in(b"".join(path.read_bytes() for path in Path(folder).rglob("*.pb"))))


def tensorflow_profiler():
    import tensorflow as tf

    profiler = tf.profiler.experimental
    with_trace(profiler.start, profiler.stop, lambda: tf.math.unsorted_segment_sum(VALUES[0], INDICES, 10))


def jax_profiler():
    import jax

    with_trace(jax.profiler.start_trace, jax.profiler.stop_trace, lambda: jax.ops.segment_sum(VALUES[0], INDICES, 10))


def all_reduce():
    # NCCL refuses two ranks on one GPU, unless it takes them to be on two hosts.
    os.environ.update(NCCL_HOSTID=f"host{RANK}", NCCL_SOCKET_IFNAME="lo", NCCL_NET="Socket")
    import torch

    torch.distributed.init_process_group("nccl")
    results = torch_sums()
    for result in results:
        torch.distributed.all_reduce(result)
    report([result.cpu().numpy() for result in results], ranks=2)
    torch.distributed.destroy_process_group()


globals()[sys.argv[1]]()
