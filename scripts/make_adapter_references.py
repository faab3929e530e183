#!/usr/bin/env python3
"""Writes tests/planners/data/adapters: the adapters of tests/planners/adapters.json, and the logits of its cases.

A case with a "folder" is computed by PEFT, and one with a "synth" by llama.cpp.
"""

import argparse
import json
import random
import shutil
import string
import tempfile
from pathlib import Path
from typing import Any

import gguf
import make_references
import numpy as np
import peers
from make_references import DATA, Json
from peers import Floats

ADAPTERS = DATA / "adapters"
TOKENS = 44


def draw(numbers: np.random.Generator, shape: tuple[int, ...], gain: float = 1) -> Floats:
    return numbers.normal(0, gain / np.sqrt(shape[-1]), shape).astype(np.float32)


def save_peft(name: str, entry: Json) -> None:
    import peft
    import torch

    model = peft.get_peft_model(peers.load_transformers(DATA / entry["folder"]), peft.LoraConfig(**entry["config"]))
    numbers = np.random.default_rng(list(name.encode()))
    for tensor, parameter in model.named_parameters():
        if "lora_" in tensor:
            values = torch.from_numpy(draw(numbers, tuple(parameter.shape), 0.5))
            parameter.data = values.to(getattr(torch, entry.get("dtype", "bfloat16")))
    shutil.rmtree(ADAPTERS / name, ignore_errors=True)
    model.peft_config["default"].base_model_name_or_path = entry["folder"]
    model.save_pretrained(ADAPTERS / name, save_embedding_layers=entry.get("save_embedding_layers", False))
    (ADAPTERS / name / "README.md").unlink()


def synthesize(entry: Json, options: argparse.Namespace) -> Path:
    path: Path = options.scratch / "model.gguf"
    settings = [word for setting in entry.get("settings", "").split() for word in ("--set", setting)]
    peers.run(options.squall, "synth", entry["synth"], "-o", path, "--type", "f32", *settings)
    return path


def save_gguf(name: str, entry: Json, options: argparse.Namespace) -> None:
    base = peers.FloatModel.read(synthesize(entry, options))
    numbers = np.random.default_rng(list(name.encode()))
    writer = gguf.GGUFWriter(ADAPTERS / name, "controlvector" if "layers" in entry else entry["synth"])
    for layer in entry.get("layers", []):
        writer.add_tensor(f"direction.{layer}", draw(numbers, base.tensors["output_norm.weight"].shape, 8))
    if "tensors" in entry:
        writer.add_type(gguf.GGUFType.ADAPTER)
        writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
        writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, entry["alpha"])
    for tensor, rank in entry.get("tensors", {}).items():
        *stack, rows, columns = base.tensors[f"{tensor}.weight"].shape
        a, b = (*stack, rank, columns), (*stack, rows, rank)
        if tensor == "token_embd":
            a, b = (rows, rank), (columns, rank)
        writer.add_tensor(f"{tensor}.weight.lora_a", draw(numbers, a, 0.7).astype("f2"))
        writer.add_tensor(f"{tensor}.weight.lora_b", draw(numbers, b, 0.7).astype("f2"))
    peers.finish(writer)


def from_peft(case: Json) -> tuple[list[int], Floats]:
    import peft

    model: Any = peers.load_transformers(DATA / case["folder"])
    tokens = random.Random(0).choices(range(model.config.vocab_size), k=TOKENS)
    (first, _), *others = case["adapters"].items()
    model = peft.PeftModel.from_pretrained(model, ADAPTERS / first, first)
    for name, _ in others:
        model.load_adapter(ADAPTERS / name, name)
    model.base_model.set_adapter(list(case["adapters"]))
    for module in model.modules():
        for name, scale in case["adapters"].items():
            if isinstance(module, peft.tuners.lora.LoraLayer):
                module.set_scale(name, scale)
    for start in case.get("invocations", []):
        invocation = model.peft_config[first].alora_invocation_tokens
        tokens[start : start + len(invocation)] = invocation
    return tokens, peers.transformers_logits(model.float().eval(), tokens)


def from_llama_cpp(case: Json, adapters: Json, options: argparse.Namespace) -> tuple[list[int], Floats]:
    flags = ["-t", "1"]
    for flag, key in (("--lora-scaled", "tensors"), ("--control-vector-scaled", "layers")):
        items = [f"{ADAPTERS / name}:{scale}" for name, scale in case["adapters"].items() if key in adapters[name]]
        flags += [flag, ",".join(items)] if items else []
    if "range" in case:
        flags += ["--control-vector-layer-range", *map(str, case["range"])]
    text = "".join(random.Random(0).choices(string.ascii_letters, k=TOKENS - 2))
    return peers.llama_cpp_logits(options.llama_cpp, synthesize(case, options), text, flags)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llama-cpp", type=Path, required=True, help="the folder of llama.cpp's programs")
    parser.add_argument("--squall", type=Path, default=peers.ROOT / "build/squall")
    options = parser.parse_args()

    listed = json.loads((DATA.parent / "adapters.json").read_text())
    ADAPTERS.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        for name, entry in listed["adapters"].items():
            if "folder" in entry:
                save_peft(name, entry)
            else:
                save_gguf(name, entry, options)
        for case in listed["cases"]:
            print(case["name"], flush=True)
            result = from_peft(case) if "folder" in case else from_llama_cpp(case, listed["adapters"], options)
            make_references.store(case["name"], *result)


if __name__ == "__main__":
    main()
