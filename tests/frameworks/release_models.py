"""Trains everyday models briefly. Prints a hash of each one's weights, its losses and its first gradient's size."""

import hashlib
import json
import os
import sys

import torch
import transformers
from torch import nn
from torch.nn import functional

sys.path.insert(0, os.getcwd())
from bench import torch_models

WORDS = 1000
SMALL = {"hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 2, "num_attention_heads": 4}


def language_model(model, is_padded):
    words = torch.randint(1, WORDS, [4, 512])
    mask = torch.arange(512) < torch.tensor([[512], [400], [300], [77]]) if is_padded else None
    labels = words.masked_fill(~mask, -100) if is_padded else words
    return model, lambda: model(words, attention_mask=mask, labels=labels).loss


def llama(is_padded):
    config = transformers.LlamaConfig(vocab_size=WORDS, num_key_value_heads=2, use_cache=False, **SMALL)
    return language_model(transformers.LlamaForCausalLM(config), is_padded)


def experts():
    config = transformers.MixtralConfig(
        vocab_size=WORDS, num_key_value_heads=2, num_local_experts=8, num_experts_per_tok=4, use_cache=False, **SMALL
    )
    # The default is a grouped product, which PyTorch 2.8 has only for bfloat16.
    if torch.__version__ < "2.9":
        config._experts_implementation = "eager"
    return language_model(transformers.MixtralForCausalLM(config), False)


def bert():
    return language_model(transformers.BertForMaskedLM(transformers.BertConfig(vocab_size=WORDS, **SMALL)), True)


def vit():
    model = transformers.ViTForImageClassification(transformers.ViTConfig(num_labels=10, **SMALL))
    images, labels = torch.randn(8, 3, 320, 320), torch.randint(10, [8])
    return model, lambda: model(images, labels=labels, interpolate_pos_encoding=True).loss


def graph_attention():
    count = 5000
    nodes, (sources, targets) = torch.randn(count, 64), torch.randint(count, [2, 100_000])
    labels = nodes[:, :8].argmax(1)
    embed, score, classify = layers = nn.ModuleList([nn.Linear(64, 128), nn.Linear(256, 1), nn.Linear(128, 8)])

    def loss():
        x = embed(nodes).float()
        sent = x.index_select(0, sources)
        scores = functional.leaky_relu(score(torch.cat([sent, x[targets]], 1))).float()[:, 0]
        peaks = scores.new_zeros(count).scatter_reduce(0, targets, scores.detach(), "amax", include_self=False)
        weights = (scores - peaks[targets]).exp()
        weights = weights / weights.new_zeros(count).scatter_add(0, targets, weights).gather(0, targets)
        return functional.cross_entropy(classify(x.index_add(0, targets, weights[:, None] * sent)), labels)

    return layers, loss


def recommender():
    bags = nn.ModuleList(nn.EmbeddingBag(500, 32, mode=mode) for mode in ("sum", "mean", "max"))
    head = nn.Linear(96, 1)
    items, clicks = torch.randint(500, [4096, 12]), torch.rand(4096, 1).round()

    def loss():
        return functional.binary_cross_entropy_with_logits(head(torch.cat([bag(items) for bag in bags], 1)), clicks)

    return nn.ModuleList([bags, head]), loss


MODELS = {
    "Llama": lambda: llama(False),
    "Llama, padded": lambda: llama(True),
    "mixture of experts": experts,
    "BERT": bert,
    "ViT": vit,
    "graph attention": graph_attention,
    "recommender": recommender,
    **{name: torch_models.MODELS[name] for name in ("DeepLabV3", "Mask R-CNN")},
}


def train(name, precision):
    training = torch_models.Training(MODELS[name], precision)
    losses = [float(training.step())]
    gradients = [weight.grad.norm() for weight in training.model.parameters() if weight.grad is not None]
    losses += [float(training.step()) for _ in range(2)]
    weights = b"".join(value.cpu().numpy().tobytes() for value in training.model.state_dict().values())
    return {
        "weights": hashlib.sha256(weights).hexdigest()[:16],
        "losses": losses,
        "gradient": float(torch.stack(gradients).norm()),
    }


if __name__ == "__main__":
    print(json.dumps({f"{name}, {each}": train(name, each) for name in MODELS for each in torch_models.PRECISIONS}))
