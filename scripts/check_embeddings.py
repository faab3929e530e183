#!/usr/bin/env python3
"""Checks real embedding and reranking models against sentence-transformers, and exits 1 if any is out of bounds.

Each folder runs on 1, 2 and 500 passages of a text. Among the 500 are an empty one and one that must be truncated.
"""

import argparse
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import peers
import sentence_transformers
import torch
from peers import Floats

LEAST_COSINE, SCORE_TOLERANCE = 0.9999, 0.01
QUERY = "May I sell copies of the program?"


def passages(text: str, count: int) -> list[str]:
    words, numbers = text.split(), random.Random(count)
    lengths = [numbers.randint(1, 40) for _ in range(count)]
    if count > 2:
        lengths[1], lengths[-2] = 0, 700
    starts = [numbers.randrange(max(len(words) - length, 1)) for length in lengths]
    return [" ".join(words[start : start + length]) for start, length in zip(starts, lengths, strict=True)]


def squall(options: argparse.Namespace, lines: list[str], *words: object) -> Floats:
    with tempfile.TemporaryDirectory() as scratch:
        source, result = Path(scratch, "lines.txt"), Path(scratch, "result.npy")
        source.write_text("".join(f"{line}\n" for line in lines))
        peers.run(options.squall, *words, "-f", source, "-o", result, "--truncate")
        return np.asarray(np.load(result))


def check_reranker(options: argparse.Namespace, folder: Path) -> Iterator[tuple[str, bool]]:
    model = sentence_transformers.CrossEncoder(str(folder), device="cpu", activation_fn=torch.nn.Identity())
    for count in options.counts:
        lines = passages(options.text.read_text(), count)
        expected = model.predict([(QUERY, line) for line in lines], batch_size=8)
        for device in options.device:
            actual = squall(options, lines, "rerank", folder, "-q", QUERY, "--device", *device.split())
            error = float(np.abs(actual[:, 0] - expected).max())
            yield f"{count} documents, {device}: scores within {error:.1e}", error <= SCORE_TOLERANCE


def check_embedder(options: argparse.Namespace, folder: Path) -> Iterator[tuple[str, bool]]:
    model = sentence_transformers.SentenceTransformer(str(folder), device="cpu")
    plain = [] if (folder / "modules.json").exists() else ["--normalize", "off", "-c", model.max_seq_length]
    for count in options.counts:
        lines = passages(options.text.read_text(), count)
        expected = np.asarray(model.encode(lines, batch_size=8))
        for device in options.device:
            actual = squall(options, lines, "embed", folder, *plain, "--device", *device.split())
            a, b = expected.astype(np.float64), actual.astype(np.float64)
            cosine = ((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).min()
            error = peers.nmse(expected, actual)
            figures = f"least cosine {cosine:.8f}, NMSE {error:.1e}"
            yield f"{count} inputs, {device}: {figures}", cosine >= LEAST_COSINE and error <= 1e-4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a thousand words of prose, or more")
    parser.add_argument("folders", type=Path, nargs="+", help="Hugging Face folders")
    parser.add_argument("--device", action="append", help="may repeat, and carry flags (default: cpu, opencl)")
    parser.add_argument("--counts", type=int, nargs="+", default=[1, 2, 500], help="how many passages")
    parser.add_argument("--squall", type=Path, default=peers.ROOT / "build/squall")
    options = parser.parse_args()
    options.device = options.device or ["cpu", "opencl"]
    failed = False
    for folder in options.folders:
        print(folder)
        classes = json.loads((folder / "config.json").read_text()).get("architectures", [])
        ranks = any(name.endswith("ForSequenceClassification") for name in classes)
        for line, passed in (check_reranker if ranks else check_embedder)(options, folder):
            print(f"{'ok' if passed else 'FAILED':8}{line}", flush=True)
            failed |= not passed
    sys.exit(failed)


if __name__ == "__main__":
    main()
