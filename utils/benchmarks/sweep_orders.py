#!/usr/bin/env python3
"""Time every bracketing of random matrix chains, and judge the one that the plugin picks."""

from __future__ import annotations

import argparse
import random
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from toolchain import WORKLOADS, Toolchain, in_parallel, interleave, run

TIMER = """
#include "harness.h"
static double storage[8][4096] __attribute__((aligned(64)));
typedef void Chain(void *, void *, void *, void *, void *);
static void measure(Chain *chain) {
  long long best = 1LL << 60;
  for (int batch = 0; batch < 12; batch++) {
    long long start = now_ns();
    for (int i = 0; i < 200; i++)
      chain(storage[0], storage[1] + 104, storage[2] + 208, storage[3] + 312, storage[4] + 416);
    long long took = now_ns() - start;
    best = took < best ? took : best;
  }
  printf("%lld\\n", best);
}
"""


def bracketings(first: int, last: int) -> list[str]:
    if first == last:
        return [f"*m{first}"]
    return [
        f"({left} * {right})"
        for split in range(first, last)
        for left in bracketings(first, split)
        for right in bracketings(split + 1, last)
    ]


@dataclass(frozen=True)
class Chain:
    element: str
    sizes: list[int]
    orders: list[str]
    written: str

    def function(self, name: str, order: str) -> str:
        shapes = [(self.sizes[0], self.sizes[-1]), *zip(self.sizes, self.sizes[1:])]
        names = ["out", *(f"m{index}" for index in range(len(shapes) - 1))]
        types = "".join(
            f"typedef {self.element} {name}_{each} __attribute__((matrix_type{shape}));\n"
            for each, shape in zip(names, shapes)
        )
        parameters = ", ".join(f"{name}_{each} *{each}" for each in names)
        return f"{types}void {name}({parameters}) {{ *out = {order}; }}\n"


def draw(rng: random.Random) -> Chain:
    sizes = [round(2 ** rng.uniform(0, 5)) for _ in range(rng.choice((4, 5)))]
    orders = bracketings(0, len(sizes) - 2)
    return Chain(rng.choice(("float", "double")), sizes, orders, rng.choice(orders))


def time_chains(
    tools: Toolchain, chains: list[Chain], flags: list[str], folder: Path
) -> tuple[list[list[float]], set[int]]:
    """Return each chain's times, the plugin's first and then each order's, and those rewritten."""
    planned = [chain.function(f"c{i}_0", chain.written) for i, chain in enumerate(chains)]
    fixed = [
        chain.function(f"c{i}_{j + 1}", order)
        for i, chain in enumerate(chains)
        for j, order in enumerate(chain.orders)
    ]
    names = [f"c{i}_{j}" for i, chain in enumerate(chains) for j in range(len(chain.orders) + 1)]
    calls = "".join(f"{{ Chain {name}; measure({name}); }}\n" for name in names)
    clang = [tools.tool("clang"), *flags, "-ffast-math", "-fenable-matrix", f"-I{WORKLOADS}"]
    record = folder / "remarks.yaml"
    unordered = tools.clang_flags("-chainfold-disable=matmul")
    parts: dict[str, tuple[list[str], list[str]]] = {
        "planned.o": (planned, [*tools.clang_flags(), *tools.record_flags(record)]),
        "even.o": (fixed[0::2], unordered),
        "odd.o": (fixed[1::2], unordered),
        "main.o": ([TIMER, f"int main(void) {{ {calls} }}"], []),
    }

    def build(name: str) -> None:
        functions, extra = parts[name]
        command = [*clang, *extra, "-falign-functions=64", "-xc", "-c", "-"]
        run([*command, "-o", folder / name], "".join(functions))

    in_parallel(build, parts)
    run([*clang, *(folder / name for name in parts), "-o", folder / "sweep"])
    outputs = interleave({"sweep": [folder / "sweep"]}, 7)["sweep"]
    rounds = [list(map(float, output.split())) for output in outputs]
    best = (min(samples) for samples in zip(*rounds))
    times = [[next(best) / 200 for _ in range(len(chain.orders) + 1)] for chain in chains]
    passed = r"^--- !Passed\nPass: +chainfold-matmul\n(?:.*\n)*?Function: +c(\d+)_0$"
    return times, set(map(int, re.findall(passed, record.read_text(), re.M)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Toolchain.add_arguments(parser)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--flags", default="-O2 -march=native")
    options = parser.parse_args()
    rng = random.Random(options.seed)
    chains = [draw(rng) for _ in range(options.count)]
    with tempfile.TemporaryDirectory() as folder:
        tools = Toolchain.from_arguments(options)
        times, rewritten = time_chains(tools, chains, options.flags.split(), Path(folder))

    gains, near_best = [], 0
    for index, (chain, (chosen, *orders)) in enumerate(zip(chains, times)):
        written = orders[chain.orders.index(chain.written)]
        if index in rewritten:
            gains.append(written / chosen)
        else:
            chosen = written
        near_best += chosen <= 1.1 * min(orders)
        if chosen > 1.1 * min(orders):
            each = " ".join(f"{time:.1f}" for time in orders)
            print(f"{chain.element} {chain.sizes}: {written:.1f} to {chosen:.1f} ns, of {each}")
    slower = sum(gain < 1 / 1.1 for gain in gains)
    print(f"{len(gains)} rewritten, {geometric_mean(gains):.2f} times as fast as written")
    print(f"{slower} rewrites ({slower / len(gains):.1%}) are over 10% slower than written")
    print(f"{near_best / len(chains):.1%} of {len(chains)} chains are within 10% of the fastest")


if __name__ == "__main__":
    main()
