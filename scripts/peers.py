"""Logits from llama.cpp and from transformers, for the scripts that check Squall against them.

torch and transformers take seconds to import, so only the functions that need them do.
"""

import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import gguf
import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent

Floats: TypeAlias = NDArray[np.float32]


def run(*command: object) -> str:
    """Returns a program's output. If it fails, the script ends with the last lines of its complaint."""
    words = [str(word) for word in command]
    result = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise SystemExit(f"{words[0]} failed:\n" + "\n".join(result.stderr.splitlines()[-20:]))
    return result.stdout


def nmse(expected: Floats, actual: Floats) -> float:
    return float(np.square(expected - actual).sum(dtype=np.float64) / np.square(expected).sum(dtype=np.float64))


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def is_quantized(path: Path) -> bool:
    return any(gguf.GGML_QUANT_SIZES[tensor.tensor_type][0] > 1 for tensor in gguf.GGUFReader(path).tensors)


@dataclass
class FloatModel:
    """A GGUF file with its weights dequantised by `gguf.quants`, to be changed and written again."""

    keys: dict[str, Any]
    key_types: dict[str, list[gguf.GGUFValueType]]
    tensors: dict[str, Floats]

    @classmethod
    def read(cls, path: Path) -> "FloatModel":
        reader = gguf.GGUFReader(path)
        fields = {name: field for name, field in reader.fields.items() if not name.startswith("GGUF.")}
        return cls(
            {name: field.contents() for name, field in fields.items()},
            {name: field.types for name, field in fields.items()},
            {tensor.name: gguf.quants.dequantize(tensor.data, tensor.tensor_type) for tensor in reader.tensors},
        )

    def write(self, path: Path) -> Path:
        writer = gguf.GGUFWriter(path, self.keys["general.architecture"])
        for name, value in self.keys.items():
            if name != "general.architecture":
                writer.add_key_value(name, value, *self.key_types[name])
        for name, values in self.tensors.items():
            writer.add_tensor(name, np.ascontiguousarray(values, "f2" if values.dtype == np.float16 else "f4"))
        finish(writer)
        return path


def llama_cpp_logits(programs: Path, model: Path, text: str, flags: Sequence[str] = ()) -> tuple[list[int], Floats]:
    """Returns the tokens of the text and their logits, with plain attention and a float32 cache.

    llama-results aborts unless the number of tokens and the size of the vocabulary are multiples of 4.
    """
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "results.gguf")
        exact = ["-fa", "off", "-ctk", "f32", "-ctv", "f32", "--no-escape", "-t", "1"]
        run(programs / "llama-results", "-m", model, "-p", text, "-o", output, "-c", 1024, *exact, *flags)
        results = {tensor.name: np.array(tensor.data) for tensor in gguf.GGUFReader(output).tensors}
    return results["tokens"].tolist(), results["logits"].reshape(len(results["tokens"]), -1)


def is_encoder(config: Any) -> bool:
    """A model that is saved without a head has only states to give."""
    return any(name.endswith("Model") and "LMHead" not in name for name in config.architectures or [])


def llama_cpp_states(programs: Path, model: Path, text: str) -> tuple[list[int], Floats]:
    """Returns the tokens of the text and their final states."""
    with tempfile.TemporaryDirectory() as folder:
        states = ["--embedding", "--pooling", "none", "--embd-normalize", "-1"]
        exact = ["-fa", "off", "-ctk", "f32", "-ctv", "f32", "-t", "1", "--save-logits", "--logits-output-dir", folder]
        run(programs / "llama-debug", "-m", model, "-p", text, "-c", 256, *states, *exact)
        tokens = np.fromfile(next(Path(folder).glob("*-tokens.bin")), np.int32).tolist()
        return tokens, np.fromfile(next(Path(folder).glob("*-embeddings.bin")), np.float32).reshape(len(tokens), -1)


def model_class(config: Any) -> Any:
    """Some models that also see are not among the causal language models."""
    import transformers

    if getattr(config, "is_encoder_decoder", False) and not is_encoder(config):
        return transformers.AutoModelForSeq2SeqLM
    if is_encoder(config):
        return transformers.AutoModelForTextEncoding if "t5" in config.model_type else transformers.AutoModel
    causal = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    return transformers.AutoModelForCausalLM if causal else transformers.AutoModelForImageTextToText


def load_transformers(folder: Path) -> Any:
    """Loads a Hugging Face folder in float32, and insists that the model and its weights fit each other."""
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    model, report = model_class(transformers.AutoConfig.from_pretrained(folder)).from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    if any(report.values()):
        raise SystemExit(f"transformers does not load {folder} as it is: {report}")
    return model.eval()


def transformers_logits(model: Any, tokens: Sequence[int]) -> Floats:
    """An encoder gives its final states, and an encoder-decoder has logits only from the first end token on."""
    import torch

    with torch.inference_mode():
        if is_encoder(model.config):
            return np.asarray(model(torch.tensor([tokens])).last_hidden_state[0])
        if not model.config.is_encoder_decoder:
            return np.asarray(model(torch.tensor([tokens])).logits[0])
        split = tokens.index(model.config.eos_token_id) + 1
        answer = torch.tensor([[model.config.decoder_start_token_id, *tokens[split:]]])
        return np.asarray(model(torch.tensor([tokens[:split]]), decoder_input_ids=answer).logits[0])
