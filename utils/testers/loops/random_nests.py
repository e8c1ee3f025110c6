"""Nests with random bounds, subscripts, tests and statements around one product.

Most are near misses of something: they read what they write, in every direction. No answer is
expected of the reader but the right result.
"""

from __future__ import annotations

from random import Random

from loops.case import Batch, Case, make_batch

COUNTERS = "ijpq"


class Nest:
    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.oddness = rng.choice([0.03, 0.1, 0.25])
        self.scalars = 0

    def is_odd(self) -> bool:
        return self.rng.random() < self.oddness

    def header(self, counter: str, outer: str) -> str:
        size = "mnkn"[len(outer)] if not self.is_odd() else self.rng.choice("mnk3")
        begin, end = "0", size
        if outer and self.rng.random() < 2 * self.oddness:
            other = self.rng.choice(outer)
            begin, end = self.rng.choice(
                [(other, size), (f"{other} + 1", size), ("0", other), ("0", f"{other} + 1")]
            )
        elif self.is_odd():
            begin = "1"
        if self.is_odd():
            return f"for (int {counter} = {end} - 1; {counter} >= {begin}; {counter}--)"
        step = 2 if self.is_odd() and self.is_odd() else 1
        return f"for (int {counter} = {begin}; {counter} < {end}; {counter} += {step})"

    def subscript(self, wanted: str, counters: str) -> str:
        if wanted not in counters or self.is_odd():
            wanted = self.rng.choice(counters + "0" * self.is_odd())
        return f"{wanted} + 1" if self.is_odd() and self.is_odd() else wanted

    def element(self, array: str, wanted: str, counters: str) -> str:
        subscripts = [self.subscript(each, counters) for each in wanted]
        if len(wanted) == 1:
            return f"{array}[{subscripts[0]}]"
        return f"{array}[({subscripts[0]}) * ld + {subscripts[1]}]"

    def place(self, counters: str, scalars: list[str]) -> str:
        choice = self.rng.random()
        if scalars and choice < 0.45:
            return self.rng.choice(scalars)
        if choice < 0.75 and (len(counters) > 1 or self.is_odd()):
            return self.element("out", self.rng.choice(["ij", "ij", "ij", "ji"]), counters)
        return self.element(self.rng.choice(["c", "c", "row"]), self.rng.choice("ij"), counters)

    def operand(self, array: str, wanted: str, counters: str, scalars: list[str]) -> str:
        if self.is_odd():
            return self.place(counters, scalars)
        return self.element(array, wanted, counters)

    def condition(self, counters: str) -> str:
        left, right = self.rng.choice(counters), self.rng.choice(counters + "3k")
        data = self.element("a", "ip", counters)
        relation = self.rng.choice(["<", "<=", "==", "!=", ">"])
        return self.rng.choice([f"{left} {relation} {right}"] * 3 + ["flag", f"{data} != 0"])

    def statement(self, counters: str, scalars: list[str], target: str = "") -> str:
        left = self.operand("a", "ip", counters, scalars)
        right = self.operand("b", "pj", counters, scalars)
        if target:
            text = f"{target} {self.rng.choice(['+=', '+=', '-='])} {left} * {right};"
        else:
            other = self.place(counters, scalars)
            value = self.rng.choice(["0", "0", left, other, other, f"alpha * {other}", "beta"])
            operator = self.rng.choice(["=", "=", "+="])
            text = f"{self.place(counters, scalars)} {operator} {value};"
        if not self.is_odd():
            return text
        otherwise = f" else {{ {self.statement(counters, scalars)} }}" if self.is_odd() else ""
        return f"if ({self.condition(counters)}) {{ {text} }}{otherwise}"

    def loop(self, outer: str, order: str, scalars: list[str], target: str = "") -> str:
        counters, rest = outer + order[0], order[1:]
        lines = []
        if rest and not target and self.rng.random() < 0.4:
            self.scalars += 1
            scalars = [*scalars, f"s{self.scalars}"]
            start = self.rng.choice(["0", "0", self.place(counters, scalars[:-1])])
            lines.append(f"T {scalars[-1]} = {start};")
        while self.rng.random() < 0.1 + self.oddness:
            lines.append(self.statement(counters, scalars))
        if rest:
            if self.is_odd():
                inner = counters + rest[-1]
                lines.append(f"{self.header(rest[-1], counters)} {self.statement(inner, scalars)}")
            lines.append(self.loop(counters, rest, scalars))
        else:
            lines.append(self.statement(counters, scalars, self.place(counters, scalars)))
        if lines[0].startswith("T "):
            lines.append(f"{self.place(counters, [])} = {scalars[-1]};")
        while self.rng.random() < 0.1 + self.oddness:
            if rest and self.rng.random() < 0.5:
                inner = counters + rest[0]
                lines.append(f"{self.header(rest[0], counters)} {self.statement(inner, scalars)}")
            else:
                lines.append(self.statement(counters, scalars))
        return self.header(order[0], outer) + " {\n" + "\n".join(lines) + "\n}"

    def body(self) -> str:
        order = self.rng.choice(["ijp", "ijp", "ijp", "ipj", "jip", "pij", "ip", "ij", "ijpq"])
        stride = self.rng.choice(["23", "22 + pad / 2", "n + pad"])
        keeps_row = "c[30] = row[1];" * (self.rng.random() < 0.5)
        nest = self.loop("", order, [])
        return f"const int ld = {stride};\nT row[24] = {{}};\n{nest}\n{keeps_row}"


def generate(rng: Random, count: int) -> Batch:
    element = rng.choice(["unsigned", "unsigned", "double"])
    cases = [Case(Nest(rng).body(), 0) for _ in range(count)]
    return make_batch(rng, cases, element, is_strict=True)
