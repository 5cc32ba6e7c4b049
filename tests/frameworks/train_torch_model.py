"""Trains one of bench/torch_models.py in each precision, and prints hashes of its weights and its losses.

usage: train_torch_model.py NAME [benchmark | graph | compile]
"""

import hashlib
import json
import os
import sys

import torch

sys.path.insert(0, os.getcwd())
from bench import torch_models


def captured(step):
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step()
    return lambda: graph.replay() or loss


def train(name, precision, how):
    training = torch_models.Training(torch_models.MODELS[name], precision)
    if how == "compile":
        training.loss = torch.compile(training.loss)
    step = captured(training.step) if how == "graph" else training.step
    losses = [float(step()) for _ in range(6)]
    weights = b"".join(value.cpu().numpy().tobytes() for value in training.model.state_dict().values())
    return {"weights": hashlib.sha256(weights).hexdigest()[:16], "losses": losses}


name, how = [*sys.argv[1:], ""][:2]
torch.backends.cudnn.benchmark = how == "benchmark"
precisions = torch_models.PRECISIONS[: 1 if how == "compile" else None]
print(json.dumps({precision: train(name, precision, how) for precision in precisions}))
