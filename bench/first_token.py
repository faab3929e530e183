#!/usr/bin/env python3
"""Measures the time from starting a program to its first token, and its peak memory, beside llama.cpp.

    bench/first_token.py MODEL.gguf --peer PATH/llama-completion --peer 'PATH/llama-completion --no-warmup'

The programs alternate, after a round that brings the file into the page cache.
"""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import time
from pathlib import Path


def start_once(command: list[str]) -> tuple[float, int]:
    """Returns the seconds to the first byte of output, and the peak resident bytes."""
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        assert child.stdout is not None
        child.stdout.read(1)
        seconds = time.perf_counter() - start
        child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"this failed: {shlex.join(command)}")
    return seconds, usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--peer", action="append", required=True, help="a llama-completion, with any options")
    parser.add_argument("--squall", type=Path, default=Path(__file__).resolve().parent.parent / "build/squall")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("-t", type=int, default=2, help="threads")
    arguments = parser.parse_args()

    options = ["-m", str(arguments.model), "-t", str(arguments.t), "-c", "4096", "-p", "Hello", "-n", "1"]
    commands = {"squall": [str(arguments.squall), "run", "--device", "cpu", "--raw", *options]}
    commands |= {peer: [*shlex.split(peer), "-no-cnv", "--no-display-prompt", *options] for peer in arguments.peer}
    rounds = [{name: start_once(command) for name, command in commands.items()} for _ in range(arguments.rounds + 1)]
    print("| program | seconds to the first token | peak resident MB |\n|---|---|---|")
    for name in commands:
        seconds, peaks = zip(*(samples[name] for samples in rounds[1:]), strict=True)
        spread = f"{min(seconds):.2f} to {max(seconds):.2f}"
        print(f"| {name} | {statistics.median(seconds):.2f} ({spread}) | {max(peaks) / 1e6:.0f} |")


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(str(error))
