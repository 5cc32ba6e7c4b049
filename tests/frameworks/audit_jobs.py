"""Small jobs for test_audit.py. Each prints "ordinary" after an ordinary model, and then runs an atomic op."""

import sys


def count_in_floats(tf):
    """CUB's histogram has no signature, so only the scan can find it."""
    tf.raw_ops.Bincount(arr=tf.zeros([100], tf.int32), size=8, weights=tf.zeros([0])).numpy()


def tensorflow():
    import keras
    import numpy as np
    import tensorflow as tf
    from keras import layers

    body = [layers.Conv2D(16, 3), layers.BatchNormalization(), layers.ReLU(), layers.MaxPooling2D(), layers.Flatten()]
    for with_xla in (False, True):
        model = keras.Sequential([*body, layers.Dropout(0.1), layers.Dense(200)])
        model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True), jit_compile=with_xla)
        model.fit(np.ones((64, 16, 16, 3), np.float32), np.arange(64), 32, verbose=0)
    print("ordinary", flush=True)
    count_in_floats(tf)


def tensorflow_without_cudnn():
    import tensorflow as tf

    tf.reduce_sum(tf.nn.softmax(tf.ones([64, 64]) @ tf.random.normal([64, 64]))).numpy()
    print("ordinary", flush=True)
    count_in_floats(tf)


def torch():
    import torch
    from torch import nn

    image = [nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(3600, 256)]
    model = nn.Sequential(*image, nn.LayerNorm(256), nn.GELU(), nn.Dropout(), nn.Linear(256, 10)).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    labels = torch.arange(32, device="cuda") % 10
    for in_half in (False, True):
        with torch.autocast("cuda", enabled=in_half):
            loss = nn.functional.cross_entropy(model(torch.randn(32, 3, 32, 32, device="cuda")), labels)
        loss.backward()
        optimizer.step()
    print("ordinary", flush=True)
    # Real types have a redirect.
    values = torch.randn(32, device="cuda", dtype=torch.complex64)
    values.new_zeros(10).put_(labels, values, accumulate=True).cpu()


def jax():
    import jax
    import jax.numpy as jnp

    def loss(weights, x):
        y = jax.nn.relu(jax.lax.conv(x, weights[0], [1, 1], "SAME")).reshape(len(x), -1)
        return -jax.nn.log_softmax(jnp.tanh(y @ weights[1]))[:, 0].mean()

    step = jax.jit(lambda weights, x: jax.tree.map(lambda w, g: w - g, weights, jax.grad(loss)(weights, x)))
    weights = [jax.random.normal(jax.random.key(0), shape) for shape in [(8, 3, 3, 3), (2048, 64)]]
    for _ in range(3):
        weights = jax.block_until_ready(step(weights, jnp.ones([32, 3, 16, 16])))
    print("ordinary", flush=True)
    jax.ops.segment_sum(jnp.ones(4096), jnp.arange(4096) % 5, 5).block_until_ready()


globals()[sys.argv[1]]()
