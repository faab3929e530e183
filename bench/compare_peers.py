#!/usr/bin/env python3
"""Measures Squall beside a peer's llama-bench: the same file and threads, in alternating runs.

    bench/compare_peers.py MODEL.gguf --peer PATH/llama-bench --peer 'PATH/llama-bench -rtr 1' --device opencl

Prints the median tokens a second of each, its peak resident size, and Squall's ratio to the best peer.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Program:
    name: str
    command: list[str]
    is_peer: bool
    prompt: list[float] = field(default_factory=list)
    decode: list[float] = field(default_factory=list)
    peak_bytes: int = 0


def run_once(program: Program, options: list[str]) -> None:
    """Adds one sample of each test. Both kinds of program warm up by themselves."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen([*program.command, *options], stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        errors.seek(0)
        if status != 0:
            sys.exit(f"{program.name} failed:\n{errors.read().decode(errors='replace')}")
        text = output.read().decode()
    # A peer may print other lines among its JSON.
    rows = json.loads("\n".join(line for line in text.splitlines() if not line.startswith("=")))
    for row in rows:
        (program.prompt if row["n_prompt"] else program.decode).append(row["avg_ts"])
    program.peak_bytes = max(program.peak_bytes, usage.ru_maxrss * 1024)


def cell(samples: list[float], best_peer: float, is_peer: bool) -> str:
    median = statistics.median(samples)
    text = f"{median:.1f} ({min(samples):.1f} to {max(samples):.1f})"
    return text if is_peer else f"{text}, {median / best_peer:.2f}x"


def print_table(programs: list[Program], arguments: argparse.Namespace) -> None:
    best_prompt = max(statistics.median(p.prompt) for p in programs if p.is_peer)
    best_decode = max(statistics.median(p.decode) for p in programs if p.is_peer)
    print(f"| program | pp{arguments.p}, tokens/s | tg{arguments.n}, tokens/s | peak resident MB |\n|---|---|---|---|")
    for p in programs:
        prompt, decode = cell(p.prompt, best_prompt, p.is_peer), cell(p.decode, best_decode, p.is_peer)
        print(f"| {p.name} | {prompt} | {decode} | {p.peak_bytes / 1e6:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--peer", action="append", required=True, help="a llama-bench, with any options of its own")
    parser.add_argument("--device", action="append", help="Squall's; default opencl and cpu")
    parser.add_argument("--squall", type=Path, default=Path(__file__).resolve().parent.parent / "build/squall")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("-t", type=int, default=2, help="threads")
    parser.add_argument("-p", type=int, default=512, help="tokens of the prompt")
    parser.add_argument("-n", type=int, default=64, help="tokens to decode")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.t, arguments.p, arguments.n) < 1:
        parser.error("rounds, threads and tokens must be at least 1")

    options = ["-m", str(arguments.model), "-r", "1", "-o", "json"]
    options += ["-t", str(arguments.t), "-p", str(arguments.p), "-n", str(arguments.n)]
    programs = [
        Program(f"squall --device {device}", [str(arguments.squall), "bench", "--device", device], is_peer=False)
        for device in arguments.device or ["opencl", "cpu"]
    ]
    for program in programs:  # fills the kernel cache, which would otherwise count towards the peak
        run_once(Program(program.name, program.command, is_peer=False), options)
    programs += [Program(peer, shlex.split(peer), is_peer=True) for peer in arguments.peer]
    for number in range(arguments.rounds):
        print(f"round {number + 1} of {arguments.rounds}", file=sys.stderr)
        for program in programs:
            run_once(program, options)
    print_table(programs, arguments)


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(str(error))
