"""Makes gpt-oss's experts often pass their limit of 7, which weights of unit gain never do."""

from typing import Any

GAIN = 5


def edit(model: Any) -> None:
    for layer in model.model.layers:
        experts = layer.mlp.experts
        experts.gate_up_proj.data *= GAIN
        experts.gate_up_proj_bias.data *= 2 * GAIN
        experts.down_proj.data /= 2 * GAIN
