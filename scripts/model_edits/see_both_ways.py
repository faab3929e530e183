"""Loads a Dream folder as transformers' Qwen2 without its causal mask. Dream's own code is not part of transformers."""

import json
from pathlib import Path
from typing import Any

import peers


def load(folder: Path) -> Any:
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "qwen2", "is_causal": False}))
    return peers.load_transformers(folder)
