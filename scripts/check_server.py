#!/usr/bin/env python3
"""Drives `squall serve` with OpenAI's own Python client, and exits 1 if an answer is not what it should be.

scripts/check_server.py HuggingFaceTB/SmolLM2-135M-Instruct sentence-transformers/all-MiniLM-L6-v2
"""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import openai
import pydantic

KEY = "a-key"
QUESTIONS = [f"What is the capital of {country}?" for country in ("France", "Japan", "Italy", "Egypt", "Peru", "Spain")]
PARAMETERS = {"type": "object", "properties": {"city": {"enum": ["Paris", "Rome"]}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": PARAMETERS}}]

Check = tuple[str, bool]


class Capital(pydantic.BaseModel):
    city: Literal["Paris", "Rome"]
    in_europe: bool


@contextmanager
def serving(squall: Path, model: str) -> Iterator[Any]:
    command = [str(squall), "serve", model, "--port", "0", "--api-key", KEY]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            urls = (found[0] for line in server.stderr or [] if (found := re.findall(r"http://127[\d.:]+\d", line)))
            yield openai.OpenAI(base_url=f"{next(urls)}/v1", api_key=KEY, max_retries=0)
        finally:
            server.terminate()


def ask(question: str) -> dict[str, Any]:
    return {"model": "any", "messages": [{"role": "user", "content": question}], "temperature": 0, "max_tokens": 60}


def check_chat(client: Any) -> Iterator[Check]:
    def answer(question: str) -> str:
        return str(client.chat.completions.create(**ask(question)).choices[0].message.content)

    alone = [answer(question) for question in QUESTIONS]
    yield f"chat: {alone[0]!r}", "Paris" in alone[0]
    with ThreadPoolExecutor(len(QUESTIONS)) as pool:
        yield "concurrent answers equal those made alone", list(pool.map(answer, QUESTIONS)) == alone
    with client.chat.completions.stream(**ask(QUESTIONS[0]), stream_options={"include_usage": True}) as stream:
        final = stream.get_final_completion()
    yield "streaming", final.choices[0].message.content == alone[0] and final.usage.completion_tokens > 0
    text = client.completions.create(model="any", prompt="1, 2, 3,", temperature=0, stop=["7"]).choices[0]
    yield f"completion: {text.text!r}", text.text.startswith(" 4, 5") and text.finish_reason == "stop"
    parsed = client.chat.completions.parse(**ask(QUESTIONS[0]), response_format=Capital).choices[0].message.parsed
    yield f"structured output: {parsed}", isinstance(parsed, Capital)


def check_tools(client: Any) -> Iterator[Check]:
    request: dict[str, Any] = ask("What is the weather in Rome?") | {"tools": TOOLS, "parallel_tool_calls": False}
    choice = client.chat.completions.create(**request, tool_choice="required").choices[0]
    call = choice.message.tool_calls[0]
    yield (
        f"tool call: {call.function}",
        choice.finish_reason == "tool_calls" and "city" in json.loads(call.function.arguments),
    )
    with client.chat.completions.stream(**request, tool_choice="required") as stream:
        streamed = stream.get_final_completion().choices[0].message.tool_calls[0]
    yield (
        "streamed tool call",
        (streamed.function.name, streamed.function.arguments) == ("weather", call.function.arguments),
    )
    request["messages"] += [choice.message, {"role": "tool", "tool_call_id": call.id, "content": "Sunny."}]
    yield (
        "a tool's result",
        bool(client.chat.completions.create(**request, tool_choice="none").choices[0].message.content),
    )


def check_errors(client: Any) -> Iterator[Check]:
    wrong = [
        (openai.AuthenticationError, client.with_options(api_key="another"), ask("Hello")),
        (openai.BadRequestError, client, ask("word " * 9000)),
    ]
    for error, caller, request in wrong:
        try:
            caller.chat.completions.create(**request)
            yield error.__name__, False
        except error:
            yield error.__name__, True


def check_embeddings(client: Any) -> Iterator[Check]:
    texts = ["A cat sits on a mat.", "A kitten rests on a rug.", "Bond yields rose."]
    vectors = [item.embedding for item in client.embeddings.create(model="any", input=texts).data]  # as base64
    floats = client.embeddings.create(model="any", input=texts[0], encoding_format="float").data[0].embedding
    same, near, far = (sum(a * b for a, b in zip(floats, vector, strict=True)) for vector in vectors)
    yield f"embeddings: cosines {same:.4f}, {near:.2f} and {far:.2f}", abs(same - 1) < 1e-4 and near > far + 0.3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chat_model")
    parser.add_argument("embedding_model")
    parser.add_argument("--squall", type=Path, default=Path(__file__).resolve().parent.parent / "build/squall")
    options = parser.parse_args()
    with serving(options.squall, options.chat_model) as client:
        checks = [*check_chat(client), *check_tools(client), *check_errors(client)]
    with serving(options.squall, options.embedding_model) as client:
        checks += check_embeddings(client)
    for what, passed in checks:
        print(f"{'ok' if passed else 'FAILED':8}{what}")
    sys.exit(not all(passed for _, passed in checks))


if __name__ == "__main__":
    main()
