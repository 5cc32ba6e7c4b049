"""One configuration of the PyTorch benchmark."""

import gc
import sys
from collections import ChainMap
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torchvision import ops

from bench import attention, language_models, torch_models, tuned_models, tuning
from bench.configurations import serve, wall_us
from bench.gpu_trace import STEP_REPEATS, workers_trace
from bench.torch_models import Case

M = 1 << 20


def values(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=dtype)


def ids(limit: int, *shape: int) -> torch.Tensor:
    return torch.randint(limit, shape, device="cuda")


def index_add(rows: int, width: int, segments: int, dtype: torch.dtype = torch.float32) -> Case:
    places, data = ids(segments, rows), values(rows, width, dtype=dtype)
    return partial(values(segments, width, dtype=dtype).index_add, 0, places, data), [places, data]


def scatter_add(rows: int, width: int, segments: int) -> Case:
    places, data = ids(segments, rows, 1), values(rows, width)
    return partial(values(segments, width).scatter_add, 0, places.expand(-1, width), data), [places, data]


def gradient(function: Callable[[torch.Tensor], torch.Tensor], x: torch.Tensor, *more: torch.Tensor) -> Case:
    y = function(x.requires_grad_())
    upstream = torch.randn_like(y)
    return lambda: torch.autograd.grad(y, x, upstream, retain_graph=True)[0], [upstream, *more]


def gather() -> Case:
    places = ids(512, 4096, 4096)
    return gradient(lambda x: x.gather(1, places), values(4096, 512), places)


def resize(mode: str, shape: list[int], factor: float, channels_last: bool = False, antialias: bool = False) -> Case:
    x = values(*shape).to(memory_format=torch.channels_last if channels_last else torch.contiguous_format)
    return gradient(partial(functional.interpolate, scale_factor=factor, mode=mode, antialias=antialias), x)


def gradients(function: Callable[..., torch.Tensor], *xs: torch.Tensor) -> Case:
    y = function(*(x.requires_grad_() for x in xs))
    upstream = torch.randn_like(y)
    return lambda: torch.autograd.grad(y, xs, upstream, retain_graph=True)[0], [upstream, *xs[1:]]


def unary(function: Callable[..., torch.Tensor], shape: list[int], *options: Any) -> Callable[[], Case]:
    return lambda: gradient(lambda x: function(x, *options), values(*shape))


def call(function: Callable[..., torch.Tensor], *inputs: torch.Tensor) -> Case:
    return partial(function, *inputs), list(inputs)


def embedding(rows: int, width: int, words: int) -> Case:
    places = ids(words, rows)
    return gradient(partial(functional.embedding, places), values(words, width), places)


def sample(shape: list[int], side: int, is_smooth: bool = False, corners: bool = False) -> Case:
    rotation = torch.tensor([[0.9, 0.2, 0], [-0.2, 0.9, 0]], device="cuda").expand(shape[0], 2, 3)
    grid = functional.affine_grid(rotation, [*shape[:2], side, side], corners)
    grid = grid if is_smooth else torch.rand_like(grid) * 2 - 1
    return gradients(partial(functional.grid_sample, align_corners=corners), values(*shape), grid)


def filter_gradient(shape: list[int], filters: int, layout: torch.memory_format = torch.contiguous_format) -> Case:
    x = values(*shape).to(memory_format=layout)
    return gradient(lambda w: functional.conv2d(x, w, padding=1), values(filters, shape[1], 3, 3), x)


def ctc() -> Case:
    labels = ids(63, 32, 80) + 1
    return gradient(lambda x: functional.ctc_loss(x.log_softmax(2), labels, [400] * 32, [80] * 32), values(400, 32, 64))


def regions(function: Callable[..., torch.Tensor], *options: Any) -> Case:
    corners = (torch.rand(512, 2, 2, device="cuda") * 63).sort(1)[0].flatten(1)
    boxes = torch.cat([ids(4, 512, 1), corners], 1)
    return gradient(lambda x: function(x, boxes, 7, *options), values(4, 256, 64, 64), boxes)


def forced_attention(backend: SDPBackend, batch: int, dtype: torch.dtype) -> Case:
    with sdpa_kernel(backend):
        inputs = [values(batch, 8, 2048, 64, dtype=dtype) for _ in "qkv"]
        return gradients(functional.scaled_dot_product_attention, *inputs)


VOLUMES = [4, 32, 32, 32, 32]
IMAGES = [16, 64, 64, 64]
CASES: dict[str, Callable[[], Case]] = {
    "index_add 1M x 64 into 50k": partial(index_add, M, 64, 50_000),
    "index_add 1M x 64 into 50k, bfloat16": partial(index_add, M, 64, 50_000, torch.bfloat16),
    "index_add 16k x 64 into 1k": partial(index_add, M // 64, 64, 1000),
    "scatter_add 2M into 4": partial(scatter_add, 2 * M, 1, 4),
    "scatter_add 1M x 64 into 50k": partial(scatter_add, M, 64, 50_000),
    "gather gradient 4k x 4k into 4k x 512": gather,
    "linear gradient 4k to 12k": partial(resize, "linear", [16, 64, 4096], 3),
    "bilinear gradient 64 to 192": partial(resize, "bilinear", IMAGES, 3),
    "bilinear gradient 64 to 192, channels last": partial(resize, "bilinear", IMAGES, 3, channels_last=True),
    "bilinear gradient 128 to 48": partial(resize, "bilinear", [16, 64, 128, 128], 0.375),
    "antialiased gradient 128 to 48": partial(resize, "bilinear", [16, 64, 128, 128], 0.375, antialias=True),
    "bicubic gradient 64 to 192": partial(resize, "bicubic", IMAGES, 3),
    "trilinear gradient 32 to 64": partial(resize, "trilinear", [2, 32, 32, 32, 32], 2),
    "embedding gradient 256k x 128 into 16": partial(embedding, M // 4, 128, 16),
    "grid_sample gradients 64 to 128, random": partial(sample, IMAGES, 128),
    "grid_sample gradients 64 to 128, rotated": partial(sample, IMAGES, 128, is_smooth=True),
    "grid_sample gradients 64 to 128, rotated, cuDNN": partial(sample, IMAGES, 128, is_smooth=True, corners=True),
    "grid_sample gradients 4x3x768x768, rotated": partial(sample, [4, 3, 768, 768], 768, is_smooth=True),
    "adaptive average pool gradient 30 to 7": unary(functional.adaptive_avg_pool2d, [64, 256, 30, 30], 7),
    "adaptive max pool gradient 30 to 20": unary(functional.adaptive_max_pool2d, [64, 256, 30, 30], 20),
    "3D max pool gradient 32, stride 1": unary(functional.max_pool3d, VOLUMES, 3, 1),
    "3D max pool gradient 96 to 48": unary(functional.max_pool3d, [2, 16, 96, 96, 96], 2),
    "3D average pool gradient 32, stride 2": unary(functional.avg_pool3d, VOLUMES, 3, 2),
    "reflection padding gradient 128 by 3": unary(functional.pad, [16, 64, 128, 128], [3] * 4, "reflect"),
    "replication padding gradient 128 by 3": unary(functional.pad, [16, 64, 128, 128], [3] * 4, "replicate"),
    "nll_loss 8x21x512x512": lambda: call(functional.nll_loss, values(8, 21, 512, 512), ids(21, 8, 512, 512)),
    "CTC gradient 400 x 32 x 64": ctc,
    "weighted bincount 4M into 100": lambda: call(torch.bincount, ids(100, 4 * M), values(4 * M)),
    "cumsum 16M": lambda: call(partial(torch.cumsum, dim=0), values(16 * M)),
    "roi_align gradient, 512 regions": partial(regions, ops.roi_align, 1.0, 2),
    "roi_pool gradient, 512 regions": partial(regions, ops.roi_pool),
    "deform_conv2d gradients 8x64x64x64": lambda: gradients(
        partial(ops.deform_conv2d, padding=1), values(8, 64, 64, 64), values(8, 18, 64, 64), values(64, 64, 3, 3)
    ),
    "first layer's filter gradient 64x3x64x64": partial(filter_gradient, [64, 3, 64, 64], 32),
    "first layer's filter gradient 32x3x224x224, channels last": partial(
        filter_gradient, [32, 3, 224, 224], 64, torch.channels_last
    ),
}
# Their speed follows the number of heads in a batch, which is all that runs side by side.
FORCED_ATTENTION: dict[str, Callable[[], Case]] = {
    f"{name} attention gradient, {8 * batch} heads of 2048 x 64": partial(forced_attention, backend, batch, dtype)
    for name, backend, dtype in (
        ("flash", SDPBackend.FLASH_ATTENTION, torch.bfloat16),
        ("efficient", SDPBackend.EFFICIENT_ATTENTION, torch.float32),
    )
    for batch in (4, 16)
}


def assignment(how: str, shape: list[int], count: int, axis: int = 0, is_unique: bool = True) -> Case:
    out = values(*shape, dtype=torch.bfloat16 if len(shape) > 1 else torch.float32)
    places = torch.randperm(shape[axis], device="cuda")[:count] if is_unique else ids(shape[axis], count)
    data = out.index_select(axis, places)
    spread = places.view([-1 if i == axis else 1 for i in range(len(shape))]).expand_as(data)
    runs: dict[str, Callable[[], Any]] = {
        "x[i] = v": lambda: out.__setitem__((*[slice(None)] * axis, places), data),
        "index_copy": partial(out.index_copy_, axis, places, data),
        "scatter": partial(out.scatter_, axis, spread, data),
        "put_": partial(out.put_, places, data),
    }
    return lambda: (runs[how](), data)[1], [places, data]


def routing() -> Case:
    weights, experts = values(8192, 64).topk(8)
    return call(partial(torch.zeros(8192, 64, device="cuda").scatter, 1), experts, weights)


def masked() -> Case:
    x = values(2048, 1024)
    mask = x > 0
    data = x[mask]
    return lambda: (x.__setitem__(mask, data), data)[1], [mask, data]


def unpool() -> Case:
    pooled, places = functional.max_pool2d(values(*IMAGES), 2, return_indices=True)
    return call(partial(functional.max_unpool2d, kernel_size=2), pooled, places)


WAYS = ("x[i] = v", "index_copy", "scatter")
ASSIGNMENTS: dict[str, Callable[[], Case]] = {
    **{f"{how}, one token of a KV cache": partial(assignment, how, [8, 8, 4096, 128], 1, 2) for how in WAYS[:2]},
    **{f"{how}, 1k tokens of a KV cache": partial(assignment, how, [8, 8, 4096, 128], 1024, 2) for how in WAYS},
    **{f"{how}, 32k rows of 1k": partial(assignment, how, [M // 16, 1024], M // 32) for how in WAYS},
    "x[i] = v, 1k values into 1M": partial(assignment, WAYS[0], [M], 1024),
    "x[i] = v, 16k values into 1M": partial(assignment, WAYS[0], [M], M // 64),
    "x[i] = v, 1M values into 1M": partial(assignment, WAYS[0], [M], M),
    "x[i] = v, 1M values into 64M": partial(assignment, WAYS[0], [64 * M], M),
    **{f"{how}, 1M values into 20k": partial(assignment, how, [20_000], M, 0, False) for how in (*WAYS, "put_")},
    "x[mask] = v, half of 2M": masked,
    "x[i] = v, 4k rows of 128": partial(assignment, WAYS[0], [M // 16, 128], 4096),
    "scatter, 8 of 64 experts for 8k tokens": routing,
    "max_unpool 32 to 64": unpool,
    "median of 4k rows of 4k": lambda: call(lambda x: x.median(1).indices, values(4096, 4096)),
}
TABLES = {
    "pytorch": CASES,
    "forced-attention": FORCED_ATTENTION,
    "attention": attention.CASES,
    "decoding": attention.DECODING,
    "assignments": ASSIGNMENTS,
}


@cache
def training_step(name: str) -> Callable[[], torch.Tensor]:
    model, precision, *is_learning = name.split(", ")
    # With weights that stand still, Mask R-CNN's shapes are the same for each configuration.
    make = (torch_models.MODELS | tuned_models.MODELS | language_models.MODELS)[model]
    return torch_models.Training(make, precision, rate=1e-4 if is_learning else 0.0).step


def free_models() -> None:
    training_step.cache_clear()
    torch.compiler.reset()
    gc.collect()
    torch.cuda.empty_cache()


def step_names() -> list[str]:
    still = [f"{name}, {precision}" for name in torch_models.MODELS for precision in torch_models.PRECISIONS]
    return [*still, *(f"Mask R-CNN, {precision}, learning" for precision in torch_models.PRECISIONS)]


def negation() -> Case:
    x = values(1 << 28)
    return x.neg, [x]


def answer(request: str) -> Any:
    verb, _, name = request.partition(" ")
    if request == "list language-models":
        return language_models.step_names()
    if verb == "list":
        tuned = [f"{model}, autocast" for model in tuned_models.MODELS]
        return list({**TABLES, "steps": step_names(), "tuners": tuned}[name])
    if verb == "free":
        return free_models()
    if verb == "compile":
        return tuning.fill_cache(training_step(name))
    if verb == "tune":
        tuning.take_turns(Path(sys.argv[1]))
        return [float(training_step(name)()) for _ in range(3)]
    if verb == "step":
        return wall_us(training_step(name), lambda _: torch.cuda.synchronize())
    if verb == "kernels":
        return workers_trace().median_of(training_step(name), torch.cuda.synchronize, STEP_REPEATS)
    if verb == "roi_align" and torch.are_deterministic_algorithms_enabled():
        return {"us": "not timed"}  # That mode compiles a Python version, which takes minutes.
    try:
        run, inputs = negation() if request == "bandwidth" else ChainMap(*TABLES.values())[request]()
        output = [run() for _ in range(3)][-1]
    except RuntimeError as error:
        if "deterministic" not in str(error):
            raise
        return {"us": "throws"}
    return {"bytes": sum(x.nbytes for x in [*inputs, output]), **workers_trace().median_of(run, torch.cuda.synchronize)}


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.utils.deterministic.fill_uninitialized_memory = False
    torch.use_deterministic_algorithms(sys.argv[2] == "deterministic")
    serve(answer)
