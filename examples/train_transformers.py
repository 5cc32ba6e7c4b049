"""Train the model of train_pytorch.py with Hugging Face's Trainer, and print a hash of its weights."""

import argparse
import tempfile
from typing import Any

import job
import transformers
from train_pytorch import Classifier, TransformedSamples
from transformers.trainer_utils import get_last_checkpoint


class EpochSamples(transformers.TrainerCallback):
    """A callback too, because a dataset's own set_epoch is not called in the epoch that a run resumes in."""

    def __init__(self, seed: int) -> None:
        self.samples, self.epoch = TransformedSamples(seed), 0

    def __len__(self) -> int:
        return job.SAMPLES

    def on_epoch_begin(self, _arguments: Any, state: transformers.TrainerState, *_: Any, **__: Any) -> None:
        self.epoch = int(state.epoch)

    def __getitem__(self, index: int) -> job.Sample:
        return self.samples[self.epoch, index]


class Stop(transformers.TrainerCallback):
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options

    def on_step_begin(self, _arguments: Any, state: transformers.TrainerState, *_: Any, **__: Any) -> None:
        job.stop_if_asked(self.options, state.global_step)


def train(options: argparse.Namespace, folder: str) -> None:
    transformers.set_seed(options.seed)  # the Trainer's own call comes too late for the initial weights
    model = Classifier()
    arguments = transformers.TrainingArguments(
        folder,
        seed=options.seed,
        dataloader_num_workers=options.workers,
        per_device_train_batch_size=job.BATCH,
        num_train_epochs=job.EPOCHS,
        learning_rate=0.01,
        save_strategy="steps" if options.checkpoints else "no",
        save_steps=job.SAVE_EVERY,
        report_to="none",
        disable_tqdm=True,
    )
    samples = EpochSamples(options.seed)
    trainer = transformers.Trainer(model, arguments, train_dataset=samples, callbacks=[samples, Stop(options)])
    trainer.train(resume_from_checkpoint=get_last_checkpoint(folder))
    model.print_hash()


def main() -> None:
    options = job.parse_options(__doc__)
    # The Trainer makes its folder even if it saves nothing.
    with tempfile.TemporaryDirectory() as unused:
        train(options, str(options.checkpoints or unused))


if __name__ == "__main__":
    main()
