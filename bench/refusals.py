#!/usr/bin/env python3
"""Gives the program inputs past the limits of docs/limits.md, within 4 GiB of address space, and times the refusal.

    bench/refusals.py [--squall PROGRAM] [PATTERN]

It exits 1 unless each input gets an ordinary error that names its limit. The times are printed, and not judged.
"""

import argparse
import json
import re
import resource
import shutil
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ADDRESS_SPACE = 4 << 30
MIB = 1 << 20
U32, STRING, ARRAY = 4, 8, 9
RUN = ["run", "--device", "cpu", "-t", "1", "-p", "Hi"]

Case = tuple[str, list[str], str]  # a name, the arguments, and words of the message


def text(value: bytes) -> bytes:
    return struct.pack("<Q", len(value)) + value


def array(name: str, kind: int, count: int) -> bytes:
    return text(name.encode()) + struct.pack("<IIQ", ARRAY, kind, count)


def word(name: str, value: str) -> bytes:
    return text(name.encode()) + struct.pack("<I", STRING) + text(value.encode())


def write(name: str, *parts: bytes | str | int) -> str:
    """A number stands for so many zeros, which take no room on the disk."""
    Path(name).parent.mkdir(exist_ok=True)
    with open(name, "wb") as file:
        for part in parts:
            if isinstance(part, int):
                file.truncate(file.seek(part, 1))
            else:
                file.write(part.encode() if isinstance(part, str) else part)
    return name


def gguf(tensors: int, keys: int, *parts: bytes | int) -> list[str]:
    return [*RUN, write("bad.gguf", b"GGUF", struct.pack("<IQQ", 3, tensors, keys), *parts)]


def folder(name: str, *parts: bytes | str | int) -> list[str]:
    shutil.rmtree("folder", ignore_errors=True)
    shutil.copytree(ROOT / "tests/planners/data/llama", "folder")
    write("folder/tokenizer.json", '{"model": {"type": "BPE", "vocab": {"H": 0}, "merges": []}}')
    write(f"folder/{name}", *parts)
    return [*RUN, "folder"]


def config(**changes: object) -> list[str]:
    usual = json.loads((ROOT / "tests/planners/data/llama/config.json").read_text())
    return folder("config.json", json.dumps(usual | changes))


def synth(architecture: str, setting: str) -> list[str]:
    return ["synth", architecture, "-o", "x.gguf", "--set", setting]


def files() -> Iterator[Case]:
    yield "GGUF keys", gguf(0, 65537, MIB), "limit of 65536"
    yield "GGUF tensors", gguf(MIB + 1, 0, 32 * MIB), "limit of 1048576"
    half = 1 << 23
    strings = [part for name in "abc" for part in (array(name, STRING, half), 8 * half)]
    yield "GGUF values", gguf(0, 3, *strings), "limit of 16777216"
    yield "GGUF name", gguf(0, 1, struct.pack("<Q", 1 << 30), 1 << 31), "longer than 1024"
    yield "GGUF axes", gguf(1, 0, text(b"t"), struct.pack("<I", 5), 99), "5 dimensions"
    for shape in ([1 << 25, 1 << 24, 1], [1 << 48, 1 << 48, 0]):
        yield f"tensor of {shape}", gguf(1, 0, text(b"t"), struct.pack("<I3QIQ", 3, *shape, 0, 0)), "limit of 2^48"
    parts = text(b"split.count") + struct.pack("<II", U32, 100000)
    yield "GGUF parts", gguf(0, 1, parts), "100000"
    yield "safetensors header", folder("model.safetensors", struct.pack("<Q", 1 << 30), "{", 1 << 30), "limit of 32 MiB"
    yield "JSON size", folder("config.json", "{", 1 << 30), "limit of 32 MiB"
    yield "JSON values", folder("config.json", '{"a": [', "{}," * (10 * MIB), "{}]}"), "limit of 1048576"
    yield "JSON nesting", folder("config.json", " " * (30 * MIB), "[" * 1025), "limit of 1024"
    yield "flat configuration", config(**{"k" * 1000: [[]] * 500000}), "limit of 64 MiB"
    yield "text from a device", ["tokenize", "tiny.gguf", "-f", "/dev/zero"], "limit of 256 MiB"
    header = "{'descr': '<f4', 'fortran_order': False, 'shape': (1,1,1,1,1,1,1,1,1)}"
    write("dump/tokens.npy", b"\x93NUMPY\1\0", struct.pack("<H", len(header)), header, 4)
    yield ".npy axes", ["diff", "tiny.gguf", "--device", "cpu", "--against", "dump"], "over 8 axes"


def models() -> Iterator[Case]:
    yield "a size", config(hidden_size=(1 << 24) + 1), "16777216"
    yield "layers that the file lacks", config(num_hidden_layers=1 << 24), "is missing"
    yield "a head", synth("llama", "attention.key_length=2048"), "1024"
    yield "experts", synth("qwen3moe", "expert_count=1025"), "1024"
    yield "context", [*RUN, "tiny.gguf", "-c", str((1 << 24) + 1)], "16777216"
    yield "tokenizer.json", folder("tokenizer.json", "{", 1 << 30), "limit of 256 MiB"
    count = (1 << 22) + 1
    tokens = word("tokenizer.ggml.model", "llama"), array("tokenizer.ggml.tokens", STRING, count), 8 * count
    yield "GGUF tokens", ["tokenize", "-p", "a", gguf(0, 2, *tokens)[-1]], "0 to 4194303"
    pieces = '{"model": {"type": "Unigram", "vocab": [', '["a",0],' * count, '["b",0]]}}'
    yield "tokens of a folder", folder("tokenizer.json", *pieces), "0 to 4194303"
    model = {"type": "BPE", "vocab": {"H": 0}, "merges": []}
    steps = {"type": "Sequence", "normalizers": [{"type": "NFC"}] * 33}
    yield "a tokenizer's steps", folder("tokenizer.json", json.dumps({"model": model, "normalizer": steps})), "32 steps"
    split = {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "(?:.?){1,20}.{20}[12]|."}}
    slow = folder("tokenizer.json", json.dumps({"model": model, "pre_tokenizer": split}))[-1]
    yield "a tokenizer's pattern", ["tokenize", slow, "-p", "H" * 3000], "match limit"
    yield "chosen experts", [*synth("qwen3moe", "expert_count=128"), "--set", "expert_used_count=65"], "64"
    yield (
        "adapters",
        [*RUN, "tiny.gguf", *["--lora", str(ROOT / "tests/planners/data/adapters/llama.gguf")] * 257],
        "256",
    )
    yield "devices", [*RUN, "tiny.gguf", "--device", ",".join(["cpu"] * 17)], "16"
    yield "threads", [*RUN, "tiny.gguf", "-t", "1025"], "1024"


def languages() -> Iterator[Case]:
    def template(source: str) -> list[str]:
        return ["template", "--chat-template-file", write("t.jinja", source), "--request", write("r.json", "{}")]

    def grammar(flag: str, source: str) -> list[str]:
        return [*RUN, "tiny.gguf", flag, write("grammar", source)]

    endless = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    yield "a template's nesting", template("{{" + "(" * 9999 + "1" + ")" * 9999 + "}}"), "nest"
    yield "a template's work", template(endless), "too many steps"
    yield "a template's source", template("{{1}}" * (40 * MIB)), "too many steps"
    yield "a template's string", template("{{ 'a' * 999999999 }}"), "MiB"
    yield "a template's range", template("{{ range(100001) | length }}"), "100000"
    yield "a grammar's nesting", grammar("--grammar-file", "root ::= " + "(" * 9999), "256"
    yield "a grammar's text", grammar("--grammar-file", "#" * (5 * MIB)), "limit of 4 MiB"
    yield "a grammar's symbols", grammar("--grammar-file", 'root ::= "' + "a" * (3 * MIB) + '"'), "2097152 symbols"
    yield "a schema's nesting", grammar("--json-schema-file", '{"allOf":[' * 200 + "{}" + "]}" * 200), "128 deep"
    yield "a schema's pattern", grammar("--json-schema-file", json.dumps({"pattern": "a" * 4097})), "4096"
    choices = [{"anyOf": [{"required": [f"a{i}"]}, {"required": [f"b{i}"]}]} for i in range(40)]
    yield "a schema's work", grammar("--json-schema-file", json.dumps({"allOf": choices})), "too complex"


def graphs() -> Iterator[Case]:
    def graph(**buffer: object) -> list[str]:
        x = {"name": "x", "role": "input", "columns": 1, "data": {"fill": 1}} | buffer
        tasks = [{"name": "y", "kind": "scale", "x": "x", "factor": 2, "output": True}]
        path = write("g.json", json.dumps({"squall_graph": 1, "buffers": [x], "tasks": tasks}))
        return ["bench", path, "--device", "cpu", "-t", "1"]

    yield "a graph file", ["graph", write("g.json", "{", " " * (40 * MIB))], "limit of 32 MiB"
    yield "a buffer's columns", graph(columns=(1 << 30) + 1), "1073741824"
    yield "a buffer's bytes", graph(columns=1 << 30, rows=1 << 30), "this machine has"
    yield "an expression's nesting", graph(columns="(" * 99 + "1" + ")" * 99), "32 deep"
    yield "an expression's overflow", graph(columns="pow(2, 64)"), "overflow"


def cap_address_space() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))


def refuses(squall: Path, case: Case) -> bool:
    name, arguments, words = case
    start = time.perf_counter()
    done = subprocess.run([squall, *arguments], capture_output=True, preexec_fn=cap_address_space, timeout=300)
    seconds = time.perf_counter() - start
    message = done.stderr.decode().partition("error: ")[2].partition("\n")[0]
    refused = done.returncode in (1, 2) and words in message
    print(f"{seconds:5.2f} s  {name}: {'' if refused else f'WRONG, status {done.returncode}: '}{message}", flush=True)
    return refused


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--squall", type=Path, default=ROOT / "build/squall")
    parser.add_argument("pattern", nargs="?", default="", help="of the cases' names")
    options = parser.parse_args()
    squall = options.squall.resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        subprocess.run([squall, "synth", "qwen2", "-o", "tiny.gguf"], check=True, capture_output=True)
        cases = (case for group in (files, models, languages, graphs) for case in group())
        return not all([refuses(squall, case) for case in cases if re.search(options.pattern, case[0])])


if __name__ == "__main__":
    sys.exit(main())
