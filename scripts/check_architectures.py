#!/usr/bin/env python3
"""Compares every architecture with llama.cpp and transformers, and writes the table of docs/models.md.

It runs the cases of tests/planners/cases on the CPU executor and on OpenCL, with whole prompts and token by token.
It stops with status 1 at the first that is out of bounds. Rows that it is not asked for keep what the page says.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PLANNERS = ROOT / "tests/planners"
PAGE = ROOT / "docs/models.md"
START, END = "<!-- scripts/check_architectures.py writes this table -->\n", "<!-- end of the table -->\n"

TESTS = {"cpu": ["cpu"], "opencl": ["opencl_cpu_shape", "opencl_gpu_shape"]}
HEADINGS = ["architecture", "models", "a folder's `model_type`", "compared with", "weights", "`cpu`", "`opencl`"]
RESULT = re.compile(r"(\S+), batch \d+: NMSE (\S+)$", re.MULTILINE)
NOT_RUN = "not run"

Json = dict[str, Any]


@dataclass
class Architecture:
    name: str
    description: str
    model_types: list[str]
    cases: list[Json] = field(default_factory=list)
    trained: list[Json] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)  # by device, as the page has them

    def row(self) -> list[str]:
        references = {
            case.get("reference", "transformers" if "folder" in case else "llama.cpp") for case in self.cases
        } - {"none"}
        weights = ["random", *(f"real: {entry['model'].rpartition('/')[2]}" for entry in self.trained)]
        return [
            f"`{self.name}`",
            self.description,
            ", ".join(f"`{name}`" for name in self.model_types),
            ", ".join(sorted(references)) or "**no outside check**",
            "; ".join(weights),
            *(self.errors.get(device, NOT_RUN) for device in TESTS),
        ]


def architecture_of(case: Json, architectures: dict[str, Architecture]) -> Architecture:
    if name := case.get("architecture", case.get("synth")):
        return architectures[name]
    config = json.loads((PLANNERS / "data" / case["folder"] / "config.json").read_text()) | case.get("config", {})
    return next(entry for entry in architectures.values() if config["model_type"] in entry.model_types)


def read_architectures(build: Path) -> dict[str, Architecture]:
    listed = json.loads(subprocess.check_output([build / "squall", "planners", "--json"]))
    architectures = {
        row["architecture"]: Architecture(row["architecture"], row["description"], row["model_types"])
        for row in sorted(listed, key=lambda row: row["architecture"])
        if not row["plugin"]
    }
    for path in sorted(PLANNERS.glob("cases/*.json")):
        family = json.loads(path.read_text())
        for case in family.get("cases", []):
            architecture_of(case, architectures).cases.append(case)
        for entry in family.get("trained", []):
            architectures[entry["architecture"]].trained.append(entry)
    for line in PAGE.read_text().partition(START)[2].partition(END)[0].splitlines():
        cells = [cell.strip(" `") for cell in line.strip("|").split("|")]
        if cells[0] in architectures:
            architectures[cells[0]].errors = dict(zip(TESTS, cells[-len(TESTS) :], strict=True))
    return architectures


def run_cases(build: Path, test: str, cases: list[Json]) -> dict[str, float]:
    """Returns each case's largest NMSE over the batch sizes. The test itself holds them to their tolerances."""
    names = {case["name"] for case in cases}
    settings = {"SQUALL_TEST_FULL": "1", "SQUALL_TEST_FAMILY": "", "SQUALL_TEST_CASES": ",".join(names)}
    command = [str(build / "tests/test_planners"), "--verbose", "--color=never", "--filter", f"logits/{test}"]
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    errors: dict[str, float] = {}
    for name, error in RESULT.findall(result.stderr):
        errors[name] = max(errors.get(name, 0), float(error))
    if result.returncode or errors.keys() != names:
        raise SystemExit("\n".join(line for line in result.stderr.splitlines() if not RESULT.search(line)))
    return errors


def compare(options: argparse.Namespace, architecture: Architecture, device: str) -> str:
    """Returns the largest NMSE with float weights. The GPU shape compiles slowly, so by default it takes one case."""
    cases = architecture.cases
    results = [
        run_cases(options.build, test, cases[:1] if "gpu" in test and not options.full else cases)
        for test in TESTS[device]
    ]
    floats = [case["name"] for case in architecture.cases if case.get("type", "f32") in ("f32", "f16", "bf16")]
    return f"{max(errors.get(name, 0) for errors in results for name in floats):.0e}".replace("e-0", "e-")


def run_script(name: str, *words: object) -> None:
    if subprocess.run([sys.executable, str(ROOT / "scripts" / name), *map(str, words)]).returncode:
        raise SystemExit(f"{name} failed")


def check_trained(options: argparse.Namespace, entry: Json) -> None:
    folder = options.trained / entry["model"].rpartition("/")[2]
    if not folder.is_dir():
        raise SystemExit(f"{folder} is missing: it should hold {entry['model']} from the hub")
    script, *words = entry["check"].split()
    words = [word.format(folder=folder, text=options.text) for word in words]
    run_script(script, *words, "--squall", options.build / "squall")


def write_page(architectures: dict[str, Architecture]) -> None:
    rows = [HEADINGS, *(architecture.row() for architecture in architectures.values())]
    lines = [f"| {' | '.join(row)} |\n" for row in rows]
    lines.insert(1, "|---" * len(HEADINGS) + "|\n")
    before, _, rest = PAGE.read_text().partition(START)
    draft = PAGE.with_suffix(".tmp")
    draft.write_text(before + START + "".join(lines) + END + rest.partition(END)[2])
    draft.replace(PAGE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="architectures (default: all)")
    parser.add_argument("--missing", action="store_true", help="run only what the page has no result for")
    parser.add_argument("--full", action="store_true", help="run every case in the GPU shape too, which takes hours")
    parser.add_argument("--device", choices=TESTS, action="append", help="default: both")
    parser.add_argument("--llama-cpp", type=Path, help="the folder of its programs, to compute the references again")
    parser.add_argument("--trained", type=Path, help="a folder of real models, to check those too")
    parser.add_argument("--text", type=Path, default=Path("/usr/share/common-licenses/GPL-3"), help="for real models")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="a build with the tests")
    options = parser.parse_args()

    architectures = read_architectures(options.build)
    if unknown := set(options.names) - architectures.keys():
        parser.error(f"no planner serves {', '.join(sorted(unknown))}")
    chosen = [architectures[name] for name in options.names or architectures]
    if options.llama_cpp:
        names = [case["name"] for architecture in chosen for case in architecture.cases]
        run_script("make_references.py", "--llama-cpp", options.llama_cpp, "--squall", options.build / "squall", *names)
    for entry in [entry for architecture in chosen for entry in architecture.trained] if options.trained else []:
        check_trained(options, entry)
    trials = [
        (architecture, device)
        for architecture in chosen
        for device in options.device or TESTS
        if not options.missing or architecture.errors.get(device, NOT_RUN) == NOT_RUN
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        errors = pool.map(lambda trial: compare(options, *trial), trials)
        for (architecture, device), error in zip(trials, errors, strict=True):
            print(f"{architecture.name} on {device}: NMSE {error}", flush=True)
            architecture.errors[device] = error
            write_page(architectures)
    write_page(architectures)


if __name__ == "__main__":
    main()
