"""Gemma 3n divides its router's input by the width, so at unit gain AltUp would hardly mix its streams."""

from typing import Any


def edit(model: Any) -> None:
    for layer in model.model.layers:
        layer.altup.modality_router.weight.data *= model.config.hidden_size / 2
        layer.altup.correct_output_scale.data += 1
