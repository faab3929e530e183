#!/usr/bin/env python3
"""Writes tests/planners/data: what llama.cpp and transformers compute for each case of tests/planners/cases.json.

logits.gguf holds the tensors NAME.tokens and NAME.logits of each case. The folders beside it are tiny random models
that transformers saved. GGUF models are not stored, since `squall synth` repeats them from their settings.
"""

import argparse
import json
import math
import random
import shutil
import string
import tempfile
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import peers
import torch
import transformers
from peers import FloatModel, Floats

CASES = peers.ROOT / "tests/planners/cases.json"
DATA = peers.ROOT / "tests/planners/data"

TOKENS = 84  # unless a case says otherwise: five pages of the cache and part of a sixth
ROW_STEP = 5  # logits are kept for the last token and every fifth before it, which meets each place in a page

Json = dict[str, Any]

FOLDER_SHAPE = {
    "vocab_size": 100,
    "hidden_size": 48,
    "intermediate_size": 72,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 128,
    "rms_norm_eps": 0.02,  # large enough to matter
    "rope_theta": 5000.0,
}
# For each stored folder: the model type, the type of its weights, the size of a shard, and its configuration.
FOLDERS: dict[str, tuple[str, torch.dtype, str, Json]] = {
    "llama": ("llama", torch.bfloat16, "1MB", {"head_dim": 32}),
    "llama-tied": ("llama", torch.float16, "1MB", {"tie_word_embeddings": True, "num_key_value_heads": 4}),
    "llama-sharded": ("llama", torch.float32, "64KB", {"attention_bias": True, "mlp_bias": True}),
    "qwen2": ("qwen2", torch.bfloat16, "1MB", {"num_hidden_layers": 3, "tie_word_embeddings": True}),
    "qwen3": ("qwen3", torch.bfloat16, "1MB", {"head_dim": 20, "num_key_value_heads": 1}),
    "qwen3-biases": ("qwen3", torch.bfloat16, "1MB", {"head_dim": 16, "attention_bias": True}),
}


def save_folder(name: str) -> None:
    """Draws weights at unit gain, with norms near 1 and real biases, so that a wrong mask or a lost tensor shows."""
    model_type, dtype, shard_size, changes = FOLDERS[name]
    config = transformers.AutoConfig.for_model(model_type, **FOLDER_SHAPE | changes)
    model = transformers.AutoModelForCausalLM.from_config(config)
    numbers = np.random.default_rng(list(name.encode()))
    for tensor, parameter in model.named_parameters():
        deviation = 1 / math.sqrt(parameter.shape[1]) if parameter.ndim == 2 else 0.25
        parameter.data = torch.tensor(numbers.normal("norm" in tensor, deviation, parameter.shape))
    model.to(dtype).save_pretrained(DATA / name, max_shard_size=shard_size)
    (DATA / name / "generation_config.json").unlink()


def from_transformers(case: Json, scratch: Path) -> tuple[list[int], Floats]:
    folder = Path(shutil.copytree(DATA / case["folder"], scratch / case["name"]))
    config = json.loads((folder / "config.json").read_text())
    for key in case.get("without", []):
        del config[key]
    (folder / "config.json").write_text(json.dumps(config | case.get("config", {})))
    tokens = random.Random(0).choices(range(config["vocab_size"]), k=case.get("tokens", TOKENS))
    return tokens, peers.transformers_logits(peers.load_transformers(folder), tokens)


def pad_heads(values: Floats, axis: int, size: int, padded: int) -> Floats:
    """Follows each head of `size` along `axis` with zeros, up to `padded`."""
    moved = np.moveaxis(values, axis, -1)
    heads = np.zeros((*moved.shape[:-1], moved.shape[-1] // size, padded), np.float32)
    heads[..., :size] = moved.reshape(*moved.shape[:-1], -1, size)
    return np.moveaxis(heads.reshape(*moved.shape[:-1], -1), -1, axis)


def equalize_heads(model: FloatModel) -> None:
    """Turns a model into one with the same logits whose key size, value size and rope width are one number.

    llama.cpp insists on that for these architectures. Zeros pad the narrower heads. Padded queries grow to make up for
    attention's scale. Rope factors restore the frequencies of a narrower rope, and stop the pairs beyond it; those,
    and so padded keys, need the llama architecture.
    """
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


def from_llama_cpp(case: Json, scratch: Path, options: argparse.Namespace) -> tuple[list[int], Floats]:
    path = scratch / f"{case['name']}.gguf"
    settings = [word for setting in case.get("settings", "").split() for word in ("--set", setting)]
    peers.run(options.squall, "synth", case["synth"], "-o", path, "--type", case.get("type", "f32"), *settings)
    if case.get("equalize_heads") or peers.is_quantized(path):
        model = FloatModel.read(path)
        if case.get("equalize_heads"):
            equalize_heads(model)
        path = model.write(scratch / f"{case['name']}.floats.gguf")

    # Each character is a token, after the start token and a space.
    text = "".join(random.Random(0).choices(string.ascii_letters + string.digits, k=case.get("tokens", TOKENS) - 2))
    flags = [word for flag, value in case.get("overrides", {}).items() for word in (f"--{flag}", str(value))]
    return peers.llama_cpp_logits(options.llama_cpp, path, text, flags)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llama-cpp", type=Path, required=True, help="the folder of llama.cpp's programs")
    parser.add_argument("--squall", type=Path, default=peers.ROOT / "build/squall")
    options = parser.parse_args()

    for name in FOLDERS:
        save_folder(name)
    writer = gguf.GGUFWriter(DATA / "logits.gguf", "references")
    writer.add_uint32("row_step", ROW_STEP)
    with tempfile.TemporaryDirectory() as folder:
        for case in json.loads(CASES.read_text())["cases"]:
            print(case["name"], flush=True)
            scratch = Path(folder)
            tokens, logits = (
                from_transformers(case, scratch) if "folder" in case else from_llama_cpp(case, scratch, options)
            )
            writer.add_tensor(f"{case['name']}.tokens", np.array(tokens, np.int32))
            writer.add_tensor(f"{case['name']}.logits", logits[(len(tokens) - 1) % ROW_STEP :: ROW_STEP].astype("f2"))
    peers.finish(writer)


if __name__ == "__main__":
    main()
