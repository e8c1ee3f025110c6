#!/usr/bin/env python3
"""Print the speed of permutations with the plugin, relative to stock loops, memcpy and Eigen."""

import argparse
import random
import tempfile
from pathlib import Path
from statistics import mean

from toolchain import ROOT, Toolchain, interleave, run, speedup

Shape = tuple[list[int], list[int]]  # The input's extents, and their order in the output.


def random_shape(rng: random.Random, rank: int, elements: float) -> Shape:
    order = list(range(rank))
    while order == sorted(order):
        rng.shuffle(order)
    extents = []
    for left in range(rank, 0, -1):
        spread = 2 ** rng.uniform(-1, 1) if left > 1 else 1
        extents.append(max(2, round(elements ** (1 / left) * spread)))
        elements /= extents[-1]
    return extents, order


def parse_shape(text: str) -> Shape:
    extents, order = text.split(":")
    return [int(extent) for extent in extents.split("x")], [int(place) for place in order]


def write_loops(number: int, shape: Shape, constant: bool) -> str:
    """Return C for one shape. Every other one follows the output's order."""

    def position(order: list[int]) -> str:
        return f"({position(order[:-1])}) * n{order[-1]} + i{order[-1]}" if order else "0L"

    extents, order = shape
    given = list(range(len(order)))
    lines = ["void LOOPS(const int *n, const ELEMENT *in, ELEMENT *out) {"]
    lines += [f"  int n{d} = {extents[d] if constant else f'n[{d}]'};" for d in given]
    for d in order if number % 2 else given:
        lines.append(f"  for (int i{d} = 0; i{d} < n{d}; i{d}++)")
    return "\n".join([*lines, f"    out[{position(order)}] = in[{position(given)}];\n}}"])


def write_table(build: str, shapes: list[Shape]) -> str:
    """Return the list of cases that permutations.cpp runs."""
    lines = [f"void {build}{number}();" for number in range(len(shapes))]
    lines.append("const struct { int rank, extents[6], order[6]; void (*loops)(); }")
    lines.append(f"{build}_cases[] = {{")
    for number, (extents, order) in enumerate(shapes):
        lists = ", ".join(f"{{{str(each)[1:-1]}}}" for each in (extents, order))
        lines.append(f"  {{{len(order)}, {lists}, {build}{number}}},")
    return "\n".join([*lines, "  {0}};"])


def build(
    tools: Toolchain, flags: list[str], shapes: list[Shape], constant: bool, folder: Path
) -> Path:
    """Each shape has a file of its own, since the kernels of one file share a budget."""
    objects = []

    def compile_c(name: str, text: str, extra: list[str]) -> None:
        objects.append(folder / f"{name}.o")
        options = [*flags, *extra, f"-DLOOPS={name}", "-o", str(objects[-1])]
        run([tools.tool("clang"), *options, "-c", "-xc", "-"], text)

    builds: dict[str, list[str]] = {"stock": [], "plugin": tools.clang_flags()}
    for name, extra in builds.items():
        compile_c(name, write_table(name, shapes), [])
        for number, shape in enumerate(shapes):
            compile_c(f"{name}{number}", write_loops(number, shape, constant), extra)
    source, program = ROOT / "utils/benchmarks/programs/permutations.cpp", folder / "permutations"
    eigen = ["-DNDEBUG", "-isystem", "/usr/include/eigen3"]
    run([tools.tool("clang++"), *flags, *eigen, source, *objects, "-o", program])
    return program


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Toolchain.add_arguments(parser)
    parser.add_argument("--flags", default="-O3 -march=native")
    parser.add_argument("--element", default="float")
    parser.add_argument("--elements", default="4096 32768 262144 16777216", help="array sizes")
    parser.add_argument("--count", type=int, default=15, help="shapes of each size, ranks 2 to 6")
    parser.add_argument("--shapes", help="in place of random ones, such as '3x3:10 8x3x50:021'")
    parser.add_argument("--constant", action="store_true", help="let the compiler know the extents")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    if options.shapes:
        rows = {text: [parse_shape(text)] * 2 for text in options.shapes.split()}
    else:
        rows = {
            f"{size} elements": [
                random_shape(rng, 2 + n % 5, int(size)) for n in range(options.count)
            ]
            for size in options.elements.split()
        }

    with tempfile.TemporaryDirectory() as folder:
        shapes = [shape for row in rows.values() for shape in row]
        flags = [*options.flags.split(), f"-DELEMENT={options.element}"]
        tools = Toolchain.from_arguments(options)
        program = build(tools, flags, shapes, options.constant, Path(folder))
        outputs = interleave({"all": [program]}, options.rounds)["all"]

    def ratio(line: int, peer: int) -> float:
        times = [output.splitlines()[line].split() for output in outputs]
        return speedup([float(each[peer]) for each in times], [float(each[1]) for each in times])

    print("| Shapes | Stock | Stock, at worst | memcpy | Eigen |\n|---|--:|--:|--:|--:|")
    first = 0
    for name, row in rows.items():
        stock, copy, eigen = (
            [ratio(first + n, peer) for n in range(len(row))] for peer in (0, 2, 3)
        )
        least, (extents, order) = min(zip(stock, row))
        worst = f"{least:.2f} at {'x'.join(map(str, extents))}:{''.join(map(str, order))}"
        print(f"| {name} | {mean(stock):.2f} | {worst} | {mean(copy):.2f} | {mean(eigen):.2f} |")
        first += len(row)


if __name__ == "__main__":
    main()
