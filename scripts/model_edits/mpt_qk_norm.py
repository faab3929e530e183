"""Gives transformers' MPT what MosaicML's own has: grouped heads, and LayerNorm on all the queries and all the keys.

transformers ignores both settings, and llama.cpp aborts on the norms.
"""

from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers


def extend(attention: Any, key_heads: int) -> None:
    sizes = [attention.hidden_size, key_heads * attention.head_dim, key_heads * attention.head_dim]
    attention.Wqkv = torch.nn.Linear(sizes[0], sum(sizes), bias=False)
    attention.q_ln, attention.k_ln = torch.nn.LayerNorm(sizes[0]), torch.nn.LayerNorm(sizes[1])
    torch.nn.init.normal_(attention.Wqkv.weight, 0, sizes[0] ** -0.5)
    for norm in (attention.q_ln, attention.k_ln):
        torch.nn.init.normal_(norm.weight, 1, 0.25)
        torch.nn.init.normal_(norm.bias, 0, 0.25)
    limit, attention.clip_qkv = attention.clip_qkv, None  # the clamp comes before the norms

    def repeated(x: Any) -> Any:
        return x.unflatten(-1, (key_heads, -1)).repeat_interleave(attention.n_heads // key_heads, -2).flatten(-2)

    def after_projection(_module: Any, _inputs: Any, qkv: Any) -> Any:
        queries, keys, values = (qkv.clamp(-limit, limit) if limit else qkv).split(sizes, -1)
        return torch.cat([attention.q_ln(queries), repeated(attention.k_ln(keys)), repeated(values)], -1)

    attention.Wqkv.register_forward_hook(after_projection)


def edit(model: Any) -> None:
    torch.manual_seed(0)
    for block in model.transformer.blocks:
        extend(block.attn, getattr(model.config.attn_config, "kv_n_heads", model.config.n_heads))


def load(folder: Path) -> Any:
    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.from_pretrained(folder))
    edit(model)
    safetensors.torch.load_model(model.float(), folder / "model.safetensors")
    return model.eval()
