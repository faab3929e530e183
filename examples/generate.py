#!/usr/bin/env python3
"""Continues a text through libsquall, with ctypes alone: generate.py LIBRARY MODEL TEXT

A binding may declare only the first fields of a struct of options, since each carries its size.
"""

import ctypes
import sys
from ctypes import POINTER, byref, c_bool, c_char_p, c_int32, c_size_t, c_void_p

STEPS = 32


class ContextOptions(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("context_size", c_int32), ("batch_size", c_int32))


class Batch(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("count", c_size_t), ("tokens", POINTER(c_int32)), ("sequence", c_void_p))


def main(library: str, path: str, text: str) -> None:
    squall = ctypes.CDLL(library)
    squall.squall_status_message.restype = c_char_p
    squall.squall_token_is_end.restype = c_bool

    def call(name: str, *arguments: object) -> None:
        function = getattr(squall, f"squall_{name}")
        function.restype = c_void_p
        if status := function(*arguments):
            sys.exit(squall.squall_status_message(c_void_p(status)).decode())

    model, tokenizer, detokenizer, device, context, sequence = (c_void_p() for _ in range(6))
    prompt, count, token, piece, size = POINTER(c_int32)(), c_size_t(), c_int32(), c_void_p(), c_size_t()
    call("model_open", path.encode(), None, byref(model))
    call("tokenizer_create", model, byref(tokenizer))
    call("detokenizer_create", tokenizer, None, byref(detokenizer))
    call("tokenize", tokenizer, text.encode(), c_size_t(len(text.encode())), None, byref(prompt), byref(count))
    call("device_open", None, byref(device))
    options = ContextOptions(ctypes.sizeof(ContextOptions), count.value + STEPS)
    call("context_create", model, device, byref(options), byref(context))
    call("sequence_create", context, byref(sequence))

    batch = Batch(ctypes.sizeof(Batch), count.value, prompt, sequence)
    for _ in range(STEPS):
        call("context_run", context, byref(batch))
        call("context_best_token", context, c_size_t(0), byref(token))
        if squall.squall_token_is_end(tokenizer, token):
            break
        call("detokenizer_push", detokenizer, token, byref(piece), byref(size))
        print(ctypes.string_at(piece, size.value).decode(), end="", flush=True)
        batch.count, batch.tokens = 1, ctypes.pointer(token)
    print()


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
