#!/usr/bin/env python3
"""Compares Squall's tokenizers with tokenizers, sentencepiece and llama.cpp on seeded mixed-script strings.

It trains small tokenizers in the configurations that real models use, and checks any model folders given too.
Needs build/libsquall.so, and the packages tokenizers, sentencepiece and gguf.
"""

import argparse
import ctypes
import io
import json
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf
import sentencepiece
import tokenizers as hf
from tokenizers import decoders, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

ROOT = Path(__file__).resolve().parent.parent
STORED = ROOT / "tests/models/tokenizer/data"
STORED_CASES = 40
# Words that llama.cpp cuts otherwise under these names: it overlooks a change of case, or the start of a number.
APPROXIMATED = {"youtu": "[a-z][A-Z]", "kimi-k2": "[a-z][A-Z]", "tiny_aya": r"[a-z][A-Z]|\d", "afmoe": r"\d"}

SAMPLE = (
    "the of and to in is that it was for on are with they this have from Hello World HTTPServer camelCase snake_case "
    "don't it's WE'LL they'Re I'm x'd naïve café Straße İstanbul ſ ΟΔΟΣ привет мир 你好 世界 こんにちは カタカナ "
    "한국어 مرحبا नमस्ते สวัสดี ﬁne ① ½ ² Ⅷ ٣٤ 1234567 3.14 2024 e\u0301 a\u0323\u0307 q\u0307\u0323 "
    "\u1112\u1161\u11ab \u212b 👍🏽 👩\u200d💻 🇫🇷 ... ?! — “ ” 。 ， $ + <= => // () [] {} # @ ▁ Ġ <0x41>"
)
WORDS = SAMPLE.split()
SPACES = [" "] * 12 + ["", "", "  ", "     ", "\n", "\n\n", "\r\n", "\t", " \n ", "\xa0", "\u3000", "\u2028", "\x85"]
# Blocks that were whole by Unicode 9, on which the libraries' different versions of Unicode agree.
BLOCKS = [
    (0x0, 0x7F), (0x20, 0x7E), (0x30, 0x39), (0x80, 0x24F), (0x300, 0x36F), (0x391, 0x3C9), (0x400, 0x4FF),
    (0x5D0, 0x5EA), (0x621, 0x669), (0x900, 0x97F), (0xE01, 0xE3A), (0x1100, 0x11FF), (0x1800, 0x180E),
    (0x1E00, 0x1FFF), (0x2000, 0x2064), (0x2100, 0x218B), (0x3000, 0x30FF), (0x4E00, 0x9FA5), (0xAC00, 0xD7A3),
    (0xFB00, 0xFB06), (0xFEFF, 0xFF9F), (0x1D400, 0x1D454), (0x1F600, 0x1F64F), (0x20000, 0x200FF),
]  # fmt: skip


def strings(seed: int, count: int, extra: list[str], most_words: int = 14) -> Iterator[str]:
    """Words of many scripts, random characters and the spellings in `extra`, between all kinds of space."""
    rng = random.Random(seed)

    def word() -> str:
        roll = rng.random()
        if roll < 0.1 and extra:
            return rng.choice(extra)[: rng.choice([None, None, None, -1])]
        if roll < 0.7:
            return rng.choice(WORDS)
        block = rng.choice(BLOCKS)
        return "".join(chr(rng.randint(*block)) for _ in range(rng.randint(1, 5)))

    for _ in range(count):
        parts = [part for _ in range(rng.randint(0, most_words)) for part in (rng.choice(SPACES), word())]
        yield "".join(parts[rng.randint(0, 1) :]) + rng.choice(["", "", rng.choice(SPACES)])


class Options(ctypes.Structure):
    """squall_tokenize_options and squall_detokenizer_options, which are each a size and two flags."""

    _fields_ = (("struct_size", ctypes.c_size_t), ("first", ctypes.c_bool), ("second", ctypes.c_bool))


class Squall:
    """A model's tokenizer, through the public API."""

    def __init__(self, library: ctypes.CDLL, path: Path) -> None:
        self.library = library
        model, self.handle = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("model_open", bytes(path), None, ctypes.byref(model))
        self.call("tokenizer_create", model, ctypes.byref(self.handle))

    def call(self, name: str, *arguments: object) -> None:
        function = getattr(self.library, "squall_" + name)
        function.restype = ctypes.c_void_p
        if status := function(*arguments):
            self.library.squall_status_message.restype = ctypes.c_char_p
            raise RuntimeError(self.library.squall_status_message(ctypes.c_void_p(status)).decode())

    def encode(self, text: str, special: bool) -> list[int]:
        """With `special`, it parses control tokens and adds the frame."""
        data, ids, count = text.encode(), ctypes.POINTER(ctypes.c_int32)(), ctypes.c_size_t()
        options = ctypes.byref(Options(ctypes.sizeof(Options), not special, special))
        size = ctypes.c_size_t(len(data))
        self.call("tokenize", self.handle, data, size, options, ctypes.byref(ids), ctypes.byref(count))
        result = list(ids[: count.value])
        self.library.squall_free(ids)
        return result

    def decode(self, ids: list[int], special: bool) -> str:
        stream, text, size = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t()
        options = ctypes.byref(Options(ctypes.sizeof(Options), False, special))
        self.call("detokenizer_create", self.handle, options, ctypes.byref(stream))
        result = ""
        for step in [*(("push", stream, token) for token in ids), ("finish", stream)]:
            self.call(f"detokenizer_{step[0]}", *step[1:], ctypes.byref(text), ctypes.byref(size))
            result += ctypes.string_at(text, size.value).decode()
        self.library.squall_detokenizer_free(stream)
        return result


@dataclass
class Recipe:
    """A configuration of `tokenizers` to train."""

    name: str
    normalizer: Any = None
    pre_tokenizer: Any = None
    decoder: Any = field(default_factory=decoders.ByteLevel)
    model: Any = field(default_factory=models.BPE)
    frame: str = "$A"
    controls: tuple[str, ...] = ("<unk>", "<s>", "</s>")
    added: tuple[Any, ...] = ()
    stored: bool = True


def gpt4_split(number: str) -> Any:
    pattern = (
        rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{number}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*"
        r"|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    return then_bytes(pre.Split(hf.Regex(pattern), "isolated"))


def then_bytes(*steps: Any) -> Any:
    return pre.Sequence([*steps, pre.ByteLevel(add_prefix_space=False, use_regex=False)])


def recipes() -> Iterator[Recipe]:
    def fallback() -> Any:
        return models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True)

    signs = norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")])
    unsign = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    think = hf.AddedToken("<think>", normalized=False)
    rules = (
        hf.AddedToken("<mask>", lstrip=True, special=True),
        hf.AddedToken("<|end|>", rstrip=True, special=True),
        hf.AddedToken("[both]", lstrip=True, rstrip=True, normalized=False),
        hf.AddedToken("[both]+", normalized=False),
        hf.AddedToken("lone", single_word=True),
        hf.AddedToken("ＷｉＤe", normalized=True),
    )
    yield Recipe("qwen2", norm.NFC(), gpt4_split(r"\p{N}"), controls=("<|im_start|>", "<|im_end|>"), added=(think,))
    yield Recipe("llama3", None, gpt4_split(r"\p{N}{1,3}"), model=models.BPE(ignore_merges=True), frame="<s> $A")
    inner = hf.AddedToken("<PRE>", special=True, normalized=True)
    yield Recipe("llama2", signs, None, unsign, fallback(), "<s> $A", added=(inner,))
    yield Recipe("mistral", None, pre.Metaspace(prepend_scheme="first", split=False), unsign, fallback(), "<s> $A")
    falcon = pre.Sequence([pre.Punctuation("contiguous"), pre.ByteLevel(), pre.Digits(individual_digits=False)])
    yield Recipe("added-rules", norm.Sequence([norm.NFKC(), norm.Lowercase()]), falcon, added=rules)
    bert = (norm.BertNormalizer(), pre.BertPreTokenizer(), decoders.WordPiece())
    yield Recipe("bert", *bert, models.WordPiece(unk_token="<unk>", max_input_chars_per_word=12), "<s> $A </s>")

    squeeze = norm.Sequence([norm.NFKD(), norm.StripAccents(), norm.Replace(hf.Regex(r"\s+"), " ")])
    unknown = models.BPE(unk_token="<unk>", fuse_unk=True)
    yield Recipe("metaspace", squeeze, pre.Metaspace(), unsign, unknown, stored=False)
    yield Recipe("whitespace", norm.NFD(), then_bytes(pre.Whitespace()), stored=False)
    syntax = hf.Regex(r" ?[^(\s|[.,!?…。，])]{,3}$|^\h+|\p{Han}|\b\w\w\B|\W\W|(?=\d\d)")
    for behavior in ("isolated", "removed", "merged_with_previous", "merged_with_next", "contiguous"):
        for invert in (False, True):
            name = f"split-{behavior}" + "-inverted" * invert
            yield Recipe(name, None, then_bytes(pre.Split(syntax, behavior, invert)), stored=False)


def train(recipe: Recipe, size: int) -> Any:
    tokenizer = hf.Tokenizer(recipe.model)
    tokenizer.normalizer, tokenizer.pre_tokenizer = recipe.normalizer, recipe.pre_tokenizer
    tokenizer.decoder = recipe.decoder
    alphabet = pre.ByteLevel.alphabet() if isinstance(recipe.decoder, decoders.ByteLevel) else []
    trainer = trainers.BpeTrainer if isinstance(recipe.model, models.BPE) else trainers.WordPieceTrainer
    settings = {"vocab_size": size, "limit_alphabet": 256, "initial_alphabet": alphabet, "show_progress": False}
    tokenizer.train_from_iterator(strings(1, 2000, []), trainer(special_tokens=list(recipe.controls), **settings))

    described = json.loads(tokenizer.to_str())
    model = described["model"]
    if model.get("byte_fallback"):
        for byte in range(256):
            model["vocab"].setdefault(f"<0x{byte:02X}>", len(model["vocab"]))
    if model.get("ignore_merges"):  # leaves tokens that only a whole word can become
        del model["merges"][len(model["merges"]) // 2 :]
    tokenizer = hf.Tokenizer.from_str(json.dumps(described))
    tokenizer.add_tokens(list(recipe.added))
    named = [(name, tokenizer.token_to_id(name)) for name in recipe.frame.split() if name != "$A"]
    frame = processors.TemplateProcessing(single=recipe.frame, special_tokens=named)
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), frame])
    return tokenizer


@dataclass
class Case:
    text: str
    special: bool
    ids: list[int]
    decoded: str


def tokenizers_cases(folder: Path, count: int, most_words: int) -> Iterator[Case]:
    tokenizer = hf.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    added = [token.content for token in tokenizer.get_added_tokens_decoder().values()]
    marks = tokenizer.encode("a").special_tokens_mask
    before = marks.index(0) if 0 in marks else 0
    for index, text in enumerate(strings(2, count, added, most_words)):
        special = index % 2 == 0
        tokenizer.encode_special_tokens = not special
        ids = tokenizer.encode(text, add_special_tokens=special).ids
        if special and before and ids[:before] == ids[before : 2 * before]:
            ids = ids[before:]  # Squall never doubles BOS
        yield Case(text, special, ids, tokenizer.decode(ids, skip_special_tokens=not special))


def write_gguf(path: Path, fill: Callable[[gguf.GGUFWriter], None]) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    fill(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


def train_sentencepiece(path: Path, size: int) -> Any:
    """Trains as Llama 2's was trained, and writes the vocabulary as GGUF."""
    proto, rng = io.BytesIO(), random.Random(1)
    lines = ("".join(rng.choice(SPACES) + rng.choice(WORDS) for _ in range(10)) for _ in range(2000))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines, model_writer=proto, model_type="bpe", vocab_size=size,
        byte_fallback=True, character_coverage=0.98, normalization_rule_name="identity", split_digits=True,
        remove_extra_whitespaces=False, allow_whitespace_only_pieces=True, minloglevel=2, num_threads=1,
    )  # fmt: skip
    model = sentencepiece.SentencePieceProcessor(model_proto=proto.getvalue())

    def fill(writer: gguf.GGUFWriter) -> None:
        writer.add_tokenizer_model("llama")
        writer.add_token_list([model.id_to_piece(i) for i in range(size)])
        writer.add_token_scores([model.get_score(i) for i in range(size)])
        writer.add_token_types([2, 3, 3] + [6 if model.is_byte(i) else 1 for i in range(3, size)])

    write_gguf(path, fill)
    return model


def sentencepiece_cases(model: Any, count: int, most_words: int) -> Iterator[Case]:
    for text in strings(2, count, ["<s>", "</s>"], most_words):
        ids = model.encode(text)
        yield Case(text, False, ids, model.decode(ids))


def compare(name: str, ours: Squall, cases: Iterator[Case]) -> bool:
    total = wrong = 0
    for case in cases:
        total += 1
        ids, decoded = ours.encode(case.text, case.special), ours.decode(case.ids, case.special)
        if (ids, decoded) != (case.ids, case.decoded):
            wrong += 1
            if wrong <= 2:
                print(f"  wanted {case!a}\n  got {ids} {decoded!a}")
    print(f"{name}: {total - wrong} of {total} equal", flush=True)
    return wrong == 0


def store(name: str, cases: Iterator[Case]) -> None:
    lines = ",\n".join(json.dumps(vars(case), ensure_ascii=False, separators=(",", ":")) for case in cases)
    (STORED / f"{name}.cases.json").write_text(f'{{"cases": [\n{lines}\n]}}\n')


def save(tokenizer: Any, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    (folder / "config.json").write_text("{}\n")


def write_test_data() -> None:
    STORED.mkdir(exist_ok=True)
    for recipe in recipes():
        if recipe.stored:
            save(train(recipe, 450), STORED / recipe.name)
            store(recipe.name, tokenizers_cases(STORED / recipe.name, STORED_CASES, 8))
    model = train_sentencepiece(STORED / "sentencepiece.gguf", 600)
    store("sentencepiece.gguf", sentencepiece_cases(model, STORED_CASES, 8))


def compare_pre_names(library: ctypes.CDLL, program: Path, scratch: Path) -> bool:
    """Every tokenizer.ggml.pre, on a vocabulary trained with no cuts, so that a cut in the wrong place shows."""
    trained = json.loads(train(Recipe("uncut", None, then_bytes()), 4000).to_str())["model"]
    table = re.sub(r'"\s+"', "", (ROOT / "models/tokenizer/gguf_pre.c").read_text())
    words = [word for word in WORDS if word.isascii() or word in "привет 你好 こんにちは 한국어 。 ， — 👍🏽"]
    equal = True
    for name in " ".join(re.findall(r'^    \{"([^"]+)",', table, re.MULTILINE)).split():

        def fill(writer: gguf.GGUFWriter, name: str = name) -> None:
            writer.add_tokenizer_model("gpt2")
            writer.add_tokenizer_pre(name)
            writer.add_token_list(sorted(trained["vocab"], key=trained["vocab"].get))
            writer.add_token_merges([" ".join(pair) for pair in trained["merges"]])

        if name == "gemma4":  # it needs a vocabulary in another alphabet
            continue
        rng = random.Random(3)
        usable = [word for word in words if not re.search(APPROXIMATED.get(name, "^$"), word)]
        text = "".join(rng.choice(SPACES[:-4]) + rng.choice(usable) for _ in range(3000))
        (scratch / "text").write_bytes(text.encode())
        path = scratch / f"{name}.gguf"
        write_gguf(path, fill)
        flags = ["--ids", "--no-bos", "--no-escape", "--no-parse-special"]
        run = subprocess.run([program, "-m", path, "-f", scratch / "text", *flags], capture_output=True, check=False)
        if b"unknown pre-tokenizer" in run.stderr:
            print(f"{name}: this llama.cpp does not know it")
            continue
        run.check_returncode()
        equal &= compare(name, Squall(library, path), iter([Case(text, False, json.loads(run.stdout), text)]))
    return equal


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="Hugging Face model folders to check too")
    parser.add_argument("--count", type=int, default=10_000, help="strings for each tokenizer")
    parser.add_argument("--library", type=Path, default=ROOT / "build/libsquall.so")
    parser.add_argument("--llama-tokenize", type=Path, help="check GGUF's pre-tokenizer names against this program")
    parser.add_argument("--store", action="store_true", help="write the tests' stored tokenizers and cases instead")
    arguments = parser.parse_args()
    if arguments.store:
        write_test_data()
        return 0

    library = ctypes.CDLL(str(arguments.library))
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        if arguments.llama_tokenize:
            return 0 if compare_pre_names(library, arguments.llama_tokenize, scratch) else 1
        folders = list(arguments.folders)
        for recipe in recipes():
            folders.append(scratch / recipe.name)
            save(train(recipe, 2000), folders[-1])
        results = [compare(f.name, Squall(library, f), tokenizers_cases(f, arguments.count, 14)) for f in folders]
        cases = sentencepiece_cases(train_sentencepiece(scratch / "spm.gguf", 2000), arguments.count, 14)
        results.append(compare("sentencepiece", Squall(library, scratch / "spm.gguf"), cases))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
