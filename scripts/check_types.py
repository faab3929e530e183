#!/usr/bin/env python3
"""Checks every weight type in files that llama-quantize makes from a tiny model, and exits 1 if any is out of bounds.

Squall's logits for each file are compared with llama.cpp's for the same weights dequantised. A file named after a type
holds only that type. "every" holds them all, and the others are llama.cpp's mixes.
"""

import argparse
import random
import string
import struct
import sys
import tempfile
from pathlib import Path

import gguf
import numpy as np
import peers
from make_gguf_sample import QUANTIZED as TYPES

TOLERANCE, REFERENCE_TOLERANCE = 2e-3, 1e-4
TOKENS, BATCHES = 40, (1, 7, 40)
SETTINGS = """embedding_length=256 feed_forward_length=512 block_count=3 rope.dimension_count=32
attention.head_count=8 attention.head_count_kv=2 attention.key_length=32 attention.value_length=32"""
MIXES = ["Q4_K_M", "Q5_K_M", "Q3_K_M", "IQ3_M", "IQ2_M"]
FILES = [*TYPES, *MIXES, "every"]
DEVICES = ["reference", "cpu", "cpu --kernels cpu/portable", "opencl --kernels cpu", "opencl --kernels gpu"]


def matrices_of(path: Path) -> list[gguf.ReaderTensor]:
    return [tensor for tensor in gguf.GGUFReader(path).tensors if len(tensor.shape) == 2]


def write_importances(model: Path, path: Path) -> None:
    """The IQ types need an importance for each column. Any will do, so these are random."""
    matrices, numbers = matrices_of(model), np.random.default_rng(0)
    data = struct.pack("<i", len(matrices))
    for matrix in matrices:
        columns = int(matrix.shape[0])
        data += struct.pack("<i", len(matrix.name)) + matrix.name.encode() + struct.pack("<ii", 1, columns)
        data += numbers.uniform(0.5, 2, columns).astype("<f4").tobytes()
    path.write_bytes(data)


def quantize(options: argparse.Namespace, name: str, scratch: Path) -> Path:
    source, path = scratch / "f32.gguf", scratch / f"{name}.gguf"
    names = [] if name in MIXES else [matrix.name for matrix in matrices_of(source)]
    wanted = {tensor: TYPES[i % len(TYPES)] if name == "every" else name for i, tensor in enumerate(names)}
    special = {"token_embd.weight": "--token-embedding-type", "output.weight": "--output-tensor-type"}
    flags = ["--imatrix", str(scratch / "importances.dat")]
    for tensor, kind in wanted.items():
        flags += [special[tensor], kind] if tensor in special else ["--tensor-type", f"{tensor}={kind}"]
    peers.run(options.llama_cpp / "llama-quantize", *flags, source, path, name if name in MIXES else "Q8_0", 1)

    found = {matrix.name: matrix.tensor_type.name for matrix in matrices_of(path)}
    if (wanted and found != wanted) or (name == "every" and set(found.values()) != set(TYPES)):
        raise SystemExit(f"{name} does not hold the types that were asked for: {found}")
    return path


def check(options: argparse.Namespace, name: str, scratch: Path) -> bool:
    """Prints the worst error on each device, over decode, a few tokens and a prompt."""
    path, output = quantize(options, name, scratch), scratch / "logits.npy"
    floats = peers.FloatModel.read(path).write(scratch / "floats.gguf")
    # Each character is a token, after the start token and a space.
    text = "".join(random.Random(0).choices(string.ascii_letters, k=TOKENS - 2))
    tokens, expected = peers.llama_cpp_logits(options.llama_cpp, floats, text, ["-t", "1"])
    command = [options.squall, "logits", path, "--tokens", ",".join(map(str, tokens)), "-o", output, "-t", 1]
    cells, passed = [], True
    for device in options.device:
        errors = []
        for batch in BATCHES:
            peers.run(*command, "-b", batch, "--device", *device.split())
            errors.append(peers.nmse(expected, np.load(output)))
        within = np.max(errors) <= (REFERENCE_TOLERANCE if device == "reference" else TOLERANCE)
        cells.append(f"{np.max(errors):.1e}" + ("" if within else " FAILED"))
        passed &= bool(within)
    print(f"| {name} | " + " | ".join(cells) + " |", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", help=f"of {', '.join(FILES)} (default: all)")
    parser.add_argument("--llama-cpp", type=Path, required=True, help="the folder of llama.cpp's programs")
    parser.add_argument("--device", action="append", help=f"may repeat, and carry flags (default: {DEVICES})")
    parser.add_argument("--squall", type=Path, default=peers.ROOT / "build/squall")
    options = parser.parse_args()
    options.device = options.device or DEVICES
    if unknown := set(options.files) - set(FILES):
        parser.error(f"there is no file {min(unknown)}; choose from {', '.join(FILES)}")

    print("| file | " + " | ".join(options.device) + " |\n" + "|---" * (len(options.device) + 1) + "|")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        settings = [word for setting in SETTINGS.split() for word in ("--set", setting)]
        peers.run(options.squall, "synth", "llama", "-o", scratch / "f32.gguf", *settings)
        write_importances(scratch / "f32.gguf", scratch / "importances.dat")
        results = [check(options, name, scratch) for name in options.files or FILES]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
