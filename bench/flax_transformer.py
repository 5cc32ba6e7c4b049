"""A causal transformer in Flax. The gradients of its embedding and its loss have scatters."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import linen

WORDS, BATCH, LENGTH, WIDTH, HEADS, LAYERS = 16_384, 8, 512, 512, 8, 4


class Transformer(linen.Module):  # type: ignore[misc]
    @linen.compact  # type: ignore[untyped-decorator]
    def __call__(self, words: jax.Array) -> jax.Array:
        x = linen.Embed(WORDS, WIDTH)(words) + self.param("places", linen.initializers.normal(), (LENGTH, WIDTH))
        mask = linen.make_causal_mask(words)
        for _ in range(LAYERS):
            x += linen.MultiHeadDotProductAttention(HEADS)(linen.LayerNorm()(x), mask=mask)
            x += linen.Dense(WIDTH)(linen.gelu(linen.Dense(4 * WIDTH)(linen.LayerNorm()(x))))
        return linen.Dense(WORDS)(linen.LayerNorm()(x))


def loss_of(weights: Any, words: jax.Array) -> jax.Array:
    logits = Transformer().apply(weights, words)
    return optax.softmax_cross_entropy_with_integer_labels(logits, jnp.roll(words, -1, 1)).mean()


class Training:
    def __init__(self) -> None:
        optimizer = optax.adam(1e-4)

        def start(key: jax.Array, words: jax.Array) -> tuple[Any, Any]:
            weights = Transformer().init(key, words)
            return weights, optimizer.init(weights)

        def descend(weights: Any, moments: Any, words: jax.Array) -> tuple[Any, Any, jax.Array]:
            loss, gradients = jax.value_and_grad(loss_of)(weights, words)
            updates, moments = optimizer.update(gradients, moments)
            return optax.apply_updates(weights, updates), moments, loss

        self.words = jax.random.randint(jax.random.key(0), (BATCH, LENGTH), 0, WORDS)
        self.weights, self.moments = jax.jit(start)(jax.random.key(1), self.words)
        self.descend = jax.jit(descend, donate_argnums=(0, 1))

    def step(self) -> jax.Array:
        self.weights, self.moments, loss = self.descend(self.weights, self.moments, self.words)
        return loss
