"""Train a small text classifier with plain PyTorch, and print a hash of its weights."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import job
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(job.VOCABULARY, job.WIDTH)
        self.head = nn.Sequential(nn.Dropout(0.1), nn.Linear(job.SENTENCES * job.WIDTH, job.CLASSES))

    def forward(self, words: Tensor, sentences: Tensor, labels: Tensor) -> dict[str, Tensor]:
        vectors = self.embedding(words).flatten(0, 1)
        rows = sentences + job.SENTENCES * torch.arange(len(words), device=words.device)[:, None]
        # On a GPU this adds with atomics, in whichever order the threads arrive.
        sums = vectors.new_zeros(len(words) * job.SENTENCES, job.WIDTH).index_add(0, rows.flatten(), vectors)
        logits = self.head(sums.view(len(words), -1) * (job.SENTENCES / job.WORDS))
        return {"loss": nn.functional.cross_entropy(logits, labels)}

    def print_hash(self) -> None:
        weights = (tensor.cpu().numpy() for tensor in self.state_dict().values())
        job.print_hash(weights, self.embedding.weight.device.type)


def transform(sample: job.Sample) -> job.Sample:
    """Draws from PyTorch's global generator, as torchvision's transforms do."""
    return {**sample, "sentences": torch.randperm(job.SENTENCES).numpy()[sample["sentences"]]}


class TransformedSamples(job.Samples):
    def __getitem__(self, key: job.Key) -> job.Sample:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(hash((self.seed, *key)))
            return transform(super().__getitem__(key))


def make_loader(options: argparse.Namespace, step: Callable[[], int]) -> DataLoader:
    return DataLoader(
        TransformedSamples(options.seed),
        batch_sampler=job.Batches(options.seed, step),
        num_workers=options.workers,
        generator=torch.Generator(),  # or each new iterator draws from the global one
    )


def generator_states() -> dict[str, Any]:
    return {"cpu": torch.get_rng_state(), "gpus": torch.cuda.get_rng_state_all()}


def restore_generators(states: dict[str, Any]) -> None:
    torch.set_rng_state(states["cpu"])
    torch.cuda.set_rng_state_all(states["gpus"])


def save(path: Path, parts: dict[str, Any], step: int) -> None:
    state = {name: part.state_dict() for name, part in parts.items()}
    # A job that is killed while it writes keeps its last checkpoint.
    torch.save({**state, "step": step, "generators": generator_states()}, path.with_suffix(".new"))
    path.with_suffix(".new").replace(path)


def resume(path: Path, parts: dict[str, Any]) -> int:
    state = torch.load(path, map_location="cpu")
    for name, part in parts.items():
        part.load_state_dict(state[name])
    restore_generators(state["generators"])
    return int(state["step"])


def main() -> None:
    options = job.parse_options(__doc__)
    device = "cuda" if torch.cuda.is_available() else "cpu"

    torch.manual_seed(options.seed)
    model = Classifier().to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, job.STEPS)
    parts = {"model": model, "optimizer": optimizer, "schedule": schedule}

    step, path = 0, None
    if options.checkpoints:
        options.checkpoints.mkdir(parents=True, exist_ok=True)
        path = options.checkpoints / "last.pt"
        step = resume(path, parts) if path.exists() else 0

    loader = make_loader(options, lambda: step)
    while step < job.STEPS:
        for batch in loader:
            job.stop_if_asked(options, step)
            optimizer.zero_grad()
            model(**{name: tensor.to(device) for name, tensor in batch.items()})["loss"].backward()
            optimizer.step()
            schedule.step()
            step += 1
            if path and step % job.SAVE_EVERY == 0:
                save(path, parts, step)
    model.print_hash()


if __name__ == "__main__":
    main()
