#!/usr/bin/env python3
"""Test chainfold-unflatten on random loops over a flat index.

Each loop is compiled twice: with the plugin, and without it and with checked arithmetic. The second
build gives the expected sequence of accesses, and rejects inputs that have undefined behaviour or
run too long. Inputs include zero, negative and near-overflow starts, steps and extents.
"""

from __future__ import annotations

import random
import sys
from collections import Counter
from pathlib import Path

from tester import in_batches, parse_seeds, work_folder
from toolchain import ROOT, Toolchain, run

HARNESS = ROOT / "test" / "Unflatten" / "Inputs" / "fuzz_harness.h"
TYPES = ("int", "int", "long", "long", "unsigned", "size_t", "short", "uint8_t", "uint16_t")
BATCH = 20


class LoopWriter:
    """Writes one function of (begin, end, step, e[]), in the macros of the harness."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.type = rng.choice(TYPES)
        self.constant_share = rng.choice((0, 0, 0.3, 1))
        self.reloads = rng.random() < 0.3
        self.extents: list[str] = []
        self.values = ["i"]
        self.bounded: list[str] = []
        self.lines: list[str] = []

    def extent(self) -> str:
        if self.rng.random() < self.constant_share:
            return str(self.rng.choice((1, 2, 3, 7, 16, 17, 24, 32, 64, 100)))
        return ("held[{}]" if self.reloads else "e{}").format(self.rng.randrange(4))

    def define(self, expression: str) -> str:
        kind = self.type if self.rng.random() < 0.85 else self.rng.choice(TYPES)
        self.values.append(f"v{len(self.values)}")
        self.lines.append(f"{kind} {self.values[-1]} = {expression};")
        return self.values[-1]

    def add_digits(self) -> None:
        rng = self.rng
        x = rng.choice((*self.values[-2:], rng.choice(self.values)))
        d = self.extent()
        self.extents.append(d)
        match rng.randrange(12):
            case 0:
                x = f"ADD({x}, {rng.choice(('1', '-1', '5', d, 'e3'))})"
            case 1:
                x = rng.choice((f"MUL({x}, 3)", f"SUB(end, {x})", f"MUL({x}, e3)"))
            case 2 | 3:
                d = f"MUL({d}, {rng.choice(self.extents)})"
            case 4:
                self.define(f"REM({x}, {d})")
                x = f"REM({x}, MUL({rng.choice(self.extents)}, {d}))"
            case 5:
                self.define(f"DIV(REM({x}, MUL({d}, {rng.choice(self.extents)})), {d})")
            case 6:
                self.define(f"DIV(DIV({x}, {self.extent()}), {d})")
        match rng.randrange(8):
            case 0:
                self.define(f"SUB({x}, MUL({self.define(f'DIV({x}, {d})')}, {d}))")
            case 1:
                self.define(f"{rng.choice(('FLOOR_DIV', 'AFFINE_DIV'))}({x}, {d})")
                self.define(f"FLOOR_MOD({x}, {d})")
            case 2:
                self.define(f"ADD(MUL(FLOOR_DIV({x}, {d}), {d}), FLOOR_MOD({x}, {d}))")
            case _:
                self.define(f"DIV({x}, {d})")
                remainder = self.define(f"REM({x}, {d})")
                if d.isdigit():
                    self.bounded.append(remainder)

    def add_rank_loop(self) -> None:
        """Takes the digits in a loop over the first RANK of the extents."""
        rest, offset = self.define(self.rng.choice(self.values)), self.define("0")
        header = self.rng.choice(("d = RANK; d-- > 0;", "d = 0; d < (RANK); ++d"))
        extent = "held[d & 3]" if self.reloads else "shape[d]"
        digit, rest_after = f"REM({rest}, {extent})", f"DIV({rest}, {extent})"
        if self.rng.random() < 0.4:  # The table holds strides.
            digit, rest_after = rest_after, digit
        if self.rng.random() < 0.4:  # An operand may be broadcast.
            digit = f"MUL(shape[d] == 1 ? 0 : {digit}, e2)"
        loop = [
            f"for ({self.rng.choice(('int', 'size_t'))} {header}) {{",
            f"  {offset} = ADD(MUL({offset}, e1), {digit});",
            f"  {rest} = {rest_after};",
            "}",
        ]
        self.lines.append(" ".join(loop))

    def add_test(self) -> None:
        """Chooses an address by a comparison, which cuts runs into pieces."""
        rng = self.rng
        x, d = rng.choice((self.values[-1], rng.choice(self.values))), rng.choice(self.extents)
        x = rng.choice((x, x, f"SUB({x}, e3)", f"SUB(e2, {x})", f"MUL({x}, 3)"))
        y = rng.choice(("0", "5", "-3", "e2", "e3", f"SUB({d}, 1)", rng.choice(self.values)))
        cast = rng.choice(("", "", "(unsigned)", "(size_t)", "(int)"))
        test = f"{cast}{x} {rng.choice(('<', '<=', '>', '>=', '==', '!='))} {cast}{y}"
        self.lines.append(f"if ({test}) ACCESS({self.values[-1]} ^ 85);")

    def add_border(self) -> None:
        """Clamps or reflects a coordinate, and reads there."""
        rng = self.rng
        x = f"SUB({self.values[-1]}, {rng.choice(('0', '2', 'e3'))})"
        for _ in range(rng.randint(1, 2)):
            y = rng.choice(("0", "5", "e2", f"SUB({rng.choice(self.extents)}, 1)"))
            x = self.define(x)
            clamps = f"{x} < {y} ? {y}", f"{x} > {y} ? {y}"
            mirrors = f"{x} < 0 ? SUB(0, {x})", f"{x} >= {y} ? SUB({y}, {x})"
            x = f"{rng.choice(clamps + mirrors)} : {x}"
        self.lines.append(f"sum += FAR({self.define(x)});")

    def add_data(self) -> None:
        """Divides values of any size, or moves a position around a ring."""
        rng, d = self.rng, self.extent()
        if rng.random() < 0.5:
            data = self.define(f"DATA(trips) >> {rng.choice(('0', '0', '33', '(trips & 63)'))}")
            self.define(f"{rng.choice(('DIV', 'REM'))}({data}, {d})")
        else:
            self.define(f"REM(SUB(ADD(head, {d}), e3), {d})")
            self.lines.append(f"head = REM(ADD(head, {rng.choice(('1', '1', '3', 'step'))}), {d});")

    def body(self) -> list[str]:
        rng = self.rng
        if rng.random() < 0.1:
            self.add_rank_loop()
        if rng.random() < 0.25:
            self.add_data()
        for _ in range(max(rng.randint(-2, 4), len(self.values) == 1)):
            self.add_digits()
        if self.extents and rng.random() < 0.2:
            self.add_border()
        for _ in range(rng.choice((0, 0, 1, 1, 2)) if self.extents else 0):
            self.add_test()
        if self.reloads:
            self.lines.append(f"POKE({rng.choice(('i', rng.choice(self.values)))});")
            if rng.random() < 0.3:
                self.add_digits()
        used = [v for v in self.values if rng.random() < 0.8] or self.values
        effects = rng.choice(("ACCESS({});", "sum = sum * 31 + {};", "sum += 3ul * {};"))
        self.lines += [effects.format(v) for v in used]
        self.lines += [f"sum += TABLE({v});" for v in self.bounded]
        if rng.random() < 0.4:
            row, column = rng.choice(self.values), rng.choice(self.values)
            self.lines.append(f"sum += FAR(ADD(MUL({row}, e2), {column}));")
        if rng.random() < 0.1:
            self.lines.append(f"for (int k = 0; k < (e1 & 3); ++k) sum = sum * 7 + {used[-1]};")
        if rng.random() < 0.5:
            self.lines.append(f"last = {rng.choice(self.values)};")
        if rng.random() < 0.2:
            test = rng.choice(("e0 != 0", "i & 2", "TABLE(i & 63) & 1"))
            return [f"if ({test}) {{", *self.lines, "}"]
        if rng.random() < 0.35:
            leave = rng.choice(("break", "return sum"))
            place = rng.randint(0, len(self.lines))
            test = rng.choice((*["TABLE(trips & 255) == 7"] * 2, "i >= e3", "trips == 77"))
            self.lines.insert(place, f"if ({test}) {leave};")
        return self.lines

    def function(self, name: str) -> str:
        rng = self.rng
        step = rng.choice(("1", "1", "1", "1", "2", "3", "40", "step"))
        start = rng.choice(("0", "begin", "begin"))
        header = rng.choice(
            (
                *[f"i = {start}; i < end; i = ADD(i, {step})"] * 4,
                f"i = {start}; i <= end; i = ADD(i, {step})",
                f"i = {start}; i != end; i = ADD(i, 1)",
                f"i = 0; i < MUL(MUL(e0, e1), e2); i = ADD(i, {step})",
                f"i = 0; i < MUL({self.extent()}, {self.extent()}); i = ADD(i, 1)",
                f"i = {start}; i < {self.extent()}; i = ADD(i, 1)",
                f"i = end; i > {start}; i = SUB(i, {step})",
                f"i = {start}; TABLE(trips & 255) != 9; i = ADD(i, {step})",
            )
        )
        body = "\n    ".join(self.body())
        return f"""LOOP({name}) {{
  INPUTS({self.type});
  {f"HOLD_EXTENTS({self.type});" if self.reloads else ""}
  uint64_t sum = 0, last = 0, trips = 0;
  {self.type} i, head = begin, shape[] = {{e0, e1, e2, e3, e1, e0}};
  const int ranks = (unsigned)step % 7;
#undef RANK
#define RANK {rng.choice(("ranks", "(unsigned)held[0] % 7")) if self.reloads else "ranks"}
  for ({header}, ++trips) {{
    LIMIT(trips);
    {body}
  }}
  return sum + 5 * last + 7ul * i;
}}
"""


def write_program(seeds: range) -> str:
    loops = [LoopWriter(random.Random(seed)).function(f"loop{seed}") for seed in seeds]
    listed = " ".join(f"X(loop{seed})" for seed in seeds)
    return "\n".join([f"#define ALL_LOOPS(X) {listed}", f'#include "{HARNESS}"', *loops])


def check_batch(tools: Toolchain, seeds: range, flags: list[str], folder: Path) -> Counter[str]:
    """Return how many inputs were compared and which copies were made. Stops at a difference."""
    source, checked, remarks = folder / "loops.c", folder / "checked.o", folder / "remarks.yaml"
    source.write_text(write_program(seeds))
    clang = [tools.tool("clang"), "-w", str(source)]
    run([*clang, "-DCHECKED", "-c", "-o", checked])
    record = [f"-foptimization-record-file={remarks}", "-foptimization-record-passes=unflatten"]
    plugin = [*tools.clang_flags(), "-fverify-intermediate-code", *record]
    run([*clang, *flags, *plugin, checked, "-o", folder / "loops"])
    tally = Counter(inputs=int(run([folder / "loops"])))
    lines = remarks.read_text().splitlines()
    return tally + Counter(line.split()[1] for line in lines if line.startswith("Name:"))


def main() -> None:
    tools, seeds = parse_seeds(__doc__, 100, write_program)
    tally = Counter[str]()
    with work_folder() as folder:
        for number, batch in enumerate(in_batches(seeds, BATCH)):
            flags = ("-O2", "-O3 -march=native", "-O1 -g")[number % 3].split()
            tally += check_batch(tools, batch, flags, folder)
    print(f"{len(seeds)} loops agreed on {tally['inputs']} inputs")
    kinds = "Split", "Counters", "Versioned", "Ranks", "Cut", "Reloads", "Reciprocal", "Position"
    print(", ".join(f"{name} {tally[name]}" for name in kinds))
    sys.exit(0 if tally["inputs"] else "no input was defined")


if __name__ == "__main__":
    main()
