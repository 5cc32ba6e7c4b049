"""PyTorch's assignments and tied indices. On one CPU thread, the last index wins."""

import itertools
from functools import partial

import torch
from torch.nn import functional
from torch_inputs import LAYOUTS, TYPES, laid_out, rng
from torch_sum_cases import INDEXED

MANY, SLOTS = 1 << 20, 20_000


def index_put(ids, out, data, axis=0):
    out[(*[slice(None)] * axis, ids)] = data
    return out


def scatter(ids, out, data, axis=0):
    return out.scatter_(axis, ids.view([-1 if i == axis else 1 for i in range(out.dim())]).expand_as(data), data)


WAYS = {
    "index_put": index_put,
    "scatter": scatter,
    "index_copy": lambda ids, out, data, axis=0: out.index_copy_(axis, ids, data),
}


def crowded():
    ways = {**WAYS, "put_": lambda ids, out, data: out.put_(ids, data)}
    for name, way in ways.items():
        inputs = [torch.randint(SLOTS, [MANY]), torch.randn(SLOTS), torch.randn(MANY)]
        yield f"crowded {name}", lambda ids, out, data, way=way: way(ids, out.clone(), data), inputs
    for rank, shape in ((2, [4, 16, 90, 90]), (3, [2, 4, 30, 30, 30])):
        pooled, ids = getattr(functional, f"max_pool{rank}d")(torch.randn(shape), 5, 1, return_indices=True)
        unpool = partial(getattr(functional, f"max_unpool{rank}d"), kernel_size=5, stride=1)
        yield f"crowded max_unpool {rank}", unpool, [torch.randn_like(pooled), ids]


def assignments():
    for name, run, inputs in crowded():
        yield name, torch.float32, run, inputs
    # Tables in shared memory, with a slot for each place, and hashed.
    shapes = [
        *INDEXED,
        ([9_000_000], 0, 1500),
        ([9_000_000], 0, 90_000),
        ([3000, 40], 0, 2500),
        ([999], 0, 2 * MANY + 7),
    ]
    for (name, way), layout, (shape, axis, count) in itertools.product(WAYS.items(), LAYOUTS, shapes):
        ids = torch.randint(min(shape[axis], count), [count]) * max(shape[axis] // count, 1)
        ids -= shape[axis] * (name == "index_put") * torch.randint(2, [count])
        other = rng.choice(LAYOUTS)

        def run(ids, out, data, way=way, layout=layout, other=other, axis=axis):
            return way(ids, laid_out(out, layout), laid_out(data, other), axis)

        data = torch.randn(*shape[:axis], count, *shape[axis + 1 :])
        yield f"{name} {shape} {layout}", rng.choice(TYPES), run, [ids, torch.randn(shape), data]
    # No duplicates, sorted or not, and a single one at either end.
    for count, is_sorted, twin in itertools.product((3000, 700_000, 2 * MANY + 7), (False, True), (None, 0, -2)):
        ids = torch.randperm(2 * count)[:count]
        ids = ids.sort().values if is_sorted else ids
        if twin is not None:
            ids[twin] = ids[twin + 1]
        inputs = [ids, torch.randn(2 * count), torch.randn(count)]
        yield f"{count} {is_sorted} {twin}", TYPES[2], lambda i, out, data: index_put(i, out.clone(), data), inputs
    for rows, width, count in ((5000, 64, 8), (7, 90_000, 1500), (300, 5000, 700)):
        inputs = [torch.randint(width, [rows, count]), torch.randn(rows, width), torch.randn(rows, count)]
        yield f"routing {rows}", TYPES[1], lambda ids, out, data: out.scatter(1, ids, data), inputs
    for (name, way), kind in itertools.product(WAYS.items(), (torch.bool, torch.int8, torch.int64, torch.complex128)):

        def typed(ids, out, data, way=way, kind=kind):
            return way(ids, out.round().to(kind), data.round().to(kind)).double()

        yield f"{name} {kind}", TYPES[2], typed, [torch.randint(50, [4000]), torch.randn(50, 3), torch.randn(4000, 3)]
    for dtype, layout in itertools.product(TYPES, LAYOUTS):
        out, data, ids = torch.randn(30, 20, 6), torch.randn(5000, 20), torch.randint(6, [2, 5000])

        def two(ids, out, data, layout=layout):
            out = laid_out(out, layout)
            out[ids[0], :, ids[1]] = data
            return out

        def put(ids, out, data, layout=layout):
            return laid_out(out, layout).put_(ids, data)

        def masked(out, data):
            return index_put(out > 0, out.clone(), data.flatten()[: int((out > 0).sum())])

        yield f"two indices {layout}", dtype, two, [ids, out, data]
        yield f"put_ {layout}", dtype, put, [torch.randint(-3600, 3600, [5000, 20]), out, data]
        yield "one value", dtype, lambda ids, out: index_put(ids, out.clone(), 3.0), [ids[0], out]
        yield "mask", dtype, masked, [out.sign(), data]
        values = [torch.randint(20, [30, 900, 6]), out, torch.randn(30, 900, 6)]
        yield "scatter of values", dtype, lambda ids, out, data: out.scatter(1, ids, data), values


def on_gpu(prepare, function):
    """`prepare` is given the function and its inputs, and returns what to call. The reference stays plain."""
    return lambda *inputs: prepare(function, inputs)() if inputs[0].is_cuda else function(*inputs)


def captured(function, inputs):
    function(*inputs)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = function(*inputs)
    return lambda: graph.replay() or result


def compiled_assignments():
    torch._dynamo.config.cache_size_limit = 64
    for name, run, inputs in crowded():
        compiled = torch.compile(run, dynamic=False)
        yield f"compiled {name}", TYPES[2], on_gpu(lambda _, inputs, f=compiled: partial(f, *inputs), run), inputs
        yield f"captured {name}", TYPES[2], on_gpu(captured, run), inputs


def ties():
    def first_place(choose):
        def run(x):
            values, ids = choose(x)
            return ids.double() if x.is_cuda else (x == values.unsqueeze(1)).int().argmax(1).double()

        return run

    chooses = {
        "median": lambda x: x.median(1),
        "nanmedian": lambda x: x.nanmedian(1),
        "kthvalue": lambda x: x.kthvalue(3, 1),
    }
    shapes = ([256, 4096], [3, 100_000], [7, 900, 5], [5000, 9])
    for (name, choose), shape, dtype in itertools.product(chooses.items(), shapes, TYPES):
        yield f"{name} {shape}", dtype, first_place(choose), [torch.randint(-4, 5, shape).double()]
    for rows, width, count in ((512, 4096, 64), (64, 32_768, 256), (4096, 256, 8), (2048, 2048, 128)):

        def top(x, count=count):
            ids = x.topk(count).indices if x.is_cuda else x.sort(descending=True, stable=True).indices[:, :count]
            return ids.sort().values.double()

        yield f"topk {rows} x {width}", TYPES[1], top, [torch.randint(50, [rows, width]).double()]
