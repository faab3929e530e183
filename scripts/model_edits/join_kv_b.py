"""Turns a deepseek2 model into GGUF's older layout, from which llama.cpp computes and caches every head's keys."""

import numpy as np
from peers import FloatModel


def edit(model: FloatModel) -> None:
    prefix = "deepseek2.attention."
    model.keys[prefix + "head_count_kv"] = model.keys[prefix + "head_count"]
    for key in "key_length", "value_length":
        model.keys[prefix + key] = model.keys.pop(f"{prefix}{key}_mla")
    for layer in range(model.keys["deepseek2.block_count"]):
        keys, values = (model.tensors.pop(f"blk.{layer}.attn_{kind}_b.weight") for kind in "kv")
        both = np.concatenate([keys.transpose(0, 2, 1), values], axis=1)
        model.tensors[f"blk.{layer}.attn_kv_b.weight"] = both.reshape(-1, both.shape[-1])
