"""Stores a model's experts as [experts, inputs, outputs], as the published files of Qwen3-VL have them."""

from typing import Any


def edit(model: Any) -> None:
    for name, parameter in model.named_parameters():
        if ".experts." in name:
            parameter.data = parameter.data.transpose(1, 2).contiguous()
