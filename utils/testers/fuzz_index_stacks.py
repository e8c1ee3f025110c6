#!/usr/bin/env python3
"""Stack random reshapes and permutations on their inverses; chainfold-index must leave nothing.

A tensor's size is a product of a few factors, constant or known only at run time. Each view
groups those factors into dimensions in its own way, takes the flat index apart into coordinates,
permutes them and joins them again.
"""

from __future__ import annotations

import random
import re
import sys
from math import prod

from tester import make_parser
from toolchain import Toolchain, run

Factor = int | str
Dimension = list[Factor]


class Stack:
    """Writes one function of a flat index that returns that index."""

    def __init__(self, rng: random.Random, rank: int) -> None:
        self.rng = rng
        self.type, self.sign = rng.choice(("i32", "i64")), rng.choice("su")
        symbolic = rng.choice((0.0, 0.5, 1.0))
        self.factors: list[Factor] = [
            f"%n{k}" if rng.random() < symbolic else rng.choice((2, 3, 4, 5, 6, 7, 8, 12))
            for k in range(rng.randint(2, rank))
        ]
        self.lines: list[str] = []

    def op(self, opcode: str, left: Factor, right: Factor) -> str:
        if isinstance(right, int) and right & right - 1 == 0 and self.rng.random() < 0.7:
            shift = right.bit_length() - 1
            spellings = {"mul": ("shl", shift), "udiv": ("lshr", shift), "urem": ("and", right - 1)}
            opcode, right = spellings.get(opcode, (opcode, right))
        flag = f"n{self.sign}w" if opcode in ("add", "sub", "mul", "shl") else ""
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {opcode} {flag} {self.type} {left}, {right}")
        return name

    def assume(self, predicate: str, left: Factor, right: Factor) -> None:
        test = self.op(f"icmp {self.sign}{predicate}", left, right)
        self.lines.append(f"call void @llvm.assume(i1 {test})")

    def size(self, *dimensions: Dimension) -> Factor:
        factors = [factor for dimension in dimensions for factor in dimension]
        constant = prod(factor for factor in factors if isinstance(factor, int))
        names = [factor for factor in factors if isinstance(factor, str)]
        if not names:
            return constant
        product = names[0]
        for name in names[1:]:
            product = self.op("mul", product, name)
        return self.op("mul", product, constant) if constant > 1 else product

    def divide(self, index: str, extent: Factor) -> tuple[str, str]:
        quotient = self.op(self.sign + "div", index, extent)
        if self.rng.random() < 0.1:
            return quotient, self.op("sub", index, self.op("mul", quotient, extent))
        return quotient, self.op(self.sign + "rem", index, extent)

    def unravel(self, index: str, shape: list[Dimension]) -> list[str]:
        style, at, rest = self.rng.choice(("inner", "outer", "strides")), [], index
        for k in range(1, len(shape)):
            if style == "inner":
                rest, digit = self.divide(rest, self.size(shape[-k]))
            elif style == "outer":
                digit, rest = self.divide(rest, self.size(*shape[k:]))
            else:
                digit = self.op(self.sign + "div", index, self.size(*shape[k:]))
                if k > 1:
                    digit = self.op(self.sign + "rem", digit, self.size(shape[k - 1]))
            at.append(digit)
        if style == "strides" or self.rng.random() < 0.2:
            rest = self.op(self.sign + "rem", rest, self.size(shape[0 if style == "inner" else -1]))
        return (at + [rest])[:: -1 if style == "inner" else 1]

    def ravel(self, at: list[str], shape: list[Dimension]) -> str:
        if self.rng.random() < 0.5:
            index = at[0]
            for digit, dimension in zip(at[1:], shape[1:]):
                index = self.op("add", self.op("mul", index, self.size(dimension)), digit)
            return index
        terms = [self.op("mul", at[k], self.size(*shape[k + 1:])) for k in range(len(at) - 1)]
        index, *others = self.rng.sample([*terms, at[-1]], len(at))
        for term in others:
            index = self.op("add", index, term)
        return index

    def draw_shape(self) -> list[Dimension]:
        factors = self.rng.sample(self.factors, len(self.factors))
        cuts = sorted(self.rng.sample(range(1, len(factors)), self.rng.randrange(len(factors))))
        return [factors[start:end] for start, end in zip([0, *cuts], [*cuts, len(factors)])]

    def write(self, name: str, depth: int) -> str:
        extents = [factor for factor in self.factors if isinstance(factor, str)]
        for extent in extents:
            self.assume("gt", extent, 0)
        self.assume("ge", "%x", 0)
        self.assume("lt", "%x", self.size(self.factors))

        views, inverses = [], []
        for _ in range(self.rng.randint(1, depth)):
            shape = self.draw_shape()
            order = list(range(len(shape)))
            if self.rng.random() < 0.7:
                self.rng.shuffle(order)
            views.append((shape, order))
            inverses.append(([shape[k] for k in order], [order.index(k) for k in sorted(order)]))
        index = "%x"
        for shape, order in views + inverses[::-1]:
            at = self.unravel(index, shape)
            index = self.ravel([at[k] for k in order], [shape[k] for k in order])
        parameters = ", ".join(f"{self.type} noundef {value}" for value in ["%x", *extents])
        body = "\n".join([*self.lines, f"ret {self.type} {index}"])
        return f"define {self.type} @{name}({parameters}) {{\n{body}\n}}\n"


def main() -> None:
    parser = make_parser(__doc__, seed=0)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--rank", type=int, default=5, help="most factors of a tensor's size")
    parser.add_argument("--depth", type=int, default=3, help="most views before their inverses")
    parser.add_argument("--passes", default="chainfold-index")
    options = parser.parse_args()
    rng = random.Random(options.seed)
    stacks = [Stack(rng, options.rank).write(f"f{n}", options.depth) for n in range(options.count)]
    opt = Toolchain.from_arguments(options).opt()
    module = "".join(stacks) + "declare void @llvm.assume(i1)\n"
    after = run([*opt, "-S", f"-passes={options.passes}"], module)
    bodies = re.findall(r"^define .*?^}\n", after, re.M | re.S)
    left = [pair for pair in zip(stacks, bodies, strict=True) if " %x\n}" not in pair[1]]
    print(f"{len(stacks) - len(left)} of {len(stacks)} stacks fold to the identity")
    if left:
        stack, body = min(left, key=lambda pair: len(pair[0]))
        sys.exit(f"{stack}\nbecomes\n\n{body}")


if __name__ == "__main__":
    main()
