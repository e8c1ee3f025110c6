"""Tools are called by their plain names: opt, clang, flang, llc, FileCheck."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import lit.formats

config = globals()["config"]
root = Path(__file__).resolve().parent.parent


def preload_into_hosts(runtime):
    """Return a copy of LLVM's tools in which those that load plugins get the sanitizer first."""
    folder = Path(config.test_exec_root).parent / "sanitized-tools"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for tool in Path(config.llvm_tools).iterdir():
        if tool.name in ("opt", "clang", "clang++", "flang"):
            # These tools free nothing at exit.
            env = f"ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 LD_PRELOAD={shlex.quote(runtime)}"
            (folder / tool.name).write_text(f'#!/bin/sh\n{env} exec {tool} "$@"\n')
            (folder / tool.name).chmod(0o755)
        else:
            (folder / tool.name).symlink_to(tool)
    return str(folder)


if config.sanitizer_runtime:
    config.available_features.add("sanitized")
    config.llvm_tools = preload_into_hosts(config.sanitizer_runtime)
    # LLVM's own code would not undo what its inline allocators poison in ours.
    config.environment["ASAN_OPTIONS"] = "allow_user_poisoning=0"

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

libraries = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH")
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
    ("%reference-blas", f"env LD_LIBRARY_PATH={libraries}/blas"),
    ("%toolchain", f"--plugin {config.plugin} --llvm-bin {config.llvm_tools}"),
]

config.available_features.add(f"llvm-{config.llvm_major}")
config.available_features.add(os.uname().machine)
for tool in ("flang", "mlir-opt", "ld.lld"):
    if shutil.which(tool, path=config.llvm_tools):
        config.available_features.add(tool)
TOOLS = "qemu-aarch64 qemu-x86_64 csmith ccache dot pkg-config meson dpkg-shlibdeps"
for tool in TOOLS.split():
    if shutil.which(tool):
        config.available_features.add(tool)
config.available_features |= {"avx2", "avx512f"} & set(Path("/proc/cpuinfo").read_text().split())

other_opt = shutil.which("opt-19" if config.llvm_major == "22" else "opt-22")
if other_opt and not config.sanitizer_runtime:
    config.available_features.add("other-llvm")
    config.substitutions.append(("%other_opt", other_opt))

if f"LLVM version: {config.llvm_major}." in subprocess.getoutput("rustc -vV"):
    if not config.sanitizer_runtime:
        config.available_features.add("rustc")
    rustc = Path(subprocess.getoutput("rustc --print sysroot")) / "bin/rustc"
    config.substitutions.append(("%rustc", str(rustc)))
