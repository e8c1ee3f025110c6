#!/usr/bin/env python3
"""Write random Eigen assignments, and compare what the plugin makes of them with Eigen's own code.

Each runs on whole numbers: with sizes from zero up, with targets that alias an operand, need
resizing or have the wrong size. Every element and every failed assertion must agree. With
-DNDEBUG, where Eigen's own code is often no longer the fallback, all sizes are valid.
"""

from __future__ import annotations

import random
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from tester import make_parser, work_folder
from toolchain import Toolchain, in_parallel, run

PROGRAMS = Path(__file__).resolve().parent / "programs"
SCALARS = ["double"] * 5 + ["float", "int", "long", "std::complex<double>"]
# A size is a number, or one of the driver's variables.
Size = str


@dataclass
class Variable:
    """What the driver creates and passes by reference."""

    name: str
    type: str
    rows: str
    columns: str


class Case:
    """One function: a few assignments to locals, then one to its first parameter."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.scalar = rng.choice(SCALARS)
        fixed, dynamic = [str(rng.randint(5, 11)) for _ in range(2)], ["d[0]", "d[1]", "d[2]"]
        self.sizes = rng.choice([fixed, dynamic, dynamic[:2], fixed[:1] + dynamic[:2]])
        # More factors would make a float round.
        self.factors_left = 4 if self.scalar == "float" else 6
        self.variables: list[Variable] = []
        self.aliases: list[str] = []
        self.lines: list[str] = []
        self.named: dict[tuple[Size, Size], list[str]] = {}
        self.may_alias = self.may_resize = False
        self.shape = self.size(), self.size(vector=0.4)
        self.write_target()

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def size(self, vector: float = 0.08) -> Size:
        return "1" if self.chance(vector) else self.rng.choice(self.sizes)

    def matrix_type(self, rows: Size, columns: Size, may_bound: bool = True) -> str:
        exact = [size if size.isdigit() else "-1" for size in (rows, columns)]
        row_major = columns != "1" and (rows == "1" or self.chance(0.2))
        bounds = ""
        if may_bound and "-1" in exact and self.chance(0.1):
            bounds = "".join(", " + size.replace("-1", "20") for size in exact)
        return f"Matrix<{self.scalar}, {exact[0]}, {exact[1]}, {int(row_major)}{bounds}>"

    def declare(self, type: str, rows: str, columns: str) -> str:
        self.variables.append(Variable(f"v{len(self.variables)}", type, rows, columns))
        return self.variables[-1].name

    def view(self, rows: Size, columns: Size, const: str) -> str:
        """Return a block, Map or Ref of a larger variable."""
        whole = self.declare(
            f"Matrix<{self.scalar}, -1, -1, {int(self.chance(0.2))}>",
            f"2 * {rows} + 2",
            f"{columns} + 3",
        )
        exact = ", ".join(size if size.isdigit() else "-1" for size in (rows, columns))
        block = f"{whole}.block<{exact}>(1, 2, {rows}, {columns})"
        plain = self.matrix_type(rows, columns, may_bound=False)
        style = self.rng.randrange(6)
        if style == 0:
            return f"Map<{const}{plain}>({whole}.data() + 1, {rows}, {columns})"
        if style == 1:
            inner = columns if plain.endswith("1>") else rows
            strides = f"Stride<-1, -1>(2 * {inner} + 1, 2)"
            if plain.endswith("1>"):
                strides = f"Stride<-1, -1>(2 * {inner}, 2)"
            arguments = f"{whole}.data(), {rows}, {columns}, {strides}"
            return f"Map<{const}{plain}, 0, Stride<-1, -1>>({arguments})"
        if style == 2 and const:
            return f"Ref<const {plain}>({block})"
        if style == 3 and columns == "1":
            return f"{whole}.col(1).segment(1, {rows})"
        if style == 3 and rows == "1":
            return f"{whole}.row(1).head({columns})"
        return block

    def leaf(self, rows: Size, columns: Size, in_product: bool) -> str:
        known = self.named.setdefault((rows, columns), [])
        if known and self.chance(0.4):
            return self.rng.choice(known)
        if self.may_alias and in_product and (rows, columns) == self.shape and self.chance(0.6):
            if self.chance(0.6):
                return "v0"
            self.aliases.append(f"alias{len(self.aliases)}")
            return self.aliases[-1]
        if self.chance(0.25):
            return self.view(rows, columns, "const ")
        known.append(self.declare(self.matrix_type(rows, columns), rows, columns))
        return known[-1]

    def special_factor(self, size: Size) -> str:
        style = self.rng.randrange(5)
        if style < 3:
            return f"{self.leaf(size, '1', False)}.asDiagonal()"
        square = self.leaf(size, size, False)
        if style == 3 and "complex" not in self.scalar:
            return f"{square}.selfadjointView<{self.rng.choice(['Lower', 'Upper'])}>()"
        mode = self.rng.choice(["Lower", "Upper", "UnitLower", "StrictlyUpper"])
        return f"{square}.triangularView<{mode}>()"

    def product(self, rows: Size, columns: Size, depth: int) -> str:
        self.factors_left -= 1
        if columns != "1" and self.chance(0.12):
            return f"({self.value(rows, columns, depth, False)} * {self.special_factor(columns)})"
        if rows != "1" and self.chance(0.08):
            return f"({self.special_factor(rows)} * {self.value(rows, columns, depth, False)})"
        inner, is_lazy = self.size(), self.chance(0.06)
        may_alias = self.may_alias
        self.may_alias &= not is_lazy
        left = self.value(rows, inner, depth, True)
        right = self.value(inner, columns, depth - self.rng.randint(0, 2), True)
        self.may_alias = may_alias
        return f"{left}.lazyProduct({right})" if is_lazy else f"({left} * {right})"

    def temporary(self, rows: Size, columns: Size, depth: int) -> str:
        type, value = self.matrix_type(rows, columns), self.product(rows, columns, depth)
        name = f"t{len(self.lines)}"
        forms = [f"{type} {name} = {value};"] * 4 + [
            f"{type} {name}; {name}.noalias() = {value};",
            f"{type} {name}; {name} = {value};",
            f"auto {name} = {value}.eval();",
        ]
        self.lines.append(self.rng.choice(forms))
        if self.chance(0.2):
            self.lines.append(f"{name} += {self.product(rows, columns, 0)};")
        # What is between two assignments may read the first's result, or change its operands.
        if self.chance(0.15):
            self.lines.append(f"if ({name}.size()) seen += std::real({name}(0, 0));")
        if self.chance(0.1):
            self.lines.append(f"{self.rng.choice(self.variables).name}.setOnes();")
        self.named.setdefault((rows, columns), []).append(name)
        return name

    def value(self, rows: Size, columns: Size, depth: int, in_product: bool) -> str:
        if depth <= 0 or self.factors_left <= 1:
            return self.leaf(rows, columns, in_product)

        def inner(rows: Size = rows, columns: Size = columns) -> str:
            return self.value(rows, columns, depth - 1, in_product)

        style = self.rng.randrange(20)
        if style < 7:
            return self.product(rows, columns, depth - 1)
        if style < 10:
            return self.temporary(rows, columns, depth - 1)
        if style < 13:
            return f"({inner()} {self.rng.choice('+-')} {inner()})"
        if style < 15:
            return f"{inner(columns, rows)}.{self.rng.choice(['transpose', 'adjoint'])}()"
        if style == 15:
            return self.rng.choice(["(s * {})", "({} * S(2))", "(-{})"]).format(inner())
        if style == 16:
            return f"({self.matrix_type(rows, columns)}::Identity({rows}, {columns}) - {inner()})"
        if style == 17 and columns == "1":
            may_alias, self.may_alias = self.may_alias, False
            square = self.product(rows, rows, depth - 1)
            self.may_alias = may_alias
            return f"{square}.diagonal()"
        if style == 18 and in_product:
            return f"{inner()}.reverse()"
        return f"{self.product(rows, columns, depth - 1)}.eval()"

    def share_part(self, rows: Size, columns: Size) -> str:
        """Declare a variable that is read at the end, and return a value with a part of it."""
        inner, other = self.size(), self.size()
        common = self.product(rows, inner, self.rng.randint(0, 1))
        value = f"{common} * {self.leaf(inner, other, True)}"
        self.lines.append(f"{self.matrix_type(rows, other)} kept = {value};")
        self.named.setdefault((rows, other), []).append("kept")
        return f"({common} * {self.leaf(inner, columns, True)})"

    def write_target(self) -> None:
        rows, columns = self.shape
        operator = self.rng.choice(["=", "=", "=", "+=", "-=", "*="])
        noalias = operator != "*=" and self.chance(0.25)
        if self.chance(0.25):
            target = self.view(rows, columns, "")
        else:
            # The driver may give it another size.
            wrong = "" if rows.isdigit() else " + extra"
            target = self.declare(self.matrix_type(rows, columns), rows + wrong, columns)
            self.may_alias = not noalias
        kept = self.chance(0.25)
        if operator == "*=":
            value = self.value(columns, columns, 1, True)
        elif kept:
            value = self.share_part(rows, columns)
        else:
            value = self.product(rows, columns, self.rng.randint(1, 3))
            if self.chance(0.35):
                terms = [value, self.value(rows, columns, 1, False)]
                if self.may_alias and self.chance(0.4):
                    terms[1] = "v0"
                self.rng.shuffle(terms)
                value = f" {self.rng.choice('+-')} ".join(terms)
        self.lines.append(f"{target}{'.noalias()' * noalias} {operator} {value};")
        if kept and operator != "*=":
            self.lines.append("for (Index i = 0; i < kept.size(); i++)")
            self.lines.append("  seen += double(i + 1) * std::real(kept.data()[i]);")
        elif self.chance(0.1):
            self.lines.append(f"seen += std::real({self.product(rows, columns, 1)}.sum());")
        elif self.chance(0.2):
            self.lines.append(f"seen += std::real({self.product(rows, columns, 1)}.trace());")
        # A target of the wrong size makes a wrong operand too.
        uses = re.findall(r"\bv0\b|alias\d", " ".join(self.lines))
        self.may_resize = operator == "=" and len(uses) == 1

    def text(self, number: int) -> str:
        parameters = [f"{each.type} &{each.name}" for each in self.variables]
        parameters += [f"const {self.variables[0].type} &{name}" for name in self.aliases]
        arguments = [each.name for each in self.variables] + ["v0"] * len(self.aliases)
        signature = f"(const int *d, S s, double &seen, {', '.join(parameters)})"
        body = "\n  ".join(self.lines)
        made = "".join(
            f"  auto {each.name} = make<{each.type}>({each.rows}, {each.columns});\n"
            for each in self.variables
        )
        return (
            f"namespace case{number} {{\nusing S = {self.scalar};\n"
            f"STOCK void stock{signature} {{\n  {body}\n}}\n"
            f"TESTED void tested{signature} {{\n  {body}\n}}\n"
            f"STOCK void trial(bool is_tested, const int *d, int extra) {{\n"
            f"  extra *= has_assertions || {int(self.may_resize)};\n{made}"
            f"  double seen = 0;\n"
            f"  (is_tested ? tested : stock)(d, factor<S>(), seen, {', '.join(arguments)});\n"
            f"  record(seen, {', '.join(each.name for each in self.variables)});\n}}\n"
            f"const int added = add_case({number}, trial);\n}}\n"
        )


def main() -> None:
    parser = make_parser(__doc__, seed=1)
    parser.add_argument("--files", type=int, default=4)
    parser.add_argument("--cases", type=int, default=8, help="in each file")
    parser.add_argument("--eigen", type=Path, default=Path("/usr/include/eigen3"))
    parser.add_argument("--flags", default="-O2", help="such as '-O1 -fsanitize=address'")
    parser.add_argument("--keep", type=Path, help="a folder for the programs")
    options = parser.parse_args()
    tools = Toolchain.from_arguments(options)

    def check(seed: int) -> int:
        """Return how many of the seed's functions were rewritten."""
        rng = random.Random(seed)
        cases = [Case(rng).text(number) for number in range(options.cases)]
        source, program = folder / f"seed{seed}.cpp", folder / f"seed{seed}"
        record = source.with_suffix(".yaml")
        source.write_text('#include "eigen_driver.h"\n' + "\n".join(cases))
        flags = [*tools.clang_flags("-chainfold-reorder"), *tools.record_flags(record)]
        flags += [*options.flags.split(), "-w", f"-I{options.eigen}", f"-I{PROGRAMS}"]
        run([tools.tool("clang++"), *flags, source, "-o", program])
        run([program])
        passed = re.findall(
            r"^--- !Passed\nPass: +chainfold-matmul\n(?:.*\n)+?Function: +'?(.*)",
            record.read_text(),
            re.M,
        )
        if any("stock" in function for function in passed):
            sys.exit(f"{source}: the reference was rewritten")
        return len({function for function in passed if "tested" in function})

    with work_folder(options.keep) as folder:
        rewritten = sum(in_parallel(check, range(options.seed, options.seed + options.files)))
    total = options.files * options.cases
    print(f"{total} functions agree with Eigen's own code; {rewritten} were rewritten")
    if rewritten < total / 3:
        sys.exit("fewer than a third were rewritten")


if __name__ == "__main__":
    main()
