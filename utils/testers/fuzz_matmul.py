#!/usr/bin/env python3
"""Run random integer matrix programs before and after chainfold-matmul and compare them.

The programs have transposes, reshapes, scalars, sums, identities, shared values,
branches and loops. A second run of the pass must change nothing.
"""

from __future__ import annotations

import platform
import random
import re
import sys
from dataclasses import dataclass

from tester import in_batches, make_parser
from toolchain import Toolchain, run

SIZES = (1, 2, 4, 6)
INPUT_ELEMENTS = 256


@dataclass(frozen=True)
class Matrix:
    name: str
    rows: int
    columns: int


class Program:
    """One function that hashes its results."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.element = rng.choice(("i8", "i16", "i32", "i32", "i64"))
        self.lines: list[str] = []
        self.declarations: set[str] = set()
        self.values: list[Matrix] = []
        self.offsets = ["0"]

    def type(self, lanes: int) -> str:
        return f"<{lanes} x {self.element}>"

    def emit(self, text: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"  {name} = {text}")
        return name

    def call(self, name: str, lanes: int, operands: list[Matrix], sizes: list[int]) -> str:
        counts = [matrix.rows * matrix.columns for matrix in operands]
        overloads = [lanes, *counts] if len(operands) > 1 else counts
        suffix = "".join(f".v{count}{self.element}" for count in overloads)
        callee = f"{self.type(lanes)} @llvm.matrix.{name}{suffix}"
        types = [*map(self.type, counts), *["i32"] * len(sizes)]
        self.declarations.add(f"declare {callee}({', '.join(types)})")
        words = [*(matrix.name for matrix in operands), *sizes]
        return self.emit(f"call {callee}({', '.join(f'{t} {w}' for t, w in zip(types, words))})")

    def load(self, kind: str) -> str:
        base = self.emit(f"getelementptr i64, ptr @input, i32 {self.rng.choice(self.offsets)}")
        address = self.emit(f"getelementptr i64, ptr {base}, i32 {self.rng.randrange(200)}")
        return self.emit(f"load {kind}, ptr {address}, align 8")

    def leaf(self, rows: int, columns: int) -> str:
        if rows != columns or self.rng.random() < 0.8:
            return self.load(self.type(rows * columns))
        diagonal = self.rng.choice((1, 1, -1, 3))
        lanes = [0 if lane % (rows + 1) else diagonal for lane in range(rows * rows)]
        return f"<{', '.join(f'{self.element} {lane}' for lane in lanes)}>"

    def operation(self, rows: int, columns: int, depth: int) -> str:
        def operand(rows: int, columns: int) -> Matrix:
            return self.matrix(rows, columns, self.rng.randrange(depth // 2, depth))

        lanes = rows * columns
        kind = self.type(lanes)
        choice = self.rng.choice(["product"] * 8 + "add add sub transpose scale negate shl".split())
        if choice == "product":
            inner = self.rng.choice(SIZES)
            pair = [operand(rows, inner), operand(inner, columns)]
            return self.call("multiply", lanes, pair, [rows, inner, columns])
        if choice == "transpose":
            return self.call("transpose", lanes, [operand(columns, rows)], [columns, rows])
        left = operand(rows, columns).name
        if choice == "negate":
            return self.emit(f"sub {kind} zeroinitializer, {left}")
        if choice == "shl":
            return self.emit(f"shl {kind} {left}, splat ({self.element} 1)")
        if choice == "scale":
            scalar = f"{self.element} {self.load(self.element)}"
            first = self.emit(f"insertelement {kind} poison, {scalar}, i32 0")
            mask = f"<{lanes} x i32> zeroinitializer"
            splat = self.emit(f"shufflevector {kind} {first}, {kind} poison, {mask}")
            return self.emit(f"mul {kind} {splat}, {left}")
        return self.emit(f"{choice} {kind} {left}, {operand(rows, columns).name}")

    def matrix(self, rows: int, columns: int, depth: int) -> Matrix:
        reshape = self.rng.random() < 0.2
        known = [
            value
            for value in self.values
            if value.rows * value.columns == rows * columns and (reshape or value.rows == rows)
        ]
        if known and self.rng.random() < (0.2 if depth else 0.6):
            return Matrix(self.rng.choice(known).name, rows, columns)
        name = self.operation(rows, columns, depth) if depth else self.leaf(rows, columns)
        self.values.append(Matrix(name, rows, columns))
        return self.values[-1]

    def result(self) -> None:
        value = self.matrix(self.rng.choice(SIZES), self.rng.choice(SIZES), self.rng.randint(2, 5))
        kind = self.type(value.rows * value.columns)
        self.lines += [f"  store {kind} {value.name}, ptr @output, align 8", "  call void @mix()"]

    def statements(self, depth: int) -> None:
        for _ in range(self.rng.randint(1, 2)):
            choice = self.rng.choice(("result", "loop", "branch") if depth else ("result",))
            label = f"b{len(self.lines)}"
            if choice == "result":
                self.result()
            elif choice == "branch":
                visible = len(self.values)
                taken = self.emit(f"icmp sgt i8 {self.load('i8')}, 0")
                self.lines += [f"  br i1 {taken}, label %{label}, label %{label}.end", f"{label}:"]
                self.statements(depth - 1)
                self.lines += [f"  br label %{label}.end", f"{label}.end:"]
                del self.values[visible:]
            else:
                self.loop(label, depth)

    def loop(self, label: str, depth: int) -> None:
        self.matrix(self.rng.choice(SIZES), self.rng.choice(SIZES), 2)
        self.lines += [f"  br label %{label}.pre", f"{label}.pre:", f"  br label %{label}"]
        self.lines.append(f"{label}:")
        counter = self.emit(f"phi i32 [0, %{label}.pre], [%{label}.next, %{label}.latch]")
        self.offsets.append(counter)
        self.statements(depth - 1)
        self.offsets.pop()
        self.lines += [f"  br label %{label}.latch", f"{label}.latch:"]
        self.lines.append(f"  %{label}.next = add i32 {counter}, 1")
        more = self.emit(f"icmp ult i32 %{label}.next, {self.rng.choice(('2', '12', '%trips'))}")
        self.lines += [f"  br i1 {more}, label %{label}, label %{label}.end", f"{label}.end:"]


RUNTIME = """
@format = constant [6 x i8] c"%llx\\0A\\00"
declare i32 @printf(ptr, ...)
@output = global [36 x i64] zeroinitializer
@hash = global i64 0
define void @mix() {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %address = getelementptr i64, ptr @output, i32 %i
  %word = load i64, ptr %address
  store i64 0, ptr %address
  %old = load i64, ptr @hash
  %scaled = mul i64 %old, 1000003
  %new = add i64 %scaled, %word
  store i64 %new, ptr @hash
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 36
  br i1 %more, label %loop, label %done
done:
  ret void
}
define void @report() {
  %hash = load i64, ptr @hash
  store i64 0, ptr @hash
  call i32 (ptr, ...) @printf(ptr @format, i64 %hash)
  ret void
}
"""


def module(seeds: range) -> str:
    rng = random.Random(0)
    words = ", ".join(f"i64 {rng.getrandbits(63)}" for _ in range(INPUT_ELEMENTS))
    parts = [RUNTIME, f"@input = global [{INPUT_ELEMENTS} x i64] [{words}]"]
    declarations: set[str] = set()
    for seed in seeds:
        program = Program(random.Random(seed))
        program.statements(2)
        declarations |= program.declarations
        parts += [f"define void @seed{seed}(i32 %trips) {{", *program.lines, "  ret void\n}"]
    calls = [f"  call void @seed{seed}(i32 3)\n  call void @report()" for seed in seeds]
    parts += ["define i32 @main() {", *calls, "  ret i32 0\n}", *sorted(declarations)]
    return "\n".join(parts)


def bodies(source: str) -> list[str]:
    return re.findall(r"@seed\d+\(i32 %.*?^}", re.sub(r";.*", "", source), re.S | re.M)


def check(tools: Toolchain, seeds: range, passes: str) -> int:
    """Return how many functions the pass changed."""

    def optimise(pipeline: str, source: str) -> str:
        target = [f"-mtriple={platform.machine()}-linux-gnu", "-verify-analysis-invalidation"]
        return run([*tools.opt(), *target, f"-passes={pipeline}", "-S"], source)

    def execute(source: str) -> list[str]:
        # The full lowering moves transposes across reshapes, which is wrong.
        lowered = run([*tools.opt(), "-passes=lower-matrix-intrinsics<minimal>", "-S"], source)
        return run([tools.tool("lli"), "-O0", "-jit-kind=mcjit"], lowered).split()

    before = optimise("verify", module(seeds))
    after = optimise(passes, before)
    for seed, expected, got in zip(seeds, execute(before), execute(after), strict=True):
        if expected != got:
            sys.exit(f"seed {seed}: {passes} changed the result")
    for seed, once, twice in zip(seeds, bodies(after), bodies(optimise(passes, after))):
        if once != twice:
            sys.exit(f"seed {seed}: a second run of {passes} changed it")
    return sum(old != new for old, new in zip(bodies(before), bodies(after)))


def main() -> None:
    parser = make_parser(__doc__, seed=0)
    parser.add_argument("--count", type=int, default=1000)
    options = parser.parse_args()
    tools = Toolchain.from_arguments(options)
    seeds = range(options.seed, options.seed + options.count)
    changed = 0
    for number, batch in enumerate(in_batches(seeds, 20)):
        passes = "chainfold-matmul<cost=flops>" if number % 2 else "chainfold-matmul"
        changed += check(tools, batch, passes)
    print(f"{options.count} programs agree; {changed} were rewritten")


if __name__ == "__main__":
    main()
