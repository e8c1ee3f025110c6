"""Tools are called by their plain names: opt, clang, flang, llc, FileCheck."""

import os
import shutil
import sys
from pathlib import Path

import lit.formats

config = globals()["config"]
root = Path(__file__).resolve().parent.parent

config.name = f"Chainfold-{config.llvm_major}"
config.test_format = lit.formats.ShTest(execute_external=True)
config.test_source_root = str(root / "test")
config.suffixes = [".ll", ".c", ".cpp", ".f90", ".F90", ".mlir", ".test"]
config.excludes = ["unit", "tools", "Inputs"]
config.environment["PATH"] = os.pathsep.join(
    [config.test_exec_root, config.llvm_tools, os.environ["PATH"]]
)
config.environment["OPENBLAS_NUM_THREADS"] = "1"
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"

load = f"-fpass-plugin={config.plugin} -fplugin={config.plugin}"
config.substitutions += [
    ("%opt", f"opt -load-pass-plugin={config.plugin} -verify-analysis-invalidation"),
    ("%clangxx", f"clang++ {load}"),
    ("%clang", f"clang {load}"),
    ("%flang", f"flang -fpass-plugin={config.plugin}"),
    ("%plugin", config.plugin),
    ("%major", config.llvm_major),
    ("%cmake", config.cmake),
    ("%build", str(Path(config.test_exec_root).parent)),
    ("%python", sys.executable),
    ("%include", str(root / "include")),
    ("%utils", str(root / "utils")),
    ("%toolchain", f"--plugin {config.plugin} --llvm-bin {config.llvm_tools}"),
]

config.available_features.add(f"llvm-{config.llvm_major}")
config.available_features.add(os.uname().machine)
for tool in ("flang", "mlir-opt", "ld.lld"):
    if shutil.which(tool, path=config.llvm_tools):
        config.available_features.add(tool)
for tool in ("qemu-aarch64", "csmith", "ccache", "dot", "pkg-config", "dpkg-shlibdeps"):
    if shutil.which(tool):
        config.available_features.add(tool)
config.available_features |= {"avx2", "avx512f"} & set(Path("/proc/cpuinfo").read_text().split())

other_opt = shutil.which("opt-19" if config.llvm_major == "22" else "opt-22")
if other_opt:
    config.available_features.add("other-llvm")
    config.substitutions.append(("%other_opt", other_opt))
