#!/usr/bin/env python3
"""Compares Squall's tokenizers with tokenizers, sentencepiece and llama.cpp on seeded mixed-script strings.

It trains small tokenizers in the configurations that real models use, or checks the models that it is given.
Needs build/libsquall.so, and the packages tokenizers, sentencepiece, protobuf and gguf.
"""

import argparse
import ctypes
import io
import json
import os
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
from sentencepiece import sentencepiece_model_pb2
from tokenizers import decoders, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

ROOT = Path(__file__).resolve().parent.parent
STORED = ROOT / "tests/models/tokenizer/data"
STORED_CASES = 40
# Words that llama.cpp cuts otherwise under these names: it overlooks a change of case, or the start of a number.
# Under the last two, the spelling of a byte token would not round-trip.
APPROXIMATED = {"youtu": "[a-z][A-Z]", "kimi-k2": "[a-z][A-Z]", "tiny_aya": r"[a-z][A-Z]|\d", "afmoe": r"\d"}
APPROXIMATED |= {"gemma4": "<0x", "sarvam-moe": "<0x"}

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


def lines() -> Iterator[str]:
    """Text to train on, with few enough characters that a small vocabulary can hold them all."""
    rng = random.Random(1)
    return ("".join(rng.choice(SPACES) + rng.choice(WORDS) for _ in range(10)) for _ in range(2000))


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


def character_map() -> bytes:
    """A small one, in which rules overlap, span several characters, and remove some."""
    rules = {"ﬁ": "fi", "½": "1/2", "e\u0301": "é", "a\u0323": "ạ", "a\u0323\u0307": "å", "²": "2", "\x85": ""}
    rules |= {"\xa0": " ", "\t": " ", "\n": " ", "\r": " ", "\u3000": " ", "▁": " ", "ſ": "s", "q": "k"}
    normalizer = sentencepiece.SentencePieceNormalizer(norm_map=list(rules.items()))
    spec = sentencepiece_model_pb2.NormalizerSpec.FromString(normalizer.serialized_normalizer_spec())
    return bytes(spec.precompiled_charsmap)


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

    mapped = norm.Precompiled(character_map())
    spaces = norm.Sequence([mapped, norm.Strip(left=False), norm.Replace(hf.Regex(" {2,}"), "▁")])
    yield Recipe("unigram", spaces, pre.Metaspace(), decoders.Metaspace(), models.Unigram(), "$A </s>")
    cleaned = norm.Sequence([norm.Nmt(), norm.Strip()])
    yield Recipe("unigram-bytes", cleaned, pre.Metaspace(split=False), unsign, models.Unigram(), stored=False)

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
    trainer: Any = trainers.BpeTrainer if isinstance(recipe.model, models.BPE) else trainers.WordPieceTrainer
    settings = {"vocab_size": size, "limit_alphabet": 256, "initial_alphabet": alphabet, "show_progress": False}
    texts = strings(1, 2000, [])
    if isinstance(recipe.model, models.Unigram):
        trainer, texts = trainers.UnigramTrainer, lines()
        settings = {"vocab_size": size, "unk_token": "<unk>", "show_progress": False}
    tokenizer.train_from_iterator(texts, trainer(special_tokens=list(recipe.controls), **settings))

    described = json.loads(tokenizer.to_str())
    model = described["model"]
    if model.get("byte_fallback"):
        for byte in range(256):
            model["vocab"].setdefault(f"<0x{byte:02X}>", len(model["vocab"]))
    if recipe.name == "unigram-bytes":
        model["byte_fallback"] = True
        model["vocab"] += [[f"<0x{byte:02X}>", 0.0] for byte in range(256)]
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
    decoded: str | None  # None where the reference has its own way to show what it lost


def load_reference(folder: Path) -> Any:
    tokenizer = hf.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def load_plain_reference(folder: Path) -> Any:
    """One that never makes a control token from text. Unigram would, so there each is respelled out of reach."""
    tokenizer = load_reference(folder)
    if isinstance(tokenizer.model, models.Unigram):
        controls = [token.content for token in tokenizer.get_added_tokens_decoder().values() if token.special]
        text = (folder / "tokenizer.json").read_text()
        for control in controls:
            text = text.replace(json.dumps(control), json.dumps("\U0010fffd" + control))
        return hf.Tokenizer.from_str(text)
    tokenizer.encode_special_tokens = True
    return tokenizer


def tokenizers_cases(folder: Path, count: int, most_words: int) -> Iterator[Case]:
    tokenizer, plain = load_reference(folder), load_plain_reference(folder)
    added = [token.content for token in tokenizer.get_added_tokens_decoder().values()]
    marks = tokenizer.encode("a").special_tokens_mask
    before = marks.index(0) if 0 in marks else 0
    for index, text in enumerate(strings(2, count, added, most_words)):
        special = index % 2 == 0
        ids = (tokenizer if special else plain).encode(text, add_special_tokens=special).ids
        if special and before and ids[:before] == ids[before : 2 * before]:
            ids = ids[before:]  # Squall never doubles BOS
        yield Case(text, special, ids, tokenizer.decode(ids, skip_special_tokens=not special))


def write_gguf(path: Path, fill: Callable[[gguf.GGUFWriter], None]) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    fill(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


def convert_sentencepiece(serialized: bytes, path: Path) -> Any:
    """Writes a SentencePiece model's vocabulary as GGUF, and returns the model."""
    proto = sentencepiece_model_pb2.ModelProto.FromString(serialized)

    def fill(writer: gguf.GGUFWriter) -> None:
        writer.add_tokenizer_model("t5" if proto.trainer_spec.model_type == proto.trainer_spec.UNIGRAM else "llama")
        writer.add_token_list([piece.piece for piece in proto.pieces])
        writer.add_token_scores([piece.score for piece in proto.pieces])
        writer.add_token_types([piece.type for piece in proto.pieces])
        writer.add_unk_token_id(proto.trainer_spec.unk_id)
        writer.add_add_space_prefix(proto.normalizer_spec.add_dummy_prefix)
        writer.add_remove_extra_whitespaces(proto.normalizer_spec.remove_extra_whitespaces)
        if proto.normalizer_spec.precompiled_charsmap:
            writer.add_precompiled_charsmap(proto.normalizer_spec.precompiled_charsmap)

    write_gguf(path, fill)
    return sentencepiece.SentencePieceProcessor(model_proto=serialized)


def train_sentencepiece(size: int, unigram: bool) -> bytes:
    """Trains as T5's was trained, or else as Llama 2's."""
    written = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines(), model_writer=written, model_type="unigram" if unigram else "bpe", vocab_size=size,
        byte_fallback=not unigram, character_coverage=0.98, normalization_rule_name="identity", split_digits=True,
        remove_extra_whitespaces=unigram, allow_whitespace_only_pieces=True, minloglevel=2, num_threads=1,
        hard_vocab_limit=False,
    )  # fmt: skip
    proto = sentencepiece_model_pb2.ModelProto.FromString(written.getvalue())
    if unigram:
        proto.normalizer_spec.precompiled_charsmap = character_map()
    return bytes(proto.SerializeToString())


def sentencepiece_cases(model: Any, count: int, most_words: int) -> Iterator[Case]:
    for text in strings(2, count, ["<s>", "</s>"], most_words):
        ids = model.encode(text)
        yield Case(text, False, ids, None if model.unk_id() in ids else model.decode(ids))


def common_runs(size: int, as_bytes: bool) -> list[bytes]:
    """Runs of up to six characters, or bytes, drawn from the training text."""
    rng, text = random.Random(4), "".join(lines())
    units = [bytes([byte]) for byte in text.encode()] if as_bytes else [character.encode() for character in text]
    starts = (rng.randrange(len(units)) for _ in range(size))
    return sorted({b"".join(units[start : start + rng.randint(1, 6)]) for start in starts})


def write_rwkv(path: Path, size: int) -> None:
    pieces = sorted({*(bytes([byte]) for byte in range(256)), *common_runs(size, as_bytes=True)})

    def fill(writer: gguf.GGUFWriter) -> None:
        writer.add_tokenizer_model("rwkv")
        writer.add_token_list(["<s>", *(repr(piece)[2:-1] for piece in pieces)])
        writer.add_token_types([3] + [1] * len(pieces))

    write_gguf(path, fill)


def write_plamo2(path: Path, size: int) -> None:
    """Its scores are few, and differ by less than they are rounded to, so that ties are common."""
    rng, pieces = random.Random(5), [run for run in common_runs(size, as_bytes=False) if run != b"<0x41>"]
    controls = [f"<|plamo:{name}|>".encode() for name in ("unk", "bos", "eos", "pad")]

    def fill(writer: gguf.GGUFWriter) -> None:
        writer.add_tokenizer_model("plamo2")
        writer.add_token_list([*controls, *(f"<0x{byte:02X}>".encode() for byte in range(256)), *pieces])
        writer.add_token_scores([0.0] * 260 + [rng.choice([-1.0, -2.0, -2.00002, -2.0002, -3.0]) for _ in pieces])
        writer.add_token_types([2, 3, 3, 3] + [6] * 256 + [1] * len(pieces))

    write_gguf(path, fill)


def llama_case(program: Path, path: Path, text: str, round_trips: bool) -> Case:
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(text.encode())
        flags = ["--ids", "--no-bos", "--no-escape", "--no-parse-special"]
        run = subprocess.run([program, "-m", path, "-f", file.name, *flags], capture_output=True, check=True)
    return Case(text, False, json.loads(run.stdout), text if round_trips else None)


def llama_cases(program: Path, path: Path, count: int, each: int, round_trips: bool = True) -> Iterator[Case]:
    """`each` strings make a case, since every case starts the program."""
    texts = [text.replace("\0", "").lstrip("\ufeff") for text in strings(2, count, [], 8)]
    for start in range(0, count, each):
        yield llama_case(program, path, "".join(texts[start : start + each]) or " ", round_trips)


def compare(name: str, ours: Squall, cases: Iterator[Case], ties: bool = False) -> bool:
    """With `ties`, the same tokens in another order are counted apart: sentencepiece settles those in float32."""
    total = wrong = tied = 0
    for case in cases:
        total += 1
        ids, decoded = ours.encode(case.text, case.special), ours.decode(case.ids, case.special)
        if ties and ids != case.ids and sorted(ids) == sorted(case.ids):
            tied += 1
        elif ids != case.ids or case.decoded not in (None, decoded):
            wrong += 1
            if wrong <= 2:
                same = len(os.path.commonprefix([ids, case.ids]))
                print(f"  {case.text!a:.300} at token {same}, {ours.decode(case.ids[same:][:8], True)!a}")
                print(f"  wanted {case.ids[same:][:8]} {case.decoded!a:.300}\n  got {ids[same:][:8]} {decoded!a:.300}")
    print(f"{name}: {total - wrong - tied} of {total} equal" + f", {tied} tied" * (tied > 0), flush=True)
    return wrong == 0


def store(name: str, cases: Iterator[Case]) -> None:
    lines = ",\n".join(json.dumps(vars(case), ensure_ascii=False, separators=(",", ":")) for case in cases)
    (STORED / f"{name}.cases.json").write_text(f'{{"cases": [\n{lines}\n]}}\n')


def save(tokenizer: Any, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    (folder / "config.json").write_text("{}\n")


def write_test_data(program: Path) -> None:
    STORED.mkdir(exist_ok=True)
    for recipe in recipes():
        if recipe.stored:
            save(train(recipe, 450), STORED / recipe.name)
            store(recipe.name, tokenizers_cases(STORED / recipe.name, STORED_CASES, 8))
    for name, unigram in (("sentencepiece.gguf", False), ("t5.gguf", True)):
        model = convert_sentencepiece(train_sentencepiece(600, unigram), STORED / name)
        store(name, sentencepiece_cases(model, STORED_CASES, 8))
    for name, write in (("rwkv.gguf", write_rwkv), ("plamo2.gguf", write_plamo2)):
        write(STORED / name, 600)
        store(name, llama_cases(program, STORED / name, STORED_CASES, 2))


def compare_pre_names(library: ctypes.CDLL, program: Path, scratch: Path) -> bool:
    """Every tokenizer.ggml.pre, on a vocabulary trained with no cuts, so that a cut in the wrong place shows."""
    trained = json.loads(train(Recipe("uncut", None, then_bytes()), 4000).to_str())["model"]
    table = re.sub(r'"\s+"', "", (ROOT / "models/tokenizer/gguf_pre.c").read_text())
    signs = Recipe("signs", norm.Replace(" ", "▁"), None, decoders.Fuse(), models.BPE(byte_fallback=True))
    signed = json.loads(train(signs, 4000).to_str())["model"]
    words = [word for word in WORDS if word.isascii() or word in "привет 你好 こんにちは 한국어 。 ， — 👍🏽"]
    equal = True
    for name in " ".join(re.findall(r'^    \{"([^"]+)",', table, re.MULTILINE)).split():

        def fill(writer: gguf.GGUFWriter, name: str = name) -> None:
            writer.add_tokenizer_model("gpt2")
            writer.add_tokenizer_pre(name)
            model = signed if name in ("gemma4", "sarvam-moe") else trained
            writer.add_token_list(sorted(model["vocab"], key=model["vocab"].get))
            writer.add_token_merges([" ".join(pair) for pair in model["merges"]])

        rng = random.Random(3)
        usable = [word for word in words if not re.search(APPROXIMATED.get(name, "^$"), word)]
        text = "".join(rng.choice(SPACES[:-4]) + rng.choice(usable) for _ in range(3000))
        path = scratch / f"{name}.gguf"
        write_gguf(path, fill)
        try:
            equal &= compare(name, Squall(library, path), iter([llama_case(program, path, text, True)]))
        except subprocess.CalledProcessError as error:
            if b"unknown pre-tokenizer" not in error.stderr:
                raise
            print(f"{name}: this llama.cpp does not know it")
    return equal


def compare_models(library: ctypes.CDLL, arguments: argparse.Namespace, scratch: Path) -> Iterator[bool]:
    """A folder against tokenizers, its SentencePiece model against sentencepiece, and GGUF against llama.cpp."""
    for path in arguments.models:
        if path.suffix == ".gguf":
            cases = llama_cases(arguments.llama_tokenize, path, arguments.count, arguments.count, round_trips=False)
            yield compare(path.name, Squall(library, path), cases)
            continue
        yield compare(path.name, Squall(library, path), tokenizers_cases(path, arguments.count, 14))
        for file in path.glob("*.model"):
            cases = sentencepiece_cases(
                convert_sentencepiece(file.read_bytes(), scratch / "real.gguf"), arguments.count, 14
            )
            yield compare(f"{path.name}/{file.name} as GGUF", Squall(library, scratch / "real.gguf"), cases, ties=True)


def compare_made(library: ctypes.CDLL, count: int, scratch: Path) -> Iterator[bool]:
    for recipe in recipes():
        folder = scratch / recipe.name
        save(train(recipe, 2000), folder)
        yield compare(recipe.name, Squall(library, folder), tokenizers_cases(folder, count, 14))
    for name, unigram in (("sentencepiece.gguf", False), ("t5.gguf", True)):
        model = convert_sentencepiece(train_sentencepiece(2000, unigram), scratch / name)
        yield compare(name, Squall(library, scratch / name), sentencepiece_cases(model, count, 14), unigram)


def compare_llama(library: ctypes.CDLL, program: Path, count: int, scratch: Path) -> Iterator[bool]:
    for name, write in (("rwkv.gguf", write_rwkv), ("plamo2.gguf", write_plamo2)):
        write(scratch / name, 20_000)
        yield compare(name, Squall(library, scratch / name), llama_cases(program, scratch / name, count, 2000))
    yield compare_pre_names(library, program, scratch)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", nargs="*", type=Path, help="Hugging Face folders or GGUF files, in place of made ones"
    )
    parser.add_argument("--count", type=int, default=10_000, help="strings for each tokenizer")
    parser.add_argument("--library", type=Path, default=ROOT / "build/libsquall.so")
    parser.add_argument(
        "--llama-tokenize", type=Path, help="check GGUF's kinds and pre-tokenizers against this program"
    )
    parser.add_argument("--store", action="store_true", help="write the tests' stored tokenizers and cases instead")
    arguments = parser.parse_args()
    if not arguments.llama_tokenize and (arguments.store or any(path.suffix == ".gguf" for path in arguments.models)):
        parser.error("--store and GGUF files need --llama-tokenize")
    sentencepiece.set_min_log_level(2)
    if arguments.store:
        write_test_data(arguments.llama_tokenize)
        return 0

    library = ctypes.CDLL(str(arguments.library))
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        if arguments.models:
            results = list(compare_models(library, arguments, scratch))
        elif arguments.llama_tokenize:
            results = list(compare_llama(library, arguments.llama_tokenize, arguments.count, scratch))
        else:
            results = list(compare_made(library, arguments.count, scratch))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
