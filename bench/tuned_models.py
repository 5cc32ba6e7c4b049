"""Models whose kernels are chosen by timing. The tests train them too."""

from collections.abc import Callable
from functools import partial

import torch
from torch import nn
from torch.nn import functional

from bench.torch_models import Task

WORDS, BATCH, LENGTH, WIDTH, HEADS = 8192, 16, 1024, 512, 8


def language_model(mixer: Callable[[], tuple[nn.Module, Callable[[torch.Tensor], torch.Tensor]]]) -> Task:
    """`mixer` makes one layer's attention: its weights and its function."""
    weights, mixers = zip(*(mixer() for _ in range(2)), strict=True)
    feeds = [nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)) for _ in mixers]
    norms = [nn.LayerNorm(WIDTH) for _ in range(2 * len(mixers) + 1)]
    embed, predict = nn.Embedding(WORDS, WIDTH), nn.Linear(WIDTH, WORDS, bias=False)
    words = torch.randint(WORDS, [BATCH, LENGTH])

    def loss() -> torch.Tensor:
        x = embed(words)
        for layer, (mix, feed) in enumerate(zip(mixers, feeds, strict=False)):
            x = x + mix(norms[2 * layer](x))
            x = x + feed(norms[2 * layer + 1](x))
        return functional.cross_entropy(predict(norms[-1](x)).flatten(0, 1), words.roll(-1, 1).flatten())

    return nn.ModuleList([*weights, *feeds, *norms, embed, predict]), loss


def attention() -> tuple[nn.Module, Callable[[torch.Tensor], torch.Tensor]]:
    split, join = layers = nn.ModuleList([nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)])

    def mix(x: torch.Tensor) -> torch.Tensor:
        parts = split(x).view(BATCH, LENGTH, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        return join(functional.scaled_dot_product_attention(*parts, is_causal=True).transpose(1, 2).flatten(2))

    return layers, mix


def linear_attention() -> tuple[nn.Module, Callable[[torch.Tensor], torch.Tensor]]:
    from fla.layers import GatedLinearAttention

    layer = GatedLinearAttention(hidden_size=WIDTH, num_heads=4)
    return layer, lambda x: layer(x)[0]


def gpt(mode: str) -> Task:
    model, loss = language_model(attention)
    return model, torch.compile(loss, mode=mode)


MODELS: dict[str, Callable[[], Task]] = {
    "compiled GPT": partial(gpt, "default"),
    "GPT with max-autotune": partial(gpt, "max-autotune"),
    "gated linear attention": partial(language_model, linear_attention),
}
