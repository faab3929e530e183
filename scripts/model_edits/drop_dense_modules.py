"""Drops the maps that follow pooling. llama.cpp would apply them to each token, and sentence-transformers does not."""

from peers import FloatModel


def edit(model: FloatModel) -> None:
    model.tensors = {name: each for name, each in model.tensors.items() if not name.startswith("dense_")}
    model.keys = {name: each for name, each in model.keys.items() if ".dense_" not in name}
