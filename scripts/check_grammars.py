#!/usr/bin/env python3
"""Checks that output under a JSON Schema is valid, by Python's jsonschema and by Pydantic.

check_grammars.py [--model MODEL] [--count 200] [--seed 0] [--tokens 7000]

The schemas come in turn from Pydantic's models, from a list, and from a seeded generator. The default model is a tiny
one with random weights, which tries whatever the grammar leaves open. A generated schema may be refused as
contradictory or unenforceable, and the next one then takes its place. Every answer must be UTF-8, JSON and valid,
but for those that --tokens cuts short, which are counted apart.
"""

import argparse
import datetime
import enum
import ipaddress
import json
import random
import subprocess
import sys
import tempfile
import uuid
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

from jsonschema import Draft202012Validator
from pydantic import BaseModel, ConfigDict, Field

SQUALL = Path(__file__).resolve().parent.parent / "build/squall"
Schema = dict[str, Any]


class Colour(enum.Enum):
    RED = "red"
    GREEN = "grün"


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog", "wolf"] = "dog"
    weight: float = Field(gt=0, lt=120.5)


class Owner(BaseModel):
    """A docstring becomes a description."""

    model_config = ConfigDict(extra="forbid")
    name: str = Field(min_length=1, max_length=12, examples=["Ada"])
    pets: list[Annotated[Cat | Dog, Field(discriminator="kind")]] = Field(max_length=3)
    colours: set[Colour]
    code: str | None = Field(None, pattern=r"^[A-Z]{2}-\d{3,5}$")


class Tree(BaseModel):
    value: int = Field(multiple_of=5)
    children: list["Tree"] = Field([], max_length=2)


class Record(BaseModel):
    key: uuid.UUID
    day: datetime.date
    moment: datetime.datetime
    clock: datetime.time
    old: ipaddress.IPv4Address
    new: ipaddress.IPv6Address
    point: tuple[float, float, bool]
    stock: dict[Colour, int]
    notes: dict[str, bool] = Field(max_length=2)


MODELS: list[type[BaseModel]] = [Owner, Tree, Record, Dog]
SHORT: Schema = {"type": "string", "maxLength": 10}
LISTED: list[Schema] = [
    {},
    {"type": "object", "maxProperties": 2},
    {  # the form of OpenAI's structured outputs
        "type": "object",
        "properties": {
            "steps": {"type": "array", "items": {"$ref": "#/$defs/step"}, "minItems": 1, "maxItems": 3},
            "unit": {"type": ["string", "null"], "enum": ["F", "C", None]},
            "next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]},
        },
        "required": ["steps", "unit", "next"],
        "additionalProperties": False,
        "$defs": {"step": {"type": "object", "properties": {"why": SHORT}, "required": ["why"]}},
    },
    {"type": "string", "pattern": r"^(?=.*\d)(?!.*_)\w{4,8}$"},
    {"type": "string", "pattern": r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$"},
    {"type": "array", "prefixItems": [SHORT, {"const": {"a": [1.5, None]}}], "items": False, "minItems": 2},
    {"type": "number", "exclusiveMinimum": -0.001, "exclusiveMaximum": 1e-7},
]
NAMES = ["a", "ab", "b", 'q"\\', "é😀", "", "\n"]
PATTERNS = [r"^[a-f]+$", r"^\S\D\W$", r"^(x|yz){1,4}", r"^.{0,3}\d$", r'^[\x00-\x1f"\\/]{2}$', r"^[^a-z]*$", "^a|^é"]
FORMATS = ["date", "date-time", "time", "email", "ipv4", "ipv6", "uuid", "hostname", "uri", "duration"]
VALUES = [None, True, 0, 1, -3, 2.5, 0.1, "a", "ab", "é", [], [1, 1], {"a": 1}, {}]


def some(rng: random.Random, **keywords: Any) -> Schema:
    return {name: value for name, value in keywords.items() if rng.random() < 0.4}


def random_scalar(rng: random.Random, kind: str) -> Schema:
    if kind == "string":
        text = rng.choice([{}, {"pattern": rng.choice(PATTERNS)}, {"format": rng.choice(FORMATS)}])
        return text | some(rng, minLength=rng.randrange(4), maxLength=rng.choice([3, 12, 40]))
    low, high = sorted(round(rng.uniform(-1, 1) * 10 ** rng.randrange(5), rng.randrange(3)) for _ in range(2))
    bounds = {rng.choice(["minimum", "exclusiveMinimum"]): low, rng.choice(["maximum", "exclusiveMaximum"]): high}
    # jsonschema divides in floating point, which is exact only for these.
    return some(rng, **bounds, multipleOf=rng.choice([1, 3, 10, 0.5, 0.25]))


def random_schema(rng: random.Random, depth: int, kind: str = "") -> Schema:
    """Branches of allOf, anyOf and oneOf mostly share their parent's `kind`, so that they constrain each other."""
    kinds = ["null", "boolean", "integer", "number", "string"] + ["array", "object", "object"] * depth
    kind = kind or rng.choice(kinds)
    schema: Schema = {"type": kind} if rng.random() < 0.9 else {}
    if kind in ("integer", "number", "string"):
        schema |= random_scalar(rng, kind)
    if rng.random() < 0.1:
        schema["enum"] = rng.sample(VALUES, 9)
    if depth == 0:
        return schema

    def child() -> Schema:
        return {"$ref": "#"} if rng.random() < 0.03 else random_schema(rng, depth - 1)

    if kind == "array":
        schema |= {"items": child(), "maxItems": rng.randrange(1, 5)}
        schema |= some(rng, prefixItems=[child(), child()], minItems=rng.randrange(3))
    if kind == "object":
        schema["properties"] = {name: child() for name in rng.sample(NAMES, 3)}
        schema |= some(rng, required=rng.sample(NAMES, 2), additionalProperties=rng.choice([False, child()]))
        if rng.random() < 0.3:
            schema |= some(rng, patternProperties={"^a": child()}, propertyNames={"maxLength": 2})
            schema |= some(rng, minProperties=rng.randrange(3), maxProperties=rng.randrange(1, 4))
    if rng.random() < 0.35:
        branches = [random_schema(rng, depth - 1, rng.choice([kind, kind, ""])) for _ in range(rng.randrange(1, 4))]
        schema[rng.choice(["allOf", "anyOf", "anyOf", "oneOf"])] = branches
    return schema


def fault(answer: bytes, schema: Schema, model: type[BaseModel] | None = None) -> str:
    """What is wrong with an answer, or nothing."""
    try:
        value = json.loads(answer.decode())
        if model:
            model.model_validate_json(answer)
    except ValueError as error:
        return str(error)
    validator = Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)
    return next((problem.message for problem in validator.iter_errors(value)), "")


def generate(model: str, schema: Schema, seed: int, tokens: int) -> subprocess.CompletedProcess[bytes]:
    options = ["--device", "cpu", "-t", "1", "-c", "8192", "-n", str(tokens), "--temp", "1", "--seed", str(seed)]
    request = ["-p", "Give a short example as JSON.", "--json-schema", json.dumps(schema)]
    return subprocess.run([SQUALL, "run", model, *options, *request], capture_output=True, check=False)


def check(model: str, count: int, seed: int, tokens: int) -> Counter[str]:
    rng = random.Random(seed)
    outcomes: Counter[str] = Counter()
    while (done := outcomes.total() - outcomes["refused"]) < count:
        turn, source = divmod(done, 4)
        pydantic_model = MODELS[turn % len(MODELS)] if source == 0 else None
        if pydantic_model:
            schema = pydantic_model.model_json_schema()
        else:
            schema = LISTED[turn % len(LISTED)] if source == 1 else random_schema(rng, 2)
        run = generate(model, schema, seed + done, tokens)
        message = run.stderr.decode(errors="replace")
        if source > 1 and run.returncode and ("no value satisfies" in message or "'oneOf' at" in message):
            outcomes["refused"] += 1
            continue
        if "cut short by -n" in message:
            outcomes["cut short"] += 1
            continue
        problem = message if run.returncode else fault(run.stdout, schema, pydantic_model)
        outcomes["wrong" if problem else "valid"] += 1
        if problem:
            print(f"seed {seed + done}: {problem}\n  {json.dumps(schema)}\n  {run.stdout[:2000]!r}")
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tokens", type=int, default=7000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model = arguments.model or f"{folder}/tiny.gguf"
        if not arguments.model:
            subprocess.run([SQUALL, "synth", "llama", "-o", model], check=True)
        outcomes = check(model, arguments.count, arguments.seed, arguments.tokens)
    print(", ".join(f"{outcomes[name]} {name}" for name in ("valid", "wrong", "cut short", "refused")))
    return 1 if outcomes["wrong"] or not outcomes["valid"] else 0


if __name__ == "__main__":
    sys.exit(main())
