"""Strengthens queries and the output. Otherwise every mask of a diffusion model would get nearly the same logits."""

from typing import Any


def edit(model: Any) -> None:
    for name, parameter in model.named_parameters():
        if "q_proj" in name or "lm_head" in name:
            parameter.data *= 3
