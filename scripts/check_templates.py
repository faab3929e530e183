#!/usr/bin/env python3
"""Checks Squall's chat templates against jinja2 as transformers configures it.

check_templates.py real MODEL FOLDER    every FOLDER/*.jinja, on a set of conversations
check_templates.py tokens MODEL         the model's own template, against apply_chat_template
check_templates.py random MODEL         seeded random expressions and white space
check_templates.py store                rewrites the expected outputs of the stored snippets

MODEL is a Hugging Face folder. A real template must give the same text, or fail on both sides. Random expressions are
mostly nonsense, which each side may reject when the other does not; they must never give two different texts.
"""

import argparse
import ctypes
import itertools
import json
import random
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer
from transformers.utils.chat_template_utils import _compile_jinja_template

ROOT = Path(__file__).resolve().parent.parent
SNIPPETS = ROOT / "tests/models/jinja/snippets.json"

Json = dict[str, Any]


class SquallError(Exception):
    pass


class Squall:
    """The public API, through the shared library."""

    def __init__(self, library: Path, model: Path) -> None:
        self.library = ctypes.CDLL(str(library))
        self.library.squall_status_message.restype = ctypes.c_char_p
        opened, self.tokenizer = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("squall_model_open", bytes(model), None, ctypes.byref(opened))
        self.call("squall_tokenizer_create", opened, ctypes.byref(self.tokenizer))

    def call(self, name: str, *arguments: object) -> None:
        function = getattr(self.library, name)
        function.restype = ctypes.c_void_p
        status = ctypes.c_void_p(function(*arguments))
        if status:
            message = self.library.squall_status_message(status).decode(errors="replace")
            self.library.squall_status_free(status)
            raise SquallError(message)

    def apply(self, function: str, source: str | None, request: Json, item_size: int) -> bytes:
        template, data, count = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t()
        text = None if source is None else source.encode()
        self.call("squall_template_create", self.tokenizer, text, ctypes.byref(template))
        try:
            self.call(function, template, json.dumps(request).encode(), ctypes.byref(data), ctypes.byref(count))
            return ctypes.string_at(data, count.value * item_size)
        finally:
            self.library.squall_free(data)
            self.library.squall_template_free(template)

    def render(self, source: str, request: Json) -> str:
        return self.apply("squall_template_render", source, request, 1).decode()

    def tokenize(self, request: Json) -> list[int]:
        return list(memoryview(self.apply("squall_template_tokenize", None, request, 4)).cast("i"))


def reference(source: str, variables: Json) -> str | None:
    """jinja2's output, or None if it fails."""
    try:
        return str(_compile_jinja_template(source).render(**variables))
    except Exception:  # noqa: BLE001 - a template can raise anything that Python can
        return None


def compare(squall: Squall, source: str, request: Json, label: str, strict: bool = True) -> str:
    before = reference(source, request)
    try:
        ours, note = squall.render(source, request), ""
    except SquallError as error:
        ours, note = None, str(error)
    # A template may print the time, which can move on between renderings.
    if ours == before or ours == reference(source, request):
        return "both fail" if ours is None else "equal"
    if not strict and (ours is None or before is None):
        return "only Squall fails" if ours is None else "only jinja2 fails"
    print(f"{label}\n  jinja2: {before!r}\n  squall: {ours!r} {note}")
    return "different"


PARAMETERS: Json = {
    "city": {"type": "string", "description": 'A city, such as "Zürich" or <St. John\'s>'},
    "unit": {"type": "string", "description": "The scale", "enum": ["celsius", "fahrenheit"], "default": "celsius"},
    "days": {"type": "array", "description": "Days & nights", "items": {"type": "integer", "minimum": 0}},
    "area": {
        "type": "object",
        "description": "Where to look",
        "properties": {"radius": {"type": "number", "description": "In km", "default": 2.5}},
        "required": ["radius"],
        "additionalProperties": {"type": "number"},
    },
    "exact": {"type": "boolean", "description": "Whether to round", "nullable": True},
}
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": f"Gets the {name}.\nUse it sparingly.",
            "parameters": {"type": "object", "properties": properties, "required": list(properties)[:1]},
        },
    }
    for name, properties in [("weather", PARAMETERS), ("time", {})]
]


def tool_turns(style: str) -> list[Json]:
    arguments = {"city": "Zürich", "days": [1, 2], "area": {"radius": 1e-05}, "exact": True, "unit": None}
    function = {"name": "weather", "arguments": json.dumps(arguments) if style == "text arguments" else arguments}
    ids = ["call00001", "call00002"][: 2 if style == "two calls" else 1]
    calls = [{"id": call, "type": "function", "function": function} for call in ids]
    results = [{"role": "tool", "tool_call_id": call, "name": "weather", "content": '{"sky": "☀"}'} for call in ids]
    return [{"role": "assistant", "content": "", "tool_calls": calls}, *results]


def conversations() -> Iterator[Json]:
    answers: list[Json] = [
        {},  # the first turn
        {"content": "Bonjour !\n"},
        {"content": "<think>\nA greeting.\n</think>\n\nBonjour !"},
        {"content": "Bonjour !", "reasoning_content": "A greeting.\n", "thinking": "A greeting.\n"},
    ]
    uses = ["none", "null", "offered", "one call", "two calls", "text arguments"]
    for system, answer, use, parts, prompt in itertools.product(
        [False, True], answers, uses, [False, True], [False, True]
    ):
        question = '  What\'s the weather in 東京? 🌧\r\n<b>"Now"</b>\\ '
        messages: list[Json] = [{"role": "system", "content": "Be brief.\n"}] if system else []
        if answer:
            messages += [{"role": "user", "content": "Hello"}, {"role": "assistant", **answer}]
        messages += [{"role": "user", "content": [{"type": "text", "text": question}] if parts else question}]
        if use in uses[3:]:
            messages += tool_turns(use)
        if answer and not prompt:
            messages += [{"role": "assistant", **answer}]
        request: Json = {"messages": messages, "add_generation_prompt": prompt}
        if use != "none":
            request["tools"] = None if use == "null" else TOOLS
        yield request
        yield {**request, "enable_thinking": system, "thinking": system}


def check_real(squall: Squall, folder: Path) -> Counter[str]:
    tokens = {f"{role}_token": f"<{role}>" for role in ["bos", "eos", "unk", "pad"]}
    # firefunction takes its tools as text, and the date from the caller.
    extra = {"functions": json.dumps(TOOLS), "datetime": "Jan 1 2025"}
    total: Counter[str] = Counter()
    for path in sorted(folder.glob("*.jinja")):
        source = path.read_bytes().decode()
        results = Counter(
            compare(squall, source, {**request, **tokens, **extra}, f"{path.name}, request {index}")
            for index, request in enumerate(conversations())
        )
        print(f"{path.name}: {dict(results)}")
        total += results
        total["never rendered"] += not results["equal"]
    return total


def check_tokens(squall: Squall, model: Path) -> Counter[str]:
    tokenizer: Any = AutoTokenizer.from_pretrained(model)
    total: Counter[str] = Counter()
    for request in conversations():
        if all(isinstance(message["content"], str) for message in request["messages"]):
            options = {key: value for key, value in request.items() if key != "messages"}
            wanted = tokenizer.apply_chat_template(request["messages"], return_dict=False, **options)
            total["equal" if squall.tokenize(request) == wanted else "different"] += 1
    return total


ATOMS = """0 1 2 -1 -3 7 2.5 -0.5 1e20 true false none missing '' 'a' ',' '12' '-1.5' 'role' text words numbers
messages person [] [1,'a'] (2,1) {} range(3) (text|safe) person.items() (numbers|select)""".split()  # noqa: SIM905
FORMS = [
    *(f"(@ {operator} @)" for operator in ["+", "-", "*", "/", "//", "%", "~", "==", "<", ">=", "in", "and", "or"]),
    *["(not @)", "(-@)", "(@ if @)", "@[@]", "@[@:@]", "@[@::@]", "[@, @]", "{@: @}", "@.role", "@.items is defined"],
    *["('%5s|%-4d' % (@, @))", "'{}{!r:>6}'.format(@, @)", "(@|tojson(indent=@))", "(@|map(attribute=@)|list)"],
]
FILTERS = """abs batch capitalize center default dictsort e first float indent int items join last length list lower
max min reject replace reverse round safe select selectattr sort string sum title tojson trim truncate unique upper
wordcount""".split()  # noqa: SIM905
TESTS = """boolean callable defined divisibleby eq escaped even false float in integer iterable lower lt mapping none
number odd sameas sequence string upper""".split()  # noqa: SIM905
METHODS = """capitalize center copy count endswith find get index isalnum isdigit islower isspace join keys ljust
lstrip partition removeprefix replace rfind rpartition rsplit split splitlines startswith strip title values
zfill""".split()  # noqa: SIM905


def random_expression(chance: random.Random, depth: int) -> str:
    if depth == 0:
        return f"({chance.choice(ATOMS)})"
    arguments = ", ".join("@" * chance.choice([0, 0, 0, 1, 1, 2]))
    filtered = f"(@|{chance.choice(FILTERS)}({arguments}){chance.choice(['', '', '|list'])})"
    tested = f"(@ is {chance.choice(TESTS)}({arguments}))"
    called = f"{chance.choice(['@', 'text', 'words'])}.{chance.choice(METHODS)}({arguments})"
    first, *rest = chance.choice([chance.choice(FORMS), chance.choice(FORMS), filtered, tested, called]).split("@")
    return first + "".join(random_expression(chance, chance.randrange(depth)) + piece for piece in rest)


def random_layout(chance: random.Random) -> str:
    tags = [
        "{%@ set a = 1 @%}",
        "{{@ 1 @}}",
        "{#@ note @#}",
        "{%@ raw @%}_{{_{%@ endraw @%}",
        "{%@ if 1 @%}_{%@ endif @%}",
    ]
    choices = {"@": ["", "", "", "-", "+"], "_": ["", " ", "\n", "\n\n", " \n\t", "x", "x\n ", " x ", "\r\n", "\xa0"]}
    layout = "_" + "_".join(chance.choices(tags, k=2)) + "_"
    return "".join(chance.choice(choices.get(character, [character])) for character in layout)


def check_random(squall: Squall, count: int, seed: int) -> Counter[str]:
    chance = random.Random(seed)
    variables = json.loads(SNIPPETS.read_text())["variables"]
    sources = (f"{{{{ {random_expression(chance, 2)} }}}}" if i % 8 else random_layout(chance) for i in range(count))
    return Counter(compare(squall, source, variables, repr(source), strict=False) for source in sources)


def store() -> None:
    """Each snippet is a pair of source and output, which is null where jinja2 fails."""
    stored = json.loads(SNIPPETS.read_text())
    groups = []
    for name, snippets in stored["snippets"].items():
        pairs = ([source, reference(source, stored["variables"])] for source, *_ in snippets)
        groups.append(f'  "{name}": [\n' + ",\n".join(f"    {json.dumps(pair)}" for pair in pairs) + "\n  ]")
    body = ",\n".join(groups)
    SNIPPETS.write_text(f'{{"variables": {json.dumps(stored["variables"])},\n"snippets": {{\n{body}\n}}}}\n')


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=["real", "tokens", "random", "store"])
    parser.add_argument("model", type=Path, nargs="?")
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--library", type=Path, default=ROOT / "build/libsquall.so")
    parser.add_argument("--count", type=int, default=20000, help="of random templates")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore", SyntaxWarning)  # about the Python that jinja2 makes of odd expressions
    if options.check == "store":
        store()
        return 0
    if not options.model or (options.check == "real" and not options.folder):
        parser.error("an argument is missing")
    squall = Squall(options.library, options.model)
    if options.check == "real":
        total = check_real(squall, options.folder)
    elif options.check == "tokens":
        total = check_tokens(squall, options.model)
    else:
        total = check_random(squall, options.count, options.seed)
    print(dict(total))
    return 1 if total["different"] or total["never rendered"] or not total["equal"] else 0


if __name__ == "__main__":
    sys.exit(main())
