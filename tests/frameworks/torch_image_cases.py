"""The gradients of PyTorch's and torchvision's ops on images."""

import itertools
from functools import partial

import torch
from torch.nn import functional
from torch_inputs import LAYOUTS, TYPES, gradient, gradients, laid_out, rng, sizes


def in_layouts(name, dtype, function, xs, *others, layouts=LAYOUTS):
    """The gradient for `xs`. The first of them and the upstream gradient take each layout."""
    upstream = torch.randn_like(function(*xs, *others))
    for layout in layouts:

        def run(x, *rest, layout=layout):
            return gradients(function, len(xs))(laid_out(x, layout), *rest[:-1], laid_out(rest[-1], layout))

        yield f"{name} {list(xs[0].shape)} {layout}", dtype, run, [*xs, *others, upstream]


def interpolation():
    modes = [
        ("linear", 1, False),
        ("trilinear", 3, False),
        *itertools.product(("bilinear", "bicubic"), [2], (False, True)),
    ]
    for dtype, (mode, rank, antialias), how in itertools.product(TYPES, modes, range(7)):
        longest = (0, 300, 30, 9)[rank]
        image = [1] * rank if how == 3 else sizes(*[(4, longest)] * rank)
        options = [
            {"size": [3 * size + 1 for size in image]},
            {"size": sizes(*[(2, 2 * longest)] * rank)},
            {"size": [size // 3 + 1 for size in image]},
            {"size": [2 * longest] * rank},
            {"size": image},
            {"scale_factor": 2.3},
            {"scale_factor": 0.7},
        ][how]
        resize = partial(
            functional.interpolate, mode=mode, antialias=antialias, align_corners=rng.random() < 0.4, **options
        )
        x = torch.randn(*sizes((1, 3), (1, 20)), *image)
        for layout in LAYOUTS[: 1 if rank == 1 else 2]:

            def run(x, upstream, resize=resize, layout=layout):
                return gradient(resize, laid_out(x, layout), laid_out(upstream, layout))

            name = f"{'antialiased ' * antialias}{mode} {layout} {list(x.shape)} {options}"
            yield name, dtype, run, [x, torch.randn_like(resize(x))]


def grid_sample():
    forms = [("bilinear", 2), ("nearest", 2), ("bicubic", 2), ("bilinear", 3), ("nearest", 3)]
    paddings = ("zeros", "border", "reflection")
    for dtype, (mode, rank), padding, corners in itertools.product(TYPES, forms, paddings, (False, True)):
        x = torch.randn(sizes((1, 3), (1, 20), *[(1, 9)] * rank))
        grid = torch.randn(len(x), *sizes(*[(3, 60 // rank)] * rank), rank)
        sample = partial(functional.grid_sample, mode=mode, padding_mode=padding, align_corners=corners)
        name = f"{mode} {padding} {corners}"
        yield from in_layouts(name, dtype, sample, [x], grid, layouts=[rng.choice(LAYOUTS)])
        if dtype.itemsize > 2:
            yield from in_layouts(f"{name} with the grid", dtype, sample, [x, grid], layouts=[rng.choice(LAYOUTS)])
    # Planes that need several tiles, planes that need scratch, and few planes with many samples.
    for dtype, corners, (shape, side) in itertools.product(
        TYPES[2:], (False, True), [((2, 20, 200, 210), 40), ((1, 4, 700, 600), 90), ((1, 2, 9, 9), 200)]
    ):
        sample = partial(functional.grid_sample, align_corners=corners)
        grid = torch.randn(shape[0], side, side, 2) / 2
        yield from in_layouts("large", dtype, sample, [torch.randn(shape)], grid, layouts=LAYOUTS[:2])
    sample = partial(functional.grid_sample, align_corners=False)
    turned = functional.affine_grid(torch.tensor([[[0.9, 0.2, 0], [-0.2, 0.9, 0]]]), [1, 1, 500, 500], False)
    for dtype in TYPES[2:]:
        yield from in_layouts(
            "large, turned", dtype, sample, [torch.randn(1, 4, 500, 500)], turned, layouts=LAYOUTS[:2]
        )
    inputs = [torch.randn(2, 7, 7, 2), torch.randn(2, 3, 5, 5), torch.randn(2, 3, 7, 7)]
    yield "the grid alone", torch.float32, gradients(lambda grid, x: sample(x, grid), 1), inputs


def padding():
    for dtype, mode, rank, _ in itertools.product(TYPES, ("reflect", "replicate"), (1, 2, 3), range(3)):
        image = sizes(*[(5, 90 // rank**2)] * rank)
        pads = [rng.randint(-2, size - 1) for size in image[::-1] for _ in "ab"]
        x = torch.randn(*sizes((1, 3), (1, 30))[rng.random() < 0.2 :], *image)
        yield from in_layouts(f"{mode} {pads}", dtype, partial(functional.pad, pad=pads, mode=mode), [x])
    for mode in ("reflect", "replicate"):
        pad = partial(functional.pad, pad=[1, 1, 1, 0], mode=mode)
        for shape in ((2, 66_000, 2, 2), (66_000, 2, 2, 2)):
            yield from in_layouts(
                f"{mode} in two launches", torch.float32, pad, [torch.randn(shape)], layouts=LAYOUTS[:2]
            )


def rare_images():
    """Those that take kernels of their own in recent releases."""
    # The first is long enough that an element's terms come from different warps, whose order varies.
    shapes = [(40, 90, 200), *[(2, 66_000, 8), (66_000, 2, 8)] * (torch.__version__ >= "2.16")]
    for dtype, shape in itertools.product(TYPES, shapes):
        pad = partial(functional.pad, pad=[shape[-1] - 2, shape[-1] - 1], mode="reflect")
        yield from in_layouts("reflect", dtype, pad, [torch.randn(shape)], layouts=LAYOUTS[:1])
    paddings = ("zeros", "border", "reflection") * (torch.__version__ >= "2.16")
    for dtype, padding, corners in itertools.product(TYPES[2:], paddings, (False, True)):
        x, grid = torch.randn(2, 5, 6, 9, 7), torch.randn(2, 11, 12, 13, 3)
        sample = partial(functional.grid_sample, mode="bicubic", padding_mode=padding, align_corners=corners)
        yield from in_layouts(f"3D bicubic {padding} {corners}", dtype, sample, [x], grid, layouts=LAYOUTS[:2])
        yield from in_layouts(f"3D bicubic {padding} with the grid", dtype, sample, [x, grid], layouts=LAYOUTS[:1])


def fractional(x, samples, rank):
    pool = functional.fractional_max_pool2d if rank == 2 else functional.fractional_max_pool3d
    return pool(x, 3, output_size=[size - 3 for size in x.shape[2:]], _random_samples=samples)


def pooling():
    for dtype, rank, _ in itertools.product(TYPES, (2, 3), range(3)):
        x = torch.randn(sizes((1, 4), (1, 30), *[(5, 40 // rank)] * rank))
        for kind in ("avg", "max"):
            size = sizes(*[(2, 50 // rank)] * rank)
            pool = partial(getattr(functional, f"adaptive_{kind}_pool{rank}d"), output_size=size)
            yield from in_layouts(f"adaptive {kind} {size}", dtype, pool, [x])
        samples = torch.randint(8, [*x.shape[:2], rank]) / 8 + 1 / 64
        yield from in_layouts("fractional", dtype, partial(fractional, rank=rank), [x], samples)
        if rank == 3:
            window = {"kernel_size": sizes(*[(3, 4)] * 3), "stride": sizes((2, 2), (1, 3), (1, 4))}
            window |= {"padding": sizes(*[(0, 1)] * 3), "ceil_mode": rng.random() < 0.5}
            yield from in_layouts(f"max 3D {window}", dtype, partial(functional.max_pool3d, **window), [x])
            for more in ({}, {"count_include_pad": False}, {"divisor_override": 5}):
                pool = partial(functional.avg_pool3d, **window, **more)
                yield from in_layouts(f"avg 3D {window} {more}", dtype, pool, [x], layouts=[rng.choice(LAYOUTS)])
    # The first launch ends inside a plane.
    pools = [
        partial(pool, output_size=[7, 2, 2])
        for pool in (functional.adaptive_avg_pool3d, functional.adaptive_max_pool3d)
    ]
    pools += [partial(pool, kernel_size=3, stride=[1, 1, 2]) for pool in (functional.avg_pool3d, functional.max_pool3d)]
    for pool in pools:
        x = torch.randn(2, 4700, 9, 3, 5)
        yield from in_layouts(f"two launches {pool.func.__name__}", torch.float32, pool, [x], layouts=LAYOUTS[:1])
    pool = partial(functional.max_pool3d, kernel_size=3, stride=2)
    yield from in_layouts("max 3D large", torch.float32, pool, [torch.randn(1, 17, 64, 64, 65)], layouts=LAYOUTS[:2])
    for dtype in TYPES:
        pool, x = partial(functional.max_pool3d, kernel_size=2), torch.randn(1, 17, 64, 64, 65)
        yield from in_layouts("max 3D with windows apart", dtype, pool, [x], layouts=LAYOUTS[:1])


def vision():
    from torchvision import ops

    for dtype, side in itertools.product((TYPES[0], *TYPES[2:]), (9, 30, 260)):
        x = torch.randn(sizes((1, 3), (2, 40 if side < 260 else 4), (side, side + 9), (side, side + 9)))
        corners = (torch.rand(60, 2, 2) * 2.4 * side - side / 5).sort(1)[0].flatten(1)
        regions = torch.cat([torch.randint(len(x), [60, 1]), corners], 1)
        for ratio, aligned in ((2, False), (-1, True), (1, True), (0, False)):
            align = partial(ops.roi_align, output_size=(7, 5), spatial_scale=0.5, sampling_ratio=ratio, aligned=aligned)
            yield from in_layouts(f"roi_align {ratio}", dtype, align, [x], regions, layouts=[rng.choice(LAYOUTS)])
        yield from in_layouts(
            "roi_pool", dtype, partial(ops.roi_pool, output_size=(4, 6), spatial_scale=0.5), [x], regions
        )
    for dtype, stride, has_mask in itertools.product((TYPES[0], *TYPES[2:]), (1, 2), (False, True)):
        x, weights = torch.randn(3, 12, 17, 14), torch.randn(4, 6, 3, 2)
        options = {"stride": (stride, 1), "padding": (2, 1), "dilation": (1, 3 - stride)}
        windows = functional.conv2d(x, weights, groups=2, **options).shape[2:]

        def convolve(x, offsets, weights, *mask, options=options):
            return ops.deform_conv2d(x, offsets, weights, mask=mask[0] if mask else None, **options)

        others = [2 * torch.randn(3, 36, *windows), weights, *[torch.rand(3, 18, *windows)] * has_mask]
        yield from in_layouts("deform_conv2d", dtype, convolve, [x], *others)
