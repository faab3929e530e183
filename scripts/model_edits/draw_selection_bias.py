"""Gives DeepSeek V3's routers a selection bias. It is a buffer and not a parameter, so it would stay zero."""

from typing import Any

import numpy as np


def edit(model: Any) -> None:
    numbers = np.random.default_rng(0)
    for name, buffer in model.named_buffers():
        if name.endswith(("e_score_correction_bias", "expert_bias")):
            buffer.copy_(buffer.new_tensor(numbers.normal(0, 0.2, buffer.shape)))
