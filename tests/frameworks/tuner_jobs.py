"""Jobs whose kernels a tuner or a cache would choose. Each prints its cases' hashes and errors as JSON.

usage: tuner_jobs.py FUNCTION [ARGUMENT]
"""

import ctypes
import hashlib
import json
import os
import sys

import numpy as np

sys.path.insert(0, os.getcwd())
rng = np.random.default_rng(0)


def outcome(result, reference):
    result = np.asarray(result)
    error = np.linalg.norm(result - reference) / np.linalg.norm(reference)
    return {"hashes": [hashlib.sha1(result.tobytes()).hexdigest()], "error": float(error)}


def triton_sum():
    import torch
    import triton
    import triton.language as tl

    globals()["tl"] = tl
    configs = [triton.Config({"block": block}, num_warps=warps) for block in (256, 512) for warps in (2, 4)]

    # It adds to its output, so a trial that left a trace would show.
    @triton.autotune(configs, key=["width"], restore_value=["out"], cache_results=True)
    @triton.jit
    def add_rows(data, out, width, block: tl.constexpr):
        row = tl.program_id(0)
        total = tl.zeros([block], tl.float32)
        for start in range(0, width, block):
            column = start + tl.arange(0, block)
            total += tl.load(data + row * width + column, column < width, 0.0)
        tl.store(out + row, tl.load(out + row) + tl.sum(total))

    for width in range(512, 1024, 64):
        data = rng.standard_normal([64, width], np.float32)
        out = torch.ones(64, device="cuda")
        add_rows[(64,)](torch.tensor(data, device="cuda"), out, width)
        yield str(width), outcome(out.cpu(), 1 + data.sum(1, np.float64))

    # The program's own clock stays true.
    start, end = (torch.cuda.Event(enable_timing=True) for _ in "se")
    start.record()
    torch.cuda._sleep(100_000_000)
    end.record()
    end.synchronize()
    assert 20 < start.elapsed_time(end) < 20_000


def compiled_sums(mode):
    import torch

    def sums(x, w):
        return x.sum(1), x.sum(0), x.softmax(1), x @ w

    x, w = torch.tensor(rng.standard_normal([1024, 3000])), torch.tensor(rng.standard_normal([3000, 64]))
    results = torch.compile(sums, mode=mode)(x.float().cuda(), w.float().cuda())
    for place, (result, reference) in enumerate(zip(results, sums(x, w), strict=True)):
        yield str(place), outcome(result.cpu(), reference.numpy())


def convolutions():
    import torch

    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False

    def gradients(x, w):
        y = torch.conv2d(x.requires_grad_(), w.requires_grad_(), padding=1)
        return torch.cat([each.flatten() for each in (y.detach(), *torch.autograd.grad(y, [x, w], y))])

    for side in (14, 20, 28):
        x, w = (torch.tensor(rng.standard_normal(shape)) for shape in ([8, 64, side, side], [64, 64, 3, 3]))
        yield str(side), outcome(gradients(x.float().cuda(), w.float().cuda()).cpu(), gradients(x, w).numpy())


def matmul():
    """Times cuBLASLt's candidates, as a program of one's own would. Its matrices are column-major."""
    import torch
    from triton.testing import do_bench

    def call(name, *arguments):
        words = [ctypes.c_int64(word) if isinstance(word, int) else word for word in arguments]
        assert getattr(library, name)(*words) == 0, name

    def create(kind, *arguments):
        call(f"cublasLt{kind}Create", ctypes.byref(made := ctypes.c_void_p()), *arguments)
        return made

    def multiply(place):
        one, zero = (ctypes.byref(ctypes.c_float(number)) for number in (1, 0))
        operands = [a.data_ptr(), layouts[0], b.data_ptr(), layouts[1], zero, *[out.data_ptr(), layouts[2]] * 2]
        algorithm = ctypes.byref(found, 96 * place)
        call("cublasLtMatmul", handle, product, one, *operands, algorithm, workspace.data_ptr(), workspace.nbytes, 0)

    library = ctypes.CDLL(f"libcublasLt.so.{torch.version.cuda.split('.')[0]}")
    side, inner, float32, compute_32f, most_workspace = 32, 1 << 14, 0, 68, 1
    shapes = ([inner, side], [side, inner], [side, side], [1 << 23])
    a, b, out, workspace = (torch.tensor(rng.standard_normal(shape, np.float32), device="cuda") for shape in shapes)
    layouts = [create("MatrixLayout", float32, *x.shape[::-1], x.shape[1]) for x in (a, b, out)]
    handle, product, wishes = create(""), create("MatmulDesc", compute_32f, float32), create("MatmulPreference")
    limit = ctypes.byref(ctypes.c_size_t(workspace.nbytes))
    call("cublasLtMatmulPreferenceSetAttribute", wishes, most_workspace, limit, 8)
    found, count = ctypes.create_string_buffer(96 * 8), ctypes.c_int()
    call("cublasLtMatmulAlgoGetHeuristic", handle, product, *layouts, layouts[2], wishes, 8, found, ctypes.byref(count))
    multiply(min(range(count.value), key=lambda place: do_bench(lambda: multiply(place))))
    yield "product", outcome(out.cpu(), (b.double() @ a.double()).cpu().numpy())


def train(name):
    import torch

    from bench import torch_models, tuned_models, tuning

    tuning.hurry()
    training = torch_models.Training(tuned_models.MODELS[name], "autocast", rate=1e-3)
    losses = [float(training.step()) for _ in range(4)]
    # In so few steps, a gradient's last bits may not reach the weights.
    state = torch.cat([x.detach().flatten() for weight in training.model.parameters() for x in (weight, weight.grad)])
    yield name, {"hashes": [hashlib.sha1(state.cpu().numpy().tobytes()).hexdigest()], "losses": losses}


def mamba_scan():
    import torch
    from mamba_ssm.ops.triton.ssd_combined import mamba_chunk_scan_combined

    def step_by_step(x, step, decay, inward, outward, skip, shift):
        step, state, ys = torch.nn.functional.softplus(step + shift)[..., None, None], 0, []
        for t in range(x.shape[1]):
            state = (step[:, t] * decay[:, None, None]).exp() * state
            state = state + step[:, t] * x[:, t, :, :, None] * inward[:, t, :, None]
            ys.append((state * outward[:, t, :, None]).sum(-1) + skip[:, None] * x[:, t])
        return torch.stack(ys, 1)

    def chunked(*xs):
        return mamba_chunk_scan_combined(*xs[:5], 64, D=xs[5], dt_bias=xs[6], dt_softplus=True)

    def gradients(scan, dtype):
        xs = [torch.tensor(x, dtype=dtype, device="cuda", requires_grad=True) for x in inputs]
        return [x.cpu() for x in torch.autograd.grad(scan(*xs).square().sum(), xs)]

    shapes = [(4, 512, 8, 128), (4, 512, 8), 8, (4, 512, 1, 64), (4, 512, 1, 64), 8, 8]
    inputs = [rng.standard_normal(shape, np.float32) for shape in shapes]
    inputs[2] = -np.abs(inputs[2]) / 10
    pairs = zip(gradients(chunked, torch.float32), gradients(step_by_step, torch.float64), strict=True)
    for place, (result, reference) in enumerate(pairs):
        yield str(place), outcome(result, reference.numpy())


def fill_cache(name):
    from bench import torch_models, tuned_models, tuning

    tuning.fill_cache(torch_models.Training(tuned_models.MODELS[name], "autocast", rate=0).step)
    return ()


def jax_sum_and_convolution():
    import jax

    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_default_matmul_precision", "highest")
    data = rng.standard_normal([512, 20_000], np.float32)
    yield "sum", outcome(jax.jit(lambda x: x.sum(1))(data), data.sum(1, np.float64))
    x, up = rng.standard_normal([2, 16, 32, 28, 28], np.float32)
    gradient = jax.grad(lambda w, x, up: (jax.lax.conv(x, w, (1, 1), "SAME") * up).sum())
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0,), (0,), (1,), (1,)]), (3, 3), (2, 3))
    reference = np.tensordot(up.astype(np.float64), windows, [(0, 2, 3), (0, 2, 3)])
    yield "convolution", outcome(jax.jit(gradient)(np.zeros([32, 32, 3, 3], np.float32), x, up), reference)


def cupy_sums():
    import cupy
    import cupyx
    from cupyx.scipy import sparse

    ids, data = rng.integers(50, size=1 << 20), rng.standard_normal(1 << 20, np.float32)
    source = "atomicAdd(&out[place], value)"
    add = cupy.ElementwiseKernel("int64 place, float32 value", "raw float32 out", source, "add")
    for name, scatter in (("own", lambda out, *rest: add(*rest, out)), ("scatter_add", cupyx.scatter_add)):
        out = cupy.zeros(50, "float32")
        scatter(out, cupy.asarray(ids), cupy.asarray(data))
        yield name, outcome(out.get(), np.bincount(ids, data))
    matrix, dense = data.reshape(16, -1), rng.standard_normal([1 << 16, 8], np.float32)
    starts, columns = np.arange(17, dtype=np.int32) << 16, np.arange(1 << 20, dtype=np.int32) % (1 << 16)
    product = sparse.csr_matrix(tuple(map(cupy.asarray, (data, columns, starts)))) @ cupy.asarray(dense)
    yield "CSR times dense", outcome(product.get(), matrix.astype(np.float64) @ dense)


print(json.dumps(dict(globals()[sys.argv[1]](*sys.argv[2:]))))
