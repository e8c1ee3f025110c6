"""Products, copies and single accesses on a few local buffers, among branches and loops.

No answer is expected of the linker but the right result.
"""

from __future__ import annotations

from random import Random

ROOM = 240  # Elements of a matrix. A local buffer has room for three.
HELPERS = """
#include <string.h>
#define EACH(i, n) for (int i = 0; i < (n); i++)
typedef const Element *In;
static void set(int m, int k, int n, In a, In b, Element *c) {
  EACH(i, m) EACH(j, n) {
    Element sum = 0;
    EACH(l, k) sum += 1u * a[i * k + l] * b[l * n + j];
    c[i * n + j] = sum;
  }
}
static void add(int m, int k, int n, In a, In b, Element *c) {
  EACH(i, m) EACH(l, k) EACH(j, n) c[i * n + j] += 1u * a[i * k + l] * b[l * n + j];
}
"""


class Flow:
    def __init__(self, seed: int) -> None:
        self.rng = rng = Random(seed)
        self.name = f"case{seed}"
        self.size = rng.choice(["12", "14", "(m + 5)", "m"])
        self.places = ["t", "u", "v"] + ["now", "old"] * (rng.random() < 0.3)
        self.last, self.counters = "t", [""]
        self.lines: list[str] = []
        self.frees = ""
        for name in "tuv":
            storage = rng.choice(["stack", "stack", "heap", "static"])
            if storage == "heap":
                self.lines.append(f"Element *{name} = calloc({3 * ROOM}, sizeof(Element));")
                self.frees += f"free({name}); "
            else:
                static = "static " * (storage == "static")
                self.lines.append(f"{static}Element {name}[{3 * ROOM}] = {{0}};")
        self.lines.append("Element *now = t, *old = u, *swap;")
        self.block(rng.randint(1, 3))
        self.consume()

    def shift(self, step: int | str) -> str:
        counter = self.rng.choice(self.counters)
        return f" + {counter} * {step}" if counter and self.rng.random() < 0.5 else ""

    def input(self) -> str:
        return f"(in + {self.rng.randrange(4) * 3 * ROOM}{self.shift(self.size)})"

    def output(self) -> str:
        return f"(out + {self.rng.randrange(2) * ROOM}{self.shift(self.size)})"

    def read(self) -> str:
        return self.last if self.rng.random() < 0.85 else self.rng.choice(self.places)

    def write(self) -> str:
        place = self.rng.choice([x for x in self.places if x != self.last])
        if place in "tuv" and self.rng.random() < 0.15:
            place = f"({place}{self.shift(ROOM)})"
        self.last = place
        return place

    def condition(self) -> str:
        data = [f"{self.output()}[0] & 1", f"{self.read()}[1] & 1"]
        return self.rng.choice(["n & 1", "p > 7", "p & 1", f"({self.counters[-1] or 'n'}) == 1",
                                self.rng.choice(data)])

    def consume(self) -> None:
        n, kind = self.size, self.rng.choice(["set", "set", "add"])
        self.lines.append(self.rng.choice([
            f"{kind}({n}, {n}, 1, {self.read()}, {self.input()}, {self.output()});",
            f"{kind}(2, {n}, {n}, {self.input()}, {self.read()}, {self.output()});",
            f"{kind}({n}, {n}, 1, {self.input()}, {self.input()}, {self.output()});",
        ][: 2 + (len(self.counters) > 1)]))

    def change(self) -> None:
        """Do something to the last product, or beside it."""
        n, old = self.size, self.read()
        if self.rng.random() < 0.4:
            new = self.write()
            self.lines.append(self.rng.choice([
                f"memmove({new}, {old}, sizeof(Element) * {n} * {n});",
                f"EACH(i, {n}) EACH(j, {n}) {new}[i * {n} + j] = {old}[j * {n} + i];",
                f"EACH(e, {n} * {n}) {new}[e] = {self.input()}[e] - {old}[e];",
                f"set({n}, {n}, {n}, {old}, {self.input()}, {new});",
            ]))
            return
        position = self.rng.choice(["0", "3", "n", "200"])
        self.lines.append(self.rng.choice([
            f"add({n}, 1, {n}, {self.input()}, {self.input()}, {old});",
            f"EACH(i, {n}) {old}[i * {n} + i] += 3;",
            f"EACH(e, {n} * {self.rng.choice([n, 'n'])}) {old}[e] *= 3;",
            f"memset({old}, 0, sizeof(Element) * {self.rng.choice([ROOM, n])});",
            f"{old}[{position}] = p;",
            f"{self.output()}[{position}] += {old}[{position}];",
            f"{self.output()}[{position}] = p;",
            "swap = now, now = old, old = swap;",
            f"if ({self.condition()}) {{ {self.frees}return; }}",
            *[f"if ({self.condition()}) {x};" for x in ("break", "continue") if self.counters[1:]],
        ]))

    def nest(self, head: str, count: int) -> None:
        self.lines.append(f"{head} {{")
        self.block(count)
        self.lines.append("}")

    def block(self, count: int) -> None:
        for _ in range(count):
            choice, n = self.rng.random() + (len(self.lines) > 16), self.size
            if choice < 0.25 and len(self.counters) < 3:
                self.counters.append(counter := f"r{len(self.counters)}")
                rounds = self.rng.choice(["n % 4", "p % 3 + 1", "2"])
                self.nest(f"EACH({counter}, {rounds})", self.rng.randint(1, 2))
                self.counters.pop()
                self.last = self.last[1] if counter in self.last else self.last
            elif choice < 0.37:
                self.nest(f"if ({self.condition()})", 1)
            elif choice < 0.47:
                self.consume()
            else:
                self.lines.append(f"set({n}, 2, {n}, {self.input()}, {self.input()}, "
                                  f"{self.write()});")
                for _ in range(self.rng.choice([0, 1, 1, 2, 3])):
                    self.change()
                if self.rng.random() < 0.6:
                    self.consume()

    def source(self) -> str:
        head = f"void {self.name}(Element *out, const Element *in, int m, int n, int p) {{"
        return "\n  ".join([head, *self.lines, self.frees]) + "\n}"
