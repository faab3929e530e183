"""Turns a model into one with the same logits whose key size, value size and rope width are one number.

llama.cpp insists on that for these architectures. Zeros pad the narrower heads. Padded queries grow to make up for
attention's scale. Rope factors restore the frequencies of a narrower rope, and stop the pairs beyond it; those,
and so padded keys, need the llama architecture.
"""

import math

import numpy as np
from peers import FloatModel, Floats


def pad_heads(values: Floats, axis: int, size: int, padded: int) -> Floats:
    """Follows each head of `size` along `axis` with zeros, up to `padded`."""
    moved = np.moveaxis(values, axis, -1)
    heads = np.zeros((*moved.shape[:-1], moved.shape[-1] // size, padded), np.float32)
    heads[..., :size] = moved.reshape(*moved.shape[:-1], -1, size)
    return np.moveaxis(heads.reshape(*moved.shape[:-1], -1), -1, axis)


def edit(model: FloatModel) -> None:
    prefix = model.keys["general.architecture"]
    names = [f"{prefix}.{name}" for name in ("attention.key_length", "attention.value_length", "rope.dimension_count")]
    key_size, value_size = model.keys[names[0]], model.keys[names[1]]
    width, size = model.keys.get(names[2], key_size), max(key_size, value_size)
    model.keys |= {name: size for name in names if name in model.keys}

    for name, values in model.tensors.items():
        if ".attn_q." in name:
            model.tensors[name] = pad_heads(values, 0, key_size, size) * math.sqrt(size / key_size)
        elif ".attn_k." in name:
            model.tensors[name] = pad_heads(values, 0, key_size, size)
        elif ".attn_v." in name:
            model.tensors[name] = pad_heads(values, 0, value_size, size)
        elif name.endswith(".attn_output.weight"):
            model.tensors[name] = pad_heads(values, 1, value_size, size)

    if width < size:
        factors, pairs = np.full(size // 2, 1e30, np.float32), np.arange(width // 2)
        factors[pairs] = model.keys[f"{prefix}.rope.freq_base"] ** (2 * pairs / width - 2 * pairs / size)
        factors[pairs] *= model.tensors.get("rope_freqs.weight", 1)
        model.tensors["rope_freqs.weight"] = factors
