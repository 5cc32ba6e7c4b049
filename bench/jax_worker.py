"""One configuration of the XLA benchmark. The tests train its graph network too."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bench.configurations import serve, wall_us

M = 1 << 20


def scatter(op: str, rows: int, width: int, segments: int) -> Callable[[], Any]:
    ids = jnp.asarray(np.random.default_rng(0).integers(0, segments, rows))
    data = jax.random.normal(jax.random.key(0), (rows, width))
    run = jax.jit(lambda data, ids: getattr(jnp.zeros((segments, width)).at[ids], op)(data))
    return partial(run, data, ids)


class GraphNetwork:
    """Three rounds of message passing. Each has a scatter in its forward pass and one in its gradient."""

    def __init__(self, nodes: int = 50_000, edges: int = 500_000, width: int = 128, kinds: int = 16) -> None:
        rng = np.random.default_rng(0)
        kind = rng.integers(0, kinds, nodes)
        self.graph = [jnp.asarray(array) for array in (kind, *rng.integers(0, nodes, (2, edges)))]
        shapes = [(kinds, width), *[(width, width)] * 6, (width, kinds)]
        self.weights = [jnp.asarray(rng.standard_normal(shape, np.float32) / shape[0] ** 0.5) for shape in shapes]

    @staticmethod
    def loss(weights: list[jax.Array], kind: jax.Array, senders: jax.Array, receivers: jax.Array) -> jax.Array:
        x = weights[0][kind]
        for message, update in zip(weights[1:4], weights[4:7], strict=True):
            received = jax.ops.segment_sum(jax.nn.relu(x[senders] @ message), receivers, len(x))
            x = x + jnp.tanh(received @ update / 10)
        return -(jax.nn.log_softmax(x @ weights[-1]) * jax.nn.one_hot(kind, weights[-1].shape[1])).sum(1).mean()

    def step(self) -> jax.Array:
        self.weights, loss = descend(self.weights, *self.graph)
        return jnp.asarray(loss)


def descend_once(weights: list[jax.Array], *graph: jax.Array) -> tuple[list[jax.Array], jax.Array]:
    loss, gradients = jax.value_and_grad(GraphNetwork.loss)(weights, *graph)
    return [weight - 0.1 * gradient for weight, gradient in zip(weights, gradients, strict=True)], loss


descend = jax.jit(descend_once)


def transformer() -> Callable[[], Any]:
    # The tests that use this file need no Flax.
    from bench.flax_transformer import Training

    return Training().step


CASES: dict[str, Callable[[], Callable[[], Any]]] = {
    "segment sum 2M into 4": partial(scatter, "add", 2 * M, 1, 4),
    "segment sum 1M x 64 into 50k": partial(scatter, "add", M, 64, 50_000),
    "segment sum 64k x 512 into 30k": partial(scatter, "add", M // 16, 512, 30_000),
    "assignment 256k x 64 into 5k": partial(scatter, "set", M // 4, 64, 5000),
    "JAX step": lambda: GraphNetwork().step,
    "JAX step, width 100": lambda: GraphNetwork(width=100).step,
    "Flax step": transformer,
}


@cache
def case(name: str) -> Callable[[], Any]:
    return CASES[name]()


if __name__ == "__main__":
    serve(lambda request: list(CASES) if request == "list" else wall_us(case(request), jax.block_until_ready))
