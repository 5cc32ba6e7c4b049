"""The benchmark's TensorFlow ops. Building a case puts its inputs on the GPU."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

rng = np.random.default_rng(0)


class Case(NamedTuple):
    run: Callable[[], Any]
    inputs: Sequence[tf.Tensor]  # with the outputs, what has to cross the memory bus at least once


def values(*shape: int, dtype: tf.DType = tf.float32) -> tf.Tensor:
    return tf.cast(tf.random.stateless_normal(shape, rng.integers(0, 1 << 30, 2)), dtype)


def ids(limit: int, *shape: int, skewed: bool = False, ordered: bool = False) -> tf.Tensor:
    """Skewed ids follow Zipf's law, like words: about a fifth of them are 0."""
    drawn = (rng.zipf(1.2, shape) - 1) % limit if skewed else rng.integers(0, limit, shape)
    return tf.identity(np.sort(drawn) if ordered else drawn)


def call(op: Callable[..., Any], **arguments: Any) -> Case:
    return Case(partial(op, **arguments), [value for value in arguments.values() if tf.is_tensor(value)])


def gradient(function: Callable[[tf.Tensor], tf.Tensor], x: tf.Tensor, *others: tf.Tensor) -> Case:
    """The forward pass and the gradient with respect to x."""
    upstream = values(*function(x).shape)

    def run() -> tf.Tensor:
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return tf.convert_to_tensor(tape.gradient(y, x, upstream))

    return Case(run, [x, upstream, *others])


def unsorted(rows: int, width: int, segments: int, skewed: bool = False, dtype: tf.DType = tf.float32) -> Case:
    data, index = values(rows, width, dtype=dtype), ids(segments, rows, skewed=skewed)
    return call(tf.math.unsorted_segment_sum, data=data, segment_ids=index, num_segments=segments)


def ordered(rows: int, width: int, segments: int, skewed: bool = False) -> Case:
    index = ids(segments, rows, skewed=skewed, ordered=True)
    return call(tf.math.segment_sum, data=values(rows, width), segment_ids=index)


def gather_gradient(rows: int, width: int, table: int, skewed: bool = False) -> Case:
    index = ids(table, rows, skewed=skewed)
    return gradient(lambda x: tf.gather(x, index), values(table, width), index)


def cross_entropy(rows: int, classes: int, sparse: bool = False, through_nn: bool = False) -> Case:
    logits = values(rows, classes)
    labels = ids(classes, rows) if sparse else tf.nn.softmax(values(rows, classes))
    if through_nn:
        loss = tf.nn.sparse_softmax_cross_entropy_with_logits if sparse else tf.nn.softmax_cross_entropy_with_logits
        return gradient(lambda x: loss(labels, x), logits, labels)
    op = tf.raw_ops.SparseSoftmaxCrossEntropyWithLogits if sparse else tf.raw_ops.SoftmaxCrossEntropyWithLogits
    return call(op, features=logits, labels=labels)


def bias_gradient(layout: str, *shape: int) -> Case:
    return call(tf.raw_ops.BiasAddGrad, out_backprop=values(*shape), data_format=layout)


def transposed(wanted: str, batch: int, side: int, channels: int, filters: int, size: int, rate: int = 1) -> Case:
    x, w = values(batch, side, side, channels), values(size, size, filters, channels)

    def convolve(x: tf.Tensor, w: tf.Tensor) -> tf.Tensor:
        return tf.nn.conv2d_transpose(x, w, [batch, side, side, filters], 1, "SAME", dilations=[1, rate, rate, 1])

    if wanted == "forward":
        return call(convolve, x=x, w=w)
    return gradient(partial(convolve, x), w, x) if wanted == "filter" else gradient(partial(convolve, w=w), x, w)


def scatter_nd(rows: int, width: int, segments: int, assign: bool = False) -> Case:
    index, updates = ids(segments, rows, 1), values(rows, width)
    if assign:
        return call(tf.tensor_scatter_nd_update, tensor=values(segments, width), indices=index, updates=updates)
    return call(tf.scatter_nd, indices=index, updates=updates, shape=[segments, width])


def scatter(name: str, rows: int, width: int, segments: int, skewed: bool = False) -> Case:
    table, index, updates = (
        tf.Variable(values(segments, width)),
        ids(segments, rows, skewed=skewed),
        values(rows, width),
    )

    def run() -> list[tf.Tensor]:
        getattr(tf.raw_ops, f"ResourceScatter{name}")(resource=table.handle, indices=index, updates=updates)
        return []

    return Case(run, [index, updates])


def depthwise(batch: int, side: int, channels: int, layout: str = "NHWC") -> Case:
    shape = [batch, side, side, channels] if layout == "NHWC" else [batch, channels, side, side]
    op = partial(tf.raw_ops.DepthwiseConv2dNativeBackpropFilter, strides=[1] * 4, padding="SAME", data_format=layout)
    return call(op, input=values(*shape), filter_sizes=[3, 3, channels, 1], out_backprop=values(*shape))


def resize(method: str, side: int, resized: int) -> Case:
    return gradient(lambda x: tf.image.resize(x, [resized, resized], method), values(16, side, side, 64))


def crop() -> Case:
    boxes = tf.identity(np.sort(rng.random((512, 2, 2), np.float32), 1).reshape(512, 4))
    owners = tf.cast(ids(4, 512), tf.int32)
    return gradient(lambda x: tf.image.crop_and_resize(x, boxes, owners, [14, 14]), values(4, 64, 64, 128))


def sparse_matmul(side: int, entries: int, columns: int) -> Case:
    places = np.unique(rng.integers(0, side * side, entries))
    index = tf.identity(np.stack(np.divmod(places, side), 1))
    op = partial(tf.raw_ops.SparseTensorDenseMatMul, a_shape=[side, side])
    return call(op, a_indices=index, a_values=values(len(places)), b=values(side, columns))


def max_pool() -> Case:
    return gradient(lambda x: tf.nn.max_pool_with_argmax(x, 5, 1, "SAME")[0], values(16, 64, 64, 64))


def dilation() -> Case:
    taps = values(5, 5, 32)
    return gradient(lambda x: tf.nn.dilation2d(x, taps, [1] * 4, "SAME", "NHWC", [1] * 4), values(16, 64, 64, 32))


def bincount(rows: int, columns: int, bins: int) -> Case:
    op = partial(tf.raw_ops.DenseBincount, size=np.int64(bins))
    return call(op, input=ids(bins, rows, columns), weights=values(rows, columns))


def frozen_batch_norm(*shape: int) -> Case:
    op = partial(tf.raw_ops.FusedBatchNormGradV3, is_training=False)
    statistics = {f"reserve_space_{number}": tf.abs(values(shape[-1])) for number in (1, 2, 3)}
    return call(op, y_backprop=values(*shape), x=values(*shape), scale=values(shape[-1]), **statistics)


def fake_quant() -> Case:
    op = partial(tf.raw_ops.FakeQuantWithMinMaxVarsGradient, min=tf.identity(-1.0), max=tf.identity(1.0))
    return call(op, gradients=values(4096, 2048), inputs=values(4096, 2048))


def contrast() -> Case:
    return call(partial(tf.raw_ops.AdjustContrastv2, contrast_factor=tf.identity(2.0)), images=values(32, 224, 224, 3))


M = 1 << 20

SUMS: dict[str, Callable[[], Case]] = {
    "unsorted sum 30x256x256 into 4": partial(unsorted, 30 * 256 * 256, 1, 4),
    "unsorted sum 1M x 64 into 50k": partial(unsorted, M, 64, 50_000),
    "unsorted sum 1M x 64 into 50k, skewed": partial(unsorted, M, 64, 50_000, skewed=True),
    "unsorted sum 1M x 64 into 50k, half": partial(unsorted, M, 64, 50_000, dtype=tf.float16),
    "unsorted sum 2M into 1k": partial(unsorted, 2 * M, 1, 1000),
    "unsorted sum 2M into 1M": partial(unsorted, 2 * M, 1, M),
    "unsorted sum 2M into 1M, skewed": partial(unsorted, 2 * M, 1, M, skewed=True),
    "unsorted sum 256k x 3 into 64k": partial(unsorted, M // 4, 3, M // 16),
    "unsorted sum 256k x 16 into 64k": partial(unsorted, M // 4, 16, M // 16),
    "unsorted sum 1M x 4 into 256k": partial(unsorted, M, 4, M // 4),
    "unsorted sum 16k x 64 into 1k": partial(unsorted, 16_384, 64, 1000),
    "unsorted sum 4k x 256 into 5k, skewed": partial(unsorted, 4096, 256, 5000, skewed=True),
    "unsorted sum 1k x 16 into 10": partial(unsorted, 1000, 16, 10),
    "sorted sum 1M x 64 into 1k": partial(ordered, M, 64, 1000),
    "sorted sum 2M into 100k, skewed": partial(ordered, 2 * M, 1, 100_000, skewed=True),
    "sorted sum 1k x 16 into 10": partial(ordered, 1000, 16, 10),
    "gather gradient 64k x 512 into 30k": partial(gather_gradient, 65_536, 512, 30_000),
    "gather gradient 64k x 512 into 30k, skewed": partial(gather_gradient, 65_536, 512, 30_000, skewed=True),
    "gather gradient 4k x 128 into 30k": partial(gather_gradient, 4096, 128, 30_000),
    "cross-entropy 1024 x 32k": partial(cross_entropy, 1024, 32_000),
    "cross-entropy 1024 x 1000": partial(cross_entropy, 1024, 1000),
    "sparse cross-entropy 1024 x 32k": partial(cross_entropy, 1024, 32_000, sparse=True),
    "sparse cross-entropy 64 x 500": partial(cross_entropy, 64, 500, sparse=True),
    "sparse cross-entropy 8 x 250k": partial(cross_entropy, 8, 250_000, sparse=True),
    "tf.nn cross-entropy gradient 1024 x 32k": partial(cross_entropy, 1024, 32_000, through_nn=True),
    "tf.nn sparse cross-entropy gradient 1024 x 32k": partial(cross_entropy, 1024, 32_000, True, True),
    "bias gradient NHWC 64x56x56x128": partial(bias_gradient, "NHWC", 64, 56, 56, 128),
    "bias gradient NCHW 64x128x56x56": partial(bias_gradient, "NCHW", 64, 128, 56, 56),
    "bias gradient 64 x 500": partial(bias_gradient, "NHWC", 64, 500),
}

OTHERS: dict[str, Callable[[], Case]] = {
    "scatter_nd 256k x 64 into 5k": partial(scatter_nd, M // 4, 64, 5000),
    "scatter_nd update 256k x 64 into 5k": partial(scatter_nd, M // 4, 64, 5000, assign=True),
    "scatter_nd update 100 x 16 into 1k": partial(scatter_nd, 100, 16, 1000, assign=True),
    "scatter_sub 64k x 128 into 30k, skewed": partial(scatter, "Sub", 65_536, 128, 30_000, skewed=True),
    "scatter_mul 64k x 128 into 30k": partial(scatter, "Mul", 65_536, 128, 30_000),
    "scatter_update 64k x 128 into 30k": partial(scatter, "Update", 65_536, 128, 30_000),
    "depthwise filter gradient 32x56x56x96": partial(depthwise, 32, 56, 96),
    "depthwise filter gradient 32x14x14x384": partial(depthwise, 32, 14, 384),
    "depthwise filter gradient NCHW 32x96x56x56": partial(depthwise, 32, 56, 96, "NCHW"),
    "bilinear resize gradient 64 to 192": partial(resize, "bilinear", 64, 192),
    "bilinear resize gradient 128 to 48": partial(resize, "bilinear", 128, 48),
    "nearest resize gradient 64 to 192": partial(resize, "nearest", 64, 192),
    "crop_and_resize gradients, 512 boxes": crop,
    "sparse matmul 1M entries x 64": partial(sparse_matmul, 20_000, M, 64),
    "max pool with argmax gradient 16x64x64x64": max_pool,
    "dilation gradients 16x64x64x32": dilation,
    "weighted bincount 64 x 64k into 100": partial(bincount, 64, 65_536, 100),
    "frozen batch norm gradient 32x56x56x64": partial(frozen_batch_norm, 32, 56, 56, 64),
    "fake quantisation gradient 8M": fake_quant,
    "adjust_contrast 32x224x224x3": contrast,
}

CONVOLUTIONS: dict[str, Callable[[], Case]] = {
    "transposed forward 1x16x16x3, 7x7": partial(transposed, "forward", 1, 16, 3, 1, 7),
    "transposed filter gradient 8x64x64x8": partial(transposed, "filter", 8, 64, 8, 8, 3),
    "transposed filter gradient 8x64x64x8, dilated": partial(transposed, "filter", 8, 64, 8, 8, 3, 2),
    "transposed input gradient 1x16x16x1, 7x7": partial(transposed, "input", 1, 16, 1, 3, 7),
    "transposed filter gradient 32x56x56x128": partial(transposed, "filter", 32, 56, 128, 128, 3),
}
