"""Runs groups of TensorFlow ops several times each. Prints their hashes and their error against float64."""

import hashlib
import itertools
import json
import os
import sys

import numpy as np
import tensorflow as tf

REAL = [tf.float16, tf.bfloat16, tf.float32, tf.float64]
REPEATS = int(os.environ.get("REPEATS", "5"))
rng = np.random.default_rng(0)


def wide(tensor):
    array = np.asarray(tensor)
    # Extended precision, so that float64 results have a reference too.
    return array.astype(np.clongdouble) if np.iscomplexobj(array) else array.astype(np.float64).astype(np.longdouble)


def values(*shape, dtype=tf.float32, mean=0.0, spread=1.0):
    drawn = rng.normal(mean, spread, shape)
    return tf.cast(drawn + 1j * rng.normal(size=shape) if dtype.is_complex else drawn, dtype)


def gradients(function, inputs, upstream):
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        y = function(*inputs)
    return [y, *map(tf.convert_to_tensor, tape.gradient(y, inputs, upstream))]


def by_segment(ufunc, data, ids, segments):
    result = np.full((segments, *data.shape[1:]), ufunc.identity, data.dtype)
    kept = (ids >= 0) & (ids < segments)
    ufunc.at(result, ids[kept], data[kept])
    return result


# A group yields (name, dtype, run, reference). Each case is run before the next is made.
# ruff: noqa: B023


def segments():
    for dtype, index in itertools.product([*REAL, tf.complex64, tf.complex128], [np.int32, np.int64]):
        ids = rng.integers(-2, 42, 20_000).astype(index)
        ordered = np.sort(ids[(ids >= 0) & (ids < 40)])
        for name, ufunc, data in [
            ("sum", np.add, values(len(ids), 6, dtype=dtype)),
            ("prod", np.multiply, values(len(ids), 6, dtype=dtype, mean=1, spread=0.02)),
        ][: 1 if dtype.is_complex else 2]:
            label = f"{name} {dtype.name} {index.__name__}"
            op = getattr(tf.math, f"unsorted_segment_{name}")
            yield f"unsorted {label}", dtype, lambda: op(data, ids, 40), by_segment(ufunc, wide(data), ids, 40)
            if not dtype.is_complex:
                op, head = getattr(tf.math, f"segment_{name}"), data[: len(ordered)]
                yield f"sorted {label}", dtype, lambda: op(head, ordered), by_segment(ufunc, wide(head), ordered, 40)

    ids, data = rng.integers(0, 300, 100_000), values(100_000, 8)
    sums, counts = by_segment(np.add, wide(data), ids, 300), np.bincount(ids)[:, None]
    yield "unsorted mean", tf.float32, lambda: tf.math.unsorted_segment_mean(data, ids, 300), sums / counts
    yield "sqrt_n", tf.float32, lambda: tf.math.unsorted_segment_sqrt_n(data, ids, 300), sums / np.sqrt(counts)
    ordered = np.sort(ids)
    means = by_segment(np.add, wide(data), ordered, 300) / counts
    yield "sorted mean", tf.float32, lambda: tf.math.segment_mean(data, ordered), means
    yield "gather gradient", tf.float32, lambda: gradients(lambda x: tf.gather(x, ids), [data[:300]], data)[1], sums

    for shape, count, skewed in [((30 * 256 * 256,), 4, False), ((300_000, 3), 50_000, True), ((9000, 512), 700, True)]:
        ids = (rng.zipf(1.2, shape[0]) - 1) % count if skewed else rng.integers(0, count, shape[0])
        data = values(*shape)
        reference = by_segment(np.add, wide(data), ids, count)
        yield f"{shape} into {count}", tf.float32, lambda: tf.math.unsorted_segment_sum(data, ids, count), reference

    # A bilinear image warp: four gathers of pixels, weighted.
    side = 64
    place = rng.uniform(0, side / 4, (2, side * side))
    corners = [np.floor(place) + np.array([[dy], [dx]]) for dy in (0, 1) for dx in (0, 1)]
    pixels = np.stack([(y * side + x).astype(np.int32) for y, x in corners])
    weights = np.stack([np.prod(1 - abs(place - corner), 0) for corner in corners])[..., None].astype(np.float32)
    image, upstream = values(side * side, 3), values(side * side, 3)
    reference = by_segment(np.add, (weights * wide(upstream)).reshape(-1, 3), pixels.ravel(), side * side)

    def warp(x):
        return tf.reduce_sum(tf.gather(x, pixels) * weights, 0)

    yield "image warp gradient", tf.float32, lambda: gradients(warp, [image], upstream)[1], reference


def cross_entropy():
    shapes = [(2000, 129, tf.float32), (64, 1000, tf.float32), (1, 5000, tf.float32), (7, 50_257, tf.float32)]
    shapes += [(6, 250_000, tf.float32), (64, 3000, tf.float64), (64, 3000, tf.float16), (64, 3000, tf.bfloat16)]
    for rows, classes, dtype in shapes:
        logits, labels = values(rows, classes, dtype=dtype, spread=2), rng.integers(0, classes, rows)
        soft = tf.cast(rng.dirichlet(np.ones(classes), rows), dtype)
        log_p = wide(logits) - np.log(np.exp(wide(logits)).sum(1, keepdims=True))
        dense = [-(wide(soft) * log_p).sum(1), np.exp(log_p) - wide(soft)]
        sparse = [-log_p[np.arange(rows), labels], np.exp(log_p) - (np.arange(classes) == labels[:, None])]
        label, ones, raw = f"{rows} x {classes} {dtype.name}", tf.ones(rows, dtype), tf.raw_ops
        # Eigen sums bfloat16 with one thread for each row, which is deterministic, and too coarse to check.
        if dtype != tf.bfloat16:
            yield (
                f"raw dense {label}",
                dtype,
                lambda: raw.SoftmaxCrossEntropyWithLogits(features=logits, labels=soft),
                dense,
            )
            for index in (np.int32, np.int64):
                op, typed = raw.SparseSoftmaxCrossEntropyWithLogits, labels.astype(index)
                yield f"raw sparse {label} {index.__name__}", dtype, lambda: op(features=logits, labels=typed), sparse
        losses = {"tf.nn dense": (lambda x: tf.nn.softmax_cross_entropy_with_logits(soft, x), dense)}
        if dtype != tf.bfloat16:
            losses["tf.nn sparse"] = (lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(labels, x), sparse)
        if dtype == tf.float32:
            losses["keras dense"] = (lambda x: tf.keras.losses.categorical_crossentropy(soft, x, True), dense)
            losses["keras sparse"] = (
                lambda x: tf.keras.losses.sparse_categorical_crossentropy(labels, x, True),
                sparse,
            )
        for name, (loss, reference) in losses.items():
            yield f"{name} {label}", dtype, lambda: gradients(loss, [logits], ones), reference


def bias():
    shapes = [("NHWC", (16, 28, 28, 24)), ("NCHW", (16, 24, 28, 28)), ("NHWC", (300, 7000)), ("NCHW", (8, 3, 9, 9, 9))]
    for dtype, (layout, shape) in itertools.product(REAL, shapes):
        data = values(*shape, dtype=dtype)
        reference = wide(data).sum(tuple(np.delete(range(len(shape)), 1 if layout == "NCHW" else -1)))
        op = tf.raw_ops.BiasAddGrad
        yield f"{layout} {shape} {dtype.name}", dtype, lambda: op(out_backprop=data, data_format=layout), reference


def convolve_in_numpy(x, w, upstream_for, stride, rate):
    """An unpadded, channels-last convolution and its two gradients."""
    *taps, per_group, filters = w.shape
    groups = x.shape[-1] // per_group
    out = [(size - (tap - 1) * rate - 1) // stride + 1 for size, tap in zip(x.shape[1:-1], taps, strict=True)]
    upstream = upstream_for((len(x), *out, filters))
    y, dx, dw = np.zeros_like(upstream), np.zeros_like(x), np.zeros_like(w)
    for tap, group in itertools.product(np.ndindex(*taps), range(groups)):
        window = [slice(t * rate, t * rate + (size - 1) * stride + 1, stride) for t, size in zip(tap, out, strict=True)]
        source = (slice(None), *window, slice(group * per_group, (group + 1) * per_group))
        mine = slice(group * filters // groups, (group + 1) * filters // groups)
        y[..., mine] += x[source] @ w[tap][:, mine]
        dx[source] += upstream[..., mine] @ w[tap][:, mine].T
        dw[tap][:, mine] = x[source].reshape(-1, per_group).T @ upstream[..., mine].reshape(-1, filters // groups)
    return upstream, y, dx, dw


def convolutions():
    # x, w, stride, dilation
    shapes = [
        ((1, 22, 22, 1), (7, 7, 1, 3), 1, 1),
        ((8, 66, 66, 8), (3, 3, 8, 8), 1, 1),
        ((8, 36, 36, 8), (3, 3, 8, 8), 1, 2),
        ((16, 33, 33, 3), (5, 5, 3, 16), 2, 1),
        ((8, 16, 16, 64), (3, 3, 64, 64), 1, 1),
        ((4, 20, 20, 12), (3, 3, 4, 6), 1, 1),
        ((8, 301, 6), (5, 6, 10), 2, 1),
        ((2, 13, 13, 13, 4), (3, 3, 3, 4, 6), 2, 1),
    ]
    combinations = [(shape, tf.float32, first) for shape in shapes for first in (False, True)]
    combinations += [(shapes[i], dtype, False) for i in (1, 3) for dtype in REAL if dtype != tf.float32]
    for (x_shape, w_shape, stride, rate), dtype, channels_first in combinations:
        x, w = values(*x_shape, dtype=dtype), values(*w_shape, dtype=dtype)
        doubles = [wide(tensor).astype(np.float64) for tensor in (x, w)]
        upstream, y, dx, dw = convolve_in_numpy(
            *doubles, lambda shape: wide(values(*shape, dtype=dtype)).astype(np.float64), stride, rate
        )
        axes = "DHW"[5 - len(x_shape) :]
        layout = f"NC{axes}" if channels_first else f"N{axes}C"
        y, dx, image, upstream = (np.moveaxis(a, -1, 1) if channels_first else a for a in (y, dx, doubles[0], upstream))
        x, upstream = tf.cast(image, dtype), tf.cast(upstream, dtype)
        label = f"{x_shape} * {w_shape} / {stride} ^ {rate} {layout} {dtype.name}"

        def plain(x, w):
            return tf.nn.convolution(x, w, stride, "VALID", layout, rate)

        def transposed(y, w):
            return tf.nn.conv_transpose(y, w, x.shape, stride, "VALID", layout, rate)

        yield f"convolution {label}", dtype, lambda: gradients(plain, [x, w], upstream), [y, dx, dw]
        if x_shape[-1] == w_shape[-2]:
            yield f"transposed {label}", dtype, lambda: gradients(transposed, [upstream, w], x), [dx, y, dw]


def pooling():
    for shape, layout in [((4, 40, 40, 16), "NHWC"), ((4, 40, 40, 16), "NCHW"), ((2, 14, 14, 14, 8), "NDHWC")]:
        x, upstream = tf.cast(rng.permutation(np.prod(shape)).reshape(shape), tf.float32), values(*shape)
        windows = np.lib.stride_tricks.sliding_window_view
        padding = [(0, 0), *[(3, 3)] * (len(shape) - 2), (0, 0)]
        axes = tuple(range(1, len(shape) - 1))
        y = windows(np.pad(x, padding), [7] * len(axes), axes).max(tuple(range(-len(axes), 0)))
        # The values are a permutation, so each names its own place.
        dx = np.bincount(y.astype(int).ravel(), wide(upstream).astype(float).ravel(), y.size)[x.numpy().astype(int)]
        if layout == "NCHW":
            x, upstream, y, dx = (np.moveaxis(array, -1, 1) for array in (x, upstream, y, dx))
        x, upstream = tf.constant(x), tf.constant(upstream)

        def pool(x):
            return tf.nn.max_pool(x, 7, 1, "SAME", layout)

        yield f"max pool {layout}", tf.float32, lambda: gradients(pool, [x], upstream), [y, dx]


def ctc():
    labels = tf.sparse.from_dense(rng.integers(1, 5, (16, 40)).astype(np.int32))
    logits, lengths = values(120, 16, 6), tf.fill([16], 120)
    with tf.device("CPU"):  # the only route to TensorFlow's float64 kernel, which wants the blank last
        loss, gradient = tf.raw_ops.CTCLoss(
            inputs=tf.roll(tf.cast(logits, tf.float64), -1, 2),
            labels_indices=labels.indices,
            labels_values=labels.values - 1,
            sequence_length=lengths,
        )

    def run():
        return gradients(lambda x: tf.nn.ctc_loss(labels, x, None, lengths, blank_index=0), [logits], tf.ones(16))

    yield "ctc", tf.float32, run, [wide(loss), np.roll(wide(gradient), 1, 2)]


def edges():
    """Exact answers: these do not vary in baseline either."""
    data = tf.constant([np.nan, np.inf, np.inf, 1, -np.inf, 2, np.nan])
    expected = np.array([np.nan, np.inf, np.nan, 2, 0])
    yield "NaN and Inf", tf.float32, lambda: tf.math.unsorted_segment_sum(data, [0, 1, 2, 1, 2, 3, 9], 5), expected
    nothing = tf.zeros([0], tf.int32)
    yield "no rows", tf.float32, lambda: tf.math.unsorted_segment_prod(tf.zeros([0, 2]), nothing, 3), np.ones((3, 2))
    yield "gaps", tf.float32, lambda: tf.math.segment_prod([2.0, 3, 4], [1, 1, 3]), np.array([1, 6, 1, 4])
    logits = np.full((4, 200), -np.inf, np.float32)
    logits[:, 0] = 0

    def loss():
        return tf.raw_ops.SparseSoftmaxCrossEntropyWithLogits(features=logits, labels=[0, 200, -1, 5])[0]

    yield "bad labels", tf.float32, loss, np.array([0, np.nan, np.nan, np.inf])

    # Only the right maximum keeps these finite. One row of logits is broadcast, which its signature declines.
    steep = np.where(np.eye(4, 200), 1000, 0).astype(np.float32) * np.float32([[1], [2], [3], [4]])
    for name, rows, expected in [("steep logits", steep, [0, 2, 3, 4]), ("broadcast logits", steep[:1], [0, 1, 1, 1])]:
        dense = {"features": rows, "labels": np.eye(200, dtype=np.float32)[[0, 9, 9, 9]]}
        op = tf.raw_ops.SoftmaxCrossEntropyWithLogits
        yield name, tf.float32, lambda: op(**dense)[0], 1000.0 * np.array(expected)


def huge():
    """More than 2^31 elements."""
    rows = (1 << 21) + 8
    data = tf.broadcast_to(tf.cast(tf.range(rows) >= 1 << 21, tf.float16)[:, None], [rows, 1024])
    ids = np.arange(rows) % 4096
    expected = np.broadcast_to(np.arange(4096)[:, None] < 8, (4096, 1024)).astype(np.float64)
    yield "unsorted sum", tf.float16, lambda: tf.math.unsorted_segment_sum(data, ids, 4096), expected


def error(result, reference):
    """Relative, in the 2-norm. Infinite if a NaN or an infinity is out of place, and 0 with no reference."""
    if reference is None:
        return 0
    result, finite = wide(result), np.isfinite(reference)
    if not np.array_equal(result[~finite], reference[~finite], equal_nan=True) or not np.isfinite(result[finite]).all():
        return float("inf")
    norms = [np.sqrt((abs(array) ** 2).sum()) for array in (result[finite] - reference[finite], reference[finite])]
    return float(norms[0] / (norms[1] or 1))


def main(groups):
    assert tf.config.list_physical_devices("GPU"), "TensorFlow sees no GPU"
    if "--no-tf32" in sys.argv:
        tf.config.experimental.enable_tensor_float_32_execution(False)
    if "--switch" in sys.argv:
        tf.config.experimental.enable_op_determinism()
    report = {}
    for group in (argument for argument in sys.argv[1:] if not argument.startswith("-")):
        for name, dtype, run, reference in groups[group]():
            results = [[part.numpy() for part in tf.nest.flatten(run())] for _ in range(REPEATS)]
            hashes = [hashlib.sha1(b"".join(part.tobytes() for part in parts)).hexdigest() for parts in results]
            references = reference if isinstance(reference, list) else [reference]
            # Baseline's error is random and sets detshim's limit, so every result counts.
            distinct = dict(zip(hashes, results, strict=True)).values()
            report[f"{group}: {name}"] = {
                "dtype": dtype.real_dtype.name,
                "hashes": hashes,
                "error": max(max(map(error, parts, references)) for parts in distinct),
            }
    print(json.dumps(report))


if __name__ == "__main__":
    main(globals())
