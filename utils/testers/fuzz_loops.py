#!/usr/bin/env python3
"""Write products as loops in many styles, with near misses, and compare with the stock build.

Each function runs alone and in a chain, on sizes from zero up and on buffers that may overlap.
With -ffast-math the data are whole numbers. Without it they are not, and every bit must agree.
"""

from __future__ import annotations

import random
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Sequence

from loops import chain_styles, cxx_styles, fortran_styles, random_nests, tuned_styles
from loops.case import Batch
from tester import make_parser, work_folder
from toolchain import Toolchain, in_parallel, run

REMARKS = [f"-Rpass{kind}=chainfold-matmul" for kind in ("", "-missed", "-analysis")]


@dataclass
class Score:
    products: int = 0
    recognised: int = 0
    near_misses: int = 0
    rewritten: int = 0
    reordered: int = 0
    results: int = 0
    missed: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def compile_with_remarks(command: Sequence[str | Path]) -> dict[str, str]:
    """Return the remarks by case, each of which claims to be a file of its own."""
    text = run(["sh", "-c", '"$@" 2>&1', "sh", *command, *REMARKS])
    # For OpenMP's functions, clang gives the place in a note.
    text = re.sub(r"(?m)^(remark: .*)\n.*original source location for (.*)", r"\2: \1", text)
    remarks: dict[str, str] = {}
    for case, message in re.findall(r"(case\d+):\d+:\d+: remark: (.*)", text):
        remarks[case] = remarks.get(case, "") + message + "\n"
    return remarks


def check(batch: Batch, name: str, tools: Toolchain, folder: Path, flags: list[str]) -> Score:
    source = folder / (name + batch.suffix)
    source.write_text(batch.text())
    stock, ours = folder / f"{name}.stock", folder / f"{name}.plugin"
    build: list[str | Path] = [tools.tool(batch.compiler), source, "-w", *batch.flags, *flags]
    if batch.compiler == "flang":
        (folder / name).mkdir(exist_ok=True)
        build += ["-module-dir", folder / name]
    run([*build, "-O0", "-o", stock])
    remarks = compile_with_remarks([*build, f"-fpass-plugin={tools.plugin}", "-o", ours])

    score = Score()
    for wanted, got in zip(run([stock]).splitlines(), run([ours]).splitlines(), strict=True):
        if "inexact" not in wanted:
            score.results += 1
            if wanted != got:
                score.faults.append(f"{source} {batch.flags}: stock '{wanted}', plugin '{got}'")
    for index, case in enumerate(batch.cases):
        said = remarks.get(f"case{index}", "")
        found = said.count("is a matrix product")
        score.products += case.products
        score.recognised += min(found, case.products)
        score.rewritten += "wrote a kernel" in said or "computed" in said
        score.reordered += "multiplications become" in said
        score.near_misses += case.is_near_miss
        if found < case.products:
            score.missed.append(f"{source} case{index}: {said.strip() or 'no remark'}")
        if not said and (case.products or case.is_near_miss):
            score.faults.append(f"{source} case{index}: it stays as written without a remark")
        if found and case.must_stay:
            score.faults.append(f"{source} case{index}: a near miss was taken for a product")
    return score


def main() -> None:
    parser = make_parser(__doc__, seed=1)
    parser.add_argument("--files", type=int, default=8)
    parser.add_argument("--cases", type=int, default=25, help="in each file")
    styles = parser.add_mutually_exclusive_group()
    for name, generator, meaning in [
        ("--fortran", fortran_styles, "instead of C++"),
        ("--chains", chain_styles, "with copies between the products"),
        ("--tuned", tuned_styles, "unrolled, tiled, triangular and other forms"),
        ("--random", random_nests, "with random bounds, subscripts and statements"),
    ]:
        styles.add_argument(
            name, dest="generate", action="store_const", const=generator.generate, help=meaning
        )
    parser.add_argument("--openmp", action="store_true", help="run parallel loops on threads")
    parser.add_argument("--rewritten", type=int, default=0, help="the fewest cases with a kernel")
    parser.add_argument("--reordered", type=int, default=0, help="the fewest with a new order")
    parser.add_argument("--keep", type=Path, help="a folder for the programs; lists the misses")
    options = parser.parse_args()
    tools = Toolchain.from_arguments(options)
    generate = options.generate or cxx_styles.generate
    flags = ["-fopenmp"] if options.openmp else []

    with work_folder(options.keep) as folder:
        scores = in_parallel(
            lambda seed: check(
                generate(random.Random(seed), options.cases), f"seed{seed}", tools, folder, flags
            ),
            range(options.seed, options.seed + options.files),
        )
    products = sum(score.products for score in scores)
    recognised = sum(score.recognised for score in scores)
    faults = [fault for score in scores for fault in score.faults]
    if options.keep:
        print("\n".join(miss for score in scores for miss in score.missed))
    rewritten = sum(score.rewritten for score in scores)
    reordered = sum(score.reordered for score in scores)
    print(f"recognised {recognised} of {products} products")
    print(f"rewrote {rewritten} of {options.files * options.cases} cases, reordered {reordered}")
    print(f"tried {sum(score.near_misses for score in scores)} near misses")
    print(f"compared {sum(score.results for score in scores)} results: {len(faults)} faults")
    if recognised < 0.9 * products:
        faults.append("fewer than 90% of the products were recognised")
    if rewritten < options.rewritten or reordered < options.reordered:
        faults.append("too few cases were rewritten or reordered")
    if faults:
        sys.exit("\n".join(faults[:20]))


if __name__ == "__main__":
    main()
