"""Gives gpt-oss random experts in the form of its released folders: MXFP4 blocks, and their scales."""

from typing import Any

import torch

BLOCK = 32
UNIT_SCALE = 127  # scales are biased powers of two


def edit(model: Any) -> None:
    numbers = torch.Generator().manual_seed(0)
    model.config.quantization_config = {"quant_method": "mxfp4", "dequantize": True}  # transformers then needs no GPU
    for experts in (layer.mlp.experts for layer in model.model.layers):
        for name in "gate_up_proj", "down_proj":
            count, inputs, outputs = getattr(experts, name).shape
            delattr(experts, name)
            shape = (count, outputs, inputs // BLOCK)
            blocks = torch.randint(256, (*shape, BLOCK // 2), generator=numbers)
            scales = torch.randint(UNIT_SCALE - 6, UNIT_SCALE - 3, shape, generator=numbers)
            experts.register_buffer(f"{name}_blocks", blocks.to(torch.uint8))
            experts.register_buffer(f"{name}_scales", scales.to(torch.uint8))
