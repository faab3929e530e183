#!/usr/bin/env python3
"""Writes a first corpus for each fuzzing target, from the tests' data and from `squall synth`."""

import argparse
import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TESTS = ROOT / "tests"
SEPARATOR = b"\n--next--\n"
SMALL = ["block_count=2", "embedding_length=32", "feed_forward_length=32", "attention.head_count=2"]


def joined(folder: Path, *names: str) -> bytes:
    return SEPARATOR.join((folder / name).read_bytes() if (folder / name).exists() else b"" for name in names)


def folders(parent: Path, first: str, second: str) -> dict[str, bytes]:
    return {path.parent.name: joined(path.parent, first, second) for path in parent.glob(f"*/{first}")}


def files(parent: Path, pattern: str) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in parent.glob(pattern)}


def models(squall: Path, scratch: Path) -> dict[str, bytes]:
    """An architecture that does not take the small sizes keeps its own."""
    found = {}
    for row in json.loads(subprocess.check_output([squall, "planners", "--json"])):
        for settings in (SMALL, []):
            flags = [word for setting in settings for word in ("--set", setting)]
            command = [str(squall), "synth", row["architecture"], "-o", str(scratch), "--type", "q4_0", *flags]
            if subprocess.run(command, capture_output=True).returncode == 0:
                found[row["architecture"]] = scratch.read_bytes()
                break
    scratch.unlink()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--squall", type=Path, default=ROOT / "build/squall")
    options = parser.parse_args()
    options.corpus.mkdir(parents=True)
    tokenizers, adapters = TESTS / "models/tokenizer/data", TESTS / "planners/data/adapters"
    snippets = json.loads((TESTS / "models/jinja/snippets.json").read_text())["snippets"]
    seeds = {
        "gguf": models(options.squall, options.corpus / "scratch.gguf") | files(tokenizers, "*.gguf"),
        "folder": folders(TESTS / "planners/data", "config.json", "model.safetensors"),
        "tokenizer": folders(tokenizers, "tokenizer.json", "tokenizer_config.json"),
        "jinja": {f"{topic}{i}": case[0].encode() for topic in snippets for i, case in enumerate(snippets[topic])},
        "graph": files(TESTS / "taskgraph/data", "*.json"),
        "state": files(TESTS / "engine/data", "*.state"),
        "adapter": folders(adapters, "adapter_config.json", "adapter_model.safetensors") | files(adapters, "*.gguf"),
    }
    for target, inputs in seeds.items():
        (options.corpus / target).mkdir()
        for name, contents in inputs.items():
            (options.corpus / target / name).write_bytes(contents)


if __name__ == "__main__":
    main()
