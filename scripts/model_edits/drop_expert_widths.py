"""Leaves the widths of Qwen's experts to follow from feed_forward_length, as the first GGUF files do."""

from peers import FloatModel


def edit(model: FloatModel) -> None:
    del model.keys["qwen2moe.expert_feed_forward_length"], model.keys["qwen2moe.expert_shared_feed_forward_length"]
