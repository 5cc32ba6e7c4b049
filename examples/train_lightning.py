"""Train the model of train_pytorch.py with Lightning, and print a hash of its weights."""

import argparse
from typing import Any

import job
import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from train_pytorch import Classifier, generator_states, make_loader, restore_generators


class KeepGenerators(lightning.Callback):
    saved: dict[str, Any] | None = None

    def state_dict(self) -> dict[str, Any]:
        return generator_states()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.saved = state

    def on_train_start(self, *_: Any) -> None:
        if self.saved:
            restore_generators(self.saved)


class Module(lightning.LightningModule):
    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__()
        self.options, self.model = options, Classifier()

    def training_step(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        job.stop_if_asked(self.options, self.global_step)
        return self.model(**batch)["loss"]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), lr=0.01)

    def on_train_end(self) -> None:
        # Afterwards Lightning moves the model to the CPU.
        self.model.print_hash()


def main() -> None:
    options = job.parse_options(__doc__)
    lightning.seed_everything(options.seed, workers=True)
    callbacks, last = [KeepGenerators()], None
    if options.checkpoints:
        saver = ModelCheckpoint(
            options.checkpoints, "last", every_n_train_steps=job.SAVE_EVERY, enable_version_counter=False
        )
        callbacks.append(saver)
        last = next(options.checkpoints.glob("last.ckpt"), None)
    trainer = lightning.Trainer(
        devices=1,
        max_epochs=job.EPOCHS,
        callbacks=callbacks,
        enable_checkpointing=bool(options.checkpoints),
        enable_progress_bar=False,
        enable_model_summary=False,
        logger=False,
    )
    trainer.fit(Module(options), make_loader(options, lambda: trainer.global_step), ckpt_path=last)


if __name__ == "__main__":
    main()
