#!/usr/bin/env python3
"""Times tokenizing 1 MB against `tokenizers` on one thread, and 10 MB against 1 MB, in CPU seconds.

With no models it makes a small vocabulary of each kind. GGUF files have no counterpart in `tokenizers`.
Exits 1 if Squall is slower, or if ten times the text takes over twice as long for each byte.
"""

import argparse
import ctypes
import os
import random
import string
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "scripts"))
os.environ["TOKENIZERS_PARALLELISM"] = "false"

import check_tokenizers as check  # noqa: E402

MEGABYTE = 1_000_000
MOST_GROWTH = 20


def texts(ordinary: str) -> dict[str, str]:
    """Each is a megabyte."""
    repeated = ordinary.encode() * (MEGABYTE // len(ordinary) + 1)
    return {
        "ordinary": repeated[:MEGABYTE].decode(errors="ignore"),
        "one word": "".join(random.Random(1).choices(string.ascii_lowercase, k=MEGABYTE)),
        "one letter": "a" * MEGABYTE,
        "spaces": " " * MEGABYTE,
    }


def made_models(scratch: Path) -> Iterator[Path]:
    for recipe in check.recipes():
        if recipe.name in ("qwen2", "llama2", "bert", "unigram"):
            check.save(check.train(recipe, 4000), scratch / recipe.name)
            yield scratch / recipe.name
    for name, unigram in (("sentencepiece.gguf", False), ("t5.gguf", True)):
        check.convert_sentencepiece(check.train_sentencepiece(2000, unigram), scratch / name)
        yield scratch / name
    for name, write in (("rwkv.gguf", check.write_rwkv), ("plamo2.gguf", check.write_plamo2)):
        write(scratch / name, 20_000)
        yield scratch / name


def seconds(work: Callable[[], object], repetitions: int) -> float:
    """The least of several runs."""
    times = []
    for _ in range(repetitions):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def tokenize(squall: check.Squall, data: bytes) -> None:
    ids, count = ctypes.c_void_p(), ctypes.c_size_t()
    squall.call(
        "tokenize", squall.handle, data, ctypes.c_size_t(len(data)), None, ctypes.byref(ids), ctypes.byref(count)
    )
    squall.library.squall_free(ids)


def measure(library: ctypes.CDLL, model: Path, samples: dict[str, str], repetitions: int) -> bool:
    squall = check.Squall(library, model)
    reference = check.load_reference(model) if model.is_dir() else None
    passed = True
    for name, text in samples.items():
        small, large = (seconds(partial(tokenize, squall, text.encode() * n), repetitions) for n in (1, 10))
        passed &= large <= MOST_GROWTH * small
        peer = " | "
        if reference:  # by its quickest call, which keeps no offsets
            theirs = seconds(partial(reference.encode_batch_fast, [text]), repetitions)
            passed &= small <= theirs
            peer = f"{theirs:.3f} | {theirs / small:.1f}"
        print(f"| {model.name} | {name} | {small:.3f} | {peer} | {large:.2f} | {large / small:.1f} |", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="Hugging Face folders or GGUF files")
    parser.add_argument("--text", type=Path, help="ordinary text (default: the pages under docs/)")
    parser.add_argument("--repetitions", "-r", type=int, default=3)
    parser.add_argument("--library", type=Path, default=ROOT / "build/libsquall.so")
    arguments = parser.parse_args()
    files = [arguments.text] if arguments.text else sorted((ROOT / "docs").glob("*.md"))
    samples = texts("".join(file.read_text() for file in files))
    library = ctypes.CDLL(str(arguments.library))
    print("| model | text | 1 MB | tokenizers | times as fast | 10 MB | times as long |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        models = arguments.models or made_models(Path(scratch))
        results = [measure(library, model, samples, arguments.repetitions) for model in models]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
