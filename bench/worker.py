"""One configuration of the TensorFlow benchmarks."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import tensorflow as tf

from bench import cases
from bench.configurations import serve, wall_us
from bench.gpu_trace import STEP_REPEATS, workers_trace

TABLES = {"tensorflow-sums": cases.SUMS, "tensorflow-others": cases.OTHERS, "convolutions": cases.CONVOLUTIONS}


def time_case(case: cases.Case) -> dict[str, Any]:
    try:
        outputs = [tf.nest.flatten(case.run()) for _ in range(3)][-1]
    except tf.errors.UnimplementedError:
        return {"us": "throws"}
    size = sum(tensor.shape.num_elements() * tensor.dtype.size for tensor in [*case.inputs, *outputs])
    return {"bytes": size, **workers_trace().median_of(case.run, tf.test.experimental.sync_devices)}


@cache
def training_step(name: str) -> Callable[[], Any]:
    """`name` is "example", "Keras" for the default XLA step, or a model and its policy."""
    from bench import models
    from examples import train

    inputs: Any
    labels: Any
    if name == "example":
        model, size = train.make_model(use_xla=False), train.BATCH
        inputs, labels = train.make_data()
        inputs = tuple(inputs)
    else:
        kind, policy = ("recommender", "float32") if name == "Keras" else name.split(", ")
        model, size = models.make_model(kind, policy, use_xla=name == "Keras"), models.batch_of(kind)
        inputs, labels = models.make_data(kind, 1)
    batch = tf.nest.map_structure(lambda array: tf.identity(array[:size]), (inputs, labels))
    model.optimizer.build(model.trainable_variables)
    step = tf.function(model.train_step, jit_compile=model.jit_compile).get_concrete_function(batch)
    return lambda: step(batch)


def step_names() -> list[str]:
    from bench import models

    return ["example", *(f"{name}, {policy}" for name in models.ON_OWN_KERNELS for policy in models.POLICIES)]


def answer(request: str) -> Any:
    verb, _, name = request.partition(" ")
    if verb == "list":
        return step_names() if name == "steps" else list(TABLES[name])
    if verb == "step":
        return wall_us(training_step(name), lambda _: tf.test.experimental.sync_devices())
    if verb == "kernels":
        return workers_trace().median_of(training_step(name), tf.test.experimental.sync_devices, STEP_REPEATS)
    if request == "bandwidth":
        return time_case(cases.call(tf.negative, x=cases.values(1 << 28)))
    return time_case((cases.SUMS | cases.OTHERS | cases.CONVOLUTIONS)[request]())


if __name__ == "__main__":
    if not tf.config.list_physical_devices("GPU"):
        sys.exit(f"bench: the TensorFlow of {sys.executable} sees no GPU")
    if sys.argv[2] == "deterministic":
        tf.config.experimental.enable_op_determinism()
    serve(answer)
