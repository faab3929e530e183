#!/usr/bin/env python3
"""Writes tests/planners/data/diffusion.json: greedy answers of the case folder-dream under each way of unmasking.

The logits are transformers'. The loop follows the papers of Dream and LLaDA, a whole tensor at a time.
Run make_references.py first, which writes the folder.
"""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import peers
from make_references import DATA, Json
from model_edits import see_both_ways

MASK, PROMPT, LENGTH = 99, [17, 80, 5, 42, 42, 63, 8], 24
RUNS: list[Json] = [
    {"unmasking": "confidence", "steps": 24},
    {"unmasking": "confidence", "steps": 7, "last_time": 0.2},
    {"unmasking": "margin", "steps": 10},
    {"unmasking": "entropy", "steps": 10},
    {"unmasking": "confidence", "steps": 9, "block_length": 8},
    {"unmasking": "confidence", "steps": 12, "block_length": 12, "guidance": 1.5},
]


def probabilities(model: Any, tokens: Any, guidance: float) -> Any:
    logits = peers.transformers_logits(model, tokens.tolist()).astype(np.float64)
    if guidance:
        unprompted = peers.transformers_logits(model, [MASK] * len(PROMPT) + tokens[len(PROMPT) :].tolist())
        logits = unprompted + (guidance + 1) * (logits - unprompted)
    weights = np.exp(np.roll(logits - logits.max(1, keepdims=True), 1, 0))
    return weights / weights.sum(1, keepdims=True)


def answer(model: Any, run: Json) -> list[int]:
    tokens = np.array(PROMPT + [MASK] * LENGTH)
    size = run.get("block_length", LENGTH)
    steps = run["steps"] * size // LENGTH
    times = np.linspace(1, run.get("last_time", 1e-3), steps + 1)
    for end in range(len(PROMPT) + size, len(tokens) + 1, size):
        for step in range(steps):
            masks = np.flatnonzero(tokens[:end] == MASK)
            if "block_length" in run:
                count = size // steps + (step < size % steps)
            else:
                count = int(len(masks) * (1 - times[step + 1] / times[step])) if step < steps - 1 else len(masks)
            p = probabilities(model, tokens, run.get("guidance", 0))[masks]
            ranked = np.sort(p)
            scores = {
                "confidence": p[:, :MASK].max(1),
                "margin": ranked[:, -1] - ranked[:, -2],
                "entropy": (p * np.log(p)).sum(1),
            }[run["unmasking"]]
            chosen = np.argsort(-scores)[:count]
            tokens[masks[chosen]] = p[chosen, :MASK].argmax(1)
    return tokens[len(PROMPT) :].tolist()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        model = see_both_ways.load(Path(shutil.copytree(DATA / "dream", Path(scratch, "dream"))))
        lines = [json.dumps(run | {"answer": answer(model, run)}) for run in RUNS]
    (DATA / "diffusion.json").write_text(f'{{"prompt": {PROMPT}, "runs": [\n' + ",\n".join(lines) + "\n]}\n")


if __name__ == "__main__":
    main()
