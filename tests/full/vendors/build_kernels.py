"""Builds every kernel of some ONNX models with the GPU vendors' compilers, and fails if one does not build or spills.

It prints the registers that each compiler used. tests/full/vendors.sh installs what it needs.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

SHAPES = {
    "resnet50": {"": "3x224x224"},
    "mobilenet_v2": {"": "3x224x224"},
    "bert_base": {"input_ids=": "128", "attention_mask=": "128"},
}
CLANG = ["clang-15", "-x", "cl", "-cl-std=CL1.2", "-O3", "-S"]


@dataclass
class Usage:
    registers: int
    spilled: int


def run(*command: object, **environment: str) -> str:
    done = subprocess.run(
        list(map(str, command)), env=os.environ | environment, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def figure(pattern: str, text: str) -> int:
    return max(int(found) for found in re.findall(pattern, text))


def amd_opencl(kernel: Path, options: argparse.Namespace) -> Usage:
    assembly = kernel.with_suffix(".s")
    (libraries,) = options.prefix.glob("lib/*/amdgcn/bitcode")
    target = ["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx1030", f"--rocm-device-lib-path={libraries}"]
    run(*CLANG, *target, kernel, "-o", assembly)
    text = assembly.read_text()
    return Usage(figure(r"; NumVgprs: (\d+)", text), figure(r"; ScratchSize: (\d+)", text))


def amd_vulkan(card: str, kernel: Path, options: argparse.Namespace) -> Usage:
    binary = kernel.with_suffix(".spv")
    run("glslangValidator", "--target-env", "vulkan1.1", kernel, "-o", binary)
    run("spirv-val", "--target-env", "vulkan1.1", binary)
    (driver,) = Path("/usr/share/vulkan/icd.d").glob("radeon_icd*.json")
    size = re.findall(r"gl_SubgroupID \* (\d+)", kernel.read_text())
    text = run(options.radv, binary, *size, RADV_FORCE_FAMILY=card, VK_ICD_FILENAMES=str(driver))
    return Usage(figure(r"(?m)^VGPRs: (\d+)", text), figure(r"(?:Spilled VGPRs|Scratch size): (\d+)", text))


def nvidia(kernel: Path, options: argparse.Namespace) -> Usage:
    ptx = kernel.with_suffix(".ptx")
    library = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", options.prefix / "lib/clc/nvptx64--nvidiacl.bc"]
    target = ["-target", "nvptx64-nvidia-nvcl", "-march=sm_80", "-Xclang", "-target-feature", "-Xclang", "+ptx70"]
    run(*CLANG, *target, *library, "-include", Path(__file__).with_name("nvidia.h"), kernel, "-o", ptx)
    text = run("ptxas", "-v", "-arch=sm_90", ptx, "-o", kernel.with_suffix(".cubin"))
    return Usage(figure(r"Used (\d+) registers", text), figure(r"(\d+) bytes (?:spill|stack)", text))


def intel(kernel: Path, options: argparse.Namespace) -> Usage:
    text = run(options.prefix / "bin/ocloc", "compile", "-file", kernel, "-device", "dg2", "-out_dir", kernel.parent)
    return Usage(0, figure(r"spilled around (\d+)", text + "spilled around 0"))


Build = Callable[[Path, argparse.Namespace], Usage]
# The target, its API, and what builds a kernel.
COMPILERS: dict[str, tuple[str, str, Build]] = {
    "gfx1030": ("amd-rdna2", "opencl", amd_opencl),
    "navi21": ("amd-rdna2", "vulkan", partial(amd_vulkan, "navi21")),
    "polaris10": ("amd-gcn", "vulkan", partial(amd_vulkan, "polaris10")),
    "sm_90": ("nvidia-hopper", "opencl", nvidia),
    "dg2": ("intel-xe", "opencl", intel),
}


def emit(name: str, options: argparse.Namespace) -> list[Path]:
    """The distinct kernels of all models and batch sizes."""
    target, api, _ = COMPILERS[name]
    kernels: dict[str, Path] = {}
    for model in options.models:
        for batch in options.batch:
            folder = options.out / name / f"{model.stem}-{batch}"
            shutil.rmtree(folder, ignore_errors=True)
            shapes = [f"--shape={input}{batch}x{shape}" for input, shape in SHAPES[model.stem].items()]
            run(options.command, "compile", model, "--target", target, "--device", api, "--emit", folder, *shapes)
            kernels |= {kernel.read_text(): kernel for kernel in sorted(folder.glob("kernel-*"))}
    return list(kernels.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--batch", nargs="+", type=int, default=[1, 16])
    parser.add_argument("--compilers", nargs="+", choices=COMPILERS, default=list(COMPILERS))
    parser.add_argument("--command", default="build/release/bin/gingham")
    parser.add_argument("--radv", default="build/release/bin/radv_statistics")
    parser.add_argument("--prefix", type=Path, default=Path("/usr"), help="where the vendors' packages are")
    parser.add_argument("--out", type=Path, default=Path("build/vendors"), help="for kernels, assembly and figures")
    options = parser.parse_args()

    failed = False
    for name in options.compilers:
        kernels = emit(name, options)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            usages = list(pool.map(COMPILERS[name][2], kernels, [options] * len(kernels)))
        lines = [f"{kernel}\t{use.registers}\t{use.spilled}\n" for kernel, use in zip(kernels, usages, strict=True)]
        (options.out / f"{name}.tsv").write_text("".join(lines))
        spills = [str(kernel) for kernel, usage in zip(kernels, usages, strict=True) if usage.spilled]
        most = max(usage.registers for usage in usages) or "unknown"
        print(
            f"{name}: {len(kernels)} kernels built, registers at most {most}, {len(spills)} spill", *spills, flush=True
        )
        failed |= bool(spills)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
