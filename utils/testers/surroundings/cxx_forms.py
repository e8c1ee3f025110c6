"""C++ cases. A form defines compute(), which sets Y; a surrounding calls it from step()."""

from __future__ import annotations

from random import Random
from typing import Callable

from surroundings.case import (BARE, CAPACITY, HARDENED, PLAIN, REALS, SANITIZED, Case, Setting,
                               allow_infinity, begin_case)

# No header is included, since a bare target has none.
HEAD = """
extern "C" [[noreturn]] void check_failed(int line);
#define CHECK(condition) ((condition) ? (void)0 : check_failed(__LINE__))
#define PARAMETERS int *cells, SIZES int adds, int limit, const T *A, const T *B
#define ARGUMENTS cells, PASS_SIZES adds, limit, A, B
"""
MULTIPLY = """void multiply(int m, int k, int n, const T *a, int lda, const T *b, T *c,
    int adds, int limit)"""
INDICES = ["i % {0}", "i / {0}", "(i + 5) % {0}", "i * {1} % {0}"]
HOOKS = {
    "unknown call": ('extern "C" void between();', "between();"),
    "own random": ('extern "C" void random();', "random();"),
    "own dnrm2": ('extern "C" void dnrm2(const T *, int, T *);',
                  "{ T norm; dnrm2(A, 1, &norm); }"),
}


def loop_product(rng: Random, case: Case) -> str:
    a, b, c = "a[i * lda + p]", "b[p * n + j]", "c[i * n + j]"
    if case.pick(rng, "B", "B", "B transposed") != "B":
        b = "b[j * k + p]"
    head = ""
    if case.pick(rng, "plain accesses", "plain accesses", "checked accessor") != "plain accesses":
        head = "static T &at(T *p, int i, int limit) { CHECK(i < limit); return p[i]; }\n"
        c = "at(c, i * n + j, limit)"
        case.situations += "f"
    rows, columns, depth = (f"for (int {i} = 0; {i} < {n}; {i}++)" for i, n in zip("ijp", "mnk"))
    start = f"adds ? {c} : 0" if case.pick(rng, "sets", "may add") == "may add" else "0"
    dot = f"T s = {start}; {depth} s += {a} * {b};"
    bodies = {
        "dot products": f"{rows} {columns} {{ {dot} {c} = s; }}",
        "row updates": f"{rows} {{ {columns} {c} = {start}; {depth} {columns} {c} += {a} * {b}; }}",
        "scratch": f"""T scratch[{CAPACITY}];
            {rows} {columns} {{ {dot} scratch[i * n + j] = s; }}
            __builtin_memcpy(c, scratch, sizeof(T) * m * n);""",
        "row pointers": f"""const T *row[128]; {rows} row[i] = a + i * lda;
            {rows} {columns} {{ T s = {start}; {depth} s += row[i][p] * {b}; {c} = s; }}""",
    }
    body = bodies[case.pick(rng, "dot products", *bodies)]
    linkage = "static"
    if case.pick(rng, "static", "static", "noinline") == "noinline":
        linkage, case.noinline = 'extern "C" __attribute__((noinline))', "multiply"
    return f"{head}{linkage} {MULTIPLY} {{ {body} }}\n"


def library_product(rng: Random, case: Case) -> str:
    gemm = f"cblas_{'s' if case.element == 'float' else 'd'}gemm"
    case.libraries.append("-lopenblas")
    mode, ldb = (111, "n") if case.pick(rng, "B", "B transposed") == "B" else (112, "k")
    return f"""extern "C" void {gemm}(int, int, int, int, int, int, T, const T *, int,
            const T *, int, T, T *, int);
        static {MULTIPLY} {{
          {gemm}(101, 111, {mode}, m, n, k, 1, a, lda, b, {ldb}, 0, c, n); }}\n"""


def lone(rng: Random, case: Case) -> str:
    return loop_product(rng, case) + """static void compute(PARAMETERS, const T *X, T *Y) {
        multiply(n, k, r, A, ld, X, Y, adds, limit); }"""


def chain(rng: Random, case: Case, product: Callable[[Random, Case], str] = loop_product) -> str:
    head, steps = product(rng, case), []
    places = ["array", "variable array", *["heap"] * (not case.setting.is_bare)]
    place = case.pick(rng, *places)
    case.allocates = place == "heap"
    names = ["P", "Q"] if case.pick(rng, "no transpose", "transpose") == "transpose" else ["P"]
    for name in names:
        steps.append(f"T *{name} = (T *)__builtin_malloc(sizeof(T) * n * n);" if case.allocates
                     else f"T {name}[{CAPACITY if place == 'array' else 'n * n'}];")
    steps.append(f"multiply(n, k, n, A, ld, B, P, 0, {CAPACITY});")
    if "Q" in names:
        steps.append("for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) "
                     "Q[j * n + i] = P[i * n + j];")
    if (hook := case.pick(rng, "no call", "no call", "unknown call", *HOOKS)) in HOOKS:
        head += HOOKS[hook][0]
        steps.append(HOOKS[hook][1])
        case.situations += "cj"
    steps.append(f"multiply(n, n, r, {names[-1]}, n, X, Y, adds, limit);")
    steps += [f"__builtin_free({name});" for name in names if case.allocates]
    return head + "\nstatic void compute(PARAMETERS, const T *X, T *Y) {\n" + "\n".join(steps) + "}"


def small_class(rng: Random, case: Case) -> str:
    n = rng.choice((2, 3, 4, 4, 6, 9))
    case.sizes, case.is_constant = [(n, rng.choice((n, n - 1)), rng.choice((1, n, n - 1)))], True
    is_checked = case.pick(rng, "assertions", "no assertions") == "assertions"
    check = "CHECK(i < M); CHECK(j < N);" * is_checked
    each = "for (size i = 0; i < M; i++) for (size j = 0; j < N; j++)"
    a = "a" if case.pick(rng, "A", "A transposed") == "A" else "at.t()"
    b = "b" if case.pick(rng, "B", "B transposed") == "B" else "bt.t()"
    return f"""using size = __SIZE_TYPE__;
    template <size M, size N> struct Matrix {{
      T d[M][N]{{}};
      T &operator()(size i, size j) {{ {check} return d[i][j]; }}
      const T &operator()(size i, size j) const {{ {check} return d[i][j]; }}
      Matrix<N, M> t() const {{ Matrix<N, M> r; {each} r(j, i) = (*this)(i, j); return r; }}
      template <size P> Matrix<M, P> operator*(const Matrix<N, P> &o) const {{
        Matrix<M, P> r;
        for (size i = 0; i < M; i++) for (size p = 0; p < P; p++) for (size j = 0; j < N; j++)
          r(i, p) += (*this)(i, j) * o(j, p);
        return r;
      }}
      Matrix() = default;
      Matrix(const T *from, size down, size right) {{
        {each} d[i][j] = from[i * down + j * right]; }}
    }};
    {rng.choice(("static", "__attribute__((noinline))"))} Matrix<n, r> product(
        const Matrix<n, k> &a, const Matrix<k, n> &at, const Matrix<k, n> &b,
        const Matrix<n, k> &bt, const Matrix<n, r> &x) {{ return {a} * {b} * x; }}
    static void compute(PARAMETERS, const T *X, T *Y) {{
      Matrix<n, r> y = product({{A, ld, 1}}, {{A, 1, ld}}, {{B, n, 1}}, {{B, 1, n}}, {{X, r, 1}});
      __builtin_memcpy(Y, &y, sizeof y);
    }}"""


def flat_index(rng: Random, case: Case) -> str:
    counter = rng.choice(("int", "unsigned", "__SIZE_TYPE__"))
    extent = rng.choice(("k", "k", "3", "cells[1]"))
    index = rng.choice([*INDICES, "i % {0} * r + i / {0} % r"]).format(f"(I){extent}", "(I)ld")
    guard = case.pick(rng, "no guard", "assertion", "omp simd")
    case.situations += "f" * (guard == "assertion")
    pragma = '_Pragma("omp simd")' * (guard == "omp simd")
    check = "CHECK(i < (I)limit);" * (guard == "assertion")
    loop = f"{pragma} for (I i = 0; i < (I)(n * r); ++i) {{ {check} Y[i] = X[i] + B[{index}]; }}"
    helper, after = "", ""
    if (second := case.pick(rng, "one loop", "continued counter", "bytes")) == "bytes":
        # Each store may change the extent.
        index = rng.choice(INDICES).format("*extent", "(I)limit")
        helper = f"""void mix(unsigned char *out, const unsigned char *in, const I *extent,
                I count, int limit) {{
            for (I i = 0; i < count; ++i) {{ {check} out[i] ^= in[{index}]; }} }}"""
        after = """I extent = k; mix((unsigned char *)(cells + 200), (const unsigned char *)B,
            &extent, n, limit);"""
    elif second == "continued counter":
        helper = """void fill(int *first, const int *count, const int *width, int *second, int end,
                int period) {
            if (*count <= 0) return;
            int i = 0;
            for (; i < *count; ++i) first[i] = i % *width;
            for (; i < end; ++i) second[i] = 1 + i % period; }"""
        # With adds, the first loop overwrites its own bound.
        after = "fill(cells + 16, cells + (adds ? 36 : 9), cells + 1, cells + 80, n + 50, ld);"
    return f"""using I = {counter};
        {helper and "__attribute__((noinline))"} {helper}
        static void compute(PARAMETERS, const T *X, T *Y) {{ {loop} {after} }}"""


# Each use of Y as an input first makes its numbers small again.
REDUCE = """static void reduce(T *v, int count) {
    for (int i = 0; i < count; i++) v[i] = (T)(((int)v[i] & 1) + 1); }"""
RECURSE = """static void recurse(int depth, PARAMETERS, T *X, T *Y) {
    if (depth > 1) recurse(depth - 1, ARGUMENTS, Y, X);
    reduce(X, n * r);
    compute(ARGUMENTS, X, Y); }"""
SURROUNDINGS = {
    "alone": ("", "compute(ARGUMENTS, X, Y);"),
    "neighbouring loops": ("", """for (int i = 0; i < n; i++) X[i] += B[i];
        compute(ARGUMENTS, X, Y);
        for (int i = 0; i < n * r; i++) X[i] = Y[i] + B[4 * i] + B[4 * i + 1] * B[4 * i + 2];"""),
    "swapped": (REDUCE, "compute(ARGUMENTS, X, Y); reduce(Y, n * r); compute(ARGUMENTS, Y, X);"),
    "repeated": (REDUCE, """for (int t = 0; t < cells[8] - 38; t++) {
        compute(ARGUMENTS, X, Y); reduce(Y, n * r); X[0] = Y[0]; }"""),
    "recursive": (REDUCE + "\n" + RECURSE, "recurse(cells[8] - 36, ARGUMENTS, X, Y);"),
}
FORMS: dict[str, Callable[[Random, Case], str]] = {
    "loops": lone,
    "chain": chain,
    "blas": lambda rng, case: chain(rng, case, library_product),
    "class": small_class,
    "index": flat_index,
}


def generate(rng: Random, form: str) -> Case:
    groups: list[list[Setting]] = [PLAIN, PLAIN, SANITIZED, HARDENED, BARE]
    if form == "blas":  # MemorySanitizer does not see what the library writes.
        groups = [PLAIN, PLAIN, [each for each in SANITIZED if each.name != "memory"], HARDENED]
    elements = REALS if form == "blas" else [*REALS, "int", "long"]
    case = begin_case(rng, elements, rng.choice(groups), needs_option=form == "blas")
    case.flags += ["-fopenmp-simd", "-fno-exceptions", "-Wno-vla-cxx-extension"]
    compute = FORMS[form](rng, case)
    surrounding = case.pick(rng, "alone", *SURROUNDINGS)
    helpers, body = SURROUNDINGS[surrounding]
    if not helpers:
        allow_infinity(case)
    if surrounding == "recursive" and case.setting.name == "memory":
        body = f"for (int i = 0; i < n * r; i++) Y[i] = 1; {body}"
    case.situations += "t" * (case.setting.name == "thread")

    n, k, r = case.sizes[0]
    sizes = f"constexpr int n = {n}, k = {k}, r = {r}, ld = k + 3;\n"
    sizes += "#define SIZES\n#define PASS_SIZES"
    read = ""
    if not case.is_constant:
        sizes = "#define SIZES int n, int k, int r, int ld,\n#define PASS_SIZES n, k, r, ld,"
        read = "int n = cells[0], k = cells[1], r = cells[2], ld = cells[3];"
    case.source = "\n".join([
        f"using T = {case.element};", sizes, HEAD, compute, helpers,
        'extern "C" void step(int *cells, const T *A, const T *B, T *X, T *Y) {',
        read, "int adds = cells[4], limit = cells[5];", body, "}\n"])
    return case
