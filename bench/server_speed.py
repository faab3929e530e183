#!/usr/bin/env python3
"""Measures `squall serve` beside llama-server on loopback: the same file, threads and requests, in alternating runs.

    bench/server_speed.py MODEL.gguf --peer PATH/llama-server

Each client streams two completions in turn, with prompts that share no start. Throughput is all generated tokens over
the whole time. With one client, decode is timed from its first token to its last, beside `squall bench`.
"""

import argparse
import json
import random
import socket
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

PROMPT, ANSWER, TURNS = 64, 64, 2
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Timing(NamedTuple):
    first: float  # seconds from the request to the first token
    decode: float  # tokens a second after it
    tokens: int


@contextmanager
def serving(command: list[object]) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen([*map(str, command), "--port", str(port)], stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                try:
                    DIRECT.open(f"{url}/health").close()
                    break
                except OSError:
                    time.sleep(0.2)
            yield url
        finally:
            server.terminate()


def complete(url: str, seed: int) -> Timing:
    """The bias makes each token a whole letter, so that each is an event."""
    prompt = random.Random(seed).choices(range(70, 120), k=PROMPT)
    body = {"prompt": prompt, "max_tokens": ANSWER, "temperature": 0, "stream": True, "logit_bias": {"100": 100}}
    request = urllib.request.Request(
        f"{url}/v1/completions", json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    start, times = time.perf_counter(), []
    with DIRECT.open(request) as events:
        for line in events:
            if line.startswith(b"data: {") and any(choice["text"] for choice in json.loads(line[6:])["choices"]):
                times.append(time.perf_counter())
    return Timing(times[0] - start, (len(times) - 1) / (times[-1] - times[0]), len(times))


def measure(command: list[object], clients: int) -> dict[str, float]:
    with serving(command) as url, ThreadPoolExecutor(clients) as pool:
        complete(url, -1)
        alone = complete(url, -2)
        start = time.perf_counter()
        turns = pool.map(
            lambda client: [complete(url, 10 + client * TURNS + turn) for turn in range(TURNS)], range(clients)
        )
        timings = [timing for each in turns for timing in each]
        return {
            "tokens/s": sum(timing.tokens for timing in timings) / (time.perf_counter() - start),
            "first token, s": statistics.mean(timing.first for timing in timings),
            "one client, tokens/s": alone.decode,
        }


def bench(options: argparse.Namespace) -> float:
    flags = ["--device", options.device, "-t", options.t, "-p", 0, "-d", PROMPT, "-n", ANSWER, "-r", 1, "-o", "json"]
    output = subprocess.check_output(
        [options.squall, "bench", options.model, *map(str, flags)], stderr=subprocess.DEVNULL
    )
    return float(json.loads(output)[0]["avg_ts"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--peer", type=Path, help="llama-server")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--squall", type=Path, default=Path(__file__).resolve().parent.parent / "build/squall")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("-t", type=int, default=2, help="threads")
    options = parser.parse_args()

    shared = ["-m", options.model, "-t", options.t, "-np", options.clients, "-c", 512 * options.clients]
    servers = {"squall serve": [options.squall, "serve", "--device", options.device, *shared]}
    if options.peer:
        servers["llama-server"] = [options.peer, *shared]
    samples: dict[str, list[dict[str, float]]] = {name: [] for name in servers}
    plain = []
    for _ in range(options.rounds):
        plain.append(bench(options))
        for name, command in servers.items():
            samples[name].append(measure(command, options.clients))
    for name, runs in samples.items():
        print(
            name, *(f"{figure}: {statistics.median(run[figure] for run in runs):.2f}" for figure in runs[0]), sep="\n  "
        )
    print(f"squall bench\n  tokens/s: {statistics.median(plain):.2f}")


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(str(error))
