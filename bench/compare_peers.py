#!/usr/bin/env python3
"""Measures Squall beside a peer's llama-bench: the same file and threads, in alternating runs.

    bench/compare_peers.py MODEL.gguf --peer PATH/llama-bench --peer 'PATH/llama-bench -rtr 1' --device opencl

Prints the median tokens a second of each, its peak resident size, and Squall's ratio to the best peer.
With -d, both tests start after that many cached tokens. A llama-bench that has no -d, as ik_llama.cpp's, needs
llama-sweep-bench beside it.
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


def execute(name: str, command: list[str], from_stderr: bool = False) -> tuple[str, int]:
    """Returns a command's output, and its peak resident bytes."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        errors.seek(0)
        if status != 0:
            sys.exit(f"{name} failed:\n{errors.read().decode(errors='replace')}")
        return (errors if from_stderr else output).read().decode(errors="replace"), usage.ru_maxrss * 1024


def takes_depth(program: Program) -> bool:
    usage = subprocess.run([program.command[0], "--help"], capture_output=True, text=True, check=False).stdout
    return not program.is_peer or "--n-depth" in usage


def sweep_once(program: Program, arguments: argparse.Namespace) -> None:
    """The sweep measures at every multiple of the prompt's length, of which the depth must be one.

    It leaves a llama.log in the current folder.
    """
    sweep = str(Path(program.command[0]).with_name("llama-sweep-bench"))
    options = ["-m", str(arguments.model), "-t", str(arguments.t), "-c", str(arguments.d + arguments.p)]
    options += ["-ub", str(arguments.p), "-n", str(arguments.n), "--output-format", "jsonl"]
    options += ["-rtr"] * (program.command[1:] == ["-rtr", "1"])
    text, peak_bytes = execute(program.name, [sweep, *options], from_stderr=True)
    rows = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
    if not rows or rows[-1]["n_kv"] != arguments.d:
        sys.exit(f"{sweep} did not measure at a depth of {arguments.d}")
    program.prompt.append(rows[-1]["speed_pp"])
    program.decode.append(rows[-1]["speed_tg"])
    program.peak_bytes = max(program.peak_bytes, peak_bytes)


def run_once(program: Program, arguments: argparse.Namespace) -> None:
    """Adds one sample of each test. Both kinds of program warm up by themselves."""
    if arguments.d and not takes_depth(program):
        sweep_once(program, arguments)
        return
    options = ["-m", str(arguments.model), "-r", "1", "-o", "json"]
    options += ["-t", str(arguments.t), "-p", str(arguments.p), "-n", str(arguments.n)]
    options += ["-d", str(arguments.d)] if arguments.d else []
    text, peak_bytes = execute(program.name, [*program.command, *options])
    # A peer may print other lines among its JSON.
    rows = json.loads("\n".join(line for line in text.splitlines() if not line.startswith("=")))
    for row in rows:
        (program.prompt if row["n_prompt"] else program.decode).append(row["avg_ts"])
    program.peak_bytes = max(program.peak_bytes, peak_bytes)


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
    parser.add_argument("-d", type=int, default=0, help="tokens in the cache beforehand")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.t, arguments.p, arguments.n) < 1:
        parser.error("rounds, threads and tokens must be at least 1")

    programs = [
        Program(f"squall --device {device}", [str(arguments.squall), "bench", "--device", device], is_peer=False)
        for device in arguments.device or ["opencl", "cpu"]
    ]
    brief = argparse.Namespace(**{**vars(arguments), "d": 0, "n": 1})
    for program in programs:  # fills the kernel cache, which would otherwise count towards the peak
        if program.command[-1] != "cpu":
            run_once(Program(program.name, program.command, is_peer=False), brief)
    programs += [Program(peer, shlex.split(peer), is_peer=True) for peer in arguments.peer]
    for number in range(arguments.rounds):
        print(f"round {number + 1} of {arguments.rounds}", file=sys.stderr)
        for program in programs:
            run_once(program, arguments)
    print_table(programs, arguments)


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(str(error))
