#!/usr/bin/env python3
"""Writes tests/planners/data: what llama.cpp and transformers compute for the cases in tests/planners/cases.

logits/NAME.gguf holds the tokens and logits of a case. The folders beside it are tiny random models that transformers
saved. GGUF models are not stored, since `squall synth` repeats them from their settings.
"""

import argparse
import fnmatch
import importlib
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
from peers import FloatModel, Floats

CASES = peers.ROOT / "tests/planners/cases"
DATA = peers.ROOT / "tests/planners/data"

TOKENS = 84  # unless a case says otherwise: five pages of the cache and part of a sixth
ROW_STEP = 5  # logits are kept for the last token and every fifth before it, which meets each place in a page

Json = dict[str, Any]


def edits(name: str) -> Any:
    """What is particular to one kind of model is a module in scripts/model_edits, which a case or a folder names."""
    return importlib.import_module(f"model_edits.{name}")


def edit(entry: Json, model: Any) -> None:
    if "edit" in entry:
        edits(entry["edit"]).edit(model)


def save_folder(name: str, family: Json) -> None:
    """Draws weights at unit gain, with norms near 1 and real biases, so that a wrong mask or a lost tensor shows."""
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    folder = family["folders"][name]
    settings = family.get("folder_config", {}) | folder.get("config", {})
    config = transformers.AutoConfig.for_model(folder["model_type"], **settings)
    model = peers.model_class(config).from_config(config)
    numbers = np.random.default_rng([*name.encode(), *([folder["seed"]] if "seed" in folder else [])])
    for tensor, parameter in model.named_parameters():
        owner = type(model.get_submodule(tensor.rpartition(".")[0])).__name__
        inputs = parameter.shape[0 if owner == "Conv1D" else -1]
        deviation = 1 / math.sqrt(inputs) if parameter.ndim > 1 else 0.25
        mean = "Norm" in owner and tensor.endswith(".weight")
        parameter.data = torch.tensor(numbers.normal(mean, deviation, parameter.shape))
    edit(folder, model)
    shutil.rmtree(DATA / name, ignore_errors=True)
    model.to(getattr(torch, folder.get("dtype", "bfloat16")))
    model.save_pretrained(DATA / name, max_shard_size=folder.get("shard_size", "100MB"))
    (DATA / name / "generation_config.json").unlink(missing_ok=True)


def from_transformers(case: Json, scratch: Path) -> tuple[list[int], Floats]:
    folder = Path(shutil.copytree(DATA / case["folder"], scratch / case["name"]))
    config = json.loads((folder / "config.json").read_text())
    for key in case.get("without", []):
        del config[key]
    (folder / "config.json").write_text(json.dumps(config | case.get("config", {})))
    model = edits(case["load"]).load(folder) if "load" in case else peers.load_transformers(folder)
    return run_transformers(case, model)


def run_transformers(case: Json, model: Any) -> tuple[list[int], Floats]:
    first = 3 if "source" in case or case.get("states") else 0  # past the end token, and padding
    choices = range(first, model.config.get_text_config().vocab_size)
    tokens = random.Random(0).choices(choices, k=case.get("tokens", TOKENS))
    if "source" in case:
        tokens[case["source"] - 1] = model.config.eos_token_id
    return tokens, peers.transformers_logits(model, tokens)


def from_llama_cpp(case: Json, scratch: Path, options: argparse.Namespace) -> tuple[list[int], Floats]:
    if not options.llama_cpp:
        raise SystemExit(f"{case['name']} needs --llama-cpp")
    path = scratch / f"{case['name']}.gguf"
    settings = [word for setting in case.get("settings", "").split() for word in ("--set", setting)]
    peers.run(options.squall, "synth", case["synth"], "-o", path, "--type", case.get("type", "f32"), *settings)
    if "load" in case:
        return run_transformers(case, edits(case["load"]).load(path))
    if "edit" in case or peers.is_quantized(path):
        model = FloatModel.read(path)
        edit(case, model)
        path = model.write(scratch / f"{case['name']}.floats.gguf")

    # Each character is a token, after the start token and a space.
    text = "".join(random.Random(0).choices(string.ascii_letters + string.digits, k=case.get("tokens", TOKENS) - 2))
    if case.get("states"):
        return peers.llama_cpp_states(options.llama_cpp, path, text)
    flags = [word for flag, value in case.get("overrides", {}).items() for word in (f"--{flag}", str(value))]
    return peers.llama_cpp_logits(options.llama_cpp, path, text, flags)


def store(name: str, tokens: list[int], logits: Floats) -> None:
    writer = gguf.GGUFWriter(DATA / "logits" / f"{name}.gguf", "references")
    writer.add_uint32("row_step", ROW_STEP)
    writer.add_tensor("tokens", np.array(tokens, np.int32))
    writer.add_tensor("logits", logits[(len(logits) - 1) % ROW_STEP :: ROW_STEP].astype("f2"))
    peers.finish(writer)


def chosen_cases(names: list[str]) -> list[tuple[Json, Json]]:
    """Returns each case with its family. A family's name stands for all of its cases."""
    families = {path.stem: json.loads(path.read_text()) for path in sorted(CASES.glob("*.json"))}
    chosen: dict[str, tuple[Json, Json]] = {}
    for name in names or families:
        found = {
            case["name"]: (case, family)
            for stem, family in families.items()
            for case in family["cases"]
            if (name == stem if name in families else fnmatch.fnmatchcase(case["name"], name))
        }
        if not found:
            raise SystemExit(f"{name} is neither a family nor a case in {CASES}")
        chosen |= found
    return list(chosen.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="families, or shell patterns of cases (default: all)")
    parser.add_argument("--llama-cpp", type=Path, help="the folder of llama.cpp's programs")
    parser.add_argument("--squall", type=Path, default=peers.ROOT / "build/squall")
    options = parser.parse_args()

    cases = chosen_cases(options.names)
    for folder, family in {case["folder"]: family for case, family in cases if "folder" in case}.items():
        save_folder(folder, family)
    with tempfile.TemporaryDirectory() as scratch:
        for case, _ in cases:
            print(case["name"], flush=True)
            if "folder" in case:
                store(case["name"], *from_transformers(case, Path(scratch)))
            else:
                store(case["name"], *from_llama_cpp(case, Path(scratch), options))


if __name__ == "__main__":
    main()
