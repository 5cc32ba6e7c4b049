"""Runs some work in one framework, and prints what CUPTI saw of its launches."""

import json
import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from bench.gpu_trace import Trace

# Launches are counted when a graph captures them, and by CUPTI when it replays them, so graphs are kept out.
# Assigning the variable here also shows that a script's own flags do not displace detshim's.
os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_gpu_enable_command_buffer="


def tensorflow():
    import tensorflow as tf

    x = tf.Variable(tf.random.normal([8, 16, 16, 8]))

    def work():
        with tf.GradientTape() as tape:
            y = tf.reshape(tf.nn.conv2d(x, tf.ones([3, 3, 8, 8]), 1, "SAME"), [-1, 256])
            y = tf.sort(tf.nn.softmax(tf.gather(y @ tf.ones([256, 256]), [0, 0, 1])))
        return tape.gradient(y, x)

    work().numpy()
    tf.function(work, jit_compile=True)().numpy()
    tf.test.experimental.sync_devices()


def torch():
    import torch

    model = torch.nn.Sequential(torch.nn.Conv2d(3, 16, 3), torch.nn.MaxPool2d(2), torch.nn.Linear(15, 64)).cuda()
    for dtype in (torch.float32, torch.bfloat16):
        y = model.to(dtype)(torch.randn(8, 3, 32, 32, device="cuda", dtype=dtype))
        torch.nn.functional.scaled_dot_product_attention(y, y, y).sort()[0].sum().backward()
    torch.fft.fft(torch.randn(64, 64, device="cuda"))
    torch.cuda.synchronize()


def jax():
    import jax
    import jax.numpy as jnp

    def loss(x):
        y = jax.lax.conv(x, jnp.ones([8, 8, 3, 3]), [1, 1], "SAME").reshape(-1, 256)
        return jax.ops.segment_sum(jnp.sort(y @ y.T), jnp.arange(64) % 5, 5).sum()

    jax.jit(jax.grad(loss))(jax.random.normal(jax.random.key(0), [8, 8, 16, 16])).block_until_ready()


trace = Trace(Path(sys.argv[1]), launch_calls=True)
globals()[sys.argv[2]]()
activities = trace.take()
# detshim launches one kernel of its own in a new context.
own = [activity.call for activity in activities if activity.name == "detshim_zero"][:1]
activities = [activity for activity in activities if activity.call not in own]
calls = [activity.call for activity in activities if activity.name == "[launch call]"]
kernels = [activity for activity in activities if not activity.name.startswith("[")]
launched = set(calls)
strays = [kernel.name for kernel in kernels if kernel.call not in launched]
print(json.dumps({"calls": len(calls), "kernels": len(kernels), "kernels from no call": strays}))
