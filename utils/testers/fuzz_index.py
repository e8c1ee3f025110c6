#!/usr/bin/env python3
"""Check chainfold-index on random expressions, on every input, with poison and UB modelled.

The expressions are narrow enough for chainfold-refines to try all inputs. They are built from the
pieces of real index code with each flag, fact and operand sometimes wrong, so that most are either
a fold or a near miss of one.
"""

from __future__ import annotations

import random
import re
from collections import Counter
from pathlib import Path
from typing import Callable

from tester import add_checker, in_batches, make_parser, work_folder
from toolchain import Toolchain, run

BATCH = 2000
HEADER = 'target datalayout = "p:8:8"\ndeclare void @llvm.assume(i1)\n'
PREDICATES = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"]


class Generator:
    """Writes one function. A value is its name or a literal; all share the current width."""

    def __init__(self, rng: random.Random, input_bits: int) -> None:
        self.rng = rng
        self.width = rng.choice((3, 4, 4, 4, 5, 6, 8))
        self.sign = rng.choice("su")
        self.care = rng.choice((1.0, 0.95, 0.8))
        self.flagged = rng.choice((0.0, 0.9, 1.0, 1.0))
        self.lines: list[str] = []
        self.closing: list[str] = []
        self.block = "entry"
        self.count = 0
        # The checker tries every outcome of every freeze, so there can be only a few.
        self.may_freeze = True
        self.loose_parameters = 2 if self.width <= 4 else 1
        self.parameters: list[str] = []
        self.values: list[str] = []
        count = rng.choice((1, 2, 2, 3, 3, 4))
        for left in range(count, 0, -1):
            input_bits -= self.add_parameter(input_bits // left)
        self.extents = self.values[1:][-2:]

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def slips(self) -> bool:
        return not self.chance(self.care)

    def add_parameter(self, bits: int) -> int:
        name, attributes = f"%a{len(self.values)}", "noundef "
        if self.loose_parameters and self.chance(0.4):
            self.loose_parameters -= 1
            attributes = ""
        if bits < self.width or self.chance(0.2):
            bits = min(bits, self.width - 1)
            size, half = self.rng.randint(2, 1 << bits), 1 << self.width - 1
            low = self.rng.choice((0, 0, 0, 1, 1, -size // 2, half - size, -half, half - 1))
            ends = self.literal(low), self.literal(low + size)
            attributes += f"range(i{self.width} {ends[0]}, {ends[1]}) "
        self.parameters.append(f"i{self.width} {attributes}{name}")
        self.values.append(name)
        return min(bits, self.width)

    def literal(self, number: int) -> str:
        half = 1 << self.width - 1
        return str((number + half) % (2 * half) - half)

    def fresh(self) -> str:
        self.count += 1
        return f"v{self.count}"

    def emit(self, text: str) -> str:
        name = "%" + self.fresh()
        self.lines.append(f"{name} = {text}")
        return name

    def signedness(self) -> str:
        return self.rng.choice("su") if self.slips() else self.sign

    def flags(self) -> str:
        if not self.chance(self.flagged):
            return ""
        return "nuw nsw" if self.chance(0.1) else f"n{self.signedness()}w"

    def op(self, opcode: str, left: str, right: str) -> str:
        flags = self.flags() if opcode in ("add", "sub", "mul", "shl") else ""
        if opcode in ("add", "mul") and self.chance(0.3):
            left, right = right, left
        result = self.emit(f"{opcode} {flags} i{self.width} {left}, {right}")
        if self.may_freeze and self.width <= 5 and self.chance(0.03):
            self.may_freeze = False
            return self.emit(f"freeze i{self.width} {result}")
        return result

    def test(self, predicate: str, left: str, right: str) -> str:
        if self.slips():
            predicate = self.rng.choice(PREDICATES)
        return self.emit(f"icmp {predicate} i{self.width} {left}, {right}")

    def select(self, test: str, yes: str, no: str) -> str:
        return self.emit(f"select i1 {test}, i{self.width} {yes}, i{self.width} {no}")

    def value(self) -> str:
        return self.rng.choice(self.values[-2:] if self.chance(0.5) else self.values)

    def constant(self) -> str:
        return self.literal(self.rng.choice((1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 12, -1, -2, -3)))

    def extent(self) -> str:
        if self.extents and self.chance(0.6):
            return self.rng.choice(self.extents)
        constant = self.constant()
        return "3" if constant == "0" else constant

    def again(self, value: str) -> str:
        return self.extent() if self.slips() else value

    def shift_for(self, extent: str) -> str | None:
        powers = {"2": "1", "4": "2", "8": "3"}
        return powers.get(extent) if self.chance(0.6) else None

    def scale(self, value: str, extent: str) -> str:
        shift = self.shift_for(extent)
        return self.op("shl", value, shift) if shift else self.op("mul", value, extent)

    def join(self, high: str, extent: str, low: str) -> str:
        opcode = "or disjoint" if self.chance(0.1) else "add"
        return self.op(opcode, self.scale(high, self.again(extent)), low)

    def quotient(self, value: str, extent: str) -> str:
        if shift := self.shift_for(extent):
            return self.op("ashr" if self.signedness() == "s" else "lshr", value, shift)
        return self.op(self.signedness() + "div", value, extent)

    def remainder(self, value: str, extent: str) -> str:
        if self.shift_for(extent):
            return self.op("and", value, str(int(extent) - 1))
        if self.chance(0.15):
            return self.op("sub", value, self.scale(self.quotient(value, extent), extent))
        return self.op(self.signedness() + "rem", value, extent)

    def digits(self, value: str, extent: str) -> tuple[str, str]:
        return self.quotient(value, extent), self.remainder(value, self.again(extent))

    def require(self, test: str) -> None:
        if self.chance(0.5):
            self.lines.append(f"call void @llvm.assume(i1 {test})")
            return
        if self.chance(0.2):
            other = self.test(self.sign + "gt", self.extent(), "0")
            test = self.emit(f"select i1 {test}, i1 {other}, i1 false")
        self.block = self.fresh()
        targets = [f"label %{self.block}", "label %out"]
        self.lines.append(f"br i1 {test}, {', '.join(targets[::-1] if self.slips() else targets)}")
        self.lines.append(f"{self.block}:")

    def bound(self, value: str, extent: str) -> None:
        if self.chance(0.85):
            self.require(self.test(self.signedness() + "lt", value, self.again(extent)))
        if self.sign == "s" and self.chance(0.8):
            self.require(self.test("sge", value, "0"))

    def branch(self, test: str, *arms: Callable[[], str]) -> str:
        """Like select, but computes only the side that is taken."""
        labels, self.block, incoming = (self.fresh(), self.fresh()), self.fresh(), []
        self.lines.append(f"br i1 {test}, label %{labels[0]}, label %{labels[1]}")
        for label, arm in zip(labels, arms):
            self.lines.append(f"{label}:")
            incoming.append(f"[ {arm()}, %{label} ]")
            self.lines.append(f"br label %{self.block}")
        self.lines.append(f"{self.block}:")
        return self.emit(f"phi i{self.width} {', '.join(incoming)}")

    def floor(self, x: str, n: str) -> str:
        style, negative = self.rng.randrange(5), self.test("slt", x, "0")
        if style == 4:
            def mirrored() -> str:
                raised = self.op("sub", self.op("add", n, "-1"), x)
                return self.op("sub", "0", self.op("sdiv", raised, self.again(n)))
            return self.branch(negative, mirrored, lambda: self.op("sdiv", x, n))
        if style == 0:
            q = self.op("sdiv", self.select(negative, self.op("sub", "-1", x), x), n)
            return self.select(negative, self.op("sub", "-1", q), q)
        if style == 1:
            mask = self.op("ashr", x, str(self.width - 1))
            return self.op("xor", self.op("sdiv", self.op("xor", x, mask), n), mask)
        if style == 2:
            lowered = self.op("add", self.op("sub", x, n), "1")
            return self.op("sdiv", self.select(negative, lowered, x), n)
        q = self.op("sdiv", x, n)
        if self.chance(0.3):
            exact = self.test("eq", self.remainder(x, n), "0")
            sign = self.op("ashr", x, str(self.width - 1))
            return self.op("add", q, self.select(exact, "0", sign))
        differ = self.emit(f"xor i1 {negative}, {self.test('slt', n, '0')}")
        wrong = self.emit(f"and i1 {self.test('ne', x, self.op('mul', q, n))}, {differ}")
        return self.op("add", q, self.emit(f"sext i1 {wrong} to i{self.width}"))

    def modulo(self, x: str, n: str) -> str:
        style, r = self.rng.randrange(4), self.op("srem", x, n)
        if style == 3:
            return self.select(self.test("eq", r, "0"), "0", self.modulo(x, n))
        if style == 0:
            return self.select(self.test("slt", r, "0"), self.op("add", r, n), r)
        if style == 1:
            return self.op("srem", self.op("add", r, n), n)
        return self.op("add", r, self.op("and", self.op("ashr", r, str(self.width - 1)), n))

    def ceiling(self, x: str, n: str) -> str:
        style = self.rng.randrange(3)
        if style == 0:
            return self.quotient(self.op("add", x, self.op("sub", n, "1")), n)
        if style == 1:
            q, r = self.digits(x, n)
            test = self.test(self.rng.choice(("ne", "sgt")), r, "0")
            return self.op("add", q, self.emit(f"zext i1 {test} to i{self.width}"))
        low = self.test("sle", x, "0")
        q = self.op("sdiv", self.select(low, self.op("sub", "0", x), self.op("sub", x, "1")), n)
        return self.select(low, self.op("sub", "0", q), self.op("add", q, "1"))

    def round_trip(self) -> str:
        x, b, c = self.value(), self.extent(), self.extent()
        style = self.rng.randrange(4)
        if style == 0:
            high, low = self.digits(x, c)
            return self.join(high, c, low)
        if style == 1:
            top, rest = self.digits(x, self.op("mul", b, c))
            middle, low = self.digits(rest, c)
        else:
            high, low = self.digits(x, c)
            top, middle = self.digits(high, b)
            if style == 2:
                top = self.quotient(x, self.op("mul", b, c))
        return self.join(self.join(top, b, middle) if self.chance(0.8) else middle, c, low)

    def part_of_whole(self) -> str:
        """Joins only some digits, as a distributed layout does, and goes on with that."""
        x, block, owners = self.value(), self.extent(), self.extent()
        high, low = self.digits(x, block)
        kept = self.rng.choice(self.digits(high, owners))
        if self.chance(0.3):
            kept = self.quotient(x, self.op("mul", block, owners))
        flagged, self.flagged = self.flagged, 0
        part = self.join(kept, block, low)
        self.flagged = flagged
        if self.chance(0.5):
            return self.rng.choice(self.digits(part, block))
        left = self.rng.choice((part, kept, *self.digits(x, self.extent())))
        test = self.test(self.rng.choice(PREDICATES), left, self.rng.choice((x, high, low)))
        return self.emit(f"zext i1 {test} to i{self.width}")

    def split_join(self) -> str:
        low, extent = self.value(), self.extent()
        self.bound(low, extent)
        flat = self.join(self.rng.choice(self.values), extent, low)
        if self.chance(0.3):
            extent = self.op("mul", extent, self.extent())
        return self.rng.choice((self.quotient, self.remainder))(flat, extent)

    def transpose_twice(self) -> str:
        x, shape = self.value(), (self.extent(), self.extent())
        self.bound(x, self.op("mul", *shape))
        for rows, columns in (shape, shape[::-1]):
            row, column = self.digits(x, columns)
            x = self.join(column, rows, row)
        return x

    def rounded(self) -> str:
        x, n = self.value(), self.extent()
        if self.chance(0.7):
            self.require(self.test("sgt", n, "0"))
        if self.chance(0.4):
            return self.join(self.floor(x, n), n, self.modulo(x, n))
        kind = self.rng.choice((self.floor, self.modulo, self.ceiling))
        return self.op("sub", kind(x, n), kind(x, n)) if self.chance(0.6) else kind(x, n)

    def shifted(self) -> str:
        x, amount = self.value(), self.rng.choice(self.values)
        high = self.op("shl", self.op(self.rng.choice(("lshr", "ashr")), x, amount), amount)
        mask = self.op("add", self.op("shl", "1", amount), "-1")
        return self.op("add", high, self.op("and", x, mask) if self.chance(0.7) else x)

    def other_width(self) -> str:
        """Takes digits at one width and joins them at another."""
        extent, own = self.extent(), self.width
        parts = [*self.digits(self.value(), extent), extent]
        self.width = self.rng.choice([w for w in (3, 5, 8, 12, 32, 64) if w != own])
        high, low, extent = (self.cast(part, own, self.width) for part in parts)
        joined = self.op("add", self.op("mul", high, extent), low)
        if self.chance(0.4):
            joined = self.op(self.signedness() + self.rng.choice(("div", "rem")), joined, extent)
        result, self.width = self.cast(joined, self.width, own), own
        return result

    def cast(self, value: str, source: int, target: int) -> str:
        if source == target:
            return value
        if source > target:
            opcode = "trunc " + self.flags() * self.chance(0.3)
        else:
            opcode = "sext" if self.signedness() == "s" else "zext" + " nneg" * self.chance(0.1)
        return self.emit(f"{opcode} i{source} {value} to i{target}")

    def arithmetic(self) -> str:
        opcodes = "add add sub sub mul mul and xor udiv urem sdiv srem lshr ashr shl".split()
        if self.chance(0.1):
            name, kind = self.signedness() + self.rng.choice(("min", "max")), f"i{self.width}"
            operands = f"{kind} {self.value()}, {kind} {self.extent()}"
            if self.chance(0.25):
                name, operands = "abs", f"{kind} {self.value()}, i1 {int(self.chance(0.5))}"
            return self.emit(f"call {kind} @llvm.{name}.{kind}({operands})")
        right = self.value() if self.chance(0.5) else self.extent()
        return self.op(self.rng.choice(opcodes), self.value(), right)

    def same_digits(self) -> str:
        extent, predicate = self.extent(), self.rng.choice(("eq", "ne"))
        pairs = zip(self.digits(self.value(), extent), self.digits(self.value(), extent))
        high, low = (self.test(predicate, *pair) for pair in pairs)
        both = "and" if (predicate == "eq") != self.slips() else "or"
        return self.emit(f"zext i1 {self.emit(f'{both} i1 {high}, {low}')} to i{self.width}")

    def compared(self) -> str:
        right = self.rng.choice((self.value, self.extent, self.arithmetic))()
        test = self.test(self.rng.choice(PREDICATES), self.values[-1], right)
        return self.select(test, self.value(), self.rng.choice((self.value, self.constant))())

    def address(self) -> str:
        if self.closing:
            return self.arithmetic()
        extent = self.extent()
        high, low = (self.cast(d, self.width, 8) for d in self.digits(self.value(), extent))
        if self.chance(0.25):  # A diagonal.
            high = low = self.cast(self.value(), self.width, 8)
        element = self.rng.choice(("i8", "i16", "[3 x i8]"))
        step = "getelementptr " + self.rng.choice(("", "inbounds "))
        columns = extent if extent.isdigit() else "2"
        if self.chance(0.5):
            end = self.emit(f"{step}[{columns} x {element}], ptr %p, i8 {high}, i8 {low}")
        else:
            row = self.emit(f"{step}[{columns} x {element}], ptr %p, i8 {high}")
            end = self.emit(f"{step}{element}, ptr {row}, i8 {low}")
        if "ptr noundef %p" not in self.parameters:
            self.parameters.append("ptr noundef %p")
        return self.cast(self.emit(f"ptrtoint ptr {end} to i8"), 8, self.width)

    def open_loop(self) -> None:
        """Starts a counted loop that returns the result of the trip that %a0 names."""
        kind, rng, self.may_freeze = f"i{self.width}", self.rng, False
        start, end, step = "0" if self.chance(0.7) else self.value(), self.extent(), "1"
        order = self.signedness() + rng.choice(("lt", "lt", "lt", "le"))
        if self.chance(0.25):
            start, end, step, order = self.op("sub", end, "1"), start, "-1", order.replace("l", "g")
        if self.slips():
            step = self.extent()
        if self.chance(0.8):
            self.require(self.test(order, start, end))
        head, back, counter, trips, after = (self.fresh() for _ in range(5))
        self.lines += [
            f"br label %{head}",
            f"{head}:",
            f"%{counter} = phi {kind} [ {start}, %{self.block} ], [ %{after}, %{back} ]",
            f"%{trips} = phi {kind} [ 0, %{self.block} ], [ %{trips}.next, %{back} ]",
        ]
        self.block, tested = head, rng.choice((counter, after, after))
        order = "ne" if self.chance(0.4) else order
        leave = f"br i1 %{back}.test, label %{head}, label %out"
        if self.chance(0.3):
            self.require(self.test(order, f"%{counter}", end))
            leave = f"br label %{head}"
        self.closing = [
            f"%{trips}.last = icmp eq {kind} %{trips}, %a0",
            f"br i1 %{trips}.last, label %done, label %{back}",
            f"{back}:",
            f"%{trips}.next = add {kind} %{trips}, 1",
            f"%{after} = add {self.flags()} {kind} %{counter}, {step}",
            f"%{back}.test = icmp {order} {kind} %{tested}, {end}",
            leave,
            "done:",
        ]
        self.values.append(f"%{counter}")
        self.values.append(self.rng.choice((self.quotient, self.remainder))(
            self.join(self.value(), self.extent() if step == "-1" else end, f"%{counter}"),
            self.extent() if step == "-1" or end == "0" else end))

    def write(self, name: str) -> str:
        pieces: list[Callable[[], str]] = [
            self.round_trip, self.part_of_whole, self.split_join, self.transpose_twice,
            self.rounded, self.other_width, self.arithmetic, self.compared, self.shifted,
            self.address, self.same_digits,
        ]
        if self.chance(0.1):
            self.open_loop()
        for piece in self.rng.choices(pieces, (4, 2, 4, 1, 3, 2, 10, 3, 0.5, 1, 0.3),
                                      k=self.rng.choice((1, 2, 2, 3, 4))):
            self.values.append(piece())
        kind = f"i{self.width}"
        body = ["entry:", *self.lines, *self.closing, f"ret {kind} {self.values[-1]}"]
        body += ["out:", f"ret {kind} 0", "}\n"]
        return f"define {kind} @{name}({', '.join(self.parameters)}) {{\n" + "\n".join(body)


def main() -> None:
    parser = make_parser(__doc__, seed=0)
    add_checker(parser)
    parser.add_argument("--count", type=int, default=BATCH)
    parser.add_argument("--input-bits", type=int, default=12)
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the last batch")
    options = parser.parse_args()
    opt = Toolchain.from_arguments(options).opt()
    rng = random.Random(options.seed)
    totals: Counter[str] = Counter()
    with work_folder(options.keep) as folder:
        before, after = folder / "before.ll", folder / "after.bc"
        for numbers in in_batches(range(options.count), BATCH):
            functions = (Generator(rng, options.input_bits).write(f"f{n}") for n in numbers)
            before.write_text(HEADER + "".join(functions))
            run([*opt, "-passes=chainfold-index", before, "-o", after])
            report = run([options.checker, *["-undef"] * options.undef, before, after])
            totals.update(dict(zip(("all", "changed", "void", "inputs"),
                                   map(int, re.findall(r"\d+", report)))))
    print(f"{totals['all']} expressions refined on {totals['inputs']} inputs; "
          f"{totals['changed'] - totals['void']} were rewritten and are defined somewhere")


if __name__ == "__main__":
    main()
