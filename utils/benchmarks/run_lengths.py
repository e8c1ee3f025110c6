#!/usr/bin/env python3
"""Time loops over a flat index against stock clang, from runs of 1 iteration to runs of 1,024.

Prints a table of speed-ups, with "=" where chainfold-unflatten leaves the loop as it is.
"""

from __future__ import annotations

import argparse
import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from toolchain import ROOT, Toolchain, in_parallel, interleave, run, speedup

RESULT = re.compile(r"(\S+ \S+) (\d+)\nchecksum (\d+)\nns (\S+)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Toolchain.add_arguments(parser)
    parser.add_argument("--flags", default="-O3 -march=native -ffast-math")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    tools = Toolchain.from_arguments(options)
    # Otherwise the placement of two identical loops can matter more than their code.
    compiler = [tools.tool("clang++"), *options.flags.split(), "-falign-functions=64"]
    compiler += ["-std=c++17", str(ROOT / "utils/benchmarks/programs/run_lengths.cpp")]
    with tempfile.TemporaryDirectory() as folder:
        remarks = Path(folder, "remarks.yaml")
        record = [f"-foptimization-record-file={remarks}", "-foptimization-record-passes=unflatten"]
        builds: dict[str, list[str]] = {"stock": [], "plugin": [*tools.clang_flags(), *record]}
        in_parallel(lambda name: run([*compiler, *builds[name], "-o", Path(folder, name)]), builds)
        outputs = interleave({name: [Path(folder, name)] for name in builds}, options.rounds)
        changed = " ".join(re.findall(r"!Passed.*?Function: +(\S+)", remarks.read_text(), re.S))

    def read_cases(build: str) -> list[tuple[tuple[str, ...], ...]]:
        return list(zip(*map(RESULT.findall, outputs[build])))

    table: dict[str, dict[str, str]] = defaultdict(dict)
    for stock, plugin in zip(read_cases("stock"), read_cases("plugin")):
        loop, length, checksum, _ = stock[0]
        if plugin[0][2] != checksum:
            sys.exit(f"{loop} {length}: wrong result")
        ratio = speedup([float(r[3]) for r in stock], [float(r[3]) for r in plugin])
        name, extent = loop.split()
        mangled = "i" if extent == "run-time" else f"St17integral_constantIiLi{length}E"
        table[loop][length] = f"{ratio:.1f}" if f"{name}3runI{mangled}" in changed else "="
    lengths = list(next(iter(table.values())))
    print(f"| Loop, extent | {' | '.join(lengths)} |\n|---|{'--:|' * len(lengths)}")
    for loop, ratios in table.items():
        print(f"| {loop} | {' | '.join(ratios.values())} |")


if __name__ == "__main__":
    main()
