"""What PyTorch's cases share. A case is a name, a type, a function and its inputs."""

import random

import torch

DEVICE = "cuda"
TYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
LAYOUTS = ("contiguous", "channels last", "strided")
rng = random.Random(0)
torch.manual_seed(0)
# Widened floats would add up exactly in float64, in any order.
torch.set_default_dtype(torch.float64)


def sizes(*ranges):
    return [rng.randint(*limits) for limits in ranges]


def laid_out(tensor, layout):
    if layout == "channels last":
        return (
            tensor.movedim(min(1, tensor.dim() - 1), -1)
            .clone(memory_format=torch.contiguous_format)
            .movedim(-1, min(1, tensor.dim() - 1))
        )
    if layout == "strided":
        return torch.stack([tensor, tensor], -1)[..., 1]
    return tensor.clone()


def gradients(function, count):
    """A case's function: of `count` inputs to differentiate, any others, and the upstream gradient."""

    def run(*inputs):
        xs = [x.detach().requires_grad_() for x in inputs[:count]]
        found = torch.autograd.grad(function(*xs, *inputs[count:-1]), xs, inputs[-1])
        return torch.cat([each.flatten() for each in found])

    return run


def gradient(function, x, upstream):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(function(x), x, upstream)[0]
