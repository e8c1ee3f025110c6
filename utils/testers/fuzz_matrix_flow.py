#!/usr/bin/env python3
"""Pass matrix values through random loops and branches, with and without the plugin.

The arithmetic is strict, so both programs must print the same bits.
"""

from __future__ import annotations

import argparse
import random

from tester import make_parser, work_folder
from toolchain import Toolchain, in_parallel, run

# The first half of the memory is only read, so that values stay in range.
MATRICES = 8
DRIVER = """
#include <stdio.h>
static void check(const char *name, void (*flow)(void *, int), int elements) {
  static _Alignas(64) T memory[MATRICES * 64 * 64];
  for (int n = 0; n < 5; n++) {
    for (int i = 0; i < MATRICES * elements; i++)
      memory[i] = (T)((i * 37 + n) % 101 - 50) / ((T)0.5 ? 397 : 1);
    flow(memory, n);
    unsigned hash = 0;
    for (int i = 0; i < MATRICES * elements * sizeof(T); i++)
      hash = hash * 31 + ((unsigned char *)memory)[i];
    printf("%s(%d): %x\\n", name, n, hash);
  }
}
"""


class FlowWriter:
    """Writes functions of three square variables and an array of matrices."""

    def __init__(self, rng: random.Random, size: int) -> None:
        self.rng, self.size = rng, size

    def variable(self) -> str:
        return self.rng.choice("xyz")

    def given(self) -> str:
        return f"m[{self.rng.randrange(MATRICES // 2)}]"

    def output(self) -> str:
        return f"m[{self.rng.randrange(MATRICES // 2, MATRICES)}]"

    def operand(self) -> str:
        matrix = self.rng.choice([self.variable, self.variable, self.given, self.output])()
        return f"__builtin_matrix_transpose({matrix})" if self.rng.random() < 0.2 else matrix

    def statement(self, depth: int, in_loop: bool) -> str:
        product = f"{self.operand()} * {self.operand()}"
        choices = [
            f"{self.variable()} = {product} + {self.given()};",
            f"{self.variable()} = {product};",
            f"{self.variable()} += {self.given()} * {self.operand()};",
            f"{self.variable()} = {self.operand()};",
            f"{self.output()} = {self.rng.choice([product, self.variable()])};",
            f"{self.variable()}[0][{self.size - 1}] = {self.variable()}[1][0];",
            "{ M old = x; x = y; y = old; }",
            *[f"if (++step % 3 == 0) {self.rng.choice(['break', 'continue'])};"] * in_loop,
        ]
        if depth == 2 or self.rng.random() < 0.55:
            return self.rng.choice(choices)
        if self.rng.random() < 0.6:
            loop = '_Pragma("nounroll") for (int i = 0; i < n; i++)'
            return f"{loop} {self.block(depth + 1, True)}"
        arms = (self.block(depth + 1, in_loop) for _ in range(2))
        return "if ((++step + n) % 2) {} else {}".format(*arms)

    def block(self, depth: int, in_loop: bool) -> str:
        lines = (self.statement(depth, in_loop) for _ in range(self.rng.randint(1, 3)))
        return "\n".join(["{", *lines, "}"])

    def function(self, name: str) -> str:
        kept = (f"m[{MATRICES - 1 - index}] = {each};" for index, each in enumerate("xy"))
        return (
            f"__attribute__((noinline)) void {name}(void *memory, int n) {{\n"
            f"typedef T M __attribute__((matrix_type({self.size}, {self.size})));\n"
            f"M *m = memory, x = m[0], y = m[1] * m[2], z = m[3]; int step = 0;\n"
            f"{self.block(0, False)}{self.block(0, False)}{' '.join(kept)}\n}}\n"
        )


def check(options: argparse.Namespace, seed: int) -> None:
    rng, tools = random.Random(seed), Toolchain.from_arguments(options)
    element = ["float", "unsigned", "double"][seed % 3]
    sizes = [rng.randint(2, options.largest) for _ in range(options.batch)]
    functions = (FlowWriter(rng, size).function(f"flow{i}") for i, size in enumerate(sizes))
    calls = (f'check("flow{i}", flow{i}, {size * size});' for i, size in enumerate(sizes))
    head = f"typedef {element} T; enum {{ MATRICES = {MATRICES} }};"
    source = "\n".join([head, DRIVER, *functions, "int main(void) {", *calls, "}"])

    def output(*flags: str) -> str:
        with work_folder() as folder:
            clang = [tools.tool("clang"), *options.flags.split(), "-fenable-matrix"]
            run([*clang, "-ffp-contract=off", *flags, "-xc", "-", "-o", f"{folder}/flow"], source)
            return run([folder / "flow"])

    expected = output("-O0").splitlines()
    for forced in (0, 1):
        plugin = tools.clang_flags(f"-chainfold-kernels-always={forced}")
        got = output("-O2", "-fverify-intermediate-code", *plugin)
        if wrong := sorted(set(expected) - set(got.splitlines())):
            raise SystemExit(f"{source}\nseed {seed}, forced {forced}: expected {wrong}")


def main() -> None:
    parser = make_parser(__doc__, seed=1)
    parser.add_argument("--count", type=int, default=12, help="programs")
    parser.add_argument("--batch", type=int, default=8, help="functions in one program")
    parser.add_argument("--largest", type=int, default=5, choices=range(2, 65), metavar="2..64")
    parser.add_argument("--flags", default="")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.count)
    in_parallel(lambda seed: check(options, seed), seeds)
    print(f"{options.count * options.batch} functions agree with the stock compiler")


if __name__ == "__main__":
    main()
