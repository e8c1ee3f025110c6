"""Chains of MATMUL, and products as DO loops, on each kind of Fortran array."""

from __future__ import annotations

from random import Random

from loops.case import Batch, Case

FILL = """
subroutine fill(a, count)
  implicit none
  integer :: count, i
  real(8) :: a(count)
  integer(8), save :: state = 1
  do i = 1, count
    state = mod(state * 1664525_8 + 1013904223_8, 4294967296_8)
    a(i) = mod(state / 256, 7_8) - 3
  end do
end subroutine
"""


def expression(rng: Random, factors: list[str]) -> str:
    if len(factors) == 1:
        return factors[0]
    split = rng.randrange(1, len(factors))
    return f"matmul({expression(rng, factors[:split])}, {expression(rng, factors[split:])})"


def do_loops(rng: Random, sizes: list[str], left: str, right: str) -> str:
    order = rng.sample(["i", "j", "l"], 3)
    bound = dict(zip("ilj", sizes))
    opening = [f"do {variable} = 1, {bound[variable]}" for variable in order]
    if order[2] == "l" and rng.random() < 0.5:
        inner = ["s = 0", opening[2], f"s = s + {left} * {right}", "end do", "r(i, j) = s"]
        return "\n".join([*opening[:2], *inner, "end do", "end do"])
    update = f"r(i, j) = r(i, j) + {left} * {right}"
    return "\n".join(["r = 0", *opening, update, *["end do"] * 3])


def case(rng: Random, index: int) -> Case:
    count = rng.randint(2, 4)
    kind = rng.choice(["fixed", "explicit", "assumed", "section", "allocatable"])
    element = rng.choice(["real(8)", "real(8)", "real(4)", "integer"])
    sizes = [rng.randint(2 if place % 2 else 5, 17) for place in range(count + 1)]
    extents = [str(size) if kind == "fixed" else f"n({n + 1})" for n, size in enumerate(sizes)]
    ends_in_vector = count > 2 and rng.random() < 0.5
    turned = [rng.random() < 0.25 for _ in range(count)]
    axes = {f"a{n}": [n + 1, n] if turned[n] else [n, n + 1] for n in range(count)}
    axes["r"] = [0, count]
    factors = [f"transpose(a{n})" if turned[n] else f"a{n}" for n in range(count)]
    if ends_in_vector:
        axes["r"], axes[f"a{count - 1}"], factors[-1] = [0], [count - 1], f"a{count - 1}"

    body = f"r = {expression(rng, factors)}"
    if count == 2 and rng.random() < 0.7:
        left = "a0(l, i)" if turned[0] else "a0(i, l)"
        right = "a1(j, l)" if turned[1] else "a1(l, j)"
        body = do_loops(rng, extents, left, right)
    elif count > 2 and rng.random() < 0.5:
        # The temporary starts unallocated, with the right shape or with another.
        shape = rng.choice([f"0:{extents[0]} - 1, {extents[2]}", "2:3, 4"])
        body = f"allocate(t({shape}))\n" * rng.randint(0, 1)
        chain = f"t = {expression(rng, factors[:2])}\n"
        chain += f"r = {expression(rng, ['t', *factors[2:]])} + sum(lbound(t))"
        body += rng.choice([chain, f"do l = 1, 1 + mod(n(1), 3)\n{chain}\nend do"])
    elif rng.random() < 0.3:
        body = f"r = r + 2 * {expression(rng, factors)}"

    dummies, actuals, declared, prepared = [], [], [], []
    for name, places in axes.items():
        open_shape = ", ".join(":" for _ in places)
        given_shape = ", ".join(extents[n] for n in places)
        shape = given_shape if kind in ("fixed", "explicit") else open_shape
        dummies.append(f"{element}{', allocatable' * (kind == 'allocatable')} :: {name}({shape})")
        steps = [rng.choice([1, 1, 2, -1]) if kind == "section" else 1 for _ in places]
        whole = ", ".join(f"{abs(step)} * n({n + 1})" for step, n in zip(steps, places))
        part = ", ".join(
            f"n({n + 1}):1:-1" if step < 0 else f"::{step}" for step, n in zip(steps, places)
        )
        actuals.append(f"{name}({part})" if kind == "section" else name)
        declared.append(f"{element}, allocatable :: {name}({open_shape})")
        prepared.append(f"allocate({name}({whole}))\ncall fill(pool, size({name}))")
        prepared.append(f"{name} = reshape(pool, shape({name}))")
    lines = [
        f"module module{index}\ncontains\nsubroutine compute(n, {', '.join(axes)})",
        f"integer :: n({count + 1}), i, j, l\n{element} :: s",
        f"{element}, allocatable :: t(:, :)",
        *dummies,
        body,
        f"end subroutine\nend module\nsubroutine run{index}(shrink)\nuse module{index}",
        f"integer :: shrink, n({count + 1})\nreal(8) :: pool(1600)",
        *declared,
        f"n = max({sizes} - {int(kind != 'fixed')} * shrink, 0)",
        *prepared,
        f"!dir$ noinline\ncall compute(n, {', '.join(actuals)})",
        f"print '(a, *(1x, i0))', 'case{index}', int(r)\nend subroutine",
    ]
    return Case("\n".join(lines), count - 1)


def generate(rng: Random, count: int) -> Batch:
    flags = [rng.choice(["-O2", "-O3"]), "-ffast-math"]
    flags += [flag for flag in ("-march=native", "-g") if rng.random() < 0.5]
    runs = [f"call run{index}({shrink})" for index in range(count) for shrink in (0, 1, 4, 5)]
    tail = "\n".join(["program main", *runs, "end program\n"])
    return Batch("flang", ".F90", flags, FILL, [case(rng, index) for index in range(count)], tail)
