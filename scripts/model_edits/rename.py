"""Renames a model: llama.cpp demands the real Phi-3's special tokens of any file with "phi3" in its name."""

from peers import FloatModel


def edit(model: FloatModel) -> None:
    model.keys["general.name"] = "tiny"
