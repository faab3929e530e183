"""Gives recurrent layers memories from under one token to a hundred, so that a lost state shows."""

from typing import Any

import numpy as np

from model_edits import draw_selection_bias


def edit(model: Any) -> None:
    numbers = np.random.default_rng(0)
    for name, parameter in model.named_parameters():
        if name.endswith("A_log"):
            parameter.data = parameter.new_tensor(numbers.normal(-1.5, 1.2, parameter.shape))
    draw_selection_bias.edit(model)
