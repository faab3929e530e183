#!/usr/bin/env python3
"""Compiles a model's GPU kernels for cards that this machine need not have, each in the card's own dialect.

    bench/gpu_kernels.py [TARGET ...] [--model llama-3.1-8b] [--type q4_0] [--each]

Prints registers, spills, local memory, and the dot and matrix instructions in the output. Exits with 1 if a program
does not compile, a hot kernel spills, local memory passes 32 KiB, or an instruction that the target has is missing.
A target whose tools are missing is skipped, and if all are, the exit status is 2.
"""

import argparse
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

HOT_KERNELS = ("matvec", "matmul", "attention")
LOCAL_MEMORY_LIMIT = 32 * 1024
XMX = "cl_intel_subgroup_matrix_multiply_accumulate"


@dataclass
class Target:
    name: str
    device: list[str]  # as bench_gpu_kernels takes it; the first is the vendor
    dot: str = ""  # patterns for the instructions that it has
    matrix: str = ""
    compiled_as: str = ""  # for clang, if it does not know the name


def nvidia(capability: int, matrix: str = "") -> Target:
    return Target(f"sm_{capability}", ["nvidia", str(capability)], "dp4a", matrix, f"sm_{min(capability, 86)}")


def amd(name: str, dot: str = "", matrix: str = "") -> Target:
    return Target(name, ["amd", name], dot, matrix)


def intel(name: str, subgroup: int, matrix: str = "") -> Target:
    return Target(name, ["intel", str(subgroup), "cl_intel_subgroups " + (XMX if matrix else "")], "dp4a", matrix)


TARGETS = [
    nvidia(61),
    nvidia(75, r"mma\.sync\.aligned\.m8n8k16"),
    nvidia(86, r"mma\.sync\.aligned\.m16n8k32"),
    nvidia(90, r"mma\.sync\.aligned\.m16n8k32"),
    amd("gfx803"),
    amd("gfx900"),
    amd("gfx1010"),
    amd("gfx1030", "v_dot4c?_i32_i8"),
    amd("gfx90a", "v_dot4c?_i32_i8", "v_mfma_i32_16x16x16i8"),
    amd("gfx940", "v_dot4c?_i32_i8", "v_mfma_i32_16x16x32_i8"),
    amd("gfx1100", "v_dot4_i32_iu8", "v_wmma_i32_16x16x16_iu8"),
    intel("tgllp", 8),
    intel("dg2", 8, "dpas"),
    intel("pvc", 16, "dpas"),
]


@dataclass
class Figures:
    registers: int = 0  # of a work-item; on Intel, those that every thread gets
    spilled: int = 0  # bytes that are not in registers: spills, and private arrays that stayed in memory
    local: int = 0  # bytes
    dots: int = 0
    matrices: int = 0
    error: str = ""


@dataclass
class Program:
    path: Path
    dialect: str
    options: list[str]
    tokens: str
    kernel: str
    task: str
    quantized: bool
    figures: Figures = field(default_factory=Figures)


class ToolError(Exception):
    pass


def run(command: list[str | Path], folder: Path, environment: dict[str, str] | None = None) -> str:
    done = subprocess.run(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode != 0:
        lines = done.stdout.splitlines() or [f"{command[0]} ended with status {done.returncode}"]
        raise ToolError(next((line for line in lines if re.search("error|fatal", line)), lines[0]))
    return done.stdout


def number(pattern: str, text: str) -> int:
    """A figure that must be there: were it taken for zero, a change in a tool's output would pass every check."""
    if not (found := re.search(pattern, text)):
        raise ToolError(f"the compiler's output has no '{pattern}'")
    return int(found[1])


def largest(pattern: str, text: str) -> int:
    """A figure that a tool leaves out when it is zero."""
    return max(map(int, re.findall(pattern, text)), default=0)


def clang(tools: argparse.Namespace, program: Program, flags: list[str], libraries: list[Path], folder: Path) -> str:
    links = [flag for path in libraries for flag in ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(path))]
    driver = ["-x", "cl", "-O3", "-D__OPENCL_VERSION__=300", *program.options]
    run([tools.clang, *driver, *flags, *links, "-S", program.path, "-o", "out.s"], folder)
    return (folder / "out.s").read_text()


def compile_nvidia(tools: argparse.Namespace, target: Target, program: Program, folder: Path) -> tuple[Figures, str]:
    flags = ["-target", "nvptx64--nvidiacl", f"-march={target.compiled_as}", "-Xclang", "-target-feature"]
    ptx = clang(tools, program, [*flags, "-Xclang", "+ptx75"], [tools.libclc], folder)
    (folder / "out.ptx").write_text(ptx.replace(", texmode_independent", ""))
    report = run([tools.ptxas, "-v", f"-arch={target.name}", "out.ptx"], folder)
    registers, stack = number(r"Used (\d+) registers", report), number(r"(\d+) bytes stack frame", report)
    return Figures(registers, stack, largest(r"(\d+) bytes smem", report)), ptx


def amd_libraries(tools: argparse.Namespace, target: Target) -> list[Path]:
    isa = f"oclc_isa_version_{target.name[3:]}"
    # Libraries from before RDNA 3 serve for it, as RDNA 2's.
    if target.name.startswith("gfx11") and not (tools.rocm / f"{isa}.bc").exists():
        isa = "oclc_isa_version_1030"
    wave64 = "off" if len(target.name) == len("gfx1030") else "on"
    switches = [f"oclc_{name}_off" for name in ("daz_opt", "unsafe_math", "finite_only", "correctly_rounded_sqrt")]
    names = ["opencl", "ocml", "ockl", *switches, f"oclc_wavefrontsize64_{wave64}", isa, "oclc_abi_version_400"]
    return [tools.rocm / f"{name}.bc" for name in names]


def compile_amd(tools: argparse.Namespace, target: Target, program: Program, folder: Path) -> tuple[Figures, str]:
    flags = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={target.name}", "-nogpulib"]
    if target.name.startswith("gfx11") and "clang version 15." in run([tools.clang, "--version"], folder):
        flags += ["-mllvm", "-amdgpu-limit-to-128-vgprs=false"]  # a stopgap of that version: the cards have 256
    code = clang(tools, program, flags, amd_libraries(tools, target), folder)
    for symbol in re.findall(r"([\w.]+)@(?:gotpc)?rel32@lo", code):
        if f"\n{symbol}:" not in code:
            raise ToolError(f"{symbol} is not in the device libraries")
    fields = ("vgpr_count", "private_segment_fixed_size", "group_segment_fixed_size")
    registers, private, local = (number(rf"\.{name}:\s+(\d+)", code) for name in fields)
    return Figures(registers, private, local), code


def compile_intel(tools: argparse.Namespace, target: Target, program: Program, folder: Path) -> tuple[Figures, str]:
    # ocloc does not tell its front end of the matrix extension, and its headers fail on a device without images.
    options = " ".join(program.options + ([f"-D{XMX}"] if target.matrix else []))
    images = "-cl-ext=+__opencl_c_images,+__opencl_c_read_write_images,+__opencl_c_3d_image_writes"
    images += ",+cl_khr_3d_image_writes"
    command = ["compile", "-device", target.name, "-file", str(program.path), "-options", options]
    dump = {"IGC_ShaderDumpEnable": "1", "IGC_DumpToCustomDir": f"{folder}/"}
    run([shutil.which(tools.ocloc) or "", *command, "-internal_options", images], folder, dump)
    # After a large spill the compiler tries again without unrolling. The first attempt's spill is the one to report.
    code = "".join(path.read_text() for path in folder.glob("*.asm"))
    tokens = "".join(path.read_text() for path in folder.glob("*.cos"))
    number(r"RequiredWorkGroupSizeX = (\d+)", tokens)
    spilled = largest(r"//\.spill size (\d+)", code) + largest(r"PerThreadPrivateMemorySize= (\d+)", tokens)
    return Figures(number(r"numGRF=(\d+)", code), spilled, largest(r"InlineLocalMemorySize = (\d+)", tokens)), code


Compiler = Callable[[argparse.Namespace, Target, Program, Path], tuple[Figures, str]]
COMPILERS: dict[str, Compiler] = {"nvidia": compile_nvidia, "amd": compile_amd, "intel": compile_intel}


def tools_of(tools: argparse.Namespace, target: Target) -> list[Path]:
    """The programs and libraries that a target takes. Some may not exist."""
    programs = {"nvidia": [tools.clang, tools.ptxas], "amd": [tools.clang], "intel": [tools.ocloc]}[target.device[0]]
    libraries = {"nvidia": [tools.libclc], "amd": amd_libraries(tools, target), "intel": []}[target.device[0]]
    return [Path(shutil.which(name) or name).absolute() for name in programs] + libraries


@cache
def ptxas_help(ptxas: str) -> str:
    return run([ptxas, "--help"], Path.cwd())


def reason_to_skip(tools: argparse.Namespace, target: Target) -> str:
    if missing := [path.name for path in tools_of(tools, target) if not path.exists()]:
        return f"{missing[0]} was not found"
    if target.device[0] == "nvidia" and f"'{target.name}'" not in ptxas_help(tools.ptxas):
        return f"this ptxas does not know {target.name}"
    return ""


def measure(tools: argparse.Namespace, target: Target, program: Program) -> None:
    """Figures are kept by the hash of the source, the tools and this script."""
    versions = [(str(path), path.stat().st_mtime_ns) for path in tools_of(tools, target)]
    identity = repr((target, versions)).encode() + program.path.read_bytes() + Path(__file__).read_bytes()
    kept = tools.build / "bench" / "gpu_kernels_cache" / hashlib.sha256(identity).hexdigest()
    if kept.exists():
        program.figures = Figures(**json.loads(kept.read_text()))
        return
    with tempfile.TemporaryDirectory() as folder:
        try:
            figures, code = COMPILERS[target.device[0]](tools, target, program, Path(folder))
        except ToolError as error:
            program.figures = Figures(error=str(error))
            return
    figures.dots, figures.matrices = (
        len(re.findall(rf"^[^/;\n]*\b{pattern}", code, re.MULTILINE)) if pattern else 0
        for pattern in (target.dot, target.matrix)
    )
    program.figures = figures
    kept.parent.mkdir(exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=kept.parent, delete=False) as file:
        json.dump(vars(figures), file)
    Path(file.name).replace(kept)


def programs_of(tools: argparse.Namespace, target: Target, folder: Path) -> list[Program]:
    lister = tools.build / "bench" / "bench_gpu_kernels"
    lines = run([lister, folder, tools.model, tools.type, *target.device], folder).splitlines()
    return [
        Program(folder / f"{index}.cl", dialect, options.split(), tokens, kernel, task, quantized == "1")
        for index, dialect, options, tokens, kernel, task, quantized in (line.split("\t") for line in lines)
        if not tools.only or re.search(tools.only, f"{tokens} {kernel} {task}")
    ]


def faults_of(target: Target, program: Program) -> list[str]:
    figures = program.figures
    if figures.error:
        return [f"does not compile: {figures.error}"]
    wants_matrix = program.quantized and program.kernel == "matmul" and target.matrix
    wants_dot = program.quantized and not wants_matrix and target.dot
    checks = [
        (program.kernel in HOT_KERNELS and figures.spilled, f"spills {figures.spilled} bytes"),
        (figures.local > LOCAL_MEMORY_LIMIT, f"takes {figures.local} bytes of local memory"),
        (wants_matrix and not figures.matrices, "has no matrix instruction"),
        (wants_dot and not figures.dots, "has no dot instruction"),
    ]
    return [fault for failed, fault in checks if failed]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|---" * len(cells) + "|")


def print_each(target: Target, programs: list[Program]) -> None:
    for program in programs:
        *figures, error = vars(program.figures).values()
        print_row(target.name, program.tokens, program.kernel, program.task, *(["failed"] if error else figures))


def print_summary(target: Target, programs: list[Program]) -> None:
    """The worst of each figure."""
    every = [program.figures for program in programs]
    hot = [[program.figures for program in programs if program.kernel == kernel] for kernel in HOT_KERNELS]
    quantized = any(program.quantized for program in programs)
    print_row(
        target.name,
        programs[0].dialect,
        f"{sum(not figures.error for figures in every)} of {len(every)}",
        *(max((figures.registers for figures in kernel), default="") for kernel in hot),
        max((figures.spilled for kernel in hot for figures in kernel), default=""),
        f"{max(figures.local for figures in every) / 1024:.1f}",
        "yes" if any(figures.dots for figures in every) else "no" if target.dot and quantized else "-",
        "yes" if any(figures.matrices for figures in every) else "no" if target.matrix and quantized else "-",
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    names = [target.name for target in TARGETS]
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"of {', '.join(names)}; by default all")
    parser.add_argument("--model", default="llama-3.1-8b", help="a shape that `squall synth` knows")
    parser.add_argument("--type", default="q4_0", help="as `squall synth` takes it, or 'every' quantised type")
    parser.add_argument("--each", action="store_true", help="print a row for each program, not for each target")
    parser.add_argument("--only", metavar="PATTERN", help="take the programs whose 'TOKENS KERNEL TASK' has this")
    parser.add_argument("--jobs", type=int, default=2)
    absolute = lambda name: Path(name).absolute()  # noqa: E731
    parser.add_argument("--build", type=absolute, default=Path(__file__).absolute().parents[1] / "build")
    parser.add_argument("--libclc", type=absolute, default="/usr/lib/clc/nvptx64--nvidiacl.bc")
    parser.add_argument("--rocm", type=absolute, default="/usr/lib/x86_64-linux-gnu/amdgcn/bitcode")
    program = lambda name: str(absolute(name)) if "/" in name else name  # noqa: E731
    parser.add_argument("--clang", type=program, default="clang-15", help="of the version that built the libraries")
    parser.add_argument("--ptxas", type=program, default="ptxas", help="CUDA 13's does not know sm_61")
    parser.add_argument("--ocloc", type=program, default="ocloc")
    tools = parser.parse_args()
    if unknown := set(tools.targets) - set(names):
        parser.error(f"there is no target {min(unknown)}; choose from {', '.join(names)}")
    if not (tools.build / "bench" / "bench_gpu_kernels").exists():
        parser.error(f"build bench_gpu_kernels in {tools.build} first, or pass --build")
    return tools


def main() -> int:
    tools = parse_arguments()
    if tools.each:
        print_header("target", "tokens", "kernel", "task", "registers", "spilled", "local bytes", "dot", "matrix")
    else:
        registers = (f"{kernel} registers" for kernel in HOT_KERNELS)
        print_header("target", "dialect", "compiled", *registers, "hot spills", "local KiB", "dot", "matrix")
    faults: list[str] = []
    compiled = 0
    for target in (target for target in TARGETS if not tools.targets or target.name in tools.targets):
        if reason := reason_to_skip(tools, target):
            print_row(target.name, f"skipped: {reason}")
            continue
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(tools.jobs) as pool:
            if not (programs := programs_of(tools, target, Path(folder))):
                raise ToolError(f"no program matches '{tools.only}'")
            list(pool.map(partial(measure, tools, target), programs))
        (print_each if tools.each else print_summary)(target, programs)
        compiled += 1
        for program in programs:
            name = f"{target.name}: {program.kernel} of {program.task}, tokens={program.tokens},"
            faults += [f"{name} {fault}" for fault in faults_of(target, program)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0 if compiled else 2


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ToolError as error:
        sys.exit(str(error))
