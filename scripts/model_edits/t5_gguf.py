"""Has transformers read a T5 GGUF file itself, since llama.cpp's programs print no logits of an encoder-decoder."""

from pathlib import Path
from typing import Any

import transformers


def load(path: Path) -> Any:
    settings = {"feed_forward_proj": "gated-gelu", "is_gated_act": True, "dense_act_fn": "gelu_new"}
    config = transformers.AutoConfig.from_pretrained(path.parent, gguf_file=path.name)
    config.update(settings | {"tie_word_embeddings": False, "scale_decoder_outputs": False})
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(path.parent, gguf_file=path.name, config=config)
    model.set_input_embeddings(model.shared)
    return model.eval()
