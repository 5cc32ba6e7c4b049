"""Language models that are large enough to be bound by the GPU. Their weights are random, so nothing is downloaded."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from bench import tuned_models
from bench.torch_models import Task

LENGTH = 4096
COMMON = {"vocab_size": 32_000, "hidden_size": 2048, "num_attention_heads": 32, "num_key_value_heads": 4}
LLAMA = {"num_hidden_layers": 22, "intermediate_size": 5632}
MIXTRAL = {"num_hidden_layers": 8, "intermediate_size": 1024, "num_local_experts": 16, "num_experts_per_tok": 4}
GPT = tuned_models.Size(words=50_304, batch=16, length=1024, width=768, heads=12, layers=12)


def hugging_face(kind: str, sizes: dict[str, int]) -> Any:
    # No other part needs it.
    from transformers import AutoConfig, AutoModelForCausalLM

    config = AutoConfig.for_model(kind, max_position_embeddings=LENGTH, use_cache=False, **COMMON, **sizes)
    return AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)


def predicting(model: Any, batch: int = 1, is_padded: bool = False) -> Task:
    words = torch.randint(COMMON["vocab_size"], [batch, LENGTH])
    # As a tokenizer gives it. The model drops a mask that has only ones.
    mask = torch.ones_like(words)
    if is_padded:
        mask[:, -LENGTH // 4 :] = 0
    labels = words.masked_fill(mask == 0, -100)
    return model, lambda: model(input_ids=words, attention_mask=mask, labels=labels).loss


def lora() -> Task:
    from peft import LoraConfig, get_peft_model

    adapters = LoraConfig(r=16, target_modules="all-linear", task_type="CAUSAL_LM")
    return predicting(get_peft_model(hugging_face("llama", LLAMA), adapters))


MODELS: dict[str, Callable[[], Task]] = {
    "Llama": lambda: predicting(hugging_face("llama", LLAMA)),
    "Llama with a padding mask": lambda: predicting(hugging_face("llama", LLAMA), is_padded=True),
    "Llama with LoRA": lora,
    "mixture of experts": lambda: predicting(hugging_face("mixtral", MIXTRAL), batch=2),
    "compiled GPT-2": partial(tuned_models.gpt, "default", GPT),
}


def step_names() -> list[str]:
    # These take seconds. Here all processes import them side by side, and not each in its turn.
    for module in ("peft", "transformers.models.llama.modeling_llama"):
        importlib.import_module(module)
    return [f"{name}, {'autocast' if name.startswith('compiled') else 'bfloat16'}" for name in MODELS]
