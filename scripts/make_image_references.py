#!/usr/bin/env python3
"""Writes the logits of the lists "images" and "visual_experts" in tests/planners/cases/vision.json.

An image is made-up embeddings between two texts. tests/planners/vision_test.c makes the same.
Run make_references.py first, which writes the folders.
"""

import argparse
import json
import random
import tempfile
from pathlib import Path

import make_references
import numpy as np
import peers
from make_references import CASES, DATA
from peers import Floats

TOKENS, FIRST, GRID = 44, 10, (2, 3, 4)  # frames, rows and columns


def with_image(folder: Path) -> tuple[list[int], Floats]:
    import torch

    model = peers.load_transformers(folder)
    text, end = model.model.language_model, FIRST + int(np.prod(GRID))
    tokens = random.Random(0).choices(range(text.config.vocab_size), k=TOKENS)
    sets = 1 + len(getattr(model.config.vision_config, "deepstack_visual_indexes", []))
    rows, columns = np.ogrid[FIRST:end, : sets * text.config.hidden_size]
    first, *deeper = torch.tensor(0.3 * np.sin(rows * columns + columns), dtype=torch.float32).chunk(sets, 1)

    positions = np.tile(np.arange(TOKENS), (3, 1))
    positions[:, FIRST:end] = FIRST + np.indices(GRID).reshape(3, -1)
    positions[:, end:] += FIRST + max(GRID) - end
    is_image = torch.tensor([[FIRST <= i < end for i in range(TOKENS)]])
    extras = {"visual_pos_masks": is_image, "deepstack_visual_embeds": deeper} if deeper else {}
    with torch.inference_mode():
        embeddings = text.embed_tokens(torch.tensor([tokens]))
        embeddings[is_image] = first
        states = text(inputs_embeds=embeddings, position_ids=torch.tensor(positions[:, None]), **extras)
        return tokens, np.asarray(model.lm_head(states.last_hidden_state)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llama-cpp", type=Path, required=True, help="the folder of llama.cpp's programs")
    parser.add_argument("--squall", type=Path, default=peers.ROOT / "build/squall")
    options = parser.parse_args()

    family = json.loads((CASES / "vision.json").read_text())
    for case in family["images"]:
        make_references.store(case["name"], *with_image(DATA / case["folder"]))
    with tempfile.TemporaryDirectory() as scratch:
        for case in family["visual_experts"]:
            make_references.store(case["name"], *make_references.from_llama_cpp(case, Path(scratch), options))


if __name__ == "__main__":
    main()
