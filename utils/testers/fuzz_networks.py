#!/usr/bin/env python3
"""Write random tensor networks as integer loops, and compare with the stock build.

A term has 2 to 6 factors whose indices may be repeated, shared or missing. It stands in one nest or
is spread over temporaries. Each runs on sizes from zero up, and on buffers that may overlap.
"""

from __future__ import annotations

import sys
from collections import Counter
from pathlib import Path
from random import Random

from loops.flows import HELPERS, Flow
from tester import make_parser, work_folder
from toolchain import Toolchain, in_parallel, run

LARGEST, MAX_RANK, RUNS = 9, 3, 24
SLOT = LARGEST**MAX_RANK
Tensor = tuple[str, str]  # A pointer and its subscripts.

DRIVER = f"""
int main(void) {{
  static Element memory[12 * {SLOT}];
  for (unsigned each = 0; each < sizeof(cases) / sizeof(*cases); each++)
    for (unsigned round = 0; round < {RUNS}; round++) {{
      srand(each * {RUNS} + round);
      for (int e = 0; e < 12 * {SLOT}; e++)
        memory[e] = rand();
      int n[3];
      for (int s = 0; s < 3; s++)
        n[s] = round % 3 ? {LARGEST} - rand() % 3 : rand() % {LARGEST + 1} / (1 + rand() % 4);
      int shift = round % 4 ? 10 * {SLOT} : rand() % 4 * {SLOT} + rand() % 2 * (rand() % 20);
      cases[each](memory + shift, memory, n[0], n[1], n[2]);
      unsigned long hash = 0;
      for (int e = 0; e < 12 * {SLOT}; e++)
        hash = hash * 31 + memory[e];
      printf("%s, run %u: %lx\\n", names[each], round, hash);
    }}
}}
"""


class Network:
    def __init__(self, seed: int) -> None:
        self.rng = rng = Random(seed)
        self.name = f"case{seed}"
        sizes = [rng.choice([x, x, "4", "7", "9"]) for x in "mnp"]
        if rng.random() < 0.3:
            sizes = [rng.choice("1589") for _ in sizes]
        self.extents = {index: rng.choice(sizes) for index in "ijklqr"[: rng.randint(3, 6)]}
        self.lines: list[str] = []
        self.frees: list[str] = []
        self.inputs: list[Tensor] = []
        output = "".join(rng.sample(list(self.extents), rng.randint(0, MAX_RANK)))
        for term in range(rng.choice([1, 1, 1, 2])):
            factors = [self.factor() for _ in range(rng.randint(2, 6))]
            self.spread(factors, output)
            self.nest(("out", output), factors, adds=term > 0 or rng.random() < 0.3)

    def shape(self, subscripts: str) -> list[str]:
        return [self.extents[index] for index in subscripts]

    def factor(self) -> Tensor:
        rank, indices = self.rng.choice([1, 2, 2, 2, 3]), list(self.extents)
        repeats = self.rng.random() < 0.15
        subscripts = "".join((self.rng.choices(indices, k=rank) if repeats
                              else self.rng.sample(indices, rank)))
        for pointer, old in self.inputs:
            if self.shape(old) == self.shape(subscripts) and self.rng.random() < 0.3:
                return pointer, subscripts
        self.inputs.append((f"(in + {len(self.inputs) % 10 * SLOT})", subscripts))
        return self.inputs[-1]

    def element(self, tensor: Tensor) -> str:
        position = "0"
        for index in tensor[1]:
            position = f"({position}) * {self.extents[index]} + {index}"
        return f"{tensor[0]}[{position}]"

    def loops(self, indices: str) -> str:
        return "".join(f"for (int {x} = 0; {x} < {self.extents[x]}; {x}++) "
                       for x in self.rng.sample(indices, len(indices)))

    def nest(self, result: Tensor, factors: list[Tensor], adds: bool) -> None:
        summed = "".join(sorted({x for _, own in factors for x in own} - set(result[1])))
        term, place = " * ".join(["1u", *map(self.element, factors)]), self.element(result)
        if self.rng.random() < 0.5:
            self.lines.append(f"{self.loops(result[1])}{{ Element sum = 0; {self.loops(summed)}"
                              f"sum += {term}; {place} {'+=' if adds else '='} sum; }}")
            return
        if not adds:
            self.lines.append(f"{self.loops(result[1])}{place} = 0;")
        self.lines.append(f"{self.loops(result[1] + summed)}{place} += {term};")

    def temporary(self, subscripts: str) -> Tensor:
        name, count = f"t{len(self.lines)}", " * ".join([*self.shape(subscripts), "1"])
        storage = self.rng.choice(["array", "variable", "heap"])
        if storage == "heap":
            self.lines.append(f"Element *{name} = malloc(sizeof(Element) * {count});")
            self.frees.append(f"free({name});")
        else:
            self.lines.append(f"Element {name}[{SLOT if storage == 'array' else count} + 1];")
        return name, subscripts

    def spread(self, factors: list[Tensor], output: str) -> None:
        """Replace some of the factors by temporaries that hold their products."""
        for _ in range(self.rng.choice([0, 1, 2, 6])):
            self.rng.shuffle(factors)
            count = self.rng.choice([1, 2, 2, 2, 3])
            part, rest = factors[:count], factors[count:]
            needed = set(output).union(*(own for _, own in rest))
            kept = sorted({x for _, own in part for x in own} & needed)
            if rest and len(kept) <= MAX_RANK:
                product = self.temporary("".join(self.rng.sample(kept, len(kept))))
                self.nest(product, part, adds=False)
                factors[:] = [*rest, product]

    def source(self) -> str:
        head = f"void {self.name}(Element *out, const Element *in, int m, int n, int p) {{"
        return "\n  ".join([head, *self.lines, *self.frees]) + "\n}"


def program(cases: list[Network | Flow], element: str) -> str:
    return "\n".join([
        "#include <stdio.h>\n#include <stdlib.h>",
        f"typedef unsigned {element} Element;",
        HELPERS,
        *(case.source() for case in cases),
        "void (*cases[])(Element *, const Element *, int, int, int) = "
        f"{{{', '.join(case.name for case in cases)}}};",
        "const char *names[] = {" + ", ".join(f'"{case.name}"' for case in cases) + "};",
        DRIVER,
    ])


def check(toolchain: Toolchain, folder: Path, first: int, count: int,
          is_flow: bool) -> Counter[str]:
    batch, source = first // count, folder / f"networks{first}.c"
    seeds = range(first, first + count)
    cases: list[Network | Flow] = [Flow(seed) if is_flow else Network(seed) for seed in seeds]
    source.write_text(program(cases, ["int", "long", "int", "short"][batch % 4]))
    record = source.with_suffix(".yaml")
    variants = [["-O2"], ["-O3", "-g"], ["-O2", "-march=native"]]
    builds = {
        "stock": ["-O0" if is_flow else "-O1"],
        "folded": [*toolchain.clang_flags(), *variants[batch % 3], "-fverify-intermediate-code",
                   *toolchain.record_flags(record)],
    }
    for name, flags in builds.items():
        run([toolchain.tool("clang"), *flags, source, "-o", f"{source}.{name}"])
    wanted, found = (run([f"{source}.{name}"]).splitlines() for name in builds)
    assert len(wanted) == len(found) == count * RUNS
    for want, got in zip(wanted, found):
        if want != got:
            sys.exit(f"{source.name}: {got} instead of {want}")
    remarks = [text for text in record.read_text().split("--- !") if "StepsReordered" in text]
    reordered = sum(any(f" {case.name}\n" in text for text in remarks) for case in cases)
    return Counter({"functions": count, "functions reordered": reordered, "runs": len(found)})


def main() -> None:
    parser = make_parser(__doc__, seed=0)
    parser.add_argument("--programs", type=int, default=6)
    parser.add_argument("--functions", type=int, default=20, help="in each program")
    parser.add_argument("--flow", action="store_true", help="chains among branches and loops")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the programs")
    options = parser.parse_args()
    toolchain, size = Toolchain.from_arguments(options), options.functions
    with work_folder(options.keep) as folder:
        seeds = range(options.seed, options.seed + options.programs)
        results = in_parallel(
            lambda seed: check(toolchain, folder, seed * size, size, options.flow), seeds)
    for name, count in sum(results, Counter[str]()).items():
        print(f"{count} {name}")


if __name__ == "__main__":
    main()
