"""PyTorch's indexed sums and products, losses, scans and attention."""

import itertools
import os
from contextlib import nullcontext
from functools import partial

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch_inputs import DEVICE, LAYOUTS, TYPES, gradient, gradients, laid_out, rng

# The output's shape, the indexed axis, and the number of indices. Up to 16 take another kernel.
INDEXED = [
    ([40], 0, 30_000),
    ([100, 64], 0, 4500),
    ([50, 3], 0, 20_000),
    ([7, 90], 1, 5000),
    ([3, 20, 5, 8], 1, 900),
    ([4, 3, 2, 11], 3, 700),
    ([3, 4000], 0, 16),
    ([1, 5, 1], 1, 1),
    ([70, 33], 1, 400),
    ([9, 5, 40], 0, 300),
]
ROWS_FOR_EACH_SORT = (100, 5000, 40_000)


def index_add():
    for dtype, layout, (shape, axis, count) in itertools.product(TYPES, LAYOUTS, INDEXED):
        ids = torch.randint(shape[axis], [count], dtype=rng.choice([torch.int32, torch.int64]))
        other, alpha = rng.choice(LAYOUTS), rng.choice([1, 1, -0.5])

        def run(ids, out, data, layout=layout, other=other, axis=axis, alpha=alpha):
            return laid_out(out, layout).index_add_(axis, laid_out(ids, other), laid_out(data, other), alpha=alpha)

        yield (
            f"{shape} {layout}",
            dtype,
            run,
            [ids, torch.randn(shape), torch.randn(*shape[:axis], count, *shape[axis + 1 :])],
        )
    for dtype in TYPES:
        inputs = [torch.randint(100, [5000]), torch.randn(100, 24), torch.randn(5000, 24)]
        yield "index_select", dtype, lambda ids, x, up: gradient(lambda x: x.index_select(0, ids), x, up), inputs
    for dtype, count in itertools.product(TYPES, ROWS_FOR_EACH_SORT):
        ids = torch.randint(300, [count], dtype=rng.choice([torch.int32, torch.int64]))
        inputs = [ids, torch.randn(300, 40), torch.randn(count, 40)]
        yield f"{count} plain rows", dtype, lambda ids, out, data: out.index_add(0, ids, data), inputs


def puts():
    for dtype in TYPES:
        inputs = [torch.randint(-120, 120, [300, 70]), torch.randn(10, 12), torch.randn(300, 70)]
        yield "put_", dtype, lambda ids, out, data: out.put(ids, data, accumulate=True), inputs
        yield "take", dtype, lambda ids, x, up: gradient(lambda x: x.take(ids), x, up), inputs


def scatter_add():
    for dtype, layout, (shape, axis, count), is_expanded in itertools.product(TYPES, LAYOUTS, INDEXED, (False, True)):
        # The indices may cover less than the output does.
        spread = [count if i == axis else size - (size > 8 and layout == "strided") for i, size in enumerate(shape)]
        ids = torch.randint(
            shape[axis], [count if i == axis else 1 for i in range(len(shape))] if is_expanded else spread
        )
        other = rng.choice(LAYOUTS)

        def run(ids, out, data, layout=layout, other=other, axis=axis):
            return laid_out(out, layout).scatter_add_(axis, ids.expand(data.shape), laid_out(data, other))

        yield (
            f"{shape} {layout} {'rows' if is_expanded else 'values'}",
            dtype,
            run,
            [ids, torch.randn(shape), torch.randn(spread)],
        )
    for dtype in TYPES:
        ids, out, data = torch.randint(60, [30, 2000]), torch.randn(30, 60), torch.randn(30, 2000)
        yield "gather", dtype, lambda ids, x, up: gradient(lambda x: x.gather(1, ids), x, up), [ids, out, data]
        yield "gather of a sum", dtype, lambda ids, x: gradient(lambda x: x.gather(1, ids).sum(), x, None), [ids, out]
        yield "mean", dtype, lambda ids, x, data: x.scatter_reduce(1, ids, data, "mean"), [ids, out, data]
        yield "32-bit ids", dtype, lambda ids, x, data: x.scatter_add(1, ids, data), [ids.int(), out, data]


def products():
    for dtype, layout, (shape, axis, count) in itertools.product(TYPES, LAYOUTS, INDEXED[1::2]):
        count = min(count, 8 * shape[axis])
        spread = [*shape[:axis], count, *shape[axis + 1 :]]
        out, data = torch.randn(shape), 1 + torch.randn(spread) / 8

        def indexed(ids, out, data, layout=layout, axis=axis):
            return laid_out(out, layout).index_reduce_(axis, ids, data, "prod")

        def scattered(ids, out, data, layout=layout, axis=axis):
            return laid_out(out, layout).scatter_reduce_(axis, ids, data, "prod")

        yield f"index_reduce {shape} {layout}", dtype, indexed, [torch.randint(shape[axis], [count]), out, data]
        yield f"scatter_reduce {shape} {layout}", dtype, scattered, [torch.randint(shape[axis], spread), out, data]
    for dtype in TYPES:
        inputs = [torch.randint(3, [16]), torch.randn(3, 500), 1 + torch.randn(16, 500) / 8]
        yield "few", dtype, lambda ids, out, data: out.index_reduce(0, ids, data, "prod"), inputs


def embeddings():
    for dtype, (words, width, count) in itertools.product(TYPES, [(5, 64, 20_000), (40, 7, 9000), (2, 300, 5000)]):
        ids = torch.randint(words, [count], dtype=rng.choice([torch.int32, torch.int64]))
        for options in ({}, {"padding_idx": 1}, {"scale_grad_by_freq": True}):
            run = gradients(lambda table, ids, options=options: functional.embedding(ids, table, **options), 1)
            yield f"embedding {options}", dtype, run, [torch.randn(words, width), ids, torch.randn(count, width)]
        for padding in (None, 1) * (dtype != torch.bfloat16):
            bag = partial(functional.embedding_bag, mode="max", padding_idx=padding)
            inputs = [torch.randn(words, width), ids.view(-1, 4), torch.randn(count // 4, width)]
            yield f"bag {padding}", dtype, gradients(lambda table, ids, bag=bag: bag(ids, table), 1), inputs


def losses():
    for dtype, shape, reduction in itertools.product(TYPES, [(40, 5, 9, 11), (1, 3, 1, 1)], ("sum", "mean")):
        labels = torch.randint(shape[1], [shape[0], *shape[2:]])
        for weights in ([], [torch.rand(shape[1]) + 0.5]):
            loss = partial(functional.nll_loss, reduction=reduction, ignore_index=4)
            yield f"nll {shape} {reduction}", dtype, loss, [-torch.rand(shape), labels, *weights]
    yield (
        "nll large",
        torch.float32,
        functional.nll_loss,
        [-torch.rand(3, 4, 600, 700), torch.randint(4, [3, 600, 700])],
    )
    for dtype, is_flat, classes in itertools.product(TYPES[2:], (False, True), (5, 300)):
        moments, lengths = [240, 250, 20, 230, 100], [60, 0, 30, 45, 1]
        labels = torch.randint(1, classes, [sum(lengths)] if is_flat else [5, 60])

        def loss(x, labels, moments=moments, lengths=lengths):
            scores = x.log_softmax(2).transpose(0, 1)
            return functional.ctc_loss(scores, labels, moments, lengths, reduction="none", zero_infinity=True)

        yield f"ctc {classes}", dtype, gradients(loss, 1), [torch.randn(5, 250, classes), labels, torch.randn(5)]


def counts():
    kinds = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
    for dtype, kind, layout in itertools.product(TYPES[2:], kinds, LAYOUTS[::2]):
        ids = torch.randint(min(torch.iinfo(kind).max, rng.choice([7, 200, 20_000])), [100_000], dtype=kind)

        def run(ids, weights, layout=layout):
            return torch.bincount(laid_out(ids, layout), laid_out(weights, layout))

        yield f"bincount {kind} {layout}", dtype, run, [ids, torch.randn(len(ids))]
    yield "histc", torch.float32, partial(torch.histc, bins=8, min=-4, max=4), [torch.randn(100_000)]


def scans():
    for dtype, count in itertools.product(TYPES, (1, 2049, 30_000, 3_000_001)):
        values = torch.randn(count + 1)
        yield f"cumsum {count}", dtype, lambda x: x.cumsum(0), [values]
        yield f"cumsum {count}, unaligned, in place", dtype, lambda x: x.clone()[1:].cumsum_(0), [values]
        yield f"cumprod {count}", dtype, lambda x: x.cumprod(0), [(values / count**0.5).exp()]


def attend(backend, query, *others, is_causal=False):
    with sdpa_kernel(backend) if backend and query.is_cuda else nullcontext():
        return functional.scaled_dot_product_attention(query, *others, is_causal=is_causal)


def attention_case(backend, dtype, is_causal=False, size=64):
    run = gradients(partial(attend, backend, is_causal=is_causal), 3)
    inputs = [torch.randn(1, 2, 1000, size) for _ in range(4)]
    return f"{backend.name if backend else 'default'} {size}", dtype, run, inputs


def attention():
    backends = {SDPBackend.FLASH_ATTENTION: TYPES[:2], SDPBackend.EFFICIENT_ATTENTION: TYPES[:3], None: TYPES[:1]}
    for (backend, types), is_causal, size in itertools.product(backends.items(), (False, True), (32, 256)):
        for dtype in types:
            yield attention_case(backend, dtype, is_causal, size)
    # Several entries, keys that do not fill the last tile, a bias, and more tiles than one launch takes.
    for batch, heads, queries, keys, size in ((3, 2, 130, 900, 40), (2, 5, 77, 449, 128), (1, 16, 1024, 2048, 64)):
        query, key = torch.randn(batch, heads, queries, size), torch.randn(batch, heads, keys, size)
        inputs = [query, key, torch.randn_like(key)]
        flash, efficient = (partial(attend, backend) for backend in list(backends)[:2])
        yield "FLASH crossed", TYPES[0], gradients(flash, 3), [*inputs, torch.randn_like(query)]
        yield "EFFICIENT crossed", TYPES[2], gradients(efficient, 3), [*inputs, torch.randn_like(query)]
        if batch > 1:
            inputs[2:] = [torch.randn(batch, heads, keys, 24), torch.randn(batch, heads, queries, keys)]
            upstream = torch.randn(batch, heads, queries, 24)
            yield "EFFICIENT biased", TYPES[2], gradients(efficient, 4), [*inputs, upstream]


def out_of_range():
    """This must fail as PyTorch does, so the reference is never reached."""
    rows, bad_id, alpha = map(int, os.environ["OUT_OF_RANGE"].split())
    ids = torch.tensor([0] * (rows - 1) + [bad_id], device=DEVICE)
    torch.zeros(3, 40, device=DEVICE).index_add_(0, ids, torch.ones(rows, 40, device=DEVICE), alpha=alpha).cpu()
    return ()
