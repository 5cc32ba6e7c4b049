"""Models whose kernels are chosen by timing. The tests train them too."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional

from bench.torch_models import Task

# One layer's attention: its weights and its function.
Mixer = tuple[nn.Module, Callable[[torch.Tensor], torch.Tensor]]


class Size(NamedTuple):
    words: int
    batch: int
    length: int
    width: int
    heads: int
    layers: int


SMALL = Size(words=8192, batch=16, length=1024, width=512, heads=8, layers=2)


def language_model(mixer: Callable[[Size], Mixer], size: Size) -> Task:
    width = size.width
    weights, mixers = zip(*(mixer(size) for _ in range(size.layers)), strict=True)
    feeds = [nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)) for _ in mixers]
    norms = [nn.LayerNorm(width) for _ in range(2 * len(mixers) + 1)]
    embed, predict = nn.Embedding(size.words, width), nn.Linear(width, size.words, bias=False)
    words = torch.randint(size.words, [size.batch, size.length])

    def loss() -> torch.Tensor:
        x = embed(words)
        for layer, (mix, feed) in enumerate(zip(mixers, feeds, strict=False)):
            x = x + mix(norms[2 * layer](x))
            x = x + feed(norms[2 * layer + 1](x))
        return functional.cross_entropy(predict(norms[-1](x)).flatten(0, 1), words.roll(-1, 1).flatten())

    return nn.ModuleList([*weights, *feeds, *norms, embed, predict]), loss


def attention(size: Size) -> Mixer:
    split, join = layers = nn.ModuleList([nn.Linear(size.width, 3 * size.width), nn.Linear(size.width, size.width)])

    def mix(x: torch.Tensor) -> torch.Tensor:
        parts = split(x).view(size.batch, size.length, 3, size.heads, -1).permute(2, 0, 3, 1, 4)
        return join(functional.scaled_dot_product_attention(*parts, is_causal=True).transpose(1, 2).flatten(2))

    return layers, mix


def linear_attention(size: Size) -> Mixer:
    from fla.layers import GatedLinearAttention

    layer = GatedLinearAttention(hidden_size=size.width, num_heads=4)
    return layer, lambda x: layer(x)[0]


def gpt(mode: str, size: Size = SMALL) -> Task:
    model, loss = language_model(attention, size)
    return model, torch.compile(loss, mode=mode)


MODELS: dict[str, Callable[[], Task]] = {
    "compiled GPT": partial(gpt, "default"),
    "GPT with max-autotune": partial(gpt, "max-autotune"),
    "gated linear attention": partial(language_model, linear_attention, SMALL),
}
