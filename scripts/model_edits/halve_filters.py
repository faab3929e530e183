"""Rounds the filters of convolutions to 16 bits, since llama.cpp computes with no others."""

import numpy as np
from peers import FloatModel


def edit(model: FloatModel) -> None:
    model.tensors = {name: each.astype(np.float16) if each.ndim == 3 else each for name, each in model.tensors.items()}
