"""What the train_*.py examples share: the options, the data and its order. docs/training.md explains them."""

import argparse
import hashlib
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

CLASSES, VOCABULARY, WORDS, SENTENCES, WIDTH = 20, 1000, 256, 4, 64
BATCH, STEPS_PER_EPOCH, EPOCHS, SAVE_EVERY = 32, 8, 3, 4
SAMPLES, STEPS = BATCH * STEPS_PER_EPOCH, EPOCHS * STEPS_PER_EPOCH
# Each use has its own stream of random numbers.
TEXT, SHUFFLE, AUGMENT = 1, 2, 3

Key = tuple[int, int]  # an epoch, and a sample's index
Sample = dict[str, NDArray[np.int64]]


def parse_options(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=2, help="how many load the data")
    parser.add_argument("--checkpoints", type=Path, metavar="FOLDER", help="save there, and resume from the latest")
    parser.add_argument("--stop", type=int, metavar="N", help="leave after N steps without saving, as if preempted")
    return parser.parse_args()


def stop_if_asked(options: argparse.Namespace, step: int) -> None:
    if step == options.stop:
        print(f"stopped after step {step}")
        sys.exit()


def read(index: int) -> Sample:
    """Stands in for a file: words that hint at the label, and the sentence that each is in."""
    rng = np.random.default_rng([TEXT, index])
    label = rng.integers(CLASSES)
    words = 20 * label + rng.integers(100, size=WORDS)
    return {"words": words, "sentences": rng.integers(SENTENCES, size=WORDS), "labels": np.array(label)}


class Samples:
    """A sample's augmentation does not depend on which worker loads it, or on what that loaded before."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def __getitem__(self, key: Key) -> Sample:
        epoch, index = key
        rng = np.random.default_rng([AUGMENT, self.seed, epoch, index])
        sample = read(index)
        sample["words"][rng.random(WORDS) < 0.1] = VOCABULARY - 1
        return sample


class Batches:
    """The rest of the current epoch. `step` tells how many batches the model has been trained on."""

    def __init__(self, seed: int, step: Callable[[], int]) -> None:
        self.seed, self.step = seed, step

    def __len__(self) -> int:
        return STEPS_PER_EPOCH

    def __iter__(self) -> Iterator[list[Key]]:
        epoch, done = divmod(self.step(), STEPS_PER_EPOCH)
        order = np.random.default_rng([SHUFFLE, self.seed, epoch]).permutation(SAMPLES)
        return iter([[(epoch, index) for index in batch] for batch in order.reshape(-1, BATCH)[done:]])


def print_hash(weights: Iterable[NDArray[Any]], device: str) -> None:
    digest = hashlib.sha256(b"".join(array.tobytes() for array in weights))
    print(f"weights {digest.hexdigest()[:16]}  on {device}")
