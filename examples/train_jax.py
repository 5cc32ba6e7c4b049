"""Train a small text classifier with JAX, Optax and Orbax, and print a hash of its weights."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import job
import numpy as np
import optax
import orbax.checkpoint as ocp

Weights = dict[str, jax.Array]
State = dict[str, Any]  # the weights and the optimizer's state
OPTIMIZER = optax.adamw(optax.cosine_decay_schedule(0.01, job.STEPS))


def initial_state(key: jax.Array) -> State:
    first, second = jax.random.split(key)
    weights = {
        "embedding": jax.random.normal(first, (job.VOCABULARY, job.WIDTH)),
        "head": 0.05 * jax.random.normal(second, (job.SENTENCES * job.WIDTH, job.CLASSES)),
    }
    return {"weights": weights, "optimizer": OPTIMIZER.init(weights)}


def loss(weights: Weights, batch: job.Sample, key: jax.Array) -> jax.Array:
    sums = jnp.zeros((job.BATCH, job.SENTENCES, job.WIDTH))
    # On a GPU this adds with atomics, in whichever order the threads arrive.
    sums = sums.at[jnp.arange(job.BATCH)[:, None], batch["sentences"]].add(weights["embedding"][batch["words"]])
    features = sums.reshape(job.BATCH, -1) * (job.SENTENCES / job.WORDS)
    features *= jax.random.bernoulli(key, 0.9, features.shape) / 0.9
    return optax.softmax_cross_entropy_with_integer_labels(features @ weights["head"], batch["labels"]).mean()


def update(state: State, batch: job.Sample, key: jax.Array) -> State:
    gradients = jax.grad(loss)(state["weights"], batch, key)
    changes, optimizer = OPTIMIZER.update(gradients, state["optimizer"], state["weights"])
    return {"weights": optax.apply_updates(state["weights"], changes), "optimizer": optimizer}


def main() -> None:
    options = job.parse_options(__doc__)
    samples, train_step = job.Samples(options.seed), jax.jit(update)

    def load(keys: list[job.Key]) -> job.Sample:
        rows = [samples[key] for key in keys]
        return {name: np.stack([row[name] for row in rows]) for name in rows[0]}

    weights_key, dropout_key = jax.random.split(jax.random.key(options.seed))
    state, step, manager = initial_state(weights_key), 0, None
    if options.checkpoints:
        saving = ocp.CheckpointManagerOptions(max_to_keep=1, enable_async_checkpointing=False)
        manager = ocp.CheckpointManager(options.checkpoints.resolve(), options=saving)
        if step := manager.latest_step() or 0:
            state = manager.restore(step, args=ocp.args.StandardRestore(state))

    with ThreadPoolExecutor(max(options.workers, 1)) as pool:
        batches = job.Batches(options.seed, lambda: step)
        while step < job.STEPS:
            for batch in pool.map(load, batches):  # in order, whichever worker ends first
                job.stop_if_asked(options, step)
                state = train_step(state, batch, jax.random.fold_in(dropout_key, step))
                step += 1
                if manager and step % job.SAVE_EVERY == 0:
                    manager.save(step, args=ocp.args.StandardSave(state))
    job.print_hash(map(np.asarray, jax.tree.leaves(state["weights"])), jax.default_backend())


if __name__ == "__main__":
    main()
