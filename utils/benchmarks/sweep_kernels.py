#!/usr/bin/env python3
"""Time random matrix chains: Chainfold's kernels, LLVM's lowering, Eigen and libxsmm.

All four get the order with the fewest multiplications. Dimensions from 2 to 64 are log-uniform.
LLVM's lowering compiles slowly, so objects are kept in --cache.
"""

from __future__ import annotations

import argparse
import hashlib
import math
import random
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from toolchain import ROOT, WORKLOADS, Toolchain, in_parallel, interleave, run

BUILDS = ["chainfold", "llvm", "eigen", "libxsmm"]
PARAMETERS = "(const void *m0, const void *m1, const void *m2, const void *m3, void *out)"


@dataclass(frozen=True)
class Node:
    """Factor number `factor`, or else the product of two operands."""

    rows: int
    columns: int
    factor: int = 0
    operands: tuple[Node, ...] = ()
    terms: int = 0


def best_order(sizes: list[int], first: int = 0) -> Node:
    if len(sizes) == 2:
        return Node(sizes[0], sizes[1], first)
    orders = []
    for cut in range(1, len(sizes) - 1):
        left, right = best_order(sizes[: cut + 1], first), best_order(sizes[cut:], first + cut)
        terms = left.terms + right.terms + sizes[0] * sizes[cut] * sizes[-1]
        orders.append(Node(sizes[0], sizes[-1], operands=(left, right), terms=terms))
    return min(orders, key=lambda order: order.terms)


@dataclass(frozen=True)
class Chain:
    element: str
    sizes: list[int]

    def name(self, build: str) -> str:
        return "_".join([build, self.element, *map(str, self.sizes)])

    def formula(self, node: Node, leaf: str) -> str:
        if node.operands:
            return "(" + " * ".join(self.formula(side, leaf) for side in node.operands) + ")"
        return leaf.format(T=self.element, r=node.rows, c=node.columns, m=f"m{node.factor}")

    def with_matrix_types(self, build: str) -> str:
        kinds = {(self.sizes[0], self.sizes[-1]), *zip(self.sizes, self.sizes[1:])}
        types = "".join(
            f"typedef {self.element} M{r}x{c} __attribute__((matrix_type({r}, {c})));\n"
            for r, c in sorted(kinds)
        )
        value = self.formula(best_order(self.sizes), "*(const M{r}x{c} *){m}")
        target = f"*(M{self.sizes[0]}x{self.sizes[-1]} *)out"
        return f"{types}void {self.name(build)}{PARAMETERS} {{ {target} = {value}; }}\n"

    def with_eigen(self) -> str:
        leaf = "Map<const Matrix<{T}, {r}, {c}>>((const {T} *){m})"
        result = f"Matrix<{self.element}, {self.sizes[0]}, {self.sizes[-1]}>"
        return (
            f'extern "C" void {self.name("eigen")}{PARAMETERS} {{\n'
            f"  Map<{result}>(({self.element} *)out).noalias() =\n"
            f"      {self.formula(best_order(self.sizes), leaf)};\n}}\n"
        )

    def with_libxsmm(self, preparation: list[str]) -> str:
        """Return the function. Its kernels are looked up once, by the lines of `preparation`."""
        prefix, kernels, body = f"libxsmm_{'s' if self.element == 'float' else 'd'}mm", [], []

        def compute(node: Node, into: str = "") -> str:
            if not node.operands:
                return f"m{node.factor}"
            left, right = map(compute, node.operands)
            kernel = f"kernel{len(preparation)}"
            kernels.append(f"static {prefix}function {kernel};")
            preparation.append(
                f"{kernel} = {prefix}dispatch({node.rows}, {node.columns}, "
                f"{node.operands[0].columns}, 0, 0, 0, &({self.element}){{1}}, "
                f"&({self.element}){{0}}, 0, &(int){{LIBXSMM_GEMM_PREFETCH_NONE}});"
            )
            if not into:
                into = f"result_of_{kernel}"
                body.append(f"_Alignas(64) {self.element} {into}[{node.rows * node.columns}];")
            body.append(f"{kernel}({left}, {right}, {into});")
            return into

        compute(best_order(self.sizes), "out")
        return "\n".join([*kernels, f"void {self.name('libxsmm')}{PARAMETERS} {{", *body, "}\n"])


def random_chains(options: argparse.Namespace) -> list[Chain]:
    rng = random.Random(options.seed)
    chains: list[Chain] = []

    def random_size() -> int:
        if options.uniform:
            return rng.randint(2, 64)
        return round(math.exp(rng.uniform(math.log(1.5), math.log(64.5))))

    while len(chains) < options.count:
        sizes = [random_size() for _ in range(rng.randint(3, 5))]
        chain = Chain(["float", "double"][len(chains) % 2], sizes)
        if chain not in chains:
            chains.append(chain)
    return chains


def build_program(chains: list[Chain], options: argparse.Namespace, folder: Path) -> Path:
    tools = Toolchain.from_arguments(options)
    clang = [tools.tool("clang"), *options.flags.split(), "-DNDEBUG"]
    version = run([tools.tool("clang"), "--version"])

    def compile_once(job: tuple[str, list[str], Path]) -> Path:
        source, flags, where = job
        key = hashlib.sha256(repr((source, clang, flags, version)).encode()).hexdigest()
        target = where / f"{key[:24]}.o"
        if not target.exists():
            run([*clang, *flags, "-c", "-", "-o", target], source)
        return target

    eigen = "#include <Eigen/Core>\nusing namespace Eigen;\n"
    eigen += "".join(chain.with_eigen() for chain in chains)
    preparation: list[str] = []
    xsmm = "#include <libxsmm.h>\n" + "".join(chain.with_libxsmm(preparation) for chain in chains)
    xsmm += "\n".join(["void prepare_libxsmm(void) {", *preparation, "}"])
    stock = ["-xc", "-fenable-matrix"]
    plugin = [*stock, *tools.clang_flags("-chainfold-disable=matmul")]
    options.cache.mkdir(parents=True, exist_ok=True)
    jobs = [
        (eigen, ["-xc++", "-I/usr/include/eigen3"], options.cache),
        (xsmm, ["-xc"], options.cache),
        *((chain.with_matrix_types("llvm"), stock, options.cache) for chain in chains),
        *((chain.with_matrix_types("chainfold"), plugin, folder) for chain in chains),
    ]
    objects = in_parallel(compile_once, jobs)

    lines = [f'#include "{ROOT}/utils/benchmarks/programs/sweep_kernels.c"']
    lines += [f"Product {chain.name(build)};" for chain in chains for build in BUILDS]
    lines.append("const Chain chains[] = {")
    for chain in chains:
        builds = ", ".join(map(chain.name, BUILDS))
        results = chain.sizes[0] * chain.sizes[-1]
        lines.append(f"{{{chain.element == 'float':d}, {results}, {{{builds}}}}},")
    (folder / "chains.c").write_text("\n".join([*lines, "{0}};"]))
    driver: list[str | Path] = [folder / "chains.c", f"-I{WORKLOADS}"]
    libraries = ["-lxsmm", "-lxsmmnoblas", "-lstdc++", "-lm", "-ldl", "-lpthread"]
    run([*clang, *driver, *objects, *libraries, "-o", folder / "sweep"])
    return folder / "sweep"


def report(chains: list[Chain], outputs: list[str]) -> None:
    rounds = [[list(map(float, line.split())) for line in text.splitlines()] for text in outputs]
    peak = max(lines.pop()[0] for lines in rounds)
    peers = BUILDS[1:]
    print(f"| Chain | ns | {' | '.join(f'x {peer}' for peer in peers)} | Share of peak |")
    print("|---" * (len(peers) + 3) + "|")
    table = []
    for chain, *samples in zip(chains, *rounds):
        own, *others = (float(min(times)) for times in zip(*samples))
        rate = peak * (2 if chain.element == "float" else 1)
        table.append([other / own for other in others])
        table[-1].append(best_order(chain.sizes).terms / own / rate)
        print_row(f"{chain.element} {'x'.join(map(str, chain.sizes))} | {own:.1f}", table[-1])
    print_row("Geometric mean |", [geometric_mean(column) for column in zip(*table)])
    print_row("Worst |", [min(column) for column in zip(*table)])
    print_row("Best |", [max(column) for column in zip(*table)])


def print_row(label: str, figures: list[float]) -> None:
    speedups = " | ".join(f"{figure:.2f}" for figure in figures[:-1])
    print(f"| {label} | {speedups} | {figures[-1]:.0%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Toolchain.add_arguments(parser)
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--seed", type=int, default=3)
    parser.add_argument("--uniform", action="store_true", help="larger shapes, slower to compile")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--flags", default="-O3 -march=native -ffast-math")
    parser.add_argument("--cache", type=Path, default=ROOT / "build/sweep-cache")
    options = parser.parse_args()

    chains = random_chains(options)
    with tempfile.TemporaryDirectory() as folder:
        program = build_program(chains, options, Path(folder))
        report(chains, interleave({"sweep": [program]}, options.rounds)["sweep"])


if __name__ == "__main__":
    main()
