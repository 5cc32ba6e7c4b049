"""Seeded forms of attention. Prints the hashes of each one's gradients, and their errors against float64, as JSON.

usage: attention_jobs.py cudnn|flash|ordered|decoding|packed|jax
"""

import hashlib
import itertools
import json
import random
import sys
import time
from functools import partial

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

rng = random.Random(0)
torch.manual_seed(0)
TYPES = (torch.bfloat16, torch.float16)


def values(dtype, *shape):
    return torch.randn(shape, device="cuda").to(dtype)


def exactly(query, key, value, bias=0, seen=None, kept=1):
    key, value = (x.repeat_interleave(query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    scores = query @ key.mT / query.shape[-1] ** 0.5 + bias
    if seen is not None:
        scores = scores.masked_fill(~seen, -torch.inf)
    is_blind = scores.isneginf().all(-1, keepdim=True)
    return (scores.masked_fill(is_blind, 0).softmax(-1).masked_fill(is_blind, 0) * kept) @ value


def band(queries, keys, before, after, shift=0):
    distance = torch.arange(keys, device="cuda") - torch.arange(queries, device="cuda")[:, None] - shift
    return (distance >= (-before if before >= 0 else -(1 << 30))) & (distance <= (after if after >= 0 else 1 << 30))


def gradients(attend, inputs, upstream):
    xs = [x.detach().requires_grad_() for x in inputs]
    return torch.autograd.grad(attend(*xs), xs, upstream)


def judged(runs, reference):
    return {
        "hashes": [hashlib.sha1(b"".join(x.float().cpu().numpy().tobytes() for x in run)).hexdigest() for run in runs],
        "errors": [float((x - exact).norm() / exact.norm()) for x, exact in zip(runs[0], reference, strict=True)],
    }


def outcome(attend, reference, inputs, upstream, rows=slice(None), captures=True):
    """Twice plainly, on another stream, and from a graph."""
    run = partial(gradients, attend, inputs, upstream)
    runs = [run(), run()]
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        runs.append(run())
    if captures:
        with torch.cuda.graph(graph, stream=stream):
            runs.append(run())
        graph.replay()
    torch.cuda.synchronize()
    exact = gradients(reference, [x[rows].double() for x in inputs], upstream[rows].double())
    return judged([[x[rows] for x in run] for run in runs], exact)


def dense(dtype, batch, heads, key_heads, queries, keys, width, value_width=0, is_causal=False, bias=None, padding=0):
    is_transposed = rng.random() < 0.5

    def made(count, length, size):
        return (
            values(dtype, batch, length, count, size).transpose(1, 2)
            if is_transposed
            else values(dtype, batch, count, length, size)
        )

    value_width = value_width or width
    inputs = [made(heads, queries, width), made(key_heads, keys, width), made(key_heads, keys, value_width)]
    attend = partial(scaled_dot_product_attention, attn_mask=bias, is_causal=is_causal, enable_gqa=heads != key_heads)
    reference = partial(exactly, seen=band(queries, keys, -1, 0) if is_causal else None)
    if bias is not None:
        reference = partial(exactly, seen=bias) if bias.dtype == torch.bool else partial(exactly, bias=bias.double())
    name = f"{dtype} {batch}x{heads}/{key_heads}x{queries}/{keys}x{width}/{value_width}"
    name += " causal" * is_causal + ("" if bias is None else f" bias {list(bias.shape)} {bias.dtype}")
    upstream = made(heads, queries, value_width)
    upstream[:, :, :padding] = 0
    return f"{name} {bias.min()}" if padding else name, outcome(attend, reference, inputs, upstream)


def plain_forms():
    for width, is_causal in itertools.product((32, 40, 64, 96, 128), (False, True)):
        queries = rng.randint(520, 900)
        keys = queries if is_causal else rng.randint(520, 900)
        yield dense(rng.choice(TYPES), 2, 6, rng.choice([1, 2, 6]), queries, keys, width, is_causal=is_causal)
    # Blocks that take several tiles, and a group that stays whole.
    yield dense(TYPES[0], 40, 16, 16, 197, 197, 64)
    yield dense(TYPES[0], 24, 8, 4, 640, 640, 128, is_causal=True)
    yield dense(TYPES[1], 1, 1, 1, 3, 2000, 64)
    yield dense(TYPES[1], 1, 1, 1, 2000, 3, 128)


def flash():
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        yield from plain_forms()


def cudnn():
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        yield from plain_forms()
        yield dense(TYPES[0], 2, 4, 4, 600, 900, 128, 64, is_causal=True)
        yield dense(TYPES[0], 2, 4, 2, 900, 600, 64, 128, is_causal=True)
        for width, shape in itertools.product((64, 128), ([2, 4, 555], [1, 4, 555], [2, 1, 555], [2, 1, 1])):
            dtype = rng.choice(TYPES)
            yield dense(dtype, 2, 4, rng.choice([2, 4]), 555, 712, width, bias=values(dtype, *shape, 712))
        # Rows that are not aligned.
        for shape in ([2, 1, 555], [1, 4, 555], [2, 1, 1]):
            yield dense(TYPES[0], 2, 4, 4, 555, 555, 64, bias=values(TYPES[0], *shape, 555))
        # Padding on the left leaves queries that see nothing.
        seen = band(640, 640, -1, 0) & (torch.arange(640, device="cuda") >= 100)
        hidden = (-torch.inf, torch.finfo(TYPES[0]).min, -1e9)
        for mask in (seen, *(torch.where(seen, 0, value).to(TYPES[0]) for value in hidden)):
            yield dense(TYPES[0], 2, 4, 2, 640, 640, 64, bias=mask.expand(2, 4, -1, -1), padding=100)


def dropped(dtype, key_heads, length, width, is_causal):
    def attend(*inputs):
        torch.manual_seed(1)
        return scaled_dot_product_attention(*inputs, dropout_p=0.25, is_causal=is_causal, enable_gqa=key_heads < 4)

    query, key, value, upstream = (values(dtype, 2, count, length, width) for count in (4, key_heads, key_heads, 4))
    # With equal scores and rows of the identity for values, the output shows what was kept.
    identity = torch.eye(length, device="cuda", dtype=dtype).split(width, 1)
    blind = torch.zeros_like(query).requires_grad_()
    kept = torch.cat([attend(blind, key, part.repeat(2, key_heads, 1, 1)) != 0 for part in identity], -1) / 0.75
    reference = partial(exactly, seen=band(length, length, -1, 0) if is_causal else None, kept=kept.double())
    name = f"dropout {dtype} {key_heads}x{length}x{width} {is_causal}"
    return name, outcome(attend, reference, [query, key, value], upstream, captures=False)


def ordered():
    """What detshim's own kernel does not take."""
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        yield dropped(TYPES[0], 4, 768, 64, False)
        yield dropped(TYPES[1], 2, 768, 128, True)
        yield dropped(TYPES[1], 4, 1024, 128, False)
    # Whether cuDNN gets these follows the release.
    yield dense(TYPES[0], 2, 4, 2, 700, 700, 256)
    yield dense(TYPES[0], 2, 4, 4, 700, 700, 192, 128, is_causal=True)


def decoding():
    """One query, as in generation. What is judged is the output, and some gradients, which need its log sums."""
    # Batch, heads, key heads, keys, width and the values' width. The widest is left to cuDNN's other kernel.
    shapes = [(1, 32, 8, 8192, 128, 128), (8, 16, 16, 1000, 64, 64), (64, 8, 1, 333, 128, 128), (4, 8, 2, 512, 32, 32)]
    shapes += [(1, 22, 2, 30_001, 72, 72), (3, 4, 4, 2, 128, 64), (200, 8, 8, 700, 96, 96), (2, 8, 4, 900, 256, 256)]
    for shape, is_masked in itertools.product(shapes, (False, True)):
        batch, heads, key_heads, keys, width, value_width = shape
        dtype = rng.choice(TYPES)
        # A cache has room for more keys, which must not be read.
        caches = [values(dtype, batch, keys + 9, key_heads, size).transpose(1, 2) for size in (width, value_width)]
        for cache in caches:
            cache[:, :, keys:] = torch.nan
        inputs = [2 * values(dtype, batch, heads, 1, width), *(cache[:, :, :keys] for cache in caches)]
        bias = values(dtype, batch, rng.choice([1, heads]), 1, keys) if is_masked else None
        if is_masked:
            bias[0, :, :, : keys // 2] = bias[1:2] = -torch.inf
        attend = partial(scaled_dot_product_attention, attn_mask=bias, enable_gqa=heads != key_heads)
        reference = partial(exactly, bias=bias.double() if is_masked else 0)
        exact = reference(*(x.double() for x in inputs))
        yield f"{shape} {is_masked}", judged([[attend(*inputs)] for _ in range(3)], [exact])
        if batch == 4:
            yield f"{shape} {is_masked} gradients", outcome(attend, reference, inputs, exact.to(dtype))


def packed():
    from torch.nn.attention.varlen import varlen_attn

    for width, window in itertools.product((64, 128), ((-1, -1), (-1, 0), (200, 0), (150, 70))):
        dtype = rng.choice(TYPES)
        lengths = [rng.randint(1, 1200) for _ in range(4)] + [1, 128, 900]
        starts = torch.tensor([0, *itertools.accumulate(lengths)], device="cuda", dtype=torch.int32)
        *inputs, upstream = (values(dtype, sum(lengths) + 50, 4, width) for _ in range(4))
        # Rows past the last sequence must not be read.
        inputs[0][-50:] = upstream[-50:] = torch.nan

        def reference(*inputs, lengths=lengths, window=window):
            sequences = zip(lengths, *(x.transpose(0, 1).split(lengths, 1) for x in inputs), strict=True)
            return torch.cat([exactly(*xs, seen=band(n, n, *window)) for n, *xs in sequences], 1).transpose(0, 1)

        most = max(lengths)
        attend = partial(varlen_attn, cu_seq_q=starts, cu_seq_k=starts, max_q=most, max_k=most, window_size=window)
        yield f"{dtype} {width} {window}", outcome(attend, reference, inputs, upstream, slice(-50))


def jax():
    import jax

    for width, is_causal in itertools.product((64, 128), (False, True)):
        *inputs, upstream = (values(torch.float16, 2, heads, 1024, width) for heads in (4, 2, 2, 4))
        attend = partial(jax.nn.dot_product_attention, is_causal=is_causal, implementation="cudnn")
        run = jax.jit(lambda *xs, attend=attend: jax.vjp(attend, *xs[:3])[1](xs[3]))
        given = [x.transpose(1, 2).cpu().numpy() for x in (*inputs, upstream)]
        runs = [[torch.tensor(np.array(x), device="cuda").transpose(1, 2) for x in run(*given)] for _ in range(4)]
        reference = partial(exactly, seen=band(1024, 1024, -1, 0) if is_causal else None)
        yield (
            f"{width} {is_causal}",
            judged(runs, gradients(reference, [x.double() for x in inputs], upstream.double())),
        )


if __name__ == "__main__":
    found = {}
    for name, case in globals()[sys.argv[1]]():
        print(name, len(set(case["hashes"])), case["errors"], file=sys.stderr, flush=True)
        found[name] = case
    print(json.dumps(found))
    # PyTorch can abort if it exits while its autograd thread still frees the last gradient.
    time.sleep(0.5)
