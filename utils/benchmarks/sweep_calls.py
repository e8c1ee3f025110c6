#!/usr/bin/env python3
"""Time chains of BLAS calls with random run-time sizes beside Eigen and Armadillo."""

from __future__ import annotations

import argparse
import math
import os
import random
import tempfile
from pathlib import Path
from statistics import geometric_mean

from toolchain import ROOT, Toolchain, run

SOURCES = ROOT / "utils/benchmarks/programs"
FLAGS = ["-O3", "-march=native"]
LENGTHS = range(3, 7)
Times = list[float]  # Stock, Chainfold, Eigen, Armadillo, the optimal order.


def build(toolchain: Toolchain, folder: Path) -> Path:
    clang = [toolchain.tool("clang"), *FLAGS, "-c", f"{SOURCES}/sweep_chains.c", "-o"]
    run([*clang, folder / "stock.o"])
    run([*clang, folder / "folded.o", "-DMULTIPLY_CHAIN=ChainFolded",
         *toolchain.clang_flags("-chainfold-reorder-calls")])
    driver = folder / "driver.o"
    run([toolchain.tool("clang++"), *FLAGS, "-c", SOURCES / "sweep_driver.cpp", "-o", driver])
    run([toolchain.tool("clang++"), driver, folder / "stock.o", folder / "folded.o", "-lopenblas",
         "-o", folder / "sweep"])
    return folder / "sweep"


def measure(program: Path, chains: list[list[int]]) -> list[Times]:
    output = run(["taskset", "-c", str(max(os.sched_getaffinity(0))), program],
                 stdin="".join(" ".join(map(str, sizes)) + "\n" for sizes in chains))
    return [[float(word) for word in line.split()] for line in output.splitlines()]


def print_speedups(label: str, times: list[Times]) -> None:
    ratios = [[stock / own, eigen / own, arma / own, min(eigen, arma) / own, best / own]
              for stock, own, eigen, arma, best in times]
    means = " | ".join(f"{geometric_mean(column):.2f}" for column in zip(*ratios))
    print(f"| {label} | {means} | {min(row[0] for row in ratios):.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Toolchain.add_arguments(parser)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--shapes", type=int, default=60, help="for each number of factors")
    parser.add_argument("--largest", type=int, default=1024, help="size; the smallest is 4")
    options = parser.parse_args()
    rng = random.Random(options.seed)

    def pick_size() -> int:
        return round(math.pow(2, rng.uniform(2, math.log2(options.largest))))

    with tempfile.TemporaryDirectory() as scratch:
        program = build(Toolchain.from_arguments(options), Path(scratch))

        print("| Factors | Stock | Eigen | Armadillo | The faster of the two | Optimal order "
              "| Stock, worst |")
        print("|---" * 7 + "|")
        everything = []
        for length in LENGTHS:
            times = measure(program, [[pick_size() for _ in range(length + 1)]
                                      for _ in range(options.shapes)])
            print_speedups(str(length), times)
            everything += times
        print_speedups("All", everything)

        print("\n| Size | " + " | ".join(f"{length} factors" for length in LENGTHS) + " |")
        print("|---" * (len(LENGTHS) + 1) + "|")
        for size in (2, 3, 4, 8, 12, 16):
            cells = []
            for length in LENGTHS:
                times = measure(program, [[size] * (length + 1)] * 5)
                stock, own = (min(row[way] for row in times) for way in (0, 1))
                cells.append(f"{own / stock - 1:+.1%} of {stock:.0f} ns")
            print(f"| {size} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
