#!/usr/bin/env python3
"""Checks `squall convert` against llama.cpp, and exits 1 if anything is out of bounds.

`quality` quantises a real model with both programs, and compares what is left of it.
`cases` converts the tiny folders of tests/planners, and compares llama.cpp's logits from the result with the folder's.
"""

import argparse
import json
import re
import string
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import peers
from peers import Floats

FLOAT_TOLERANCE, PERPLEXITY_TOLERANCE = 1e-4, 0.01
PLANNERS = peers.ROOT / "tests" / "planners"
SHORT_TEXT = "pack my box with five dozen liquor jugs and then"  # 48 characters
DIVERGENCE_TOKENS = 512
CONTEXT = 1024  # as in peers.llama_cpp_logits, since LongRoPE depends on it
BEYOND_LLAMA_CPP = {
    "folder-qwen3-biases": "its Qwen3 has no output bias",
    "folder-falcon-biases": "its Falcon has no biases",
    "folder-phi2-qk-norm": "its Phi-2 has no QK norm",
    "folder-mpt-qk-norm": "its MPT aborts on QK norm",
    "folder-mpt-qk-norm-grouped": "its MPT aborts on QK norm",
    "folder-gpt2-layer-scale": "its GPT-2 has one scale of attention",
    "folder-gpt2-unscaled": "its GPT-2 has one scale of attention",
    "folder-deepseek-v2-plain-yarn": "its DeepSeek gives YaRN's magnitude to whole heads",
    "folder-deepseek-v2-groups": "it scores groups of experts as V3 does",
    "folder-deepseek-v3-long": "it takes YaRN's mscale to equal mscale_all_dim",
    "gemma2-folder-uncapped": "its Gemma 2 always caps",
    "gemma3n-folder": "its Gemma 3n has the real models' sizes built in",
}
# By model type: what llama.cpp assumes, and the tensors that it has no place for.
ASSUMED: dict[str, dict[str, Any]] = {
    "deepseek_v2": {"rms_norm_eps": 1e-6},
    "deepseek_v3": {"rms_norm_eps": 1e-6, "attention_bias": False, "rope_interleave": True},
    "glm4_moe_lite": {"rms_norm_eps": 1e-6},
    "qwen2_moe": {"norm_topk_prob": False, "num_hidden_layers": 1, "mlp_only_layers": []},
    "qwen3_moe": {"norm_topk_prob": True},
}
LEFT_OUT = {"deepseek_v3": r"self_attn\..*\.bias", "qwen2_moe": r"layers\.[1-9]"}


def squall(options: argparse.Namespace, *words: object) -> str:
    return peers.run(options.squall, *words)


def on_cpu(options: argparse.Namespace) -> list[object]:
    return ["--device", "cpu", "-t", options.threads]


def convert(options: argparse.Namespace, model: Path, mix: str) -> Path:
    path: Path = options.scratch / f"squall-{mix}.gguf"
    squall(options, "convert", model, "-o", path, "--type", mix, "-t", options.threads)
    return path


def logits(options: argparse.Namespace, model: Path, tokens: list[int]) -> Floats:
    output = options.scratch / "logits.npy"
    listed = ",".join(map(str, tokens))
    squall(options, "logits", model, "--tokens", listed, "-o", output, "-c", CONTEXT, *on_cpu(options))
    return np.asarray(np.load(output))


def log_softmax(values: Floats) -> Floats:
    shifted = values - values.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


def perplexity(options: argparse.Namespace, model: Path) -> float:
    flags = ["--chunks", options.chunks, "--json", *on_cpu(options)]
    return float(json.loads(squall(options, "perplexity", model, "-f", options.text, *flags))["perplexity"])


def tensor_types(path: Path) -> dict[str, str]:
    return {tensor.name: tensor.tensor_type.name for tensor in gguf.GGUFReader(path).tensors}


def same_tensors(a: Path, b: Path) -> bool:
    first = {tensor.name: tensor.data for tensor in gguf.GGUFReader(a).tensors}
    return all(np.array_equal(first[tensor.name], tensor.data) for tensor in gguf.GGUFReader(b).tensors)


def check_loading(options: argparse.Namespace, floats: Path, tokens: list[int]) -> Iterator[tuple[str, bool]]:
    flags = ["--ids", "--log-disable", "--no-escape"]
    theirs = json.loads(peers.run(options.llama_cpp / "llama-tokenize", "-m", floats, "-f", options.text, *flags))
    yield f"llama.cpp gives the folder's {len(tokens)} tokens", theirs == tokens
    # llama-debug, unlike llama-results, takes a vocabulary of any size. It writes the last token's logits.
    saved = options.scratch / "saved"
    exact = ["-fa", "off", "-ctk", "f32", "-ctv", "f32", "-t", options.threads, "-c", 256]
    saving = ["--save-logits", "--logits-output-dir", saved]
    peers.run(options.llama_cpp / "llama-debug", "-m", floats, "-p", SHORT_TEXT, *exact, *saving)
    short = json.loads(squall(options, "tokenize", options.folder, "-p", SHORT_TEXT))
    expected = np.fromfile(saved / f"llamacpp-{floats.stem}.bin", np.float32)
    error = peers.nmse(expected, logits(options, options.folder, short)[-1])
    yield f"llama.cpp gives the folder's logits: NMSE {error:.1e}", error <= FLOAT_TOLERANCE


def check_quality(options: argparse.Namespace) -> Iterator[tuple[str, bool]]:
    floats = convert(options, options.folder, "f32")
    tokens = json.loads(squall(options, "tokenize", options.folder, "-f", options.text))
    yield from check_loading(options, floats, tokens)
    yield f"F32: perplexity {perplexity(options, floats):.3f}", True
    expected = log_softmax(logits(options, floats, tokens[:DIVERGENCE_TOKENS]))

    def divergence(model: Path) -> float:
        actual = log_softmax(logits(options, model, tokens[:DIVERGENCE_TOKENS]))
        return float((np.exp(expected) * (expected - actual)).sum(axis=1).mean())

    for mix in options.types.split(","):
        ours, theirs = convert(options, options.folder, mix), options.scratch / "llama.gguf"
        peers.run(options.llama_cpp / "llama-quantize", floats, theirs, mix, options.threads)
        yield f"{mix}: each tensor has llama.cpp's type", tensor_types(ours) == tensor_types(theirs)
        if same_tensors(ours, theirs):
            yield f"{mix}: each tensor has llama.cpp's bytes", True
            continue
        mine, other = perplexity(options, ours), perplexity(options, theirs)
        figures = f"perplexity {mine:.3f} against {other:.3f} ({mine / other - 1:+.1%})"
        figures += f", KL divergence {divergence(ours):.4f} against {divergence(theirs):.4f}"
        yield f"{mix}: {figures}", mine <= other * (1 + PERPLEXITY_TOLERANCE)
        ours.unlink()


def within_reach(config: Any) -> Any:
    """Changes the settings that llama.cpp does not read from a file, to what it assumes for the architecture."""
    text = config.get("text_config", config)
    family = text.get("model_type", config["model_type"])
    for rope in filter(None, (text.get("rope_scaling"), text.get("rope_parameters"))):
        for key in ("beta_fast", "beta_slow", "truncate", "attention_factor"):
            rope.pop(key, None)
        if not family.startswith("deepseek"):
            rope.pop("mscale", None)
    text.get("attn_config", {}).pop("softmax_scale", None)
    text.pop("layer_types", None)
    text |= ASSUMED.get(family, {})
    if family.startswith("gemma"):
        text["query_pre_attn_scalar"] = text["head_dim"]
        text.setdefault("sliding_window_pattern", 2)
    elif family != "gpt_oss":
        text |= {"sliding_window": None, "use_sliding_window": False}
    return config


def without_tensors(safetensors: bytes, pattern: str) -> bytes:
    end = 8 + int.from_bytes(safetensors[:8], "little")
    kept = {name: entry for name, entry in json.loads(safetensors[8:end]).items() if not re.search(pattern, name)}
    header = json.dumps(kept).encode()
    return len(header).to_bytes(8, "little") + header + safetensors[end:]


def write_folder(case: Any, folder: Path) -> None:
    """The case's configuration and weights, with a token for each letter."""
    stored = PLANNERS / "data" / case["folder"]
    config = json.loads((stored / "config.json").read_text())
    config = {key: value for key, value in config.items() if key not in case.get("without", [])}
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(within_reach(config | case.get("config", {}))))
    for weights in stored.glob("*.safetensors*"):
        contents = weights.read_bytes()
        pattern = LEFT_OUT.get(config["model_type"])
        (folder / weights.name).write_bytes(without_tensors(contents, pattern) if pattern else contents)
    spellings = ["\u0120", "\u010a", *string.ascii_lowercase, "zz"]
    model = {"type": "BPE", "vocab": {text: i for i, text in enumerate(spellings)}, "merges": ["z z"]}
    stages = {"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False}, "decoder": {"type": "ByteLevel"}}
    (folder / "tokenizer.json").write_text(json.dumps({"model": model, **stages}))


def check_cases(options: argparse.Namespace) -> Iterator[tuple[str, bool]]:
    for family in sorted((PLANNERS / "cases").glob(f"{options.family}*.json")):
        for case in json.loads(family.read_text())["cases"]:
            if "folder" not in case or "overrides" in case:
                continue
            if case["name"] in BEYOND_LLAMA_CPP:
                print(f"skip {case['name']}: {BEYOND_LLAMA_CPP[case['name']]}")
                continue
            folder = Path(tempfile.mkdtemp(dir=options.scratch), "model")  # llama.cpp reads meaning into some names
            write_folder(case, folder)
            try:
                converted = convert(options, folder, "f32")
                tokens, theirs = peers.llama_cpp_logits(options.llama_cpp, converted, SHORT_TEXT, ["-t", "1"])
                error = peers.nmse(logits(options, folder, tokens), theirs)
                yield f"{case['name']}: NMSE {error:.1e}", error <= FLOAT_TOLERANCE
            except SystemExit as failure:
                yield f"{case['name']}: {failure}", False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llama-cpp", type=Path, required=True, help="the folder of llama.cpp's programs")
    parser.add_argument("--squall", type=Path, default=peers.ROOT / "build" / "squall")
    parser.add_argument("--threads", type=int, default=1)
    checks = parser.add_subparsers(required=True)
    quality = checks.add_parser("quality")
    quality.add_argument("folder", type=Path, help="a Hugging Face folder")
    quality.add_argument("text", type=Path, help="a file of English")
    quality.add_argument("--types", default="q8_0,q4_0,q4_k_m")
    quality.add_argument("--chunks", type=int, default=12, help="windows of 512 tokens")
    quality.set_defaults(check=check_quality)
    cases = checks.add_parser("cases")
    cases.add_argument("family", nargs="?", default="", help="the start of a file's name in tests/planners/cases")
    cases.set_defaults(check=check_cases)
    options = parser.parse_args()

    all_passed = True
    with tempfile.TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        for text, passed in options.check(options):
            print("ok  " if passed else "FAIL", text, flush=True)
            all_passed &= passed
    sys.exit(not all_passed)


if __name__ == "__main__":
    main()
