"""Attention's forward and backward pass in the forms that models use. The backend is left to PyTorch."""

import itertools
from collections.abc import Callable
from functools import partial

import torch
from torch.nn.functional import scaled_dot_product_attention

from bench.torch_models import Case


def values(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def both_passes(attend: Callable[..., torch.Tensor], *inputs: torch.Tensor) -> Case:
    upstream = torch.randn_like(inputs[0])
    for x in inputs:
        x.requires_grad_()
    return lambda: torch.autograd.grad(attend(*inputs), inputs, upstream)[0], [*inputs, upstream]


def batched(
    batch: int,
    heads: int,
    length: int,
    size: int,
    key_heads: int = 0,
    is_causal: bool = False,
    is_padded: bool = False,
    dropout: float = 0,
) -> Case:
    mask = None
    if is_padded:
        # A row for each query, as Hugging Face's models pass it. Up to half of a sequence is padding.
        ends = torch.linspace(length / 2, length, batch + 2, device="cuda")[1:-1].view(-1, 1, 1, 1)
        mask = torch.arange(length, device="cuda").expand(length, -1) < ends
    attend = partial(
        scaled_dot_product_attention, attn_mask=mask, dropout_p=dropout, is_causal=is_causal, enable_gqa=key_heads > 0
    )
    counts = [heads, *[key_heads or heads] * 2]
    return both_passes(attend, *(values(batch, count, length, size) for count in counts))


def packed(lengths: range, heads: int, size: int) -> Case:
    # Older releases lack it, and can still run the other parts.
    from torch.nn.attention.varlen import varlen_attn

    starts = torch.tensor([0, *itertools.accumulate(lengths)], device="cuda", dtype=torch.int32)
    longest = max(lengths)
    attend = partial(varlen_attn, cu_seq_q=starts, cu_seq_k=starts, max_q=longest, max_k=longest, window_size=(-1, 0))
    return both_passes(attend, *(values(sum(lengths), heads, size) for _ in "qkv"))


def one_query(batch: int, heads: int, key_heads: int, keys: int, size: int, is_masked: bool = False) -> Case:
    inputs = [values(batch, heads, 1, size), *(values(batch, key_heads, keys, size) for _ in "kv")]
    mask = (torch.arange(keys, device="cuda") < keys * 3 // 4).expand(batch, 1, 1, -1) if is_masked else None
    return partial(scaled_dot_product_attention, *inputs, attn_mask=mask, enable_gqa=True), inputs


def replayed(case: Case) -> Case:
    run, inputs = case
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    # Libraries make their plans and workspaces in the first call on a stream, which a capture would not allow.
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        run()
    with torch.cuda.graph(graph, stream=stream):
        output = run()
    return lambda: (graph.replay(), output)[1], inputs


causal, padded = partial(batched, is_causal=True), partial(batched, is_padded=True)
CASES: dict[str, Callable[[], Case]] = {
    "causal 8x32x2048x128": partial(causal, 8, 32, 2048, 128),
    "causal 2x32x4096x128, 8 key heads": partial(causal, 2, 32, 4096, 128, key_heads=8),
    "causal 1x8x16384x128": partial(causal, 1, 8, 16384, 128),
    "causal 12x12x1024x64": partial(causal, 12, 12, 1024, 64),
    "causal 2x12x4096x64, in a CUDA graph": lambda: replayed(causal(2, 12, 4096, 64)),
    "masked 4x16x2048x128": partial(padded, 4, 16, 2048, 128),
    "masked 1x16x8192x64": partial(padded, 1, 16, 8192, 64),
    "masked 32x12x512x64, with dropout": partial(padded, 32, 12, 512, 64, dropout=0.1),
    "plain 128x12x197x64": partial(batched, 128, 12, 197, 64),
    "plain 1x24x16384x64": partial(batched, 1, 24, 16384, 64),
    "packed causal, 20 sequences of 100 to 2000, 16 heads of 64": partial(packed, range(100, 2001, 100), 16, 64),
    "packed causal, 3 sequences of 2000 to 8000, 16 heads of 128": partial(packed, range(2000, 8001, 3000), 16, 128),
}
DECODING: dict[str, Callable[[], Case]] = {
    "1x32x1024x128, 8 key heads": partial(one_query, 1, 32, 8, 1024, 128),
    "1x32x8192x128, 8 key heads": partial(one_query, 1, 32, 8, 8192, 128),
    "1x32x65536x128, 8 key heads": partial(one_query, 1, 32, 8, 65536, 128),
    "16x32x4096x128, 8 key heads": partial(one_query, 16, 32, 8, 4096, 128),
    "64x12x512x64": partial(one_query, 64, 12, 12, 512, 64),
    "masked 4x32x4096x128, 8 key heads": partial(one_query, 4, 32, 8, 4096, 128, is_masked=True),
}
