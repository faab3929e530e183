#!/usr/bin/env python3
"""Runs a transformers model in float32, and writes what it computes as .npy files named after Squall's tasks.

`squall diff MODEL --against FOLDER` then names the first task that departs. docs/debugging.md describes the map.
"""

import argparse
import json
import random
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import torch
import transformers

MAPS = Path(__file__).resolve().parent / "task_maps"
DEFAULT_TOKENS = 20
SOURCE = re.compile(
    r"(?P<module>[^/:]+)(/(?P<function>\w+))?(:(?P<part>input|output|without_bias|with_bias)(?P<index>\d*))?"
)


@dataclass(frozen=True)
class Source:
    """A tensor that goes into or comes out of a module, or a function that the module calls."""

    module: str
    function: str | None
    part: str
    index: int

    @classmethod
    def parse(cls, text: str) -> "Source":
        found = SOURCE.fullmatch(text)
        if not found or (found["function"] and "bias" in text.partition(":")[2]):
            raise SystemExit(f"'{text}' is not MODULE[/FUNCTION][:inputN|:outputN] or MODULE:with_bias|:without_bias")
        return cls(found["module"], found["function"], found["part"] or "output", int(found["index"] or 0))

    def problem(self, modules: dict[str, Any]) -> str | None:
        module = modules.get(self.module)
        if module is None:
            return f"the model has no module {self.module}"
        if self.function and not hasattr(sys.modules[type(module).__module__], self.function):
            return f"{type(module).__module__} has no function {self.function}"
        if self.part == "with_bias" and getattr(module, "bias", None) is None:
            return f"{self.module} has no bias"
        return None


def read_map(path: Path) -> Any:
    try:
        found = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise SystemExit(f"cannot read the map {path}: {error}") from None
    if not isinstance(found, dict) or not isinstance(found.get("tasks"), dict):
        raise SystemExit(f'{path} is not an object with "tasks"')
    return found


def shipped_map(model_type: str) -> Any:
    for found in map(read_map, sorted(MAPS.glob("*.json"))):
        if model_type in found["model_types"]:
            return found
    raise SystemExit(f"there is no map for {model_type}: write one like {MAPS / 'llama.json'}, and give it with --map")


def expand(tasks: dict[str, str | list[str]], modules: dict[str, Any], layers: int) -> dict[str, list[Source]]:
    """Puts each layer's number for *, and drops the tasks marked ? whose sources this model lacks."""
    expanded = {}
    for pattern, entry in tasks.items():
        texts = [entry] if isinstance(entry, str) else entry
        for layer in map(str, range(layers if "*" in pattern else 1)):
            sources = [Source.parse(text.replace("*", layer)) for text in texts]
            problem = next(filter(None, (source.problem(modules) for source in sources)), None)
            if not problem:
                expanded[pattern.removesuffix("?").replace("*", layer)] = sources
            elif not pattern.endswith("?"):
                raise SystemExit(f"task {pattern}: {problem}")
    return expanded


class Recorder:
    """Keeps the tensor of each source as a matrix with a row for each token."""

    def __init__(self, modules: dict[str, Any], sources: set[Source], tokens: int) -> None:
        self.sources, self.tokens = sources, tokens
        self.matrices: dict[Source, torch.Tensor] = {}
        self.running: list[str] = []
        for name in {source.module for source in sources}:
            self.watch_module(name, modules[name])
        for home, name in {(type(modules[s.module]).__module__, s.function) for s in sources if s.function}:
            setattr(sys.modules[home], name, self.watched_function(name, getattr(sys.modules[home], name)))

    def watch_module(self, name: str, module: Any) -> None:
        def leave(_: Any, positional: tuple[Any, ...], named: dict[str, Any], output: Any) -> None:
            self.running.pop()
            self.keep(name, None, (*positional, *named.values()), output, getattr(module, "bias", None))

        module.register_forward_pre_hook(lambda *_: self.running.append(name))
        module.register_forward_hook(leave, with_kwargs=True)

    def watched_function(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*positional: Any, **named: Any) -> Any:
            output = function(*positional, **named)
            for module in self.running:
                self.keep(module, name, (*positional, *named.values()), output, None)
            return output

        return call

    def keep(self, module: str, function: str | None, inputs: tuple[Any, ...], output: Any, bias: Any) -> None:
        for source in self.sources:
            if (source.module, source.function) != (module, function):
                continue
            values = inputs if source.part == "input" else output if isinstance(output, tuple) else (output,)
            if source.index >= len(values) or not isinstance(values[source.index], torch.Tensor):
                raise SystemExit(f"{source.part} {source.index} of {function or module} is not a tensor")
            tensor = values[source.index]
            if source.part == "without_bias" and bias is not None:
                tensor = tensor - bias
            self.matrices[source] = self.flatten(tensor, heads_first=function is not None)

    def flatten(self, tensor: torch.Tensor, heads_first: bool) -> torch.Tensor:
        """`heads_first` decides between [1, heads, tokens, size] and [1, tokens, heads, size] if the sizes do not."""
        if tensor.ndim == 4 and tensor.shape[2] == self.tokens and (heads_first or tensor.shape[1] != self.tokens):
            tensor = tensor.transpose(1, 2)
        return tensor.reshape(self.tokens, -1).clone()  # a later operation may work in place


def interleave(matrix: torch.Tensor, head_size: int) -> torch.Tensor:
    """Makes neighbours of the rope pairs that lie in the two halves of each head."""
    return matrix.reshape(len(matrix), -1, 2, head_size // 2).transpose(2, 3).reshape(matrix.shape)


def file_name(task: str) -> str:
    """Spells a name as `squall diff` does, so that it stays in the folder."""
    return re.sub(r"^\.|[/%\x00-\x1f\x7f]", lambda found: quote(found[0], safe="").replace(".", "%2E"), task) + ".npy"


def token_list(text: str) -> list[int]:
    return [int(word) for word in text.strip("[]").split(",")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a Hugging Face folder")
    parser.add_argument("folder", type=Path, help="where the files go")
    parser.add_argument("--map", type=Path, help="a JSON map (default: that of task_maps/ for the model's type)")
    parser.add_argument("--tokens", type=token_list, metavar="ID,...", help=f"default: {DEFAULT_TOKENS} random ones")
    arguments = parser.parse_args()

    config = transformers.AutoConfig.from_pretrained(arguments.model)
    task_map = read_map(arguments.map) if arguments.map else shipped_map(config.model_type)
    tokens = arguments.tokens or random.Random(0).choices(range(config.vocab_size), k=DEFAULT_TOKENS)
    if not all(0 <= token < config.vocab_size for token in tokens):
        raise SystemExit(f"a token is outside the vocabulary of {config.vocab_size}")

    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForCausalLM.from_pretrained(
        arguments.model, dtype=torch.float32, attn_implementation="eager"
    ).eval()
    modules = dict(model.named_modules(remove_duplicate=False))
    wanted = expand(task_map["tasks"], modules, config.num_hidden_layers)
    recorder = Recorder(modules, {source for sources in wanted.values() for source in sources}, len(tokens))
    with torch.inference_mode():
        model(torch.tensor([tokens]), use_cache=False)

    for task, sources in wanted.items():
        for source in sources:
            if source not in recorder.matrices:
                raise SystemExit(f"task {task}: {source.function or source.module} never ran")
    interleaved = task_map.get("interleaved", {})
    if config.model_type in interleaved.get("model_types", []):
        head_size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        for source, matrix in recorder.matrices.items():
            if (source.function or source.module).endswith(tuple(interleaved["sources"])):
                recorder.matrices[source] = interleave(matrix, head_size)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    np.save(arguments.folder / "tokens.npy", np.array(tokens, np.int32))
    for task, sources in wanted.items():
        np.save(arguments.folder / file_name(task), torch.cat([recorder.matrices[s] for s in sources], 1).numpy())
    print(f"wrote the results of {len(wanted)} tasks to {arguments.folder}", file=sys.stderr)


if __name__ == "__main__":
    main()
