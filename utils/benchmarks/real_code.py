#!/usr/bin/env python3
"""Build Debian's stb, xxHash, GoogleTest, Eigen, GLM and SIMDe with the plugin and without.

  results       compare outputs; report rewrites, code size and speed
  compile-time  count the instructions that clang executes (needs valgrind)
"""

from __future__ import annotations

import argparse
import re
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from toolchain import ROOT, Toolchain, count_rewrites, in_parallel, interleave, run, speedup

DRIVERS = ROOT / "utils/benchmarks/libraries"
GTEST = Path("/usr/src/googletest/googletest")
STB = ("image", "image_write", "image_resize", "dxt", "perlin", "sprintf", "truetype", "vorbis")
BUILDS = ("stock", "plugin")


def header(name: str, *macros: str) -> list[str]:
    return [*(f"-D{m}" for m in macros), "-includestring.h", f"-include{name}", "-xc", "/dev/null"]


def gtest(path: str) -> list[str]:
    return [f"-I{GTEST}", f"-I{GTEST}/include", f"{GTEST}/{path}.cc"]


# Each program's files, with the arguments that compile them.
PROGRAMS = {
    "stb and xxHash": {
        **{f"stb_{n}": header(f"stb/stb_{n}.h", f"STB_{n.upper()}_IMPLEMENTATION") for n in STB},
        "xxhash": header("xxhash.h", "XXH_STATIC_LINKING_ONLY", "XXH_IMPLEMENTATION"),
        "stb_driver": [f"{DRIVERS}/time_libraries.c"],
    },
    "Eigen": {"eigen": ["-I/usr/include/eigen3", "-DNDEBUG", f"{DRIVERS}/eigen.cpp"]},
    "GLM": {"glm": [f"{DRIVERS}/glm.cpp"]},
    "SIMDe": {"simde": [f"{DRIVERS}/simde.cpp"]},
    "GoogleTest": {
        "gtest": gtest("src/gtest-all"),
        "gtest_main": gtest("src/gtest_main"),
        "gtest_printers": gtest("test/googletest-printers-test"),
        "gtest_filepath": gtest("test/googletest-filepath-test"),
    },
}
# These take minutes under valgrind.
NOT_COUNTED = ("gtest", "gtest_printers")


@dataclass(frozen=True)
class Builder:
    tools: Toolchain
    folder: Path
    flags: list[str]
    plugin_options: list[str]

    def command(self, build: str, file: str, arguments: list[str]) -> list[str]:
        plugin = self.tools.clang_flags(*self.plugin_options) if build == "plugin" else []
        output = ["-c", "-o", f"{self.folder}/{file}.{build}.o"]
        return [self.tools.tool("clang"), "-w", *self.flags, *plugin, *arguments, *output]

    def link(self, build: str, files: dict[str, list[str]]) -> tuple[Path, int, Counter[str]]:
        """Return the program, the size of its own code, and the rewrites in it."""

        def compile_file(file: str) -> Counter[str]:
            record = self.folder / f"{file}.yaml"
            # Alignment keeps a change in one function from moving the loops of the next.
            extra = [*self.tools.record_flags(record), "-falign-functions=64"]
            run(self.command(build, file, [*extra, *files[file]]))
            return count_rewrites(record)

        rewrites = sum(in_parallel(compile_file, files), Counter[str]())
        objects = [self.folder / f"{file}.{build}.o" for file in files]
        run([self.tools.tool("clang++"), *objects, "-o", self.folder / build])
        symbols = run([self.tools.tool("llvm-nm"), "--print-size", "--radix=d", *objects])
        return self.folder / build, sum(map(int, re.findall(r"(\d+) [tTW] ", symbols))), rewrites

    def count_instructions(self, build: str, file: str, arguments: list[str]) -> int:
        profile = self.folder / f"{file}.{build}.count"
        counter = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--demangle=no"]
        run([*counter, f"--cachegrind-out-file={profile}", *self.command(build, file, arguments)])
        return int(profile.read_text().rpartition("summary:")[2])


def compare_speed(name: str, programs: dict[str, Path]) -> str:
    if name == "GoogleTest":
        return run([programs["plugin"]]).splitlines()[-1].partition("] ")[2].replace(".", " pass")
    outputs = interleave({build: [path] for build, path in programs.items()}, rounds=9)
    rows = {b: [line.split() for text in outputs[b] for line in text.splitlines()] for b in BUILDS}
    if [row[:2] for row in rows["stock"]] != [row[:2] for row in rows["plugin"]]:
        sys.exit(f"{name}: the results differ\n{outputs['stock'][0]}\n{outputs['plugin'][0]}")
    speeds = {
        task: speedup(*([float(row[2]) for row in rows[b] if row[0] == task] for b in BUILDS))
        for task, _, _ in rows["stock"]
    }
    worst = min(speeds, key=speeds.__getitem__)
    return f"{geometric_mean(speeds.values()):.3f} (`{worst}` {speeds[worst]:.2f})"


def report_results(builder: Builder, only: str) -> None:
    print("| Code | Rewrites | Size | Speed (worst task) |\n| --- | --- | --: | --- |")
    for name, files in PROGRAMS.items():
        if only in name:
            stock, old_size, _ = builder.link("stock", files)
            plugin, new_size, rewrites = builder.link("plugin", files)
            fired = ", ".join(f"{p.removeprefix('chainfold-')} {n}" for p, n in rewrites.items())
            speed = compare_speed(name, {"stock": stock, "plugin": plugin})
            print(f"| {name} | {fired} | {new_size / old_size - 1:+.2%} | {speed} |", flush=True)


def report_compile_time(builder: Builder, only: str) -> None:
    files = {
        file: arguments
        for name, program in PROGRAMS.items()
        for file, arguments in program.items()
        if (only in name or only in file) and file not in NOT_COUNTED
    }
    counts = in_parallel(
        lambda file: [builder.count_instructions(build, file, files[file]) for build in BUILDS],
        files,
    )
    totals = [sum(column) for column in zip(*counts)]
    print("| File | Million instructions | Added |\n| --- | --: | --: |")
    for file, (stock, plugin) in [*zip(files, counts), ("All", totals)]:
        print(f"| {file} | {stock / 1e6:,.0f} | {plugin / stock - 1:+.2%} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    Toolchain.add_arguments(parser)
    parser.add_argument("what", choices=("results", "compile-time"))
    parser.add_argument("only", nargs="?", default="", help="a part of the programs' names")
    parser.add_argument("--flags", default="-O2", help="for clang, as in --flags='-O3 -mavx2'")
    parser.add_argument("--disable", help="passes to leave out, as in -chainfold-disable")
    options = parser.parse_args()
    disabled = [f"-chainfold-disable={options.disable}"] if options.disable else []
    with tempfile.TemporaryDirectory() as folder:
        tools = Toolchain.from_arguments(options)
        builder = Builder(tools, Path(folder), options.flags.split(), disabled)
        report = report_results if options.what == "results" else report_compile_time
        report(builder, options.only)


if __name__ == "__main__":
    main()
