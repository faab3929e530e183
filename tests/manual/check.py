#!/usr/bin/env python3
"""Runs the manual's commands on tiny models, and checks that its links, paths, options and C names exist.

tests/manual/check.py BUILD_FOLDER [PAGE...]
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]

# What a page assumes that its reader has. Hub names are served from the cache.
FIXTURES = r"""
synth() { squall synth "$1" -o "$2" --set context_length=1024 "${@:3}"; }
cached() {
  local folder=$HF_HOME/hub/models--${1/\//--} commit=1111111111111111111111111111111111111111
  mkdir -p "$folder"/{refs,snapshots/$commit} && echo $commit >"$folder/refs/main"
  cp "$2" "$folder/snapshots/$commit/model-$3.gguf"
}
synth llama model.gguf --set block_count=4
for name in MODEL model-f16.gguf 1b.gguf 8b.gguf llama-3.1-8b-q4_k_m.gguf; do cp model.gguf $name; done
synth bert bert.gguf && synth t5 t5.gguf && synth wavtokenizer-dec wavtokenizer.gguf
cached HuggingFaceTB/SmolLM2-135M-Instruct model.gguf F16 && cached google/flan-t5-small t5.gguf F16
cached Qwen/Qwen3-0.6B model.gguf Q8_0 && cached Qwen/Qwen2.5-0.5B-Instruct-GGUF model.gguf Q8_0
cached sentence-transformers/all-MiniLM-L6-v2 bert.gguf F16 && cached cross-encoder/ms-marco-MiniLM-L6-v2 bert.gguf F16
data=$SQUALL/tests/planners/data
for name in style.gguf tone.gguf peft-folder; do cp "$data/adapters/llama.gguf" $name; done
cp "$data/adapters/first-vector.gguf" happy.gguf
cp -r "$data/llama" model && cp -r model my-folder && cp -r "$SQUALL/examples" . && cp examples/graph.c app.c
cp examples/check.h .
echo '{"model": {"type": "BPE", "vocab": {"H": 0, "e": 1, "l": 3, "o": 4}, "merges": []}}' >my-folder/tokenizer.json
cp -r examples/graphs/{attention.json,expected} . && mv attention.json graph.json
squall bench graph.json --device cpu -r 1 -o json >before.json
squall diff model --device cpu --dump dump
for name in lines passages question prompt edit-this; do printf 'one line\nand another\n' >$name.txt; done
echo '5 17 200' >codes.txt && echo 'root ::= "1. e4"' >chess.gbnf && echo '{"enum": ["Tom"]}' >cat.json
echo '{% for m in messages %}{{ m.content }}{% endfor %}' >chat.jinja
echo '{"messages": [{"role": "user", "content": "Hi"}]}' >request.json
cmake --install build --prefix ~/.local
"""

# Changes that fit a command to tiny models, and to a machine without a GPU.
CHANGES = {
    r"--device (4090|opencl:0),(radeon|opencl:1)": "--device cpu,cpu",
    r"--device 4090": "--device opencl",
    r"blur\*": "attention*",
    r"layer-range 10 20": "layer-range 1 2",
    r"synth llama-3.2-1b": r"\g<0> --set block_count=1 --set vocab_size=512",
    r"^(squall bench model.gguf)(?!.*--only)": r"\1 -p 16 -n 4 -r 1",
    r"--max-regression 5": "--max-regression 10000",
    r"\| dot -Tsvg": "| grep digraph",
    r"-n \d --host\S* \S+": "-n 2 --oversubscribe",
    r"/models/": "",
    r"(squall (?:template|serve) \S+)": r"\1 --chat-template-file chat.jinja",
    r"^squall selftest(?!.*--only)(?!.*nvidia)": "squall selftest --only norm",
}

# Only the options of these are checked, since they take minutes, a GPU or transformers. Other tests run the commands.
PARSED = r"^squall (tune|selftest --(device|kernels)|diff (tiny|persimmon))"
# These build and test the project itself, or need a peer, PyTorch or a vendor's compiler.
SKIPPED = (
    r"^(\w+=\S+ )?(python \$SQUALL/)?(scripts/|bench/|tests/|build/tests/)|^(sudo|llama-quantize|tr -s) "
    r"|^cmake (-S \. )?(-B build|--build build)( |$)"
)


def commands_of(page: Path) -> Iterator[str]:
    for kind, block in re.findall(r"^```(sh|console)\n(.*?)^```", page.read_text(), re.M | re.S):
        for line in block.splitlines():
            if kind == "sh" or line.startswith("$ "):
                yield re.sub(r"^\$ |^build/(?=squall)| +# .*", "", line)


def shell(script: str) -> str:
    """Returns what a failure printed."""
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], input=b"Hello", capture_output=True, timeout=300)
    return f"status {done.returncode}: {done.stderr.decode(errors='replace')}" if done.returncode else ""


def with_server(command: str, client: str) -> str:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen(["bash", "-c", f"exec {command} --port {port}"], stderr=subprocess.DEVNULL) as server:
        for _ in range(600):
            if server.poll() is not None or not shell(f"curl --fail --noproxy '*' http://127.0.0.1:{port}/health"):
                break
            time.sleep(0.1)
        failure = shell(client.replace("8080", str(port)).replace("curl", "curl --fail --noproxy '*'"))
        server.terminate()
    return failure


def run_commands(page: Path) -> Iterator[str]:
    settings, commands = "", commands_of(page)
    if page.name == "planners.md":
        Path("persimmon.c").write_text("".join(re.findall(r"^```c\n(.*?)^```", page.read_text(), re.M | re.S)[:2]))
    for written in commands:
        command = written
        for pattern, change in CHANGES.items():
            command = re.sub(pattern, change, command)
        if re.search(SKIPPED, command):
            failure = "".join(
                f"there is no {option}"
                for script in re.findall(r"(?:scripts|bench)/\w+\.py", command)[:1]
                for option in re.findall(r" (--[a-z-]+)", command)
                if f'"{option}"' not in (ROOT / script).read_text()
            )
        elif re.match(r"(export )?\w+=\S+$", command):
            settings, failure = f"{settings}{command}\n", ""
        elif "squall serve" in command:
            client = next(commands) if page.name == "server.md" else "curl http://127.0.0.1:8080/v1/models"
            failure = with_server(command, client)
        else:
            failure = shell(settings + command + (" --help" if re.search(PARSED, command) else ""))
        if failure:
            yield f"{written}\n    {failure}"


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def check_names(page: Path, known: set[str]) -> Iterator[str]:
    text = page.read_text()
    prose = re.sub(r"```.*?```|`[^`]*`", "", text, flags=re.S)
    for link, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / link if link else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield f"the link to {link}#{anchor} leads nowhere"
    folders = "|".join(path.name for path in ROOT.glob("[a-z]*/") if path.name != "build")
    for path in re.findall(rf"(?<![\w/.-])(?:{folders})/[\w/*.-]*[\w*]", " ".join(re.findall(r"`[^`]+`", text))):
        if not re.search("[A-Z]{2}|models/templates|^(models|kernels)/[a-z]+$", path) and not any(ROOT.glob(path)):
            yield f"there is no {path}"
    for name in re.findall(r"(?<![\w-])(?:--[a-z][a-z0-9-]*[a-z0-9]|squall_\w*[a-z]|SQUALL_\w*[A-Z])(?![\w*-])", text):
        if name not in known:
            yield f"there is no {name}"


def known_names() -> set[str]:
    """Those that the code has, and the options of other programs."""
    sources = "include/squall/* cli/**/*.[ch] scripts/* bench/* cmake/* tests/**/*.[ch] taskgraph/file/read.c"
    text = " ".join(path.read_text() for pattern in sources.split() for path in ROOT.glob(pattern) if path.is_file())
    others = "--gpus --bind-to --hostfile --cflags --libs --static --prefix --install --build --target --filter"
    return set(re.findall(r"--[a-z][a-z0-9-]*|\w+", f"{text} {others}"))


def main(build: Path, names: list[str]) -> int:
    known, failures = known_names(), 0
    with tempfile.TemporaryDirectory() as home, chdir(home):
        for name in [name for name in os.environ if name.startswith(("HF_", "SQUALL_"))]:
            del os.environ[name]
        os.environ.update(
            HOME=home,
            PATH=f"{build}:{os.environ['PATH']}",
            SQUALL=str(ROOT),
            HF_HOME=f"{home}/huggingface",
            HF_HUB_OFFLINE="1",
            PKG_CONFIG_PATH=f"{home}/.local/lib/pkgconfig",
            XDG_CACHE_HOME=f"{build}/tests/cache",
            POCL_WORK_GROUP_SPECIALIZATION="0",
            OMPI_ALLOW_RUN_AS_ROOT="1",
            OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
        )
        Path("build").mkdir()
        shutil.copy(build / "cmake_install.cmake", "build")
        if failure := shell(FIXTURES):
            sys.exit(f"the fixtures failed with {failure}")
        for page in (page for page in PAGES if not names or page.name in names):
            start = time.perf_counter()
            for failure in (*check_names(page, known), *run_commands(page)):
                print(f"{page.name}: {failure}", flush=True)
                failures += 1
            print(f"{page.name} took {time.perf_counter() - start:.1f} s", flush=True)
    return failures > 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
