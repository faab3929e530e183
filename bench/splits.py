#!/usr/bin/env python3
"""Measures what splitting a model costs, and what ranks gain, in alternating runs.

    bench/splits.py MODEL.gguf --layers 16

The first part decodes wholly on the CPU executor, wholly on a device, and with half the layers on each. The second
gives a long prompt to one rank and to two, of one core each, and reads their peak memory.
"""

import argparse
import json
import os
import shlex
import statistics
import sys
from pathlib import Path
from typing import Any

from compare_peers import execute


def squall(options: argparse.Namespace, command: str, *flags: object, before: str = "") -> tuple[Any, int]:
    words = [*shlex.split(before), options.squall, command, options.model, *flags]
    text, peak = execute("squall", [str(word) for word in words])
    return json.loads(text), peak


def bench(options: argparse.Namespace, *flags: object, before: str = "") -> tuple[float, int]:
    rows, peak = squall(options, "bench", "-r", 1, "-o", "json", *flags, before=before)
    return float(rows[0]["avg_ts"]), peak


def measure_split(options: argparse.Namespace) -> None:
    """A part's time is its device's time for the whole, by its share of the weights that decode reads."""
    half = ["--device", options.device, "-ngl", options.layers // 2]
    whole = squall(options, "show", "--device", "cpu", "--json")[0]["placement"]["parts"][0]["weight_bytes"]
    share = squall(options, "show", *half, "--json")[0]["placement"]["parts"][1]["weight_bytes"] / whole
    costs = []
    for _ in range(options.rounds):
        ways = [["--device", "cpu"], half, ["--device", options.device]]
        host, split, device = (1 / bench(options, "-p", 0, "-n", 32, *way)[0] for way in ways)
        costs.append(split / (share * device + (1 - share) * host) - 1)
    print(
        f"a split's decode beyond its parts: {statistics.median(costs):+.1%} ({min(costs):+.1%} to {max(costs):+.1%})"
    )


def measure_ranks(options: argparse.Namespace) -> None:
    flags = ["--device", "cpu", "-t", 1, "-b", 128, "-p", options.p, "-n", 0]
    runs = [[bench(options, *flags, before=f"{options.mpirun} -n {n}") for n in (1, 2)] for _ in range(options.rounds)]
    for n in (1, 2):
        speed, peak = statistics.median(run[n - 1][0] for run in runs), max(run[n - 1][1] for run in runs)
        print(f"ranks: {n}, pp{options.p}: {speed:.1f} tokens/s, the largest rank's peak: {peak / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="one whose output is tied to its embedding")
    parser.add_argument("--layers", type=int, required=True, help="the model's")
    parser.add_argument("--device", default="opencl")
    parser.add_argument("--mpirun", default="mpirun --oversubscribe" + " --allow-run-as-root" * (os.geteuid() == 0))
    parser.add_argument("--only", choices=["split", "ranks"])
    parser.add_argument("--squall", type=Path, default=Path(__file__).resolve().parent.parent / "build/squall")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("-p", type=int, default=2048, help="tokens of the prompt")
    options = parser.parse_args()
    if options.only != "ranks":
        measure_split(options)
    if options.only != "split":
        measure_ranks(options)


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(str(error))
