"""Deterministic PyTorch jobs, for timing detshim check and detshim hunt.

usage: inspected.py resnet|small STEPS
"""

import sys

import torch
from torch import nn
from torchvision.models import resnet50


def train(model: nn.Module, batch: torch.Tensor, steps: int) -> None:
    """Each step uploads its batch and reads its loss."""
    optimizer = torch.optim.SGD(model.cuda().parameters(), 1e-3, momentum=0.9)
    batch, labels = batch.pin_memory(), torch.arange(len(batch))
    for _ in range(steps):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(batch.cuda(non_blocking=True)), labels.cuda())
        loss.backward()
        optimizer.step()
        loss.item()


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    if sys.argv[1] == "resnet":
        train(resnet50(), torch.randn(64, 3, 224, 224), int(sys.argv[2]))
    else:
        train(nn.Sequential(*(nn.Linear(64, 64) for _ in range(8))), torch.randn(32, 64), int(sys.argv[2]))
