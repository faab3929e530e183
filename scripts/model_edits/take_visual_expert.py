"""Puts CogVLM's visual expert in place of its text matrices, so that tokens go the way of an image's embeddings."""

from peers import FloatModel

NAMES = {"attn_qkv": "attn_qkv", "attn_output": "attn_output", "gate": "ffn_gate", "up": "ffn_up", "down": "ffn_down"}


def edit(model: FloatModel) -> None:
    for layer in range(model.keys["cogvlm.block_count"]):
        for visual, text in NAMES.items():
            model.tensors[f"blk.{layer}.{text}.weight"] = model.tensors[f"blk.{layer}.vis_{visual}.weight"]
