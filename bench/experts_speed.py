#!/usr/bin/env python3
"""Compares the bytes a second of decoding with experts and without, on models with the same active weights.

    bench/experts_speed.py --device cpu --device opencl --folder /tmp/experts

Each dense twin has one feed-forward network as wide as a token's experts together. Both have a few layers and a small
vocabulary, so that the layers are what is timed. Exits with 1 if a ratio is below the target.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TARGET = 0.8


@dataclass
class Pair:
    layers: int  # enough that the active weights are larger than a processor's cache
    dense: str
    dense_settings: str


PAIRS = {
    "qwen3-30b-a3b": Pair(
        6, "qwen3-8b", f"embedding_length=2048 attention.head_count_kv=4 feed_forward_length={8 * 768}"
    ),
    "qwen1.5-moe-a2.7b": Pair(
        4,
        "qwen2.5-7b",
        f"embedding_length=2048 attention.head_count=16 attention.head_count_kv=16 feed_forward_length={8 * 1408}",
    ),
    "deepseek-v2-lite": Pair(4, "deepseek-v2-lite", f"leading_dense_block_count=99 feed_forward_length={8 * 1408}"),
    "mixtral-8x7b": Pair(1, "mixtral-8x7b", f"expert_count=0 expert_used_count=0 feed_forward_length={2 * 14336}"),
}


def squall(arguments: argparse.Namespace, *words: object) -> Any:
    result = subprocess.run([str(word) for word in (arguments.squall, *words)], capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return json.loads(result.stdout or "null")


def make_model(arguments: argparse.Namespace, path: Path, shape: str, settings: str) -> Path:
    if not path.exists():
        print(f"writing {path}", file=sys.stderr)
        flags = [word for setting in settings.split() for word in ("--set", setting)]
        squall(arguments, "synth", shape, "-o", path, "--type", arguments.type, *flags)
    return path


def active_bytes(arguments: argparse.Namespace, path: Path) -> float:
    """What one token reads: all but the embedding, and of each stack of experts only its share."""
    model = squall(arguments, "show", path, "--json")
    chosen = next((value for key, value in model["metadata"].items() if key.endswith(".expert_used_count")), 0)
    return sum(
        float(tensor["bytes"] * (chosen / tensor["shape"][0] if "_exps." in tensor["name"] else 1))
        for tensor in model["tensors"]
        if tensor["name"] != "token_embd.weight"
    )


def compare(arguments: argparse.Namespace, name: str, folder: Path) -> bool:
    """Prints a row for each device. The two models take turns, since machines are noisy."""
    pair = PAIRS[name]
    layers = arguments.layers or pair.layers
    both, stem = f"vocab_size=1024 block_count={layers}", f"{name}-{layers}-{arguments.type}"
    paths = [
        make_model(arguments, folder / f"{stem}.gguf", name, f"{both} leading_dense_block_count=0"),
        make_model(arguments, folder / f"{stem}-dense.gguf", pair.dense, f"{both} {pair.dense_settings}"),
    ]
    sizes, met = [active_bytes(arguments, path) for path in paths], True
    for device in arguments.device or ["opencl", "cpu"]:
        flags = ["--device", device, "-t", arguments.t, "-p", 0, "-n", arguments.n, "-r", 1, "-o", "json"]
        rounds = [
            [squall(arguments, "bench", path, *flags)[0]["avg_ts"] for path in paths] for _ in range(arguments.rounds)
        ]
        experts, dense = (statistics.median(row[i] for row in rounds) * size / 1e9 for i, size in enumerate(sizes))
        cells = f"{sizes[0] / 1e6:.0f}, {sizes[1] / 1e6:.0f} | {experts:.1f} | {dense:.1f} | {experts / dense:.2f}"
        print(f"| {name} | {device} | {cells} |", flush=True)
        met &= experts >= TARGET * dense
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", action="append", choices=PAIRS, help="default: all")
    parser.add_argument("--device", action="append", help="default: opencl and cpu")
    parser.add_argument("--type", default="q4_0")
    parser.add_argument("--layers", type=int, default=0, help="default: those of a file of 1 to 2 GB")
    parser.add_argument("--folder", type=Path, help="keeps the models for another run")
    parser.add_argument("--squall", type=Path, default=Path(__file__).resolve().parent.parent / "build/squall")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("-t", type=int, default=2, help="threads")
    parser.add_argument("-n", type=int, default=128, help="tokens to decode")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.t, arguments.n) < 1:
        parser.error("rounds, threads and tokens must be at least 1")

    if arguments.folder:
        arguments.folder.mkdir(parents=True, exist_ok=True)
    print("| model | device | MB a token | experts, GB/s | dense, GB/s | ratio |\n|---|---|---|---|---|---|")
    met = True
    for name in arguments.model or PAIRS:
        with tempfile.TemporaryDirectory() as scratch:
            met &= compare(arguments, name, arguments.folder or Path(scratch))
    return not met


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OSError as error:
        sys.exit(str(error))
