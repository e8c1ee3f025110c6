#!/usr/bin/env python3
"""Time random Eigen expressions with fixed and dynamic sizes from 2 to 64, beside stock.

Also prints the time that each build takes to compile, and the size of its code.
"""

from __future__ import annotations

import argparse
import os
import random
import tempfile
from pathlib import Path
from statistics import geometric_mean

from toolchain import Toolchain, interleave, run, speedup

SIZES = [2, 3, 4, 6, 8, 9, 12, 15, 16, 24, 32, 48, 64]
PRELUDE = """#include <Eigen/Core>
#include <chrono>
#include <cstdio>
using namespace Eigen;
template <typename Call> void measure(Call call) {
  double best = 1e30;
  for (int batch = 0, repeats = 1; batch < 25; batch++) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; i++) { call(); asm volatile("" ::: "memory"); }
    std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
    if (took.count() < 1e5) { repeats *= 2; batch--; continue; }
    best = std::min(best, took.count() / repeats);
  }
  std::printf("%f\\n", best);
}
template <typename M> __attribute__((noinline)) M &make(int rows, int columns) {
  M &made = *new M;
  made.resize(rows, columns);
  for (int i = 0; i < rows * columns; i++) made.data()[i] = 1 + i % 7;
  return made;
}
"""


def write_case(rng: random.Random, number: int, is_fixed: bool) -> tuple[str, str]:
    """Return a title, and a function that times one assignment."""
    sizes = rng.sample(SIZES, 2) if rng.random() < 0.6 else [rng.choice(SIZES)]
    shapes = [(rng.choice(sizes), 1 if rng.random() < 0.35 else rng.choice(sizes))]

    def operand(rows: int, columns: int) -> str:
        is_transposed = columns > 1 and rng.random() < 0.25
        shapes.append((columns, rows) if is_transposed else (rows, columns))
        return chr(ord("A") + len(shapes) - 1) + ".transpose()" * is_transposed

    def chain(factors: int) -> str:
        edges = [shapes[0][0], *(rng.choice(sizes) for _ in range(factors - 1)), shapes[0][1]]
        return " * ".join(operand(*pair) for pair in zip(edges, edges[1:]))

    value = chain(rng.choice([2, 2, 3, 3, 3, 4]))
    if rng.random() < 0.35:
        value += f" {rng.choice('+-')} {chain(rng.randint(1, 3))}"
    statement = f"A{rng.choice([' =', ' =', ' +=', '.noalias() ='])} {value}"
    types = [
        f"Matrix<double, {rows}, {columns}>" if is_fixed else f"{prefix}Xd"
        for rows, columns in shapes
        for prefix in ["Vector" if columns == 1 else "Matrix"]
    ]
    names = [chr(ord("A") + index) for index in range(len(shapes))]
    parameters = ", ".join(f"{type} &{name}" for type, name in zip(types, names))
    made = "".join(
        f"auto &{name} = make<{type}>{shape}; " for type, name, shape in zip(types, names, shapes)
    )
    title = " ".join(f"{rows}x{columns}" for rows, columns in shapes[1:])
    kind = "fixed  " if is_fixed else "dynamic"
    return (
        f"{kind} {statement.replace('.transpose()', '^T')}  {title}",
        f"__attribute__((noinline)) void step{number}({parameters}) {{ {statement}; }}\n"
        f"void case{number}() {{ {made}measure([&] {{ step{number}({', '.join(names)}); }}); }}\n",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Toolchain.add_arguments(parser)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=24)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--flags", default="-O3 -march=native -DNDEBUG")
    parser.add_argument("--eigen", type=Path, default=Path("/usr/include/eigen3"))
    options = parser.parse_args()
    tools = Toolchain.from_arguments(options)
    rng = random.Random(options.seed)
    cases = [write_case(rng, number, number % 2 == 0) for number in range(options.cases)]
    calls = "".join(f"case{number}(); " for number in range(options.cases))

    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "sweep.cpp"
        source.write_text(PRELUDE + "".join(text for _, text in cases) + f"int main() {{{calls}}}")
        builds: dict[str, list[str]] = {"stock": []}
        builds["plugin"] = tools.clang_flags("-chainfold-reorder")
        for name, flags in builds.items():
            program, before = f"{folder}/{name}", os.times().children_user
            common = [*options.flags.split(), f"-I{options.eigen}", str(source)]
            run([tools.tool("clang++"), *common, *flags, "-o", program])
            seconds = os.times().children_user - before
            code = run([tools.tool("llvm-size"), program]).splitlines()[1].split()[0]
            print(f"{name}: compiled in {seconds:.1f} s to {code} bytes of code")
        outputs = interleave({name: [f"{folder}/{name}"] for name in builds}, options.rounds)

    gains = []
    for number, (title, _) in enumerate(cases):
        stock, plugin = ([float(text.split()[number]) for text in outputs[name]] for name in builds)
        gains.append(speedup(stock, plugin))
        print(f"{gains[-1]:6.2f}x {min(stock):9.1f} ns  {title}")
    print(f"geometric mean {geometric_mean(gains):.2f}x, least {min(gains):.2f}x")


if __name__ == "__main__":
    main()
