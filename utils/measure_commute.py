#!/usr/bin/env python3
"""Measure what chainfold-commute alone does to xxHash and the stb libraries, and how it scales.

  libraries  code size and speed, against stock clang
  scaling    seconds for two long chains that differ only at the far end
"""

from __future__ import annotations

import argparse
import re
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

from toolchain import ROOT, Command, Toolchain, in_parallel, interleave, run, speedup

OTHER_PASSES = "-chainfold-disable=reshape,matmul,kernels,index,unflatten"
STB = ("image", "image_write", "image_resize", "dxt", "perlin", "sprintf", "truetype", "vorbis")
LIBRARIES = {"xxhash": ["-DXXH_STATIC_LINKING_ONLY", "-DXXH_IMPLEMENTATION", "-includexxhash.h"]}
LIBRARIES |= {
    f"stb_{name}": [f"-DSTB_{name.upper()}_IMPLEMENTATION", f"-includestb/stb_{name}.h"]
    for name in STB
}
CHAINS = {
    "add": ["add i32 {}, %c"],
    "add, xor, mul": ["add i32 {}, %c", "xor i32 %d, {}", "mul i32 {}, %c"],
    "fadd": ["fadd double {}, %c"],
}


def compile_command(tools: Toolchain, library: str, flags: list[str], output: Path) -> Command:
    source = ["-includestring.h", *LIBRARIES[library], "-xc", "/dev/null"]
    return [tools.tool("clang"), "-w", "-c", *flags, *source, "-o", output]


def code_size(tools: Toolchain, path: Path) -> int:
    symbols = run([tools.tool("llvm-nm"), "--print-size", "--radix=d", path])
    return sum(map(int, re.findall(r"(\d+) [tT] ", symbols)))


def measure_libraries(tools: Toolchain, flags: list[str], folder: Path) -> None:
    builds = {"stock": flags, "plugin": flags + tools.clang_flags(OTHER_PASSES)}
    objects = {(b, name): folder / f"{b}.{name}.o" for b in builds for name in LIBRARIES}
    # Alignment keeps a change in one function from moving the loops of the next.
    aligned = {build: [*words, "-falign-functions=64"] for build, words in builds.items()}
    in_parallel(run, [compile_command(tools, n, aligned[b], o) for (b, n), o in objects.items()])
    sizes = {name: [code_size(tools, objects[b, name]) for b in builds] for name in LIBRARIES}
    sizes["total"] = [sum(column) for column in zip(*sizes.values())]
    for name, (old, new) in sizes.items():
        print(f"{name:18} {old:7} bytes, {new / old - 1:+.2%}")

    driver = ROOT / "utils/libraries/time_libraries.c"
    for build in builds:
        linked = [objects[build, name] for name in LIBRARIES]
        run([tools.tool("clang"), "-O2", driver, *linked, "-lm", "-o", folder / build])
    outputs = interleave({build: [folder / build] for build in builds}, rounds=15)
    rows = {b: [line.split() for text in outputs[b] for line in text.splitlines()] for b in builds}
    if [row[:2] for row in rows["stock"]] != [row[:2] for row in rows["plugin"]]:
        sys.exit("the checksums differ")
    speeds = {
        task: speedup(*([float(row[2]) for row in rows[b] if row[0] == task] for b in builds))
        for task, _, _ in rows["stock"]
    }
    for task, speed in {**speeds, "geometric mean": geometric_mean(speeds.values())}.items():
        print(f"{task:18} {speed:.3f} times as fast")


def write_chains(steps: list[str], length: int) -> str:
    kind = steps[0].split()[1]
    lines = [f"define {kind} @f({kind} %x0, {kind} %y0, {kind} %c, {kind} %d) {{"]
    for chain in "xy":
        for n in range(length):
            lines.append(f"%{chain}{n + 1} = " + steps[n % len(steps)].format(f"%{chain}{n}"))
    join = "fmul" if kind == "double" else "and"
    return "\n".join([*lines, f"%z = {join} {kind} %y{length}, %x{length}", f"ret {kind} %z", "}"])


def measure_scaling(tools: Toolchain, folder: Path) -> None:
    report = folder / "times"
    for name, steps in CHAINS.items():
        for pipeline in ("chainfold-commute", "chainfold-commute<schedule>"):
            seconds = []
            for length in (10_000, 100_000):
                report.write_text("")
                timing = ["-time-passes", f"-info-output-file={report}", "-disable-output"]
                run([*tools.opt(), f"-passes={pipeline}", *timing], write_chains(steps, length))
                seconds += re.findall(r"([\d.]+) \([^)]*\) +\S*CommutePass", report.read_text())
            print(f"{name:14} {pipeline:28} {seconds[0]} s at 10,000, {seconds[1]} s at 100,000")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=("libraries", "scaling"))
    parser.add_argument("--flags", default="-O2", help="for clang, as in --flags='-O3 -mavx2'")
    Toolchain.add_arguments(parser)
    options = parser.parse_args()
    tools = Toolchain.from_arguments(options)
    with tempfile.TemporaryDirectory() as folder:
        if options.what == "libraries":
            measure_libraries(tools, options.flags.split(), Path(folder))
        else:
            measure_scaling(tools, Path(folder))


if __name__ == "__main__":
    main()
