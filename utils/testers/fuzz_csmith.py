#!/usr/bin/env python3
"""Compare the checksums of Csmith programs built with the plugin and without."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tester import make_parser
from toolchain import Toolchain, count_rewrites, in_parallel, run

LEVELS = ("-O2", "-O3 -march=native", "-O1", "-O2 -g", "-Os")
SHAPES = ("--max-funcs 3", "--max-funcs 2 --no-pointers --max-expr-complexity 20")


def output_of(program: Path, seconds: float) -> str | None:
    try:
        done = subprocess.run([program], capture_output=True, text=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        return None
    return f"{done.stdout}exit {done.returncode}"


def compare(tools: Toolchain, seed: int) -> Counter[str]:
    """Return what happened to one program."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source, program = folder / "random.c", folder / "random"
        # Csmith writes a file into its working directory.
        generate = ["csmith", "--seed", str(seed), *SHAPES[seed % len(SHAPES)].split()]
        subprocess.run([*generate, "-o", source], cwd=folder, check=True)
        clang = [tools.tool("clang"), "-w", "-I/usr/include/csmith"]
        clang += [str(source), "-o", str(program)]
        level = LEVELS[seed % len(LEVELS)].split()

        run(clang)
        expected = output_of(program, seconds=0.5)
        if expected is None:
            return Counter(["endless"])
        record = folder / "record.yaml"
        run([*clang, *level, *tools.clang_flags(), *tools.record_flags(record)])
        got = output_of(program, seconds=60)
        if got != expected:
            run([*clang, *level])
            if output_of(program, seconds=60) == expected:
                sys.exit(f"{' '.join(generate)} at {' '.join(level)}: {got}, not {expected}")
            return Counter(["miscompiled by stock clang"])
        return count_rewrites(record) + Counter(["agree"])


def main() -> None:
    parser = make_parser(__doc__, seed=1)
    parser.add_argument("--count", type=int, default=2400)
    options = parser.parse_args()
    tools = Toolchain.from_arguments(options)
    seeds = range(options.seed, options.seed + options.count)
    totals = sum(in_parallel(lambda seed: compare(tools, seed), seeds), Counter[str]())
    for what, count in sorted(totals.items()):
        print(f"{what}: {count}")


if __name__ == "__main__":
    main()
