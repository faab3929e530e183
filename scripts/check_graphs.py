#!/usr/bin/env python3
"""Checks the example graphs without Squall: against the schema, and their expected outputs against NumPy.

    check_graphs.py [GRAPH.json ...]   also validates these files against the schema
    check_graphs.py --write            writes examples/graphs/expected/ anew

Needs numpy, gguf and jsonschema. Each function below restates one example, at its default parameters.
"""

import argparse
import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path

import gguf
import jsonschema
import numpy as np

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples" / "graphs"

Results = Iterator[tuple[str, np.ndarray]]


def random_bits(seed: int, shape: tuple[int, ...]) -> np.ndarray:
    """SplitMix64, as docs/graph-files.md describes it."""
    bits = np.uint64(seed) + np.arange(1, math.prod(shape) + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return (bits ^ bits >> np.uint64(31)).reshape(shape)


def rounded(values: np.ndarray, to: type = np.float32) -> np.ndarray:
    return values.astype(to).astype(np.float64)


def uniform(seed: int, *shape: int, low: float = 0, high: float = 1) -> np.ndarray:
    return rounded(low + (high - low) * ((random_bits(seed, shape) >> np.uint64(11)) * 2.0**-53))


def normal(seed: int, *shape: int, mean: float = 0, deviation: float = 1) -> np.ndarray:
    sums = random_bits(seed, shape).view(np.uint16).reshape(*shape, 4).sum(-1, dtype=np.int64)
    bell = (sums - 2 * 0xFFFF).astype(np.float32) * np.float32(math.sqrt(3) / 65536)
    return rounded(mean + deviation * bell.astype(np.float64))


def matrix(seed: int, rows: int, columns: int, kind: str = "F32") -> np.ndarray:
    """A weight of unit gain, as its type holds it."""
    values = normal(seed, rows, columns, deviation=1 / math.sqrt(columns)).astype(np.float32)
    quantization = gguf.GGMLQuantizationType[kind]
    return gguf.dequantize(gguf.quantize(values, quantization), quantization).astype(np.float64)


def every(step: int, values: np.ndarray) -> np.ndarray:
    return values.ravel()[::step]


def reduction() -> Results:
    yield "reduction", uniform(1, 1000000).sum(keepdims=True)


def gemm() -> Results:
    yield "gemm", every(257, normal(1, 256, 256) @ matrix(2, 256, 256).T)


def quantized_matvec() -> Results:
    for kind in "F32", "Q4_0":
        yield f"matvec_{kind.lower()}", every(16, matrix(2, 2048, 2048, kind) @ normal(1, 2048))


def stencil() -> Results:
    grid = uniform(1, 512, 512, high=100)
    for _ in range(2):
        edged = np.pad(grid, 1, mode="edge")
        grid = grid + 0.2 * (edged[:-2, 1:-1] + edged[2:, 1:-1] + edged[1:-1, :-2] + edged[1:-1, 2:] - 4 * grid)
    yield "stencil", every(513, grid)


def nbody() -> Results:
    bodies = uniform(1, 2000, 4)
    towards = bodies[None, :, :3] - bodies[:, None, :3]
    strength = bodies[None, :, 3] * ((towards**2).sum(-1) + 0.01) ** -1.5
    yield "nbody", every(31, (strength[..., None] * towards).sum(1))


def black_scholes() -> Results:
    spot, strike = (every(2048, uniform(seed, 262144, low=10, high=100)) for seed in (1, 2))
    years, rate, volatility = every(2048, uniform(3, 262144, low=0.25, high=10)), 0.02, 0.3
    below = np.vectorize(lambda x: (1 + math.erf(x / math.sqrt(2))) / 2)
    d1 = (np.log(spot / strike) + (rate + volatility**2 / 2) * years) / (volatility * np.sqrt(years))
    d2 = d1 - volatility * np.sqrt(years)
    yield "black_scholes_call", spot * below(d1) - strike * np.exp(-rate * years) * below(d2)
    yield "black_scholes_put", strike * np.exp(-rate * years) * below(-d2) - spot * below(-d1)


def attend(queries: np.ndarray, keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each is [tokens, heads, size]. The cache holds halves."""
    tokens, heads, size = queries.shape
    keys, values = (rounded(x, np.float16).repeat(heads // x.shape[1], axis=1) for x in (keys, values))
    weights = np.exp(np.einsum("qhd,khd->hqk", queries, keys) / math.sqrt(size)) * np.tri(tokens)
    return np.einsum("hqk,khd->qhd", weights / weights.sum(-1, keepdims=True), values).reshape(tokens, -1)


def attention() -> Results:
    yield "attention", every(199, attend(normal(1, 100, 8, 64), normal(2, 100, 2, 64), normal(3, 100, 2, 64)))


def qwen2_layer() -> Results:
    def norm(x: np.ndarray, seed: int) -> np.ndarray:
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-6) * normal(seed, 896, mean=1, deviation=0.25)

    def linear(x: np.ndarray, seed: int, outputs: int) -> np.ndarray:
        return x @ matrix(seed, outputs, x.shape[1], "Q8_0").T

    def rope(x: np.ndarray) -> np.ndarray:
        turned = (x[..., :32] + 1j * x[..., 32:]) * np.exp(
            1j * np.arange(20)[:, None, None] / 1e6 ** (np.arange(32) / 32)
        )
        return np.concatenate([turned.real, turned.imag], -1)

    x = normal(1, 20, 896)
    h = norm(x, 2)
    qkv = np.hstack([linear(h, 3, 896), linear(h, 4, 128), linear(h, 5, 128)]) + normal(6, 1152, deviation=0.25)
    queries, keys, values = np.split(qkv.reshape(20, 18, 64), [14, 16], axis=1)
    x = x + linear(attend(rope(queries), rope(keys), values), 7, 896)
    h = norm(x, 8)
    gate = linear(h, 9, 4864)
    yield "qwen2_layer", every(71, x + linear(gate / (1 + np.exp(-gate)) * linear(h, 10, 4864), 11, 896))


def moe_layer() -> Results:
    x = normal(1, 20, 256)
    h = x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-6) * normal(2, 256, mean=1, deviation=0.25)
    gates, ups = (matrix(seed, 16 * 192, 256, "Q8_0").reshape(16, 192, 256) for seed in (4, 5))
    downs = matrix(6, 16 * 256, 192, "Q8_0").reshape(16, 256, 192)
    for row, scores in enumerate(np.exp(h @ matrix(3, 16, 256).T)):
        chosen = np.argsort(scores)[-4:]
        for expert in chosen:
            gate = gates[expert] @ h[row]
            hidden = gate / (1 + np.exp(-gate)) * (ups[expert] @ h[row])
            x[row] += scores[expert] / scores[chosen].sum() * (downs[expert] @ hidden)
    yield "moe_layer", every(23, x)


def pipeline() -> Results:
    average = normal(2, 8, 256)
    for _ in range(3):
        average = 0.75 * average + 0.25 * normal(1, 8, 256)
    normalized = (average - average.mean(-1, keepdims=True)) / np.sqrt(average.var(-1, keepdims=True) + 1e-5)
    scores = normalized @ matrix(3, 10, 256).T
    yield "pipeline_scores", scores
    yield "pipeline_best", scores.argmax(-1)


def embedding() -> Results:
    yield "embedding", every(257, normal(1, 1000, 512)[uniform(2, 64, high=1000).astype(int)])


def expected_outputs() -> Results:
    examples = (reduction, gemm, quantized_matvec, stencil, nbody, black_scholes)
    for example in (*examples, attention, qwen2_layer, moe_layer, pipeline, embedding):
        for name, values in example():
            yield name, values.astype(np.int32 if values.dtype.kind == "i" else np.float32)


def schema_faults(paths: list[Path]) -> Iterator[str]:
    schema = json.loads((ROOT / "docs" / "graph.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    for path in paths:
        for error in validator.iter_errors(json.loads(path.read_text(encoding="utf-8-sig"))):
            yield f"{path}: {error.json_path}: {error.message}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("graphs", nargs="*", type=Path)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()

    graphs = sorted([*EXAMPLES.glob("*.json"), *ROOT.glob("tests/taskgraph/data/*.json"), *arguments.graphs])
    faults = list(schema_faults(graphs))
    for name, values in expected_outputs():
        path = EXAMPLES / "expected" / f"{name}.npy"
        if arguments.write:
            np.save(path, values)
        stored = np.load(path)
        if stored.shape != values.shape or not np.allclose(stored, values, rtol=1e-6, atol=1e-6):
            faults.append(f"{path} is not what NumPy computes")
    print("\n".join(faults) or f"{len(graphs)} graphs follow the schema, and the expected outputs are NumPy's")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
