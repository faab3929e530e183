#!/usr/bin/env python3
"""Writes tests/data/sample.gguf with the `gguf` package, for the tests of the codecs and of the GGUF reader.

The tensor "values" is the input. For each type T, the tensor "T" holds it encoded, and "T.decoded" holds that decoded.
The package cannot encode Q6_K, so those blocks are random bytes. So are those of every type in blocks.gguf.
"""

import re
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from numpy.typing import NDArray
from peers import finish

OUTPUT = Path(__file__).resolve().parent.parent / "tests/data/sample.gguf"
BLOCKS = OUTPUT.with_name("blocks.gguf")
QUANTIZED = re.findall(r"^  X\((\w+),", (OUTPUT.parents[2] / "base/formats.h").read_text(), re.MULTILINE)


def make_values(random: np.random.Generator) -> NDArray[np.float32]:
    """Returns [2, 256] values, whose first blocks of 32 each hold a case that is easy to get wrong."""
    blocks = random.standard_normal((16, 32)).astype(np.float32)
    blocks[0] = 0
    blocks[1] = [127, *np.arange(-15.5, 15)]  # ties in Q8_0
    blocks[2] = [8, -8, *np.arange(-7.5, 7.5, 0.5)]  # two extremes, and ties in Q4_0
    blocks[3] = 1 + np.arange(32) * 2.0**-11  # ties in F16
    blocks[4] = 1 + np.arange(32) * 2.0**-8  # ties in BF16
    blocks[5] *= 1e-5  # subnormal halves
    blocks[6] *= 1e5  # beyond the largest half
    return blocks.reshape(2, 256)


def encode(values: NDArray[np.float32], kind: Type, random: np.random.Generator) -> NDArray[np.uint8]:
    if kind != Type.Q6_K:
        return np.asarray(gguf.quants.quantize(values, kind)).view(np.uint8)
    blocks = random.integers(0, 256, (2, 210), dtype=np.uint8)
    blocks[:, 208:] = np.array([[0.0123], [-3.7]], np.float16).view(np.uint8)
    return blocks


def add_keys(writer: gguf.GGUFWriter) -> None:
    writer.add_custom_alignment(64)
    writer.add_uint8("u8", 255)
    writer.add_int8("i8", -128)
    writer.add_uint16("u16", 65535)
    writer.add_int16("i16", -32768)
    writer.add_uint32("u32", 2**32 - 1)
    writer.add_int32("i32", -(2**31))
    writer.add_uint64("u64", 2**63 - 1)
    writer.add_uint64("huge", 2**64 - 1)
    writer.add_int64("i64", -(2**63))
    writer.add_float32("f32", 1e-5)
    writer.add_float64("f64", 1 / 3)
    writer.add_bool("bool", True)
    writer.add_array("strings", ["café", "", 'a"\\\n\x1b\x00\x9b'])
    writer.add_array("reals", [0.5, -2.0, float("inf")])
    writer.add_array("types.names", [kind.name for kind in Type])
    writer.add_array("types.numbers", [kind.value for kind in Type])
    writer.add_array("types.block_sizes", [gguf.GGML_QUANT_SIZES[kind][0] for kind in Type])
    writer.add_array("types.block_bytes", [gguf.GGML_QUANT_SIZES[kind][1] for kind in Type])


def write_blocks(values: NDArray[np.float32], random: np.random.Generator) -> None:
    """Random bytes have scales of every sign and size. A NaN's bits are not defined, so such rows are drawn again."""
    writer = gguf.GGUFWriter(BLOCKS, "blocks")
    for kind in (Type[name] for name in QUANTIZED):
        rows: list[NDArray[np.uint8]] = []
        while len(rows) < 2:
            row = random.integers(0, 256, gguf.quant_shape_to_byte_shape((256,), kind), dtype=np.uint8)
            if kind == Type.MXFP4 and rows:
                row[:51:17] = 0, 1, 255  # the ends of its exponent
            if not np.isnan(gguf.quants.dequantize(row, kind)).any():
                rows.append(row)
        writer.add_tensor(kind.name, np.stack(rows), raw_dtype=kind)
        writer.add_tensor(f"{kind.name}.decoded", gguf.quants.dequantize(np.stack(rows), kind))
    writer.add_tensor("MXFP4.encoded", gguf.quants.quantize(values, Type.MXFP4), raw_dtype=Type.MXFP4)
    finish(writer)


def main() -> None:
    random = np.random.default_rng(1)
    values = make_values(random)
    writer = gguf.GGUFWriter(OUTPUT, "sample")
    add_keys(writer)
    writer.add_tensor("values", values)
    for kind in (Type.F16, Type.BF16, Type.Q8_0, Type.Q4_0, Type.Q6_K):
        with np.errstate(over="ignore"):
            blocks = encode(values, kind, random)
        writer.add_tensor(kind.name, blocks, raw_dtype=kind)
        writer.add_tensor(f"{kind.name}.decoded", gguf.quants.dequantize(blocks, kind))
    finish(writer)
    with np.errstate(over="ignore", invalid="ignore"):
        write_blocks(values, random)


if __name__ == "__main__":
    main()
