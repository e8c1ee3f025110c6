#!/usr/bin/env python3
"""Print how many times faster single products run with the plugin, as a Markdown table."""

import argparse
import tempfile
from pathlib import Path

from toolchain import ROOT, Toolchain, interleave, run, speedup

SHAPES = "2x2x2 3x3x3 4x4x4 7x7x7 16x16x16 50x50x50 200x200x200 512x512x512 300x3x3 3x300x3 3x3x300"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Toolchain.add_arguments(parser)
    parser.add_argument("--flags", default="-O3 -march=native -ffast-math")
    parser.add_argument("--shapes", default=SHAPES)
    options = parser.parse_args()
    tools = Toolchain.from_arguments(options)
    shapes = options.shapes.split()
    sizes = [size for shape in shapes for size in shape.split("x")]

    with tempfile.TemporaryDirectory() as folder:
        programs = {}
        stock = options.flags.split()
        for name, flags in {"stock": stock, "plugin": stock + tools.clang_flags()}.items():
            program = Path(folder, name)
            source = ROOT / "utils/benchmarks/programs/lone_product.c"
            run([tools.tool("clang"), *flags, source, "-o", program])
            programs[name] = [str(program), *sizes]
        outputs = interleave(programs, rounds=3)

    def times(name: str, line: int) -> list[float]:
        return [float(output.split()[2 * line + 1]) for output in outputs[name]]

    styles = list(dict.fromkeys(outputs["stock"][0].split()[::2]))
    print(f"| m x k x n | {' | '.join(styles)} |\n|---|{'--:|' * len(styles)}")
    for row, shape in enumerate(shapes):
        lines = range(row * len(styles), (row + 1) * len(styles))
        ratios = [speedup(times("stock", line), times("plugin", line)) for line in lines]
        print(f"| {shape} | {' | '.join(f'{ratio:.2f}' for ratio in ratios)} |")


if __name__ == "__main__":
    main()
