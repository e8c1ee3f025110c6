#!/usr/bin/env python3
"""Run generated kernels between guard pages and compare them with a plain reference.

Strict arithmetic must match bit for bit. Regrouped sums are checked on whole numbers.
  shapes       every product up to --largest in each dimension, or --count of them
  expressions  random trees of matrix intrinsics: transposes, sums, strides, overlaps
"""

from __future__ import annotations

import argparse
import itertools
import platform
import random
import re
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

from tester import make_parser
from toolchain import ROOT, Toolchain, in_parallel, run

# The machine and the CPU of each target.
TARGETS = {
    "avx512": ("x86_64", "x86-64-v4"),
    "avx2": ("x86_64", "x86-64-v3"),
    "sse2": ("x86_64", "x86-64"),
    "neon": ("aarch64", "generic"),
}
C_TYPES = {
    "float": "float",
    "double": "double",
    "i8": "unsigned char",
    "i16": "unsigned short",
    "i32": "unsigned",
    "i64": "unsigned long",
}
ELEMENTS = ["float", "double", "i32", "float", "double", "i16", "float", "double", "i64", "i8"]

# Rows, columns and their strides. A string such as "$2" is a run-time number.
Number = int | str
View = tuple[Number, Number, Number, Number]


@dataclass
class Case:
    """An expression in postfix: Leaf, Transpose, Negate, Scale, Fused scale, * + -."""

    arithmetic: str
    postfix: str = ""
    views: list[View] = field(default_factory=list)
    # The leaf whose memory the output uses.
    shared: int | None = None
    # The run-time numbers.
    numbers: list[int] = field(default_factory=list)
    # Whether to vary how the IR loads, uses and stores its values.
    twists: bool = False

    def describe(self) -> str:
        views = " ".join(",".join(map(str, view)) for view in self.views)
        return f"{self.arithmetic} {self.postfix} {views}"

    def add_number(self, value: int) -> str:
        self.numbers.append(value)
        return f"${len(self.numbers) - 1}"


def shape_case(rows: int, depth: int, columns: int, arithmetic: str) -> Case:
    sizes = [(rows, depth), (depth, columns), (rows, columns)]
    return Case(arithmetic, "LL*", [(down, across, 1, down) for down, across in sizes])


def random_size(rng: random.Random, largest: int) -> int:
    return rng.randint(1, rng.choice([min(4, largest), min(20, largest), largest]))


def expression_case(rng: random.Random, largest: int) -> Case:
    case = Case(rng.choice(["strict", "fast"]), twists=True)

    def add_view(rows: int, columns: int) -> None:
        stride: Number = rows
        if rng.random() < 0.2:
            padded = rows + rng.randint(0, 3)
            stride = padded if rng.random() < 0.5 else case.add_number(padded)
        case.views.append((rows, columns, 1, stride))

    def grow(rows: int, columns: int, leaves: int) -> str:
        if rng.random() < 0.2:
            return grow(columns, rows, leaves) + "T"
        if rng.random() < 0.1:
            return grow(rows, columns, leaves) + rng.choice("NS")
        if leaves == 1:
            add_view(rows, columns)
            return "L"
        first = rng.randint(1, leaves - 1)
        if rng.random() < 0.3:
            scale, operator = rng.choice([("", "+"), ("", "-"), ("F", "+")])
            left = grow(rows, columns, first) + scale
            return left + grow(rows, columns, leaves - first) + operator
        depth = random_size(rng, largest)
        return grow(rows, depth, first) + grow(depth, columns, leaves - first) + "*"

    rows, columns = random_size(rng, largest), random_size(rng, largest)
    case.postfix = grow(rows, columns, rng.randint(2, 5))
    if rng.random() < 0.3:
        case.shared = rng.randrange(len(case.views))
    add_view(rows, columns)
    return case if "*" in case.postfix else expression_case(rng, largest)


def resolve(number: Number, numbers: list[int]) -> int:
    return number if isinstance(number, int) else numbers[int(number[1:])]


class IntrinsicWriter:
    """Writes a case as a function of matrix intrinsics."""

    def __init__(self, case: Case, element: str, rng: random.Random) -> None:
        self.case, self.element, self.rng = case, element, rng
        self.is_float = element[0] != "i"
        self.flags = "reassoc contract nsz" * (self.is_float and case.arithmetic == "fast")
        self.lines: list[str] = []
        self.declarations: set[str] = set()
        self.scalars = itertools.count()

    def twist(self, chance: float) -> bool:
        return self.case.twists and self.rng.random() < chance

    def vector(self, rows: int, columns: int) -> str:
        return f"<{rows * columns} x {self.element}>"

    def emit(self, kind: str, instruction: str) -> str:
        """Return the typed name of the instruction's value."""
        name = f"%v{len(self.lines)}"
        self.lines.append(instruction if kind == "void" else f"{name} = {instruction}")
        return f"{kind} {name}"

    def call(self, kind: str, name: str, overloads: list[str], *arguments: str) -> str:
        scalar = {"float": "f32", "double": "f64"}.get(self.element, self.element)
        name += "".join(f".v{t[1:].split()[0]}{scalar}" for t in overloads)
        name += ".i64" * ("major" in name)
        types = [argument.rpartition(" ")[0].replace(" align 1", "") for argument in arguments]
        self.declarations.add(f"declare {kind} @{name}({', '.join(types)})")
        flags = self.flags * ("mul" in name)
        return self.emit(kind, f"call {flags} {kind} @{name}({', '.join(arguments)})")

    def entry(self, table: str, kind: str, index: int) -> str:
        address = self.emit("ptr", f"getelementptr {kind}, ptr %{table}, i64 {index}")
        return self.emit(kind, f"load {kind}, {address}")

    def access(self, index: int, stored: str = "") -> str:
        rows, columns, _, stride = self.case.views[index]
        kind = self.vector(int(rows), int(columns))
        pointer = self.entry("matrices", "ptr", index)
        if stride == rows:
            operation = f"store {stored}" if stored else f"load {kind}"
            value = self.emit("void" if stored else kind, f"{operation}, {pointer}, align 1")
        else:
            step = f"i64 {stride}"
            if isinstance(stride, str):
                step = self.entry("numbers", "i64", int(stride[1:]))
            rest = [pointer, step, "i1 false", f"i32 {rows}", f"i32 {columns}"]
            if stored:
                return self.call("void", "llvm.matrix.column.major.store", [kind], stored, *rest)
            value = self.call(kind, "llvm.matrix.column.major.load", [kind], *rest)
        if not stored and index != self.case.shared and self.twist(0.1):
            self.call("void", "scribble", [], pointer)
        if not stored and self.twist(0.1):
            value = self.emit(kind, f"freeze {value}")
        return value

    def operate(self, name: str, left: str, right: str) -> str:
        kind = left.rpartition(" ")[0]
        opcode = "f" * self.is_float + name
        return self.emit(kind, f"{opcode} {self.flags} {left}, {right.split()[-1]}")

    def splat(self, rows: int, columns: int) -> str:
        kind = self.vector(rows, columns)
        scalar = self.entry("scalars", self.element, next(self.scalars))
        first = self.emit(kind, f"insertelement {kind} poison, {scalar}, i64 0")
        mask = f"<{rows * columns} x i32> zeroinitializer"
        return self.emit(kind, f"shufflevector {first}, {kind} poison, {mask}")

    def write(self, name: str) -> str:
        # Each entry is a value, its shape, and the factor of a fused scale.
        stack: list[tuple[str, int, int, str]] = []
        leaves = itertools.count()
        for code in self.case.postfix:
            if code == "L":
                index = next(leaves)
                view = self.case.views[index]
                stack.append((self.access(index), int(view[0]), int(view[1]), ""))
                continue
            right, _, width, _ = stack.pop() if code in "*+-" else ("", 0, 0, "")
            value, rows, columns, factor = stack.pop()
            kind, shape = self.vector(rows, columns), [f"i32 {rows}", f"i32 {columns}"]
            if code == "*":
                kinds = [self.vector(rows, width), kind, self.vector(columns, width)]
                arguments = [value, right, *shape, f"i32 {width}"]
                value = self.call(kinds[0], "llvm.matrix.multiply", kinds, *arguments)
                columns = width
            elif code == "T":
                value = self.call(kind, "llvm.matrix.transpose", [kind], value, *shape)
                rows, columns = columns, rows
            elif code == "N" and self.is_float:
                value = self.emit(kind, f"fneg {value}")
            elif code == "N":
                value = self.operate("sub", f"{kind} zeroinitializer", value)
            elif code == "S" or (code == "F" and not self.is_float):
                value = self.operate("mul", value, self.splat(rows, columns))
            elif code == "F":
                stack.append((value, rows, columns, self.splat(rows, columns)))
                continue
            elif factor:
                value = self.call(kind, "llvm.fmuladd", [kind], factor, value, right)
            else:
                value = self.operate("add" if code == "+" else "sub", value, right)
            if self.twist(0.1):
                self.emit("void", f"store {value}, ptr @sink, align 1")
            if self.twist(0.05):
                label = f"b{len(self.lines)}"
                self.lines += [f"br label %{label}", f"{label}:"]
            stack.append((value, rows, columns, ""))
        self.access(len(self.case.views) - 1, stack[0][0])
        header = f"define void @{name}(ptr %matrices, ptr %numbers, ptr %scalars) #0 {{"
        return "\n".join([header, *self.lines, "ret void", "}"])


@dataclass
class Batch:
    """Cases that are compiled into one program."""

    cases: list[Case]
    element: str
    target: str
    seed: int
    # Whether each product gets a kernel, even if another form is faster.
    forced: bool

    def triple(self) -> str:
        return f"{TARGETS[self.target][0]}-unknown-linux-gnu"

    def from_intrinsics(self, tools: Toolchain) -> str:
        rng = random.Random(self.seed)
        writers = [IntrinsicWriter(case, self.element, rng) for case in self.cases]
        functions = [writer.write(f"kernel{i}") for i, writer in enumerate(writers)]
        declarations = sorted({line for writer in writers for line in writer.declarations})
        rest = [
            "@sink = global [65536 x i64] zeroinitializer",
            f'attributes #0 = {{ "target-cpu"="{TARGETS[self.target][1]}" }}',
        ]
        flags = ["-passes=chainfold-kernels", f"-chainfold-kernels-always={self.forced:d}", "-S"]
        command = [*tools.opt(), f"-mtriple={self.triple()}", *flags]
        module = run(command, "\n".join([*functions, *declarations, *rest]))
        if self.forced and re.search(r"call .*matrix\.multiply", module):
            raise SystemExit(f"a product got no kernel: {self.element} on {self.target}")
        return module

    def table(self) -> str:
        entries = []
        for index, case in enumerate(self.cases):
            last = len(case.views) - 1
            numbers = case.numbers
            name = f"{self.target} {self.element} {case.describe()} with {numbers}"
            views = [[resolve(number, numbers) for number in view] for view in case.views]
            data = str([views, [*numbers, 0]])[1:-1].replace("[", "{").replace("]", "}")
            entries.append(
                f'{{"{name}", "{case.postfix}", kernel{index}, {case.arithmetic == "fast":d}, '
                f'{case.arithmetic == "muladd":d}, {last + 1}, '
                f"{last if case.shared is None else case.shared}, {data}}},"
            )
        names = (f"void kernel{i}(T **, const long *, const T *);" for i in range(len(self.cases)))
        checker = f'#include "{ROOT}/utils/testers/programs/check_kernels.c"'
        return "\n".join([checker, *names, "const Case cases[] = {", *entries, "{0}};"])

    def check(self, tools: Toolchain, module: str) -> None:
        machine, cpu = TARGETS[self.target]
        is_foreign = machine != platform.machine()
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "cases.c").write_text(self.table())
            (folder / "kernels.ll").write_text(module)
            clang = [tools.tool("clang"), f"--target={self.triple()}", "-w", "-fenable-matrix"]
            clang += [f"-march={cpu}"] * (machine == "x86_64")
            run([*clang, "-O2", "-c", folder / "kernels.ll", "-o", folder / "kernels.o"])
            flags = ["-O1", "-ffreestanding", "-ffp-contract=off", "-static", "-nostdlib"]
            flags += ["-fuse-ld=lld"] * is_foreign + [f"-DT={C_TYPES[self.element]}"]
            sources = [folder / "cases.c", folder / "kernels.o"]
            run([*clang, *flags, *sources, "-o", folder / "check"])
            run([*[f"qemu-{machine}"] * is_foreign, folder / "check"])


def make_cases(options: argparse.Namespace, rng: random.Random) -> list[Case]:
    if options.mode != "shapes":
        return [expression_case(rng, options.largest) for _ in range(options.count or 100)]
    shapes = list(itertools.product(range(1, options.largest + 1), repeat=3))
    sample = rng.sample(shapes, min(options.count or len(shapes), len(shapes)))
    return [shape_case(m, k, n, rng.choice(["strict", "fast"])) for m, k, n in sample]


def main() -> None:
    parser = make_parser(__doc__, seed=1)
    parser.add_argument("mode", choices=["shapes", "expressions"])
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=["sse2"])
    parser.add_argument("--elements", nargs="+", choices=C_TYPES, default=ELEMENTS)
    parser.add_argument("--largest", type=int, default=20, choices=range(1, 301), metavar="1..300")
    parser.add_argument("--count", type=int, help="kernels in all")
    parser.add_argument("--batch", type=int, default=25, help="kernels in one program")
    parser.add_argument("--as-chosen", action="store_true", help="let small products be packed")
    options = parser.parse_args()
    tools = Toolchain.from_arguments(options)

    cases = make_cases(options, random.Random(options.seed))
    if options.as_chosen:
        # LLVM moves a negation across a product, which changes the sign of a zero.
        cases = [replace(case, postfix=case.postfix.replace("N", "")) for case in cases]
    setups = itertools.cycle(itertools.product(options.elements, options.targets))
    forced = not options.as_chosen
    batches = [
        Batch(cases[first:][: options.batch], element, target, options.seed + first, forced)
        for first, (element, target) in zip(range(0, len(cases), options.batch), setups)
    ]
    in_parallel(lambda batch: batch.check(tools, batch.from_intrinsics(tools)), batches)
    print(f"{len(cases)} kernels agree with the reference")


if __name__ == "__main__":
    main()
