"""XLA's scatters, for test_xla.py. A job prints its cases' hashes and errors as JSON.

usage: xla_jobs.py JOB [PART PARTS]
"""

import hashlib
import json
import sys
from functools import partial

import numpy as np

rng = np.random.default_rng(0)
FLOATS = ("float16", "bfloat16", "float32", "float64", "complex64", "complex128")
INTEGERS = ("int8", "uint16", "int32", "int64")
UFUNCS = {"add": np.add, "subtract": np.subtract, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
# Any one update may win in these.
ASSIGNED_BY_FLAG = ("complex128", "int4", "float8_e4m3fn")
# The flag's products round at each step, in the type itself.
LOOSE = {"float16": "bfloat16", "bfloat16": "coarse", "float32": "float16", "float64": "float32"}


def precision_of(dtype):
    return {"complex64": "float32", "complex128": "float64"}.get(dtype, dtype) if dtype in FLOATS else "exact"


def outcome(run, reference, precision):
    results = [np.asarray(run()) for _ in range(3)]
    difference = results[0].astype(np.complex128 if np.iscomplexobj(reference) else np.float64) - reference
    error = np.linalg.norm(difference) / np.linalg.norm(reference.astype(difference.dtype))
    hashes = [hashlib.sha1(result.tobytes()).hexdigest() for result in results]
    return {"hashes": hashes, "error": float(error), "dtype": precision}


def widened(array):
    array = np.asarray(array)
    return (
        array if array.dtype.kind in "iub" else array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)
    )


def inputs(op, dtype, rows, width, segments):
    """The same for a case, whichever others run."""
    own = np.random.default_rng([rows, width, segments])

    def values(count):
        drawn = own.standard_normal((count, width), np.float32)
        if dtype.startswith("complex"):
            drawn = drawn + 1j * drawn[::-1]
        if dtype == "bool":
            return drawn > 2
        if "int" in dtype:
            return (drawn * (2 if dtype == "int4" else 30)).astype(np.int64) | (op == "mul")
        return 1 + drawn / 30 if op == "mul" else drawn / np.float64(3)

    return values(segments), own.integers(0, segments, rows, np.int32), values(rows)


def expected(op, start, ids, values):
    result, values = widened(start).copy(), widened(values)
    if op == "set":
        result[ids] = values
    else:
        UFUNCS.get(op, op).at(result, ids, values)
    return result


def jax_modules():
    import jax

    jax.config.update("jax_enable_x64", True)
    return jax, jax.numpy


def indexed(op, dtype, width, rows=6000, segments=300, is_sorted=False, precision=None):
    jax, jnp = jax_modules()
    start, ids, values = inputs(op, dtype, rows, width, segments)
    start, values = (array.astype(jnp.dtype(dtype)) for array in (start, values))
    ids = np.sort(ids) if is_sorted else ids
    run = jax.jit(lambda out, i, x: getattr(out.at[i], op)(x, indices_are_sorted=is_sorted))
    rounding = (
        precision_of(dtype) if op in ("add", "subtract") else LOOSE.get(precision_of(dtype)) if op == "mul" else None
    )
    reference = expected(op, start, ids, values)
    if op == "set" and dtype in ASSIGNED_BY_FLAG:
        result, is_an_update = widened(run(start, ids, values)), np.zeros(start.shape, bool)
        np.logical_or.at(is_an_update, ids, result[ids] == widened(values))
        reference = np.where(is_an_update, result, reference)
    return outcome(partial(run, start, ids, values), reference, precision or rounding or "exact")


def applied():
    jax, _ = jax_modules()
    start, ids, _ = inputs("add", "float32", 600, 64, 300)
    run = jax.jit(lambda out, i: out.at[i].apply(lambda old: 2 * old))
    reference = start.astype("float32") * 2.0 ** np.bincount(ids, minlength=len(start))[:, None]
    return outcome(partial(run, start.astype("float32"), ids), reference, "exact")


def with_combiner(combine, ufunc, dtype, precision):
    jax, _ = jax_modules()
    start, ids, values = inputs("add", dtype, 6000, 64, 300)
    start, values = start.astype(dtype), values.astype(dtype)

    def scatter(out, i, x):
        # JAX has no public way to give a function of both values.
        operands = jax.make_jaxpr(lambda *given: given[0].at[given[1]].add(given[2]))(out, i, x).eqns[-1].params
        function = jax.make_jaxpr(combine)(out[0, 0], x[0, 0]).jaxpr
        return jax.lax.scatter_p.bind(out, i[:, None], x, **{**operands, "update_jaxpr": function})

    return outcome(partial(jax.jit(scatter), start, ids, values), expected(ufunc, start, ids, values), precision)


def kinds():
    """What the flag makes deterministic, whoever takes it."""
    _, jnp = jax_modules()
    for dtype in (*FLOATS, *INTEGERS):
        for op in ("add", "subtract", "set", "mul", "max", "min"):
            # XLA runs the others one update at a time.
            rows = 600 if dtype == "complex128" else 6000
            if op not in ("max", "min") or not dtype.startswith("complex"):
                for width in (1, 64) if op in ("add", "set") else (64,):
                    yield f"{op} {dtype} {width}", partial(indexed, op, dtype, width, rows, rows // 20)
    for op, dtype in (("set", "bool"), ("max", "bool"), ("min", "bool"), ("set", "int4"), ("set", "float8_e4m3fn")):
        yield f"{op} {dtype}", partial(indexed, op, dtype, 64, 600)
    yield "add float8", partial(indexed, "add", "float8_e4m3fn", 64, 600, precision="coarse")
    yield "apply", applied
    yield "hypot", partial(with_combiner, jnp.hypot, np.hypot, "float32", "float32")
    yield "logaddexp", partial(with_combiner, jnp.logaddexp, np.logaddexp, "float32", "float32")
    for dtype in ("int8", "int32"):
        for name in ("bitwise_xor", "bitwise_or"):
            yield f"{name} {dtype}", partial(with_combiner, getattr(jnp, name), getattr(np, name), dtype, "exact")


def fused(dtype):
    jax, jnp = jax_modules()
    start, ids, values = inputs("add", dtype, 20_000, 100, 9000)
    start, values = start.astype(dtype), values.astype(dtype)
    run = jax.jit(lambda out, i, x: out.at[i].add(jnp.sin(x) * out[i[::-1]]))
    reference = expected("add", start, ids, np.sin(widened(values)) * start[ids[::-1]])
    return outcome(partial(run, start, ids, values), reference, dtype)


def looped():
    jax, _ = jax_modules()
    start, ids, values = inputs("add", "float32", 40_000, 64, 9000)
    start, values = start.astype("float32"), values.astype("float32")
    run = jax.jit(
        lambda out, *steps: jax.lax.scan(lambda out, step: (out.at[step[0]].add(step[1]), None), out, steps)[0]
    )
    steps = ids.reshape(4, -1), values.reshape(4, -1, 64)
    return outcome(partial(run, start, *steps), expected("add", start, ids, values), "float32")


def pooled():
    """The gradient of a maximum over windows that overlap, which XLA turns into a scatter."""
    jax, jnp = jax_modules()
    image = np.random.default_rng(1).permutation(1 << 20).reshape(1024, 1024).astype("float32")
    weights = np.random.default_rng(2).standard_normal((1020, 1020), np.float32)
    run = jax.jit(
        jax.grad(lambda x, w: (jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (5, 5), (1, 1), "VALID") * w).sum())
    )
    greatest = np.lib.stride_tricks.sliding_window_view(image, (5, 5)).max((2, 3)).astype(np.int64)
    reference = np.bincount(greatest.ravel(), weights.ravel(), image.size)[image.astype(np.int64)]
    return outcome(partial(run, image, weights), reference, "float32")


def shapes():
    """Large enough to be grouped, and to overflow the least scratch."""
    for width in (3, 37, 48, 64, 100, 128, 300):
        rows = 6_000_000 // width + 1
        yield f"width {width}", partial(indexed, "add", "float32", width, rows, rows // 5)
    for dtype in ("float16", "bfloat16", "float64", "complex64"):
        yield f"add {dtype}", partial(indexed, "add", dtype, 100, 40_001, 9000)
    for dtype in ("int8", "bfloat16", "float32", "float64"):
        yield f"set {dtype}", partial(indexed, "set", dtype, 100, 40_001, 9000)
    for op, dtype in (("add", "float32"), ("subtract", "float32"), ("subtract", "int32"), ("set", "float32")):
        yield f"sorted {op} {dtype}", partial(indexed, op, dtype, 128, 60_000, 5000, is_sorted=True)
    yield from ((f"fused {dtype}", partial(fused, dtype)) for dtype in ("float32", "float64"))
    yield "in a loop", looped
    yield "pooling", pooled


def ten_tables():
    jax, jnp = jax_modules()
    segments, width = 2_700_000, 128
    ids = rng.integers(0, segments, 3 * segments, np.int32)
    rows, columns = rng.standard_normal(len(ids), np.float32), rng.standard_normal(width, np.float32)

    @jax.jit
    def run(i, x, y):
        sums = jax.ops.segment_sum(x[:, None] * y, i, segments)
        # Only a little comes back, but every bit of the rest goes into it.
        checks = jax.lax.bitcast_convert_type(sums, jnp.uint32).sum(1, dtype=jnp.uint32)
        return sums[:, ::127], checks

    reference = np.stack([np.bincount(ids, rows * column, segments) for column in columns[::127]], 1)
    result = outcome(lambda: run(ids, rows, columns)[0], reference, "float32")
    checks = [hashlib.sha1(np.asarray(run(ids, rows, columns)[1]).tobytes()).hexdigest() for _ in range(3)]
    return {**result, "hashes": checks}


def large():
    yield "ten times the default table", ten_tables


def in_tensorflow(op, dtype, width):
    import tensorflow as tf

    start, ids, values = inputs(op, dtype, 20_000, width, 9000 if width > 1 else 300)
    start, values = (tf.cast(array, dtype) for array in (start, values))
    functions = {"set": tf.tensor_scatter_nd_update, "subtract": tf.tensor_scatter_nd_sub}
    if op == "mul":
        run = tf.function(lambda out, i, x: out * tf.math.unsorted_segment_prod(x, i[:, 0], len(out)), jit_compile=True)
    else:
        run = tf.function(functions.get(op) or getattr(tf, f"tensor_scatter_nd_{op}"), jit_compile=True)
    precision = precision_of(dtype) if op in ("add", "subtract") else LOOSE[dtype] if op == "mul" else "exact"
    arguments = start, tf.constant(ids[:, None]), values
    return outcome(lambda: run(*arguments), expected(op, start.numpy(), ids, values.numpy()), precision)


def tensorflow():
    for dtype in ("float16", "float32"):
        for op, width in (("add", 1), ("add", 100), ("subtract", 64), ("set", 64), ("mul", 64), ("max", 64)):
            yield f"{op} {dtype} {width}", partial(in_tensorflow, op, dtype, width)


if __name__ == "__main__":
    part, parts = map(int, sys.argv[2:] or (0, 1))
    print(json.dumps({name: case() for name, case in list(globals()[sys.argv[1]]())[part::parts]}))
