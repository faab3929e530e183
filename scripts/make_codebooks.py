#!/usr/bin/env python3
"""Writes base/codebooks.h from the values in the `gguf` package."""

from pathlib import Path

from gguf import quants

OUTPUT = Path(__file__).resolve().parent.parent / "base/codebooks.h"
CODEBOOKS = {
    "iq3_s": quants.IQ3_S,
    "iq3_xxs": quants.IQ3_XXS,
    "iq2_s": quants.IQ2_S,
    "iq2_xs": quants.IQ2_XS,
    "iq2_xxs": quants.IQ2_XXS,
    "iq1": quants.IQ1_S,
}
PER_LINE = 9

HEAD = """\
// The codebooks of the IQ types, which are part of their format. The values are by the ggml authors (MIT licence), and
// scripts/make_codebooks.py takes them from the `gguf` package. The host and the kernels both include this.
//
// An entry has weight i in the low nibble of byte i and, if there are eight, weight i + 4 in the high one. A nibble is
// the weight's place among the type's magnitudes, which blocks.h lists.
#ifndef SQ_BASE_CODEBOOKS_H
#define SQ_BASE_CODEBOOKS_H

#ifdef __OPENCL_VERSION__
#define SQ_CODEBOOK static constant int
#else
#define SQ_CODEBOOK static const int
#endif

// clang-format off
"""


def main() -> None:
    text = HEAD
    for name, kind in CODEBOOKS.items():
        kind.init_grid()
        assert kind.grid is not None and kind.grid_map is not None
        entries = [
            sum(kind.grid_map.index(int(weight)) << (i % 4 * 8 + i // 4 * 4) for i, weight in enumerate(weights))
            for weights in kind.grid[0, 0]
        ]
        text += f"SQ_CODEBOOK sq_{name}[{len(entries)}] = {{\n"
        for first in range(0, len(entries), PER_LINE):
            text += "  " + " ".join(f"0x{entry:08x}," for entry in entries[first : first + PER_LINE]) + "\n"
        text += "};\n\n"
    OUTPUT.write_text(text + "// clang-format on\n\n#endif\n")


if __name__ == "__main__":
    main()
