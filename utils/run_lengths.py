#!/usr/bin/env python3
"""Time loops over a flat index against stock clang, from runs of 1 iteration to runs of 1,024."""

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
    compiler += ["-std=c++17", str(ROOT / "utils" / "run_lengths.cpp")]
    builds = {"stock": [], "plugin": tools.clang_flags()}
    with tempfile.TemporaryDirectory() as folder:
        in_parallel(lambda name: run([*compiler, *builds[name], "-o", Path(folder, name)]), builds)
        outputs = interleave({name: [Path(folder, name)] for name in builds}, options.rounds)

    def read_cases(build: str) -> list[tuple[tuple[str, ...], ...]]:
        return list(zip(*map(RESULT.findall, outputs[build])))

    table: dict[str, dict[str, float]] = defaultdict(dict)
    for stock, plugin in zip(read_cases("stock"), read_cases("plugin")):
        loop, length, checksum, _ = stock[0]
        if plugin[0][2] != checksum:
            sys.exit(f"{loop} {length}: wrong result")
        table[loop][length] = speedup(*([float(r[3]) for r in runs] for runs in (stock, plugin)))
    lengths = list(next(iter(table.values())))
    print(f"| Loop, extent | {' | '.join(lengths)} |\n|---|{'--:|' * len(lengths)}")
    for loop, ratios in table.items():
        print(f"| {loop} | {' | '.join(f'{ratio:.2f}' for ratio in ratios.values())} |")


if __name__ == "__main__":
    main()
