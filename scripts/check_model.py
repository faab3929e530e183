#!/usr/bin/env python3
"""Checks a real model on Squall's devices against another implementation, and exits 1 if anything is out of bounds.

A Hugging Face folder is compared with transformers in float32: tokens, logits, the greedy answer, and perplexity.
A GGUF file is compared with llama.cpp on the same weights dequantised: logits.
"""

import argparse
import json
import math
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import peers
import torch
import transformers
from peers import Floats

FLOAT_TOLERANCE, QUANTIZED_TOLERANCE, PERPLEXITY_TOLERANCE = 1e-4, 2e-3, 0.01
QUESTION, ANSWER_TOKENS = "What is the capital of France?", 48
ODD_BATCH = 7
WINDOW = 512


class Result(NamedTuple):
    what: str
    figure: str
    passed: bool | None = None  # None for a figure that is only for comparison


def squall(options: argparse.Namespace, command: str, *flags: object) -> str:
    return peers.run(options.squall, command, options.model, *flags)


def squall_logits(options: argparse.Namespace, tokens: list[int], *flags: object) -> Floats:
    output = options.scratch / "logits.npy"
    squall(options, "logits", "--tokens", ",".join(map(str, tokens)), "-o", output, *flags)
    return np.asarray(np.load(output))


def check_logits(
    options: argparse.Namespace, tokens: list[int], expected: Floats, tolerance: float, also: Floats | None = None
) -> Iterator[Result]:
    """`also` is llama.cpp's result on quantised weights, from which the distance is shown but not judged."""
    for device in options.device:
        for batch in (1, ODD_BATCH, len(tokens)):
            first = len(tokens) - len(expected)
            actual = squall_logits(options, tokens, "--device", *device.split(), "-b", batch, "--from", first)
            error = peers.nmse(expected, actual)
            aside = "" if also is None else f" ({peers.nmse(also, actual):.1e} from llama.cpp on the file itself)"
            yield Result(f"logits, {device}, -b {batch}", f"NMSE {error:.1e}{aside}", error <= tolerance)


def check_answer(options: argparse.Namespace, model: Any, tokenizer: Any) -> Iterator[Result]:
    prompt = tokenizer.apply_chat_template(
        [{"role": "user", "content": QUESTION}], add_generation_prompt=True, return_tensors="pt", return_dict=True
    )
    tokens = model.generate(**prompt, max_new_tokens=ANSWER_TOKENS, do_sample=False, repetition_penalty=1.0)
    expected = tokenizer.decode(tokens[0, prompt["input_ids"].shape[1] :], skip_special_tokens=True).strip()
    yield Result("answer, transformers", repr(expected))
    for device in options.device:
        actual = squall(options, "run", "-p", QUESTION, "--temp", 0, "-n", ANSWER_TOKENS, "--device", *device.split())
        yield Result(f"answer, {device}", repr(actual.strip()), actual.strip() == expected)


def perplexity(model: Any, tokens: list[int], start: list[int], windows: int) -> float:
    """llama-perplexity's method: each window begins with the start token, if any, and its second half is scored."""
    losses = []
    for index in range(windows):
        window = start + tokens[index * WINDOW + len(start) : (index + 1) * WINDOW]
        logits = torch.from_numpy(peers.transformers_logits(model, window)[WINDOW // 2 : -1])
        losses.append(torch.nn.functional.cross_entropy(logits, torch.tensor(window[WINDOW // 2 + 1 :])).item())
    return math.exp(sum(losses) / windows)


def check_perplexity(options: argparse.Namespace, model: Any, tokenizer: Any, tokens: list[int]) -> Iterator[Result]:
    windows = min(options.chunks, len(tokens) // WINDOW)
    expected = perplexity(model, tokens, tokenizer.encode("")[:1], windows)
    yield Result("perplexity, transformers", f"{expected:.4f} over {windows} windows of {WINDOW} tokens")
    flags = ["-f", options.text, "-c", WINDOW, "--chunks", windows, "--json"]
    for device in options.device:
        actual = json.loads(squall(options, "perplexity", *flags, "--device", *device.split()))["perplexity"]
        change = actual / expected - 1
        yield Result(f"perplexity, {device}", f"{actual:.4f} ({change:+.3%})", abs(change) <= PERPLEXITY_TOLERANCE)


def check_encoder_decoder(
    options: argparse.Namespace, model: Any, tokenizer: Any, tokens: list[int]
) -> Iterator[Result]:
    """The source is longer than the distances that T5 tells apart."""
    both = [*tokens[: 3 * options.tokens], model.config.eos_token_id, *tokens[: options.tokens]]
    yield from check_logits(options, both, peers.transformers_logits(model, both), FLOAT_TOLERANCE)
    question = f"translate English to German: {QUESTION}"
    answer = model.generate(tokenizer.encode(question, return_tensors="pt"), max_new_tokens=ANSWER_TOKENS, num_beams=1)
    expected = tokenizer.decode(answer[0], skip_special_tokens=True).strip()
    for device in options.device:
        actual = squall(options, "run", "-p", question, "--temp", 0, "-n", ANSWER_TOKENS, "--device", *device.split())
        yield Result(f"answer, {device}", repr(actual.strip()), actual.strip() == expected)


def check_folder(options: argparse.Namespace) -> Iterator[Result]:
    model = peers.load_transformers(options.model)
    # This class follows tokenizer.json. AutoTokenizer may rebuild it, and then loses SmolLM2's splitting of digits.
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(options.model)
    tokens = tokenizer.encode(options.text.read_text(), split_special_tokens=True)
    if len(tokens) < WINDOW:
        raise SystemExit(f"{options.text} has {len(tokens)} tokens, and perplexity needs {WINDOW}")
    ours = json.loads(squall(options, "tokenize", "--no-parse-special", "-f", options.text))
    yield Result("tokens", f"{len(ours)}, and transformers has {len(tokens)}", ours == tokens)
    if model.config.is_encoder_decoder:
        yield from check_encoder_decoder(options, model, tokenizer, tokens)
        return
    prompt = tokens[: options.tokens]
    yield from check_logits(options, prompt, peers.transformers_logits(model, prompt), FLOAT_TOLERANCE)
    if tokenizer.chat_template:
        yield from check_answer(options, model, tokenizer)
    yield from check_perplexity(options, model, tokenizer, tokens)


def opening(options: argparse.Namespace) -> str:
    """Returns a start of the text with at least the tokens asked for, and a multiple of 4, as llama-results needs."""
    text, size = options.text.read_text(), options.tokens
    while size <= len(text):
        count = len(json.loads(squall(options, "tokenize", "--no-parse-special", "-p", text[:size])))
        if count >= options.tokens and count % 4 == 0:
            return str(text[:size])
        size += max(options.tokens - count, 1)
    raise SystemExit(f"{options.text} has fewer than {options.tokens} tokens")


def check_gguf(options: argparse.Namespace) -> Iterator[Result]:
    if not options.llama_cpp:
        raise SystemExit("a GGUF file needs --llama-cpp")
    text = opening(options)
    floats = peers.FloatModel.read(options.model).write(options.scratch / "floats.gguf")
    tokens, expected = peers.llama_cpp_logits(options.llama_cpp, floats, text)
    # From 32 tokens a step, llama.cpp may dequantise for BLAS, and so bypass its own integer kernels.
    _, theirs = peers.llama_cpp_logits(options.llama_cpp, options.model, text, ["-ub", "16"])
    yield Result("logits, llama.cpp on the file itself", f"NMSE {peers.nmse(expected, theirs):.1e}")
    if peers.is_quantized(options.model):
        yield from check_logits(options, tokens, expected, QUANTIZED_TOLERANCE, theirs)
    else:
        yield from check_logits(options, tokens, expected, FLOAT_TOLERANCE)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="a Hugging Face folder or a GGUF file")
    parser.add_argument("text", type=Path, help="a few thousand tokens of prose")
    parser.add_argument(
        "--device", action="append", help="may repeat, and carry flags: 'opencl --kernels gpu' (default: cpu, opencl)"
    )
    parser.add_argument("--tokens", type=int, default=100, help="how many tokens' logits to compare (default: 100)")
    parser.add_argument("--chunks", type=int, default=8, help="the most windows of perplexity (default: 8)")
    parser.add_argument("--llama-cpp", type=Path, help="the folder of llama.cpp's programs")
    parser.add_argument("--squall", type=Path, default=peers.ROOT / "build/squall")
    options = parser.parse_args()
    options.device = options.device or ["cpu", "opencl"]
    return options


def main() -> None:
    options, failures = parse_options(), 0
    with tempfile.TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        for result in check_folder(options) if options.model.is_dir() else check_gguf(options):
            verdict = {True: "ok", False: "FAILED", None: ""}[result.passed]
            print(f"{verdict:8}{result.what:44}{result.figure}", flush=True)
            failures += result.passed is False
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
