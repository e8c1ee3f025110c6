#!/usr/bin/env python3
"""Test chainfold-commute on random functions of narrow integers.

Each function has overlapping trees with random flags, in straight code, branches and loops. Every
way of running the pass must refine it on all inputs, which chainfold-refines checks, and must leave
its own output unchanged. With --alive, Alive2 is the judge instead, and there are vectors and
floating-point functions but no memory, which it is slow with.
"""

from __future__ import annotations

import argparse
import random
import re
import sys
from pathlib import Path
from typing import Callable

from tester import add_checker, in_batches, make_parser, work_folder
from toolchain import Toolchain, run

BATCH = 2000
MIN_MAX = ("smin", "smax", "umin", "umax")
# The operations that may appear together in one tree.
FAMILIES = [["add", "add", "sub"], ["add", "sub"]]
FAMILIES += [[name] for name in ("add", "mul", "and", "or", "xor", *MIN_MAX)]
REAL_FAMILIES = [["minimum"], ["maximum"], ["fadd"], ["fmul"]]
INTRINSICS = (*MIN_MAX, "minimum", "maximum", "sadd.sat", "uadd.sat")
WRAP_FLAGS = ("", "nsw", "nuw", "nuw nsw")
FLAGS = {"add": WRAP_FLAGS, "sub": WRAP_FLAGS, "mul": WRAP_FLAGS, "or": ("", "disjoint")}
FLAGS["shl"] = WRAP_FLAGS
# Alive2 does not model reassoc, so sums and products of reals are only swapped.
FLAGS |= {name: ("", "nnan", "ninf", "nnan ninf") for (name,) in REAL_FAMILIES}
PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
SUFFIXES = {"i2": "i2", "i3": "i3", "<2 x i3>": "v2i3", "half": "f16"}
OTHER_PASSES = "-chainfold-disable=reshape,matmul,kernels,index,unflatten"


class Function:
    """Writes one random function."""

    def __init__(self, rng: random.Random, kind: str, uses_memory: bool) -> None:
        self.rng = rng
        self.uses_memory = uses_memory
        self.kind = kind
        self.is_real = kind == "half"
        self.arguments = [f"%a{n}" for n in range(4 if kind == "i2" else 3)]
        self.values = list(self.arguments)
        self.families = rng.sample(REAL_FAMILIES if self.is_real else FAMILIES, rng.randint(1, 2))
        # Mostly one choice of flags, since a flag survives only if a whole tree has it.
        self.usual_flags = rng.randrange(4)
        self.lines: list[str] = []
        self.block = "entry"
        self.stores = 0

    def emit(self, text: str) -> str:
        self.lines.append(f"  %v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def constant(self) -> str:
        if self.rng.random() < 0.03:
            return self.rng.choice(("undef", "poison"))
        number = self.rng.randint(-2, 1) if self.kind == "i2" else self.rng.randint(-4, 3)
        if self.kind.startswith("<"):
            return f"<i3 {number}, i3 {self.rng.choice((number, number, 1, 'poison'))}>"
        return f"{number}.0" if self.is_real else str(number)

    def leaf(self) -> str:
        return self.constant() if self.rng.random() < 0.1 else self.rng.choice(self.values)

    def with_constant(self, family: list[str], value: str, constant: str) -> str:
        """Write a term that has a constant of its own, for a tree's to join."""
        name = self.rng.choice((*family, "mul", "shl", "shl", "add", "and", "or", "xor", "select"))
        if name == "select":
            arms = f"{self.kind} {self.constant()}, {self.kind} {self.constant()}"
            return self.emit(f"select i1 %c, {arms}")
        if self.rng.random() < 0.3:
            value = self.apply(self.rng.choice(("add", "sub", "mul")), value, self.leaf())
        return self.apply(name, value, self.rng.choice((constant, constant, self.constant())))

    def apply(self, name: str, left: str, right: str) -> str:
        choices = FLAGS.get(name, ("",))
        pick = self.usual_flags if self.rng.random() < 0.8 else self.rng.randrange(4)
        flags = choices[pick % len(choices)]
        if name not in INTRINSICS:
            return self.emit(f"{name} {flags} {self.kind} {left}, {right}")
        if self.kind == "i3" and self.rng.random() < 0.1:
            flags = self.rng.choice(("noundef", "range(i3 -2, 3)"))
        promise = "noundef" if self.rng.random() < 0.03 else ""
        callee = f"{self.kind} @llvm.{name}.{SUFFIXES[self.kind]}"
        arguments = f"{self.kind} {promise} {left}, {self.kind} {right}"
        return self.emit(f"call {flags} {callee}({arguments})")

    def tree(self, family: list[str], leaves: list[str]) -> str:
        if len(leaves) == 1:
            return leaves[0]
        cut = self.rng.choice((len(leaves) - 1, self.rng.randrange(1, len(leaves))))
        left = self.tree(family, leaves[:cut])
        if self.rng.random() < 0.05:
            self.keep(self.tree(family, [*self.rng.sample(leaves, 2), self.leaf()]))
        right = self.tree(family, leaves[cut:])
        value = self.apply(self.rng.choice(family), left, right)
        if self.rng.random() < 0.15:
            self.keep(value)
        return value

    def address(self, slot: int) -> str:
        base = self.rng.choice(("%p", "%p", "%p", "%q"))
        return self.emit(f"getelementptr {self.kind}, ptr {base}, i64 {slot}")

    def keep(self, value: str) -> None:
        self.values.append(value)
        if self.uses_memory:
            self.stores += self.rng.random() < 0.9
            self.lines.append(f"  store {self.kind} {value}, ptr {self.address(self.stores)}")

    def other(self) -> str:
        """Write an operation that is not regrouped."""
        choice = self.rng.randrange(1 if self.is_real else 4)
        if choice == 0 and not self.uses_memory:
            return self.emit(f"freeze {self.kind} {self.rng.choice(self.arguments)}")
        if choice == 0:
            return self.emit(f"load {self.kind}, ptr {self.address(self.rng.randint(0, 3))}")
        if choice == 1:
            name = self.rng.choice(("sadd.sat", "uadd.sat", "lshr"))
            return self.apply(name, self.leaf(), self.leaf())
        predicate = self.rng.choice(PREDICATES)
        test = self.emit(f"icmp {predicate} {self.kind} {self.leaf()}, {self.leaf()}")
        condition = "<2 x i1>" if self.kind.startswith("<") else "i1"
        arms = f"{self.kind} {self.leaf()}, {self.kind} {self.leaf()}"
        return self.emit(f"select {condition} {test}, {arms}")

    def trees(self, *required: str) -> str:
        """Write trees over nearly the same leaves, and return the last."""
        if self.rng.random() < 0.4:
            self.values.append(self.other())
        count = self.rng.choice((2, 3, 3, 4, 4, 8))
        leaves = [*required, *(self.leaf() for _ in range(count))]
        if self.rng.random() < 0.5:
            leaves = list(dict.fromkeys(leaves))
        family = self.rng.choice(self.families)
        if not self.is_real and self.rng.random() < 0.4:
            return self.tree_with_constants(family, leaves[:4])
        for _ in range(self.rng.randint(1, 3)):
            self.rng.shuffle(leaves)
            result = self.tree(family, leaves)
            self.keep(result)
            if self.rng.random() < 0.6:
                leaves = [*leaves[self.rng.randint(0, 1) :], self.leaf()]
        return result

    def tree_with_constants(self, family: list[str], leaves: list[str]) -> str:
        constant = self.constant()
        terms = [constant] * self.rng.randint(0, 1)
        for leaf in leaves:
            is_plain = self.rng.random() < 0.4
            terms.append(leaf if is_plain else self.with_constant(family, leaf, constant))
        self.rng.shuffle(terms)
        result = self.tree(family, terms)
        if self.rng.random() < 0.3:
            result = self.apply("shl", result, constant)
        for leaf in leaves[: self.rng.randint(0, 2)]:
            self.keep(self.with_constant(family, leaf, constant))
        self.keep(result)
        return result

    def begin(self, block: str) -> None:
        self.block = block
        self.lines.append(f"{block}:")

    def branch(self) -> None:
        name, before, visible = f"b{len(self.lines)}", self.block, list(self.values)
        self.lines.append(f"  br i1 %c, label %{name}, label %{name}.end")
        self.begin(name)
        incoming = f"[{self.trees()}, %{name}], [{self.rng.choice(visible)}, %{before}]"
        self.lines.append(f"  br label %{name}.end")
        self.begin(f"{name}.end")
        self.values = [*visible, self.emit(f"phi {self.kind} {incoming}")]

    def loop(self) -> None:
        name, before, start = f"l{len(self.lines)}", self.block, self.leaf()
        self.lines.append(f"  br label %{name}")
        self.begin(name)
        again = self.emit(f"phi i1 [true, %{before}], [false, %{name}]")
        line, carried = len(self.lines), self.emit("")
        self.values.append(carried)
        incoming = f"[{start}, %{before}], [{self.trees(carried)}, %{name}]"
        self.lines[line] += f"phi {self.kind} {incoming}"
        if self.rng.random() < 0.5:
            self.trees()
        self.lines.append(f"  br i1 {again}, label %{name}, label %{name}.end")
        self.begin(f"{name}.end")

    def write(self, name: str) -> str:
        for _ in range(self.rng.randint(1, 2)):
            parts: list[Callable[[], object]] = [self.trees, self.trees, self.branch, self.loop]
            self.rng.choice(parts)()
        parameters = [f"{self.kind} {argument}" for argument in self.arguments]
        parameters.append("i1 noundef %c")
        kind, result = self.kind, self.values[-1]
        if self.uses_memory:
            parameters += [self.rng.choice(("ptr %p", "ptr noalias %p")), "ptr %q"]
        else:
            kept = self.values[len(self.arguments) :]
            kind, result = f"[{len(kept)} x {self.kind}]", "poison"
            for slot, value in enumerate(kept):
                result = self.emit(f"insertvalue {kind} {result}, {self.kind} {value}, {slot}")
        head = f"define {kind} @{name}({', '.join(parameters)}) {{\nentry:"
        return "\n".join([head, *self.lines, f"  ret {kind} {result}", "}\n"])


def generate(seed: int, number: int, for_alive: bool) -> str:
    rng = random.Random(f"{seed}/{number}")
    kind = rng.choice(list(SUFFIXES) if for_alive else ["i2", "i3"])
    return Function(rng, kind, uses_memory=not for_alive).write(f"f{number}")


def list_pipelines(tools: Toolchain) -> list[str]:
    pipelines = ["chainfold-commute", "chainfold-commute<schedule>"]
    # Since LLVM 22 an extension point can be run alone.
    if "LLVM version 22" in run([tools.tool("opt"), "--version"]):
        pipelines += ["optimizer-last-callbacks<O2>", "function(vectorizer-start-callbacks<O2>)"]
    return pipelines


def transform(tools: Toolchain, pipeline: str, module: str) -> str:
    """Return the pass's output, having checked that a second run leaves it alone."""
    command = [*tools.opt(), OTHER_PASSES, f"-passes={pipeline}", "-S"]
    # Comments list predecessors in the order of use lists, which text does not keep.
    first = re.sub(" *;.*", "", run(command, module))
    second = re.sub(" *;.*", "", run(command, first))
    for once, twice in zip(first.split("define"), second.split("define")):
        if once != twice:
            sys.exit(f"a second run of {pipeline} changes\ndefine{once}into\ndefine{twice}")
    return first


def judge(options: argparse.Namespace, before: Path, after: Path) -> str:
    if not options.alive:
        return run([options.checker, *(["-undef"] if options.undef else []), before, after]).strip()
    flags = ["-src-unroll=2", "-tgt-unroll=2", "-smt-to=500", "-disable-undef-input", "-quiet"]
    output = run([options.alive, *flags, before, after])
    if " 0 incorrect transformations" not in output:
        sys.exit(output)
    return ", ".join(line.strip() for line in output.split("Summary:")[-1].strip().splitlines())


def main() -> None:
    parser = make_parser(__doc__, seed=1)
    add_checker(parser)
    parser.add_argument("--alive", type=Path, help="the alive-tv program")
    parser.add_argument("--count", type=int, default=2000, help="how many functions")
    options = parser.parse_args()
    tools = Toolchain.from_arguments(options)
    with work_folder() as folder:
        before, after = folder / "before.ll", folder / "after.ll"
        for numbers in in_batches(range(options.count), BATCH):
            module = "".join(generate(options.seed, n, bool(options.alive)) for n in numbers)
            before.write_text(module)
            for pipeline in list_pipelines(tools):
                after.write_text(transform(tools, pipeline, module))
                print(f"{pipeline}: {judge(options, before, after)}", flush=True)


if __name__ == "__main__":
    main()
