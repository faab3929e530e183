#!/usr/bin/env python3
"""Saves a tiny random Persimmon as a Hugging Face folder, with what transformers computes for it.

reference.gguf, in the folder, holds the tensors `tokens` and `logits`. The tokens are printed too, for --tokens.
"""

import argparse
import math
import random
from pathlib import Path

import gguf
import numpy as np
import peers
import torch
import transformers

TOKENS = 40  # two pages of the cache and part of a third


def save_model(folder: Path) -> None:
    """Draws weights at unit gain, with norms near 1 and real biases, so that a mistake in a planner shows."""
    config = transformers.PersimmonConfig(
        vocab_size=100,
        hidden_size=60,
        intermediate_size=72,
        num_hidden_layers=2,
        num_attention_heads=3,
        max_position_embeddings=128,
        layer_norm_eps=0.02,  # large enough to matter
        rope_theta=300.0,
    )
    model = transformers.AutoModelForCausalLM.from_config(config)
    numbers = np.random.default_rng(0)
    for name, parameter in model.named_parameters():
        deviation = 1 / math.sqrt(parameter.shape[1]) if parameter.ndim == 2 else 0.25
        parameter.data = torch.tensor(numbers.normal(name.endswith("norm.weight"), deviation, parameter.shape))
    model.to(torch.bfloat16).save_pretrained(folder)
    (folder / "generation_config.json").unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=peers.ROOT / "tests/data/persimmon")
    folder = parser.parse_args().folder

    save_model(folder)
    model = peers.load_transformers(folder)
    tokens = random.Random(0).choices(range(model.config.vocab_size), k=TOKENS)
    writer = gguf.GGUFWriter(folder / "reference.gguf", "references")
    writer.add_tensor("tokens", np.array(tokens, np.int32))
    writer.add_tensor("logits", peers.transformers_logits(model, tokens))
    peers.finish(writer)
    print(*tokens, sep=",")


if __name__ == "__main__":
    main()
