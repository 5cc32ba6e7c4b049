"""Jobs for test_inspection.py: some with a planted reason to differ, and some with none.

usage: inspected_jobs.py FRAMEWORK JOB
"""

import sys

import numpy as np

SEEDED = np.random.default_rng(0)
VALUES = SEEDED.standard_normal(1 << 22, np.float32)
INDICES = SEEDED.integers(0, 1000, len(VALUES), np.int32)
ROWS = SEEDED.standard_normal((512, 256), np.float32)
LABELS = SEEDED.integers(0, 10, len(ROWS))
IMAGES = SEEDED.standard_normal((64, 16, 16, 3), np.float32)


class Torch:
    def __init__(self):
        import torch

        torch.manual_seed(0)
        self.torch, self.nn = torch, torch.nn

    def train(self, model, batches):
        optimizer = self.torch.optim.AdamW(model.cuda().parameters())
        for x, y in batches:
            optimizer.zero_grad()
            loss = self.nn.functional.cross_entropy(model(x.cuda(non_blocking=True)), y.cuda())
            loss.backward()
            optimizer.step()
            print(loss.item())

    def loader(self, **options):
        data = self.torch.utils.data
        return data.DataLoader(data.TensorDataset(*map(self.torch.from_numpy, (ROWS, LABELS))), 64, **options)

    def mlp(self):
        return self.nn.Sequential(self.nn.Linear(256, 256), self.nn.Dropout(), self.nn.Linear(256, 10))

    def between_innocent_and_guilty_work(self, op):
        values, indices = self.torch.tensor(VALUES).cuda(), self.torch.tensor(INDICES).cuda().long()
        result = op(values.tanh(), indices, values.new_zeros(1000))
        print(self.torch.cat([result, indices.bincount(values)]).cpu().sum())

    def shuffle(self):
        generator = self.torch.Generator()
        generator.seed()
        self.train(self.mlp(), self.loader(shuffle=True, generator=generator))

    def dropout(self):
        self.torch.cuda.init()
        self.torch.cuda.seed()
        self.train(self.mlp(), self.loader())

    def weights(self):
        self.torch.default_generator.seed()
        self.train(self.mlp(), self.loader())

    def augmentation(self):
        self.train(self.mlp(), ((x + np.random.default_rng().random(), y) for x, y in self.loader()))

    def benchmark(self):
        self.torch.backends.cudnn.benchmark = self.torch.backends.cudnn.deterministic = True
        sizes = [(channels, size) for channels in (16, 48, 96, 256) for size in (7, 12, 20, 33)]
        for channels, size in sizes:
            x = self.torch.randn(8, channels, size, size, device="cuda", requires_grad=True)
            convolution = self.nn.Conv2d(channels, channels, 3).cuda()
            gradients = self.torch.autograd.grad(convolution(x).square().sum(), [x, convolution.weight])
            print([gradient.cpu().sum() for gradient in gradients])

    def atomic(self):
        self.between_innocent_and_guilty_work(lambda values, indices, zeros: zeros.index_add(0, indices, values))

    def race(self):
        self.between_innocent_and_guilty_work(lambda values, indices, zeros: zeros.scatter(0, indices, values))

    def cumsum(self):
        self.between_innocent_and_guilty_work(lambda values, *_: values.cumsum(0))

    def workers(self):
        self.train(self.mlp(), self.loader(shuffle=True, num_workers=2, pin_memory=True))

    def convolutions(self):
        self.torch.backends.cudnn.deterministic = True
        nn = self.nn
        body = [nn.Conv2d(1, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(32, 10, 7)]
        self.train(nn.Sequential(nn.Unflatten(1, (1, 16, 16)), *body, nn.Flatten()), self.loader())

    def sorting(self):
        indices = self.torch.tensor(INDICES).cuda()
        results = [indices.sort(stable=True)[1], *indices.unique(return_counts=True), (indices > 990).nonzero()]
        print([result.cpu().sum() for result in results])

    def graph(self):
        x, graph = self.torch.tensor(ROWS).cuda(), self.torch.cuda.CUDAGraph()
        x.add_(1)
        with self.torch.cuda.graph(graph):
            x.sin_()
        for _ in range(3):
            graph.replay()
            print(x.cpu().sum())


class TensorFlow:
    def __init__(self):
        import keras
        import tensorflow as tf

        self.tf, self.keras = tf, keras

    def fit(self, body, data):
        self.keras.utils.set_random_seed(0)
        model = self.keras.Sequential([*body(self.keras.layers), self.keras.layers.Dense(1, use_bias=False)])
        model.compile("adam", "mse", jit_compile=False)
        print(model.fit(data, epochs=2, verbose=0, shuffle=False).history)

    def rows(self, order):
        data = self.tf.data.Dataset.from_tensor_slices((ROWS[order], LABELS[order].astype(np.float32))).batch(64)
        self.fit(lambda layers: [layers.Dense(64, "relu", use_bias=False), layers.Dropout(0.1)], data.prefetch(2))

    def between_innocent_and_guilty_work(self, op):
        values = self.tf.tanh(VALUES)
        result = op(values, self.tf.zeros(1000))
        print(self.tf.tensor_scatter_nd_sub(result, INDICES[:, None], values).numpy().sum())

    def shuffle(self):
        self.rows(np.random.default_rng().permutation(len(ROWS)))

    def atomic(self):
        self.between_innocent_and_guilty_work(
            lambda values, _: self.tf.math.unsorted_segment_sum(values, INDICES, 1000)
        )

    def race(self):
        update = self.tf.tensor_scatter_nd_update
        self.between_innocent_and_guilty_work(lambda values, zeros: update(zeros, INDICES[:, None], values))

    def dense(self):
        self.rows(np.arange(len(ROWS)))

    def convolutions(self):
        data = self.tf.data.Dataset.from_tensor_slices((IMAGES, LABELS[:64].astype(np.float32))).batch(16)
        self.fit(lambda layers: [layers.Conv2D(32, 3), layers.MaxPooling2D(), layers.Flatten()], data)

    def branches(self):
        tf = self.tf
        wide = tf.function(lambda x: [tf.reduce_sum(tf.tanh(x[: 8 * i] @ x[:256])) for i in range(1, 40)])
        for _ in range(5):
            print([float(total) for total in wide(tf.constant(ROWS))])


class Jax:
    def __init__(self):
        import jax

        self.jax, self.jnp = jax, jax.numpy

    def train(self, order):
        step = self.jax.jit(self.jax.value_and_grad(lambda w, x: self.jnp.tanh(x * w).var()))
        weights = self.jax.random.normal(self.jax.random.key(0), [256])
        for batch in np.split(ROWS[order], 8):
            loss, gradient = step(weights, batch)
            weights -= gradient
            print(loss)

    def between_innocent_and_guilty_work(self, op):
        values = self.jnp.tanh(VALUES)
        result = op(values, self.jnp.zeros(1000).at[INDICES])
        print(np.asarray(result.at[INDICES].subtract(values)).sum())

    def shuffle(self):
        self.train(np.random.default_rng().permutation(len(ROWS)))

    def atomic(self):
        self.between_innocent_and_guilty_work(lambda values, places: places.add(values))

    def race(self):
        self.between_innocent_and_guilty_work(lambda values, places: places.set(values))

    def training(self):
        self.train(np.arange(len(ROWS)))

    def sorting(self):
        print(np.asarray(self.jnp.cumsum(self.jnp.sort(VALUES))).sum())

    def products(self):
        print(np.asarray(self.jax.jit(lambda x: self.jnp.tanh(x @ x.T) @ x)(ROWS)).sum())


class CuPy:
    def counters(self):
        """Each kernel counts its own runs, in a module's variable, or in memory that the host shares."""
        import cupy

        source = """__device__ int count;
        extern "C" __global__ void in_variable(int* out) { *out = ++count; }
        extern "C" __global__ void in_managed(int* out) { ++*out; }
        extern "C" __global__ void in_pinned(int* out) { ++*out; }"""
        module = cupy.RawModule(code=source)
        outputs = {"in_variable": cupy.zeros(1, "int32")}
        cupy.cuda.set_allocator(cupy.cuda.malloc_managed)
        outputs["in_managed"] = cupy.zeros(1, "int32")
        for name, out in outputs.items():
            module.get_function(name)((1,), (1,), (out,))
            assert out.get() == 1, name
        pinned = np.frombuffer(cupy.cuda.alloc_pinned_memory(4), np.int32, 1)
        pinned[0] = 0
        module.get_function("in_pinned")((1,), (1,), (np.uint64(pinned.ctypes.data),))
        cupy.cuda.Device().synchronize()
        assert pinned[0] == 1

    def race(self):
        import cupy

        source = """extern "C" __global__ void last_wins(const float* values, const int* indices, float* out) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            out[indices[i]] = values[i];
        }"""
        arrays = cupy.asarray(VALUES), cupy.asarray(INDICES), cupy.asarray(np.zeros(1000, np.float32))
        cupy.RawKernel(source, "last_wins")((len(VALUES) // 256,), (256,), arrays)


getattr({"cupy": CuPy, "torch": Torch, "tensorflow": TensorFlow, "jax": Jax}[sys.argv[1]](), sys.argv[2])()
