#!/usr/bin/env python3
"""Writes a Hugging Face folder as float32 GGUF with the `gguf` package, as input for llama-quantize and check_model.py.

It takes what SmolLM2 is: a Llama with a byte-level BPE tokenizer and no rope scaling.
"""

import argparse
from pathlib import Path
from typing import Any

import gguf
import peers
import transformers
from peers import Floats


def add_hyperparameters(writer: gguf.GGUFWriter, config: Any) -> None:
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(config.head_dim)
    writer.add_value_length(config.head_dim)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path, pre_tokenizer: str) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids, added = range(len(tokenizer)), tokenizer.added_tokens_decoder
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(tokenizer.convert_ids_to_tokens(ids))
    writer.add_token_types([gguf.TokenType.CONTROL if token in added else gguf.TokenType.NORMAL for token in ids])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def interleave_halves(values: Floats, head_size: int) -> Floats:
    """Moves the two rows of each rope pair, half a head apart in transformers, next to each other."""
    return values.reshape(-1, 2, head_size // 2, *values.shape[1:]).swapaxes(1, 2).reshape(values.shape)


def add_tensors(writer: gguf.GGUFWriter, model: Any) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        values = parameter.detach().numpy()
        if ".q_proj." in name or ".k_proj." in name:
            values = interleave_halves(values, model.config.head_dim)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")), values)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--pre-tokenizer", default="smollm", help="llama.cpp's name for it (default: smollm)")
    options = parser.parse_args()

    model = peers.load_transformers(options.folder)
    if model.config.model_type != "llama" or model.config.rope_parameters["rope_type"] != "default":
        raise SystemExit(f"{options.folder} is not a Llama without rope scaling")
    writer = gguf.GGUFWriter(options.output, "llama")
    add_hyperparameters(writer, model.config)
    add_tokenizer(writer, options.folder, options.pre_tokenizer)
    add_tensors(writer, model)
    peers.finish(writer)


if __name__ == "__main__":
    main()
