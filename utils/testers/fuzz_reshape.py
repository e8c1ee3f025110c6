#!/usr/bin/env python3
"""Test chainfold-reshape on random lane moves.

A stack is a series of invertible moves followed by their inverses, each spelled at random. Every
stack must fold to its argument. A network is any graph of moves, elementwise operations and strided
accesses. All are executed after the pass and compared with a model that also tracks poison.
"""

from __future__ import annotations

import random
import re
import sys
from dataclasses import dataclass
from typing import Callable, Sequence

from tester import in_batches, parse_seeds
from toolchain import Toolchain, run

Lanes = list[int | None]  # None is poison.
WIDTHS = (8, 16, 32, 64)
TARGETS = ("", "-mtriple=x86_64 -mattr=+avx2", "-mtriple=x86_64", "-mtriple=aarch64")
OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "xor": lambda a, b: a ^ b,
    "udiv": lambda a, b: a // b,
}


@dataclass
class Vector:
    name: str
    bits: int
    lanes: Lanes

    def __len__(self) -> int:
        return len(self.lanes)

    @property
    def type(self) -> str:
        return f"<{len(self)} x i{self.bits}>"

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def constant(bits: int, lanes: Sequence[int | None]) -> Vector:
    words = (f"i{bits} {'poison' if lane is None else lane}" for lane in lanes)
    return Vector(f"<{', '.join(words)}>", bits, list(lanes))


def transposing_mask(rows: int, columns: int) -> list[int]:
    return [column * rows + row for row in range(rows) for column in range(columns)]


class Function:
    """Writes instructions and computes their lanes alongside."""

    def __init__(self, rng: random.Random, declarations: set[str]) -> None:
        self.rng = rng
        self.declarations = declarations
        self.lines: list[str] = []
        self.arguments: list[Vector] = []
        self.memory: dict[tuple[int, int], int | None] = {}

    def emit(self, text: str) -> str:
        self.lines.append(f"  %v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def noise(self, bits: int, size: int) -> Vector:
        return constant(bits, [self.rng.getrandbits(bits) | 1 for _ in range(size)])

    def argument(self, bits: int, size: int) -> Vector:
        self.arguments.append(self.noise(bits, size))
        return Vector(f"%a{len(self.arguments) - 1}", bits, self.arguments[-1].lanes)

    def divisor(self, size: int) -> int:
        return self.rng.choice([d for d in range(1, size + 1) if size % d == 0])

    def shuffle(self, x: Vector, mask: Sequence[int | None], y: Vector | None = None) -> Vector:
        y = y or Vector("poison", x.bits, [None] * len(x))
        name = self.emit(f"shufflevector {x}, {y}, {constant(32, mask)}")
        return Vector(name, x.bits, [None if m is None else (x.lanes + y.lanes)[m] for m in mask])

    def move_lane(self, x: Vector, source: int, y: Vector, target: int) -> Vector:
        lane = self.emit(f"extractelement {x}, i32 {source}")
        name = self.emit(f"insertelement {y}, i{x.bits} {lane}, i32 {target}")
        return Vector(name, x.bits, [*y.lanes[:target], x.lanes[source], *y.lanes[target + 1 :]])

    def transpose(self, x: Vector, rows: int) -> Vector:
        callee = f"{x.type} @llvm.matrix.transpose.v{len(x)}i{x.bits}"
        self.declarations.add(f"declare {callee}({x.type}, i32, i32)")
        name = self.emit(f"call {callee}({x}, i32 {rows}, i32 {len(x) // rows})")
        return Vector(name, x.bits, [x.lanes[m] for m in transposing_mask(rows, len(x) // rows)])

    def bitcast(self, x: Vector, bits: int) -> Vector:
        if bits == x.bits or len(x) * x.bits % bits:
            return x
        shifts = range(0, x.bits, 8)
        octets = [None if v is None else v >> shift & 255 for v in x.lanes for shift in shifts]
        groups = [octets[i : i + bits // 8] for i in range(0, len(octets), bits // 8)]
        lanes = [
            None if None in group else sum((v or 0) << 8 * i for i, v in enumerate(group))
            for group in groups
        ]
        return Vector(self.emit(f"bitcast {x} to <{len(lanes)} x i{bits}>"), bits, lanes)

    def operate(self, operation: str, x: Vector, y: Vector) -> Vector:
        if operation == "udiv" and not all(y.lanes):
            operation = "add"
        lanes = [
            None if a is None or b is None else OPERATIONS[operation](a, b) % (1 << x.bits)
            for a, b in zip(x.lanes, y.lanes)
        ]
        return Vector(self.emit(f"{operation} {x}, {y.name}"), x.bits, lanes)

    def access(self, x: Vector, store: bool, rows: int, stride: int, offset: int) -> Vector:
        """Store x, or load a vector like it. Each lane width has its own part of memory."""
        cells = [(x.bits, offset + i // rows * stride + i % rows) for i in range(len(x))]
        start = WIDTHS.index(x.bits) * 16384 + offset * x.bits // 8
        pointer = self.emit(f"getelementptr i8, ptr %memory, i64 {start}")
        shape = f"i32 {rows}, i32 {len(x) // rows}"
        operands = f"ptr align 1 {pointer}, i64 {stride}, i1 false, {shape}"
        callee = f"@llvm.matrix.column.major.{'store' if store else 'load'}.v{len(x)}i{x.bits}.i64"
        if store:
            self.declarations.add(f"declare void {callee}({x.type}, ptr, i64, i1, i32, i32)")
            self.lines.append(f"  call void {callee}({x}, {operands})")
            self.memory.update(zip(cells, x.lanes))
            return x
        self.declarations.add(f"declare {x.type} {callee}(ptr, i64, i1, i32, i32)")
        name = self.emit(f"call {x.type} {callee}({operands})")
        return Vector(name, x.bits, [self.memory.get(cell, 0) for cell in cells])

    def permute(self, x: Vector, mask: list[int]) -> Vector:
        """Apply a permutation in one of its spellings."""
        size, style = len(x), self.rng.randrange(6)
        for rows in range(1, size + 1):
            if style and size % rows == 0 and mask == transposing_mask(rows, size // rows):
                return self.transpose(x, rows)
        if style == 1 and size <= 16:
            y = Vector("poison", x.bits, [None] * size)
            for target in self.rng.sample(range(size), size):
                y = self.move_lane(x, mask[target], y, target)
            return y
        if style == 2 and size % 2 == 0:
            order = self.rng.sample(range(size), size)
            halves = self.shuffle(x, order[: size // 2]), self.shuffle(x, order[size // 2 :])
            return self.shuffle(halves[0], [order.index(m) for m in mask], halves[1])
        if style == 3 and x.bits > 8:
            halved = [2 * m + half for m in mask for half in (0, 1)]
            return self.bitcast(self.shuffle(self.bitcast(x, x.bits // 2), halved), x.bits)
        if style == 4:
            rows = self.divisor(size)
            layout = rows, rows + self.rng.randrange(3), self.rng.randrange(4)
            x = self.access(self.access(x, True, *layout), False, *layout)
        return self.shuffle(x, mask)


def write_stack(f: Function) -> list[Vector]:
    rng = f.rng
    x = f.argument(rng.choice(WIDTHS), rng.choice((2, 4, 6, 8, 12, 16, 24, 30)))
    history = []
    for _ in range(rng.randint(1, 4)):
        bits, x = x.bits, f.bitcast(x, rng.choice((x.bits, x.bits, *WIDTHS[1:])))
        rows = f.divisor(len(x))
        masks = transposing_mask(rows, len(x) // rows), rng.sample(range(len(x)), len(x))
        history.append((bits, rng.choice(masks)))
        x = f.permute(x, history[-1][1])
    for bits, mask in reversed(history):
        x = f.bitcast(f.permute(x, [mask.index(i) for i in range(len(x))]), bits)
    return [x]


def extend_network(f: Function, pool: list[Vector]) -> Vector:
    rng = f.rng
    x = rng.choice(pool[-3:])
    alike = [v for v in pool if v.type == x.type]
    y = rng.choice(alike[-3:]) if rng.random() < 0.85 else f.noise(x.bits, len(x))
    rows = f.divisor(len(x))
    match rng.randrange(9):
        case 0:
            return f.transpose(x, rows)
        case 1:
            return f.bitcast(x, rng.choice(WIDTHS if len(x) <= 8 else (32, 64)))
        case 2:
            return f.move_lane(x, rng.randrange(len(x)), y, rng.randrange(len(x)))
        case 3:
            mask = transposing_mask(rows, len(x) // rows)
            return f.operate(rng.choice(list(OPERATIONS)), f.permute(x, mask), f.permute(y, mask))
        case 4:
            return f.operate(rng.choice(list(OPERATIONS)), x, y)
        case 5:
            f.access(y, True, rows, rows + rng.randrange(2), rng.randrange(2))
            rows = rng.choice((rows, f.divisor(len(x))))
            return f.access(x, False, rows, rows + rng.randrange(2), rng.randrange(2))
        case 6:
            return f.shuffle(x, rng.sample(range(len(x)), len(x)))
    choices = [*range(2 * len(x)), *[None] * rng.randrange(2)]
    return f.shuffle(x, rng.choices(choices, k=rng.choice((len(x), len(x), 1, 2, 4, 6, 8))), y)


def write_network(f: Function) -> list[Vector]:
    bits, size = f.rng.choice(WIDTHS), f.rng.choice((2, 4, 4, 6, 8))
    pool = [f.argument(bits, size) for _ in range(f.rng.randint(1, 4))]
    for _ in range(f.rng.randint(2, 12)):
        pool.append(extend_network(f, pool))
    return [*f.rng.sample(pool, f.rng.randrange(3)), pool[-1]]


def write_case(name: str, f: Function, results: list[Vector]) -> str:
    """Return the function, and a caller that prints its name unless all defined lanes are right."""
    parameters = "".join(f", {v.type} %a{i}" for i, v in enumerate(f.arguments))
    stores, checks, passed = [], [], "true"
    for i, v in enumerate(results):
        place = f"  %p{i} = getelementptr i8, ptr %out, i64 {1024 * i}"
        stores += [place, f"  store {v}, ptr %p{i}, align 1"]
        known = constant(v.bits, [0 if lane is None else (1 << v.bits) - 1 for lane in v.lanes])
        checks += [
            place,
            f"  %got{i} = load volatile {v.type}, ptr %p{i}, align 1",
            f"  %known{i} = and {v.type} %got{i}, {known.name}",
            f"  %same{i} = icmp eq {constant(v.bits, [x or 0 for x in v.lanes])}, %known{i}",
            f"  %mask{i} = bitcast <{len(v)} x i1> %same{i} to i{len(v)}",
            f"  %all{i} = icmp eq i{len(v)} %mask{i}, -1",
            f"  %passed{i} = and i1 {passed}, %all{i}",
        ]
        passed = f"%passed{i}"
    body, check = "\n".join(f.lines + stores), "\n".join(checks)
    return f"""
define void @{name}(ptr noalias %memory, ptr noalias %out{parameters}) {{\n{body}
  ret void
}}
@{name}.name = constant [{len(name) + 1} x i8] c"{name}\\00"
define void @{name}.check(ptr %memory, ptr %out) noinline optnone {{
  call void @llvm.memset.p0.i64(ptr %memory, i8 0, i64 65536, i1 false)
  call void @{name}(ptr %memory, ptr %out{"".join(f", {v}" for v in f.arguments)})\n{check}
  br i1 {passed}, label %right, label %wrong
wrong:
  call i32 @puts(ptr @{name}.name)
  ret void
right:
  ret void
}}"""


def write_module(seeds: range) -> str:
    declarations = {"declare i32 @puts(ptr)", "declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)"}
    cases = {}
    for seed in seeds:
        for kind, write in (("stack", write_stack), ("network", write_network)):
            f = Function(random.Random(seed), declarations)
            cases[f"{kind}{seed}"] = write_case(f"{kind}{seed}", f, write(f))
    calls = [f"  call void @{name}.check(ptr @memory, ptr @out)" for name in cases]
    arrays = [f"@{name} = global [65536 x i8] zeroinitializer" for name in ("memory", "out")]
    main = ["define i32 @main() {", *calls, "  ret i32 0", "}"]
    return "\n".join([*sorted(declarations), *arrays, *cases.values(), *main])


def check_batch(tools: Toolchain, seeds: range, target: list[str]) -> list[str]:
    """Return a line for each failure."""
    reshape = [*tools.opt(), "-passes=chainfold-reshape", "-S"]
    folded = run([*reshape, *target], write_module(seeds))
    code = folded.partition("\nattributes")[0]
    failures = [] if run(reshape, folded).startswith(code) else [f"a second run changed {seeds}"]
    for name, body in re.findall(r"^define void @(stack\d+)\((.*?)^}", folded, re.M | re.S):
        if not re.search(r"store <[^>]*> %a0, ptr %p0", body):
            failures.append(f"{name} is not the identity")
    # The target only chose the spelling: the code runs on this machine.
    portable = re.sub(r'^target .*|"target-features"="[^"]*"', "", folded, flags=re.M)
    portable = re.sub(r"= \{ *\}", "= { nounwind }", portable)
    lowered = run([tools.tool("opt"), "-passes=lower-matrix-intrinsics<minimal>", "-S"], portable)
    wrong = run([tools.tool("lli"), "-O0"], lowered).split()
    return failures + [f"{name} has a wrong result" for name in wrong]


def main() -> None:
    tools, seeds = parse_seeds(__doc__, 200, write_module)
    for number, batch in enumerate(in_batches(seeds, 25)):
        target = TARGETS[number % len(TARGETS)].split()
        failures = check_batch(tools, batch, target)
        if failures:
            sys.exit("\n".join([*failures, f"with options {target}"]))
    print(f"{len(seeds)} stacks folded to the identity; {2 * len(seeds)} results were right")


if __name__ == "__main__":
    main()
