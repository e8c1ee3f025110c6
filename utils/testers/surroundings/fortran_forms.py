"""Fortran cases: a module procedure that sets y, and the step() that calls it."""

from __future__ import annotations

from random import Random

from surroundings.case import PLAIN, Case, allow_infinity, begin_case

TYPES = {"float": "real(4)", "double": "real(8)", "int": "integer(4)", "long": "integer(8)"}
BODIES = {
    "lone": ["y = matmul(a, x(1:min(n, k), :))"],
    "nested": ["y = matmul(matmul(a, b), x)"],
    "temporary": ["t = matmul(a, b)", "y = matmul(t, x)"],
    "transposed": ["t = matmul(a, b)", "y = matmul(transpose(t), x)"],
    "barrier": ["t = matmul(a, b)", "!$omp barrier", "y = matmul(t, x)"],
    "scaled": ["s = x(1, 1)", "t = matmul(a, b)", "y = matmul(t, x)", "y = y - minval(y) + s"],
    "loops": ["t = 0", "do j = 1, n; do p = 1, k; do i = 1, n",
              "t(i, j) = t(i, j) + a(i, p) * b(p, j)", "end do; end do; end do",
              "y = matmul(t, x)"],
}
REDUCE = "y = iand(int(y), 1) + 1"
SURROUNDINGS = {
    "alone": ["call compute(SIZES a, b, x, y)"],
    "swapped": ["y = 0", "call compute(SIZES a, b, x, y)", "call compute(SIZES a, b, y, x)"],
    "repeated": ["do turn = 1, cells(9) - 38", "call compute(SIZES a, b, x, y)", REDUCE,
                 "x(1, 1) = y(1, 1)", "end do"],
}


def generate(rng: Random) -> Case:
    case = begin_case(rng, list(TYPES), PLAIN)
    case.suffix, case.situations = ".f90", "p"
    # flang puts temporaries on the heap.
    case.allocates = True
    form = case.pick(rng, *BODIES)
    surrounding = case.pick(rng, *SURROUNDINGS)
    body = BODIES[form]
    if form == "lone":
        case.sizes = [(n, min(n, k), r) for n, k, r in case.sizes]
    if form == "barrier":
        case.flags.append("-fopenmp")
        case.situations += "c"
    if surrounding == "swapped":
        body = [*body, REDUCE + " + s" * (form == "scaled")]
    if surrounding == "alone" and form != "scaled":
        allow_infinity(case)

    n, k, r = case.sizes[0]
    constants = f"integer, parameter :: n = {n}, k = {k}, r = {r}" * case.is_constant
    sizes = "integer, value :: n, k, r" * (not case.is_constant)
    element = TYPES[case.element]
    arrays = f"{element} :: a(n, k), b(k, n), x(n, r), y(n, r)"
    lines = [
        "module products", "implicit none", constants, "contains",
        "subroutine compute(SIZES a, b, x, y)", sizes, arrays,
        f"{element} :: t(n, n), s", "integer :: i, j, p", *body, "end subroutine",
        "subroutine surround(cells, SIZES a, b, x, y)", sizes, arrays,
        "integer :: cells(*), turn", *SURROUNDINGS[surrounding], "end subroutine",
        "subroutine step(cells, a, b, x, y) bind(c)", "integer :: cells(*)",
        f"{element} :: a(*), b(*), x(*), y(*)",
        f"call surround(cells, {'cells(1), cells(2), cells(3), ' * bool(sizes)}a, b, x, y)",
        "end subroutine", "end module\n",
    ]
    case.source = "\n".join(lines).replace("SIZES ", "n, k, r, " * bool(sizes))
    return case
