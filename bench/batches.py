#!/usr/bin/env python3
"""Measures work on many inputs at once beside the peers, with the same file and threads, in alternating runs.

    bench/batches.py decode MODEL.gguf --peer PATH/llama-batched-bench --peer 'PATH/llama-batched-bench -rtr'
    bench/batches.py embed MODEL.gguf --peer PATH/llama-embedding

`decode` gives the tokens a second of one sequence and of several, each after a prompt. `embed` gives those of passages
of 16 to 256 tokens. A peer's figure is of its computing alone, and Squall's includes tokenizing and pooling.
"""

import argparse
import json
import random
import re
import shlex
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from compare_peers import execute

PROMPT, STEPS, PASSAGES = 32, 32, 48


def run(*words: object, from_stderr: bool = False) -> str:
    return execute(str(words[0]), [str(word) for word in words], from_stderr)[0]


def our_decode(options: argparse.Namespace, device: str, count: int) -> float:
    flags = ["-p", 0, "-n", STEPS, "-d", PROMPT, "-np", count, "-r", 1, "-t", options.t, "-o", "json"]
    return float(json.loads(run(options.squall, "bench", options.model, "--device", device, *flags))[0]["avg_ts"])


def peer_decode(options: argparse.Namespace, peer: str, count: int) -> float:
    flags = ["-npp", PROMPT, "-ntg", STEPS, "-npl", count, "-c", 2048, "-t", options.t, "-tb", options.t]
    command = shlex.join([*shlex.split(peer), "-m", str(options.model), *map(str, flags)])
    row = re.findall(rf"^\|\s*{PROMPT} \|.*", run("sh", "-c", f"{command} 2>&1"), re.MULTILINE)[-1]
    return float(row.split("|")[8])


def our_embedding(options: argparse.Namespace, device: str, passages: Path) -> float:
    flags = ["--device", device, "-t", options.t, "-f", passages, "-v"]
    return float(
        re.findall(r"([\d.]+) tokens/s", run(options.squall, "embed", options.model, *flags, from_stderr=True))[0]
    )


def peer_embedding(options: argparse.Namespace, peer: str, passages: Path) -> float:
    flags = ["-f", passages, "-t", options.t, "-tb", options.t, "-c", 512, "-b", 512, "--pooling", "mean", "-lv", 4]
    log = run(*shlex.split(peer), "-m", options.model, *flags, from_stderr=True)
    return float(re.findall(r"prompt eval time.* ([\d.]+) tokens per second", log)[0])


def write_passages(path: Path) -> Path:
    """A random model's tokens are bytes."""
    numbers = random.Random(0)
    path.write_text(
        "\n".join("".join(numbers.choices("abcdefgh", k=numbers.randint(13, 253))) for _ in range(PASSAGES))
    )
    return path


def report(trials: dict[str, Callable[[], float]], rounds: int) -> None:
    samples = [{name: trial() for name, trial in trials.items()} for _ in range(rounds)]
    print("| program | tokens/s | range |\n|---|---|---|")
    for name in trials:
        speeds = [sample[name] for sample in samples]
        print(f"| {name} | {statistics.median(speeds):.1f} | {min(speeds):.1f} to {max(speeds):.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", choices=["decode", "embed"])
    parser.add_argument("model", type=Path)
    parser.add_argument("--peer", action="append", default=[], help="a program, with any options of its own")
    parser.add_argument("--device", action="append", help="Squall's; default opencl and cpu")
    parser.add_argument("--squall", type=Path, default=Path(__file__).resolve().parent.parent / "build/squall")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("-t", type=int, default=2, help="threads")
    parser.add_argument("-np", type=int, nargs="+", default=[1, 8], help="sequences")
    options = parser.parse_args()
    devices = options.device or ["opencl", "cpu"]

    trials: dict[str, Callable[[], float]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        if options.work == "embed":
            passages = write_passages(Path(scratch, "passages.txt"))
            trials |= {f"squall, {device}": partial(our_embedding, options, device, passages) for device in devices}
            trials |= {peer: partial(peer_embedding, options, peer, passages) for peer in options.peer}
        for n in options.np if options.work == "decode" else []:
            trials |= {f"{n} on squall, {device}": partial(our_decode, options, device, n) for device in devices}
            trials |= {f"{n} on {peer}": partial(peer_decode, options, peer, n) for peer in options.peer}
        report(trials, options.rounds)


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(str(error))
