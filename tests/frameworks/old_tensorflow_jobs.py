"""Ops and a training run on a TensorFlow with graphs and sessions. Prints hashes, and errors against float64.

It runs on Python 3.7.
"""

import hashlib
import json

import numpy as np
import tensorflow.compat.v1 as tf

ROWS, WIDTH, SEGMENTS = 60_000, 24, 50
RANDOM = np.random.RandomState(1)
DATA = RANDOM.standard_normal([ROWS, WIDTH]).astype(np.float32)
IDS = RANDOM.randint(SEGMENTS, size=ROWS).astype(np.int32)
LOGITS = RANDOM.standard_normal([16, 30_000]).astype(np.float32)


def sums(ids):
    total = np.zeros([SEGMENTS, WIDTH])
    np.add.at(total, ids, DATA.astype(np.float64))
    return total


def scatter(data, ids):
    table = tf.Variable(tf.zeros([SEGMENTS, WIDTH]), use_resource=False)
    return tf.scatter_add(tf.assign(table, tf.zeros_like(table.initial_value)), ids, data)


def op_cases():
    """Each a function of tensors, its inputs and the right result."""
    surprise = np.log(np.exp(LOGITS.astype(np.float64)).sum(1, keepdims=True)) - LOGITS
    labels = np.full_like(LOGITS, 1 / LOGITS.shape[1])
    return {
        "unsorted_segment": (lambda x, i: tf.unsorted_segment_sum(x, i, SEGMENTS), [DATA, IDS], sums(IDS)),
        "sorted_segment": (tf.segment_sum, [DATA, np.sort(IDS)], sums(np.sort(IDS))),
        "scatter_nd": (lambda x, i: tf.scatter_nd(i, x, [SEGMENTS, WIDTH]), [DATA, IDS[:, None]], sums(IDS)),
        "scatter": (scatter, [DATA, IDS], sums(IDS)),
        "bias_grad": (lambda x: tf.raw_ops.BiasAddGrad(out_backprop=x), [DATA], DATA.sum(0, np.float64)),
        "dense cross-entropy": (
            lambda x, y: tf.raw_ops.SoftmaxCrossEntropyWithLogits(features=x, labels=y)[0],
            [LOGITS, labels],
            (labels * surprise).sum(1),
        ),
        "sparse cross-entropy": (
            lambda x, y: tf.raw_ops.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=y)[0],
            [LOGITS, IDS[:16]],
            surprise[range(16), IDS[:16]],
        ),
    }


def digest(array):
    return hashlib.sha1(array.tobytes()).hexdigest()


def outcome(session, function, inputs, expected):
    feed = {tf.placeholder(array.dtype, array.shape): array for array in inputs}
    op = function(*feed)
    results = [session.run(op, feed) for _ in range(6)]
    error = np.linalg.norm(results[0] - expected) / np.linalg.norm(expected)
    return {"hashes": list(map(digest, results)), "error": float(error)}


def training(session):
    starts = (RANDOM.standard_normal(shape).astype(np.float32) for shape in ([SEGMENTS, 500], [500]))
    table, bias = (tf.Variable(start, use_resource=False) for start in starts)
    ids = tf.placeholder(tf.int32, [ROWS])
    logits = tf.nn.bias_add(tf.gather(table, ids), bias)
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=IDS * 7, logits=logits)
    step = tf.train.GradientDescentOptimizer(3e-4).minimize(loss)
    session.run(tf.global_variables_initializer())
    losses = [float(session.run([loss, step], {ids: IDS})[0].mean()) for _ in range(20)]
    return {"hashes": [digest(session.run(table))], "losses": losses}


tf.disable_eager_execution()
with tf.Session() as session:
    assert any(device.device_type == "GPU" for device in session.list_devices())
    report = {name: outcome(session, *case) for name, case in op_cases().items()}
    print(json.dumps({**report, "training": training(session)}))
