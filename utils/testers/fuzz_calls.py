#!/usr/bin/env python3
"""Run random chains of BLAS and declared calls with and without the plugin, and compare.

The matrices hold whole numbers, so every order gives the same result. Each program runs against
OpenBLAS and the reference BLAS, under AddressSanitizer and LeakSanitizer.
"""

from __future__ import annotations

import sys
import sysconfig
from collections import Counter
from pathlib import Path

from calls.chains import RUNS, Case
from calls.routines import RoutineCase
from tester import make_parser, work_folder
from toolchain import ROOT, Toolchain, in_parallel, run

SUPPORT = ROOT / "utils/testers/programs"
LIBRARIES = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH")
WRAPPED = ["malloc", "calloc", "aligned_alloc", "posix_memalign", "_Znwm", "_Znam"]


def program(cases: list[Case]) -> str:
    return "\n".join([
        '#include "fuzz_driver.h"',
        *(case.source() for case in cases),
        f"const struct Case cases[] = {{{', '.join(case.entry() for case in cases)}}};",
        f"const int case_count = {len(cases)};\n",
    ])


def compare(cases: list[Case], stock: str, folded: str) -> Counter[str]:
    """Count the runs, or stop at the first that is wrong."""
    counts: Counter[str] = Counter()
    wanted, found = ([line.split() for line in text.splitlines()] for text in (stock, folded))
    assert len(wanted) == len(found) == len(cases) * RUNS
    for index, (want, got) in enumerate(zip(wanted, found)):
        # A refused allocation may be one that is no longer made.
        survived = index % 2 and want[0] == "2" and got[:2] == wanted[index - 1][:2]
        both_failed = want[0] == got[0] == "2"
        if want[:2] != got[:2] and not survived and not both_failed:
            sys.exit(f"{cases[index // RUNS].name}, run {index % RUNS}: {got} instead of {want}")
        counts["runs"] += 1
        counts["runs that allocated differently"] += want[2] != got[2]
    return counts


def check(toolchain: Toolchain, folder: Path, first: int, count: int) -> Counter[str]:
    batch = first // count
    is_cxx = batch % 2 == 1
    cases = [(Case if seed % 3 else RoutineCase)(seed, is_cxx)
             for seed in range(first, first + count)]
    source = folder / f"cases{first}.{'cpp' if is_cxx else 'c'}"
    source.write_text(program(cases))
    build = [toolchain.tool("clang"), "-c", "-w", f"-I{SUPPORT}", f"-I{ROOT}/include", str(source)]
    link = [toolchain.tool("clang++"), "-fsanitize=address", f"{folder}/driver.o", "-lblas",
            *(f"-Wl,--wrap={name}" for name in WRAPPED)]
    record = source.with_suffix(".yaml")
    variants = [["-O2", "-fsanitize=address"], ["-O3", "-g"], ["-O1"], ["-O2", "-g"], ["-O3"]]
    options = ["-chainfold-reorder-calls"] + ["-chainfold-disable=kernels"] * (batch % 3 == 1)
    builds = {
        "stock": ["-O0"],
        "folded": [*toolchain.clang_flags(*options), *variants[batch % 5],
                   "-fverify-intermediate-code", f"-foptimization-record-file={record}",
                   "-foptimization-record-passes=chainfold-matmul"],
    }
    for name, flags in builds.items():
        run([*build, *flags, "-o", f"{source}.{name}.o"])
        run([*link, f"{source}.{name}.o", "-o", f"{source}.{name}"])
    reordered = record.read_text().count("StepsReordered")
    counts = Counter({"functions": count, "chains reordered": reordered})
    for library in ("openblas-pthread", "blas"):
        start = ["timeout", "60", "env", f"LD_LIBRARY_PATH={LIBRARIES / library}"]
        counts += compare(cases, *(run([*start, f"{source}.{name}"]) for name in builds))
    return counts


def main() -> None:
    parser = make_parser(__doc__, seed=0)
    parser.add_argument("--programs", type=int, default=10)
    parser.add_argument("--functions", type=int, default=30, help="in each program")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the programs")
    options = parser.parse_args()
    toolchain, size = Toolchain.from_arguments(options), options.functions
    with work_folder(options.keep) as folder:
        run([toolchain.tool("clang++"), "-c", "-O1", "-fsanitize=address", f"-I{ROOT}/include",
             SUPPORT / "fuzz_driver.cpp", "-o", folder / "driver.o"])
        seeds = range(options.seed, options.seed + options.programs)
        results = in_parallel(lambda seed: check(toolchain, folder, seed * size, size), seeds)
    for name, count in sum(results, Counter[str]()).items():
        print(f"{count} {name}")


if __name__ == "__main__":
    main()
