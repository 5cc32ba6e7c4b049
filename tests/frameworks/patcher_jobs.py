"""Kernels that have neither a signature nor PTX. Each job prints its cases' hashes and errors as JSON.

usage: patcher_jobs.py FUNCTION
"""

import hashlib
import json
import subprocess
import sys
import tempfile
import time

import torch
from torch_inputs import DEVICE, gradient, gradients

HASH_GRID = """
#include <cuda_fp16.h>
extern "C" __global__ void hash_grid(const float2* points, const __half2* upstream, __half2* table) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float2 point = points[i];
  for (unsigned corner = 0; corner < 4; ++corner) {
    const unsigned x = unsigned(point.x) + corner % 2, y = unsigned(point.y) + corner / 2;
    const float weight = (1 - fabsf(point.x - x)) * (1 - fabsf(point.y - y));
    atomicAdd(table + (x ^ y * 2654435761u) % 1024, upstream[i] * __float2half2_rn(weight));
  }
}
"""


def outcome(run, reference, *inputs):
    wide = [x.to(torch.promote_types(x.dtype, torch.float64)) if x.dtype != torch.int64 else x for x in inputs]
    exact = reference(*wide)
    results = [run(*(x.to(DEVICE) for x in inputs)).cpu().to(exact.dtype) for _ in range(3)]
    return {
        "hashes": [hashlib.sha1(result.numpy().tobytes()).hexdigest() for result in results],
        "error": float((results[0] - exact).norm() / exact.norm()),
        "dtype": str(inputs[-1].real.dtype).removeprefix("torch."),
    }


def pytorch():
    runs = {
        "index_add": lambda ids, out, data: out.index_add(0, ids, data),
        "scatter_add": lambda ids, out, data: out.scatter_add(0, ids[:, None].expand_as(data), data),
        "put_": lambda ids, out, data: out.clone().T.put_(ids, data[:, 0], accumulate=True),
        "take": lambda ids, out, data: gradient(lambda x: x.take(ids), out, data[:, 0]),
    }
    for dtype in (torch.complex64, torch.complex128):
        inputs = [torch.randint(50, [20_000]), torch.randn(50, 12, dtype=dtype), torch.randn(20_000, 12, dtype=dtype)]
        for name, run in runs.items():
            yield f"{name} {dtype}", outcome(run, run, *inputs)
    # It has a signature, whose replacement takes only contiguous tensors.
    yield "real put_", outcome(runs["put_"], runs["put_"], inputs[0], *(x.real.float() for x in inputs[1:]))


def torchvision():
    from torchvision import ops

    corners = (torch.rand(500, 2, 2) * 15).sort(1)[0].flatten(1).round()
    boxes = torch.cat([torch.zeros(500, 1), corners], 1).float()
    for op in (ops.ps_roi_align, ops.ps_roi_pool):

        def run(boxes, x, upstream, op=op):
            return gradient(lambda x: op(x, boxes, 2), x, upstream)

        yield (
            op.__name__,
            outcome(run, run, boxes, torch.randn(1, 32, 16, 16).float(), torch.randn(500, 8, 2, 2).float()),
        )


def hash_grid():
    import cupy

    with tempfile.TemporaryDirectory() as folder:
        command = ["nvcc", "-x", "cu", "-cubin", "-arch=sm_90", "-o", f"{folder}/grid.cubin", "-"]
        subprocess.run(command, input=HASH_GRID, text=True, check=True)
        kernel = cupy.RawModule(path=f"{folder}/grid.cubin").get_function("hash_grid")

    def run(points, upstream):
        table = upstream.new_zeros(1024, 2)
        kernel((len(points) // 256,), (256,), tuple(x.data_ptr() for x in (points, upstream, table)))
        return table

    def reference(points, upstream):
        table = upstream.new_zeros(1024, 2)
        for step in torch.tensor([[0, 0], [1, 0], [0, 1], [1, 1]]):
            corners = points.long() + step
            weights = (1 - (points - corners).abs()).prod(1, keepdim=True)
            table.index_add_(0, (corners[:, 0] ^ corners[:, 1] * 2654435761) % 1024, upstream * weights)
        return table

    yield "table", outcome(run, reference, torch.rand(1 << 16, 2).float() * 300, torch.randn(1 << 16, 2).half())


def trained(layer):
    """The weights, which are the last input, after they have learnt to make the layer's output 1."""

    def train(*inputs):
        *data, weights = inputs
        for _ in range(5):
            weights = weights.detach().requires_grad_()
            (slope,) = torch.autograd.grad((layer(*data, weights) - 1).square().mean(), weights)
            weights = weights - 0.5 * slope
        return weights.detach()

    return train


def torch_scatter():
    from torch_scatter import segment_sum_coo

    def add(ids, data):
        return segment_sum_coo(data, ids, dim_size=50)

    def reference(ids, data):
        return data.new_zeros(50, data.shape[1]).index_add(0, ids, data)

    def pooling(add):
        return trained(lambda ids, data, weights: add(ids, (data @ weights).tanh()) / 50)

    ids = torch.randint(50, [100_000]).sort().values
    for width in (1, 24):
        data = torch.randn(len(ids), width).float()
        yield str(width), outcome(add, reference, ids, data)
    yield "bfloat16", outcome(add, reference, ids, data.bfloat16())
    yield "training", outcome(pooling(add), pooling(reference), ids, data, torch.randn(24, 16).float() / 10)


def causal_conv1d():
    from causal_conv1d import causal_conv1d_fn

    def reference(x, weights, bias=None):
        return torch.conv1d(x, weights[:, None], bias, padding=3, groups=len(weights))[..., :-3]

    inputs = [torch.randn(shape).float() for shape in ([64, 32, 512], [32, 4], [32], [64, 32, 512])]
    yield "gradients", outcome(gradients(causal_conv1d_fn, 3), gradients(reference, 3), *inputs)
    yield "training", outcome(trained(causal_conv1d_fn), trained(reference), inputs[0] + 1, inputs[1])


if __name__ == "__main__":
    print(json.dumps(dict(globals()[sys.argv[1]]())))
    # PyTorch can abort if it exits while its autograd thread still frees the last gradient.
    time.sleep(0.5)
