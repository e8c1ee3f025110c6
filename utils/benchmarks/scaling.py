#!/usr/bin/env python3
"""Measure each pass on its worst shapes, at one size and at ten times that."""

from __future__ import annotations

import argparse
import tempfile
from dataclasses import dataclass
from pathlib import Path

from toolchain import Toolchain, run

MATRICES = "typedef float M __attribute__((matrix_type(4, 4)));"
MATRICES += "typedef float V __attribute__((matrix_type(4, 1)));"
BLAS = """#include <cblas.h>
#include <stdlib.h>
#define MUL(n, a, b, c) cblas_dgemm(102, 111, 111, 64, n, 64, 1, a, 64, b, 64, 0, c, 64)
"""
SMALL = """typedef struct { float x, y; } V; typedef struct { V a, b; } M;
static V apply(const M *m, const V *v) {
  return (V){m->a.x * v->x + m->b.x * v->y, m->a.y * v->x + m->b.y * v->y};
}
static M times(const M *m, const M *n) { return (M){apply(m, &n->a), apply(m, &n->b)}; }
"""


@dataclass(frozen=True)
class Shape:
    """One C function: its head, a statement repeated with each number for `#`, and its end."""

    pass_name: str
    name: str
    count: int
    head: str
    statement: str
    end: str = ""

    def source(self, count: int) -> str:
        body = "\n".join(self.statement.replace("#", str(number)) for number in range(count))
        return f"{self.head}\n{body}\n{self.end}}}"


CHAIN = MATRICES + "V f(M *m, M a, V x) {"
SHAPES = (
    Shape("matmul", "one chain", 5000, CHAIN, "a = a * m[#];", "return a * x;"),
    Shape("matmul", "nested sums", 2000, CHAIN, "a = a * m[#] + m[#+1];", "return a * x;"),
    Shape("matmul", "every prefix kept", 2000, CHAIN, "m[#] = a = a * m[#];", "return a * x;"),
    Shape(
        "matmul", "chains of BLAS calls", 100, BLAS + "void f(double **p) { double *t;",
        "{ double *a = p[#], *b = p[#+1], *x = p[#+2], *y = p[#+3]; t = malloc(32768);"
        "MUL(64, a, b, t); MUL(1, t, x, y); free(t); }",
    ),
    Shape(
        "matmul", "product loops", 30, "void f(int n, float *a, float *b, float *c) {",
        "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) { float s = 0;"
        "for (int k = 0; k < n; k++) s += a[i*n + k + #] * b[k*n + j]; c[i*n + j] = s; }",
    ),
    Shape(
        "matmul", "small classes", 200, SMALL + "void f(M *m, V *v) {",
        "{ M t = times(m + #, m + # + 1); v[#] = apply(&t, v + #); }",
    ),
    Shape(
        "kernels", "many products", 100,
        "typedef float M __attribute__((matrix_type(24, 24))); void f(M *m) {",
        "m[#] = m[#+1] * m[#+2];",
    ),
    Shape(
        "reshape", "one chain of shuffles", 5000,
        "typedef int V __attribute__((vector_size(32))); V f(V a, V b) {",
        "a = __builtin_shufflevector(a, b, 3, 1, 8, 0, 7, 2, 5, 4); b = b + a;", "return a;",
    ),
    Shape(
        "index", "round trips", 4000, "long f(long x, long n, long *p) {",
        "x = x / n * n + x % n + p[#];", "return x;",
    ),
    Shape(
        "index", "under branches", 400, "void f(int i, int j, int n, int *p) {",
        "if (j + # >= n || j < 0 || i < 0) return; p[#] = (i*n + j + #) / n;",
    ),
    Shape(
        "unflatten", "many loops", 50, "void f(long total, long n, float *a, float *b) {",
        "for (long i = 0; i < total; i++) a[i + #] += b[i / n];",
    ),
    Shape(
        "commute", "two long chains", 10000, "int f(int x, int y, int c, int d) {",
        "x = (x + c) ^ d; y = d ^ (c + y);", "return y * x;",
    ),
)  # fmt: skip


def measure(tools: Toolchain, shape: Shape, count: int, folder: Path) -> tuple[float, float]:
    """Return the seconds and megabytes that the pass adds to reading its input."""
    module = folder / "input.bc"
    clang = [tools.tool("clang"), "-O2", "-march=native", "-ffast-math", "-fenable-matrix"]
    run([*clang, "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-xc", "-c", "-", "-o", module],
        shape.source(count))
    run([*tools.opt(), "-passes=sroa,loop-simplify,loop-rotate", module, "-o", module])

    def usage(passes: str) -> list[float]:
        opt = [*tools.opt(), "-chainfold-reorder-calls", "-disable-output", "-disable-verify"]
        report = folder / "usage"
        run(["time", "-f", "%U %S %M", "-o", report, *opt, f"-passes={passes}", module])
        user, system, kilobytes = map(float, report.read_text().split())
        return [user + system, kilobytes / 1024]

    with_pass, without = usage(f"chainfold-{shape.pass_name}"), usage("no-op-function")
    return max(with_pass[0] - without[0], 0), max(with_pass[1] - without[1], 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Toolchain.add_arguments(parser)
    parser.add_argument("only", nargs="?", default="", help="a part of a pass's or shape's name")
    options = parser.parse_args()
    tools = Toolchain.from_arguments(options)
    print("| Pass | Shape | Statements | Seconds | At 10× | MB | At 10× |")
    print("| --- | --- | --: | --: | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as folder:
        for shape in (s for s in SHAPES if options.only in f"{s.pass_name} {s.name}"):
            small, large = (measure(tools, shape, n * shape.count, Path(folder)) for n in (1, 10))
            figures = f"{small[0]:.2f} | {large[0]:.2f} | {small[1]:.0f} | {large[1]:.0f}"
            print(f"| {shape.pass_name} | {shape.name} | {shape.count:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
