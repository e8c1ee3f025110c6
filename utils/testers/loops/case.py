"""What a generator hands to the tester."""

from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

DRIVER = f'#include "{Path(__file__).with_name("driver.h")}"\n'


@dataclass
class Case:
    source: str
    products: int
    is_near_miss: bool = False
    # Whether it has an effect that no statement can describe.
    must_stay: bool = False


@dataclass
class Batch:
    """One program, which prints a line for each run of each case."""

    compiler: str
    suffix: str
    flags: list[str]
    head: str
    cases: list[Case]
    tail: str

    def text(self) -> str:
        parts = [f'#line 1 "case{index}"\n{case.source}' for index, case in enumerate(self.cases)]
        return "\n".join([self.head, *parts, '#line 1 "driver"', self.tail])


def make_batch(rng: Random, bodies: list[Case], element: str, is_strict: bool) -> Batch:
    """Put each body into a function that has the members of a Call as variables."""
    flags = [rng.choice(["-O2", "-O3"]), "-fverify-intermediate-code"]
    flags += [] if is_strict else ["-ffast-math"]
    flags += [flag for flag in ("-march=native", "-g", "-fwrapv") if rng.random() < 0.3]
    head = f"{DRIVER}typedef {element} T;\n"
    head += "static int least(int x, int y) { return x < y ? x : y; }\n"
    names = "T *a = x->a, *b = x->b, *c = x->c, *out = x->out, alpha = x->alpha, beta = x->beta;"
    names += "int m = x->m, k = x->k, n = x->n, p = x->p, pad = x->pad, flag = x->flag;"
    cases = [
        replace(body, source=f"void case{index}(Call<T> *x) {{ {names}\n{body.source}\n}}")
        for index, body in enumerate(bodies)
    ]
    whole = int(not is_strict or element == "unsigned")
    runs = [f"drive({index}, case{index}, {{}}, {whole});" for index in range(len(cases))]
    return Batch("clang++", ".cpp", flags, head, cases, "int main() {" + "\n".join(runs) + "}\n")
