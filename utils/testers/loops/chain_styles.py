"""Chains whose product is copied, scaled, transposed or added to, rightly and wrongly."""

from __future__ import annotations

from random import Random

from loops.case import Batch, Case
from loops.cxx_styles import HEAD

GRID = "for (int i = 0; i < {m}; i++) for (int j = 0; j < {n}; j++)"
HELPERS = f"""
{{prefix}}void multiply(const T *a, const T *b, const T *bias, T *c, int m, int k, int n) {{{{
  {GRID.format(m="m", n="n")} {{{{
    T sum = {{start}};
    for (int l = 0; l < k; l++) sum += a[i * k + l] * b[l * n + j];
    c[i * n + j] = {{result}};
  }}}}
}}}}
static void outer(const T *u, const T *v, T *c, int m, int n) {{{{
  {GRID.format(m="m", n="n")} c[i * n + j] = u[i] * v[j];
}}}}
static void transpose(const T *a, T *t, int m, int n) {{{{
  {GRID.format(m="m", n="n")} t[j * m + i] = a[i * n + j];
}}}}
static void scale(const T *a, T s, T *t, int count) {{{{
  for (int e = 0; e < count; e++) t[e] = s * a[e];
}}}}
"""
# How a bias joins the sum.
BIASES = [
    ("0", "sum"),
    ("bias ? bias[j] : 0", "sum"),
    ("0", "bias ? bias[i * n + j] - sum : sum"),
    ("bias ? 2 * bias[i] : 0", "-sum"),
    ("0", "bias ? sum : (i == j) - sum"),
]
# Each takes the matrix in {s} to {d}.
MOVES = [
    "transpose({s}, {d}, {m}, {n});",
    "transpose({s}, {d}, {m}, {n});",
    "scale({s}, x->alpha, {d}, {m} * {n});",
    "memcpy({d}, {s}, sizeof(T) * {m} * {n});",
    GRID + " {d}[i * {n} + j] = -{s}[i * {n} + j];",
    GRID + " {d}[i * {n} + j] = {s}[i * {n} + j] * 2 / (T)(2 * x->flag - 1);",
]
VECTOR_MOVES = [
    "for (T &e : v{s}) e *= x->alpha; memcpy({d}, {s}, sizeof(T) * 24 * 24);",
    "v{d} = std::vector<T>(v{s}); for (T &e : v{d}) e = -e; {d} = v{d}.data();",
]
# Each adds the matrix in {w} on the way.
SUMS = [
    GRID + " {d}[i * {n} + j] = {w}[i * {n} + j] - {s}[i * {n} + j];",
    GRID + " {d}[i * {n} + j] = x->alpha * {s}[i * {n} + j] + x->beta * {w}[j * {m} + i];",
    GRID + " {d}[i * {n} + j] = {s}[i * {n} + j] + {w}[j];",
    GRID + " {d}[i * {n} + j] = (i == j) - {s}[i * {n} + j];",
    GRID + " {d}[j * {m} + i] = {s}[i * {n} + j] + x->beta * (j == i ? (T)1 : 0);",
    GRID + " {d}[i * {n} + j] = (i == j + x->flag) + 2 * {s}[i * {n} + j];",
    "for (int e = 0; e < {m} * {n}; e++) {d}[e] = {w}[e] + 2 * {s}[e];",
    "memmove({d}, {w}, sizeof(T) * {m} * {n}); " + GRID + " {d}[i * {n} + j] -= {s}[i * {n} + j];",
    GRID + " {d}[i * {n} + j] += {s}[i * {n} + j];",
]
# Each adds to the diagonal of {s}, or in some runs beside it.
DIAGONALS = [
    "for (int i = 0; i < {m}; i++) {s}[i * {n} + i] += x->c[i];",
    "for (int i = 0; i < {m} - x->flag; i++) {s}[i * ({n} + 1)] -= x->beta;",
    "for (int i = 0; i < {m}; i++) {s}[i * ({n} + x->pad) + x->flag] += 1;",
]
# In some runs one element is wrong.
IDENTITY = GRID + " {d}[i * {n} + j] = i == j; if (x->pad == 2) {d}[x->flag] += 1;"
WRONG_MOVES = [
    "transpose({s}, {d}, {n}, {m});",
    "scale({s}, 2, {d}, {m} * {n} - 1);",
    GRID + " {d}[i * {n} + j] = {s}[i * {n}];",
    GRID + " {d}[i * {n} + j] = {s}[i * {n} + j] + 1;",
    "scale({s}, 2, {d}, {m} * {n}); x->out[400] = {s}[0];",
    "scale({s}, 2, {d}, {m} * {n}); x->a[0] += 1;",
    "scale({s}, 2, {d}, {m} * {n}); multiply(x->c, x->b, {s}, x->out + 441, 5, {n}, 5);",
]
STORAGE = [
    ("T {0}[24 * 24] = {{}};", ""),
    ("static T {0}[24 * 24];", ""),
    ("T *{0} = (T *)calloc(24 * 24, sizeof(T));", "free({0});"),
    ("std::vector<T> v{0}(24 * 24 + x->pad); T *{0} = v{0}.data();", ""),
]


def copied_back(rng: Random, state: str, product: str) -> list[str]:
    """Return a chain whose first product is copied over one of its own inputs."""
    return [
        f"memcpy({state}, x->a, sizeof(T) * m * k);",
        f"multiply({state}, x->b, nullptr, {product}, m, k, n);",
        rng.choice(MOVES[2:]).format(s=product, d=state, m="m", n="n"),
        f"multiply({state}, x->c, nullptr, x->out, m, n, p);",
    ]


def moving_slices(rng: Random, history: str, _: str) -> list[str]:
    """Return a loop whose chain leaves its product in a slice that a later round reads."""
    reader = rng.choice([
        "x->out[500 + turn] = last[0];",
        "multiply(last, x->c, nullptr, x->out + 500, side, side, 1);",
    ])
    return [
        "const int side = m < 12 ? m : 12;",
        f"T *last = {history};",
        "for (int turn = 0; turn <= x->pad; turn++) {",
        "T *next = last + side * side;",
        "multiply(x->a, x->b, nullptr, next, side, k, side);",
        "multiply(next, x->c, nullptr, x->out, side, side, p);",
        reader,
        "last = next;\n}",
    ]


def case(rng: Random, index: int, sizes: dict[str, int]) -> Case:
    buffers: list[str] = []
    declare, release = rng.choice(STORAGE)
    is_vector = "vector" in declare

    def buffer() -> str:
        buffers.append(f"t{len(buffers)}")
        return buffers[-1]

    def bias() -> str:
        return rng.choice(["nullptr"] * 3 + ["x->b", "x->flag ? x->a : nullptr"])

    steps, right = [], "x->b"
    if rng.random() < 0.3:
        right = buffer()
        steps.append(f"transpose(x->b, {right}, n, k);")
    held, rows, columns = buffer(), "m", "n"
    addends = ["x->a", "x->b", "x->c", "x->c", held]
    if rng.random() < 0.3:
        addends = [buffer()]
        steps.append(IDENTITY.format(d=addends[0], m=rows, n=columns))
    if rng.random() < 0.2:
        reflection = f"{held}[i * n + j] = (i == j) - 2 * x->a[i] * {right}[j];"
        forms = [f"outer(x->a, {right}, {held}, m, n);", GRID.format(m="m", n="n") + reflection]
        steps.append(rng.choice(forms))
    else:
        first_bias = bias() if rng.random() < 0.3 else "nullptr"
        steps.append(f"multiply(x->a, {right}, {first_bias}, {held}, m, k, n);")
    for _ in range(rng.choice([0, 1, 1, 1, 2])):
        move = rng.choice(rng.choice([MOVES, MOVES, SUMS, SUMS, WRONG_MOVES]))
        target = held if rng.random() < 0.25 and "memcpy" not in move else buffer()
        if is_vector and target != held and rng.random() < 0.5:
            move = rng.choice(VECTOR_MOVES)
        steps.append(move.format(s=held, d=target, w=rng.choice(addends), m=rows, n=columns))
        held = target
        if move.startswith("transpose"):
            rows, columns = columns, rows
    if rng.random() < 0.25:
        steps.append(rng.choice(DIAGONALS).format(s=held, m=rows, n=columns))
    if rng.random() < 0.1:
        steps.append(f"if (x->flag) {rng.choice(addends)}[1] += 1;")
    last_bias = rng.choice(buffers) if rng.random() < 0.15 else bias()
    if rng.random() < 0.5:
        steps.append(f"multiply({held}, x->c, {last_bias}, x->out, {rows}, {columns}, p);")
    else:
        steps.append(f"multiply(x->c, {held}, {last_bias}, x->out, p, {rows}, {columns});")
    if rng.random() < 0.2:
        steps = rng.choice([copied_back, moving_slices])(rng, buffer(), buffer())
    body = "\n".join(steps)
    if rng.random() < 0.2:
        body = f"for (int round = 0; round <= x->pad; round++) {{\n{body}\n}}"

    start, result = rng.choice(BIASES)
    prefix = rng.choice(["static ", "__attribute__((noinline)) "])
    # Sums of such products may leave the whole numbers of a float.
    element = rng.choice(["double", "double", "long"])
    given = dict(zip("mknp", rng.choice(["mknp", "mkmp"])))
    parts = [
        f"namespace case{index} {{\ntypedef {element} T;",
        HELPERS.format(prefix=prefix, start=start, result=result),
        "void chain(Call<T> *x) {",
        *(f"const int {name} = {size or 'x->' + given[name]};" for name, size in sizes.items()),
        *map(declare.format, buffers),
        body,
        *map(release.format, buffers),
        "}\n}",
    ]
    return Case("\n".join(parts), 1)


def generate(rng: Random, count: int) -> Batch:
    flags = [rng.choice(["-O2", "-O3"]), "-ffast-math", "-fverify-intermediate-code"]
    flags += [flag for flag in ("-march=native", "-g") if rng.random() < 0.5]
    cases, runs = [], []
    for index in range(count):
        fixed = [rng.randint(5, 20), rng.randint(1, 4), rng.randint(5, 20), rng.randint(1, 3)]
        if rng.random() < 0.5:
            fixed[2:] = fixed[0], rng.choice([1, 3, 20])
        sizes = dict(zip("mknp", fixed if rng.random() < 0.5 else [0] * 4))
        cases.append(case(rng, index, sizes))
        shape = ", ".join(map(str, sizes.values()))
        runs.append(f"drive({index}, case{index}::chain, {{{shape}, 0}}, 1);")
    tail = "int main() {\n" + "\n".join(runs) + "\n}\n"
    return Batch("clang++", ".cpp", flags, "#include <vector>\n" + HEAD, cases, tail)
