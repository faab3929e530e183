"""Draws the scales of Gemma 4's routers and layers, which would otherwise stay at 1 or be drawn near 0."""

from typing import Any

import numpy as np

MEANS = {"layer_scalar": 1.0, "router.scale": 4.0, "per_expert_scale": 1.0}


def edit(model: Any) -> None:
    numbers = np.random.default_rng(0)
    for name, tensor in model.state_dict().items():
        for ending, mean in MEANS.items():
            if name.endswith(ending):
                tensor.copy_(tensor.new_tensor(numbers.normal(mean, mean / 4, tensor.shape)))
