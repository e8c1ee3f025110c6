#!/usr/bin/env python3
"""Stack random copies and their inverses through temporaries, in C, C++ and Fortran.

Each stack must give the same result with and without the plugin, also with extents of one and with
an output that overlaps the input. It counts as folded if it neither allocates nor fills a
temporary for ordinary sizes, so that one pass over memory is left.
"""

from __future__ import annotations

import random
import sys
from dataclasses import dataclass
from pathlib import Path

from tester import in_batches, make_parser, work_folder
from toolchain import ROOT, Toolchain, run

SUFFIXES = {"c": "c", "c++": "cpp", "fortran": "f90"}
# Every temporary is larger than this, and a kernel's frame is smaller.
MAX_SCRATCH_BYTES = 4096
Shape = tuple[tuple[str, ...], ...]  # The factors of each extent.


@dataclass(frozen=True)
class Step:
    kind: str
    before: Shape
    after: Shape
    dimension: int = 0
    order: tuple[int, ...] = ()
    is_wide: bool = False  # Whether the result has doubles.


def extents(shape: Shape) -> list[str]:
    return ["*".join(factors) for factors in shape]


def regroup(rng: random.Random, shape: Shape) -> Shape:
    groups: list[tuple[str, ...]] = []
    for factor in (factor for factors in shape for factor in factors):
        groups.append(groups.pop() + (factor,) if groups and rng.random() < 0.35 else (factor,))
    return tuple(groups)


def permute(shape: Shape, order: list[int]) -> Step:
    return Step("permute", shape, tuple(shape[d] for d in order), order=tuple(order))


def random_step(rng: random.Random, shape: Shape, used: set[str]) -> Step:
    kinds = 4 * ["permute"] + 2 * ["reshape"] + ["copy", "reverse", "scale", "convert"]
    kind = rng.choice(kinds + sorted({"slice", "broadcast"} - used))
    used.add(kind)
    d = rng.randrange(len(shape))
    if kind == "permute":
        return permute(shape, rng.sample(range(len(shape)), len(shape)))
    after = {
        "reshape": regroup(rng, shape),
        "slice": (*shape[:d], (f"({extents(shape)[d]} - 1)",), *shape[d + 1 :]),
        "broadcast": (*shape[:d], ("2",), *shape[d:]),
    }
    return Step(kind, shape, after.get(kind, shape), d, is_wide=kind == "convert")


def random_stack(rng: random.Random) -> list[Step]:
    shape = regroup(rng, (tuple("abcd"),))
    steps: list[Step] = []
    undoable: list[Step] = []
    used: set[str] = set()
    for _ in range(rng.randint(2, 5)):
        if undoable and undoable[-1].after == shape and rng.random() < 0.4:
            last = undoable.pop()
            if last.kind == "permute":
                step = permute(shape, [last.order.index(d) for d in range(len(shape))])
            else:
                step = Step(last.kind, shape, last.before, last.dimension)
        else:
            step = random_step(rng, shape, used)
            undoable += [step] if step.kind in ("permute", "reshape", "reverse") else []
        steps.append(step)
        shape = step.after
    return steps + [Step("copy", shape, shape)] * steps[-1].is_wide


def source_indices(step: Step, indices: list[str], first: int) -> list[str]:
    """Return the element that the step reads, where indices start at `first`."""
    read, d = list(indices), step.dimension
    if step.kind == "permute":
        return [indices[step.order.index(d)] for d in range(len(indices))]
    if step.kind == "reverse":
        read[d] = f"({extents(step.before)[d]} {'+' if first else '-'} 1 - {read[d]})"
    elif step.kind == "slice":
        read[d] = f"({read[d]} + 1)"
    elif step.kind == "broadcast":
        del read[d]
    return read


def c_step(rng: random.Random, step: Step, source: str, target: str, cxx: bool, raw: bool) -> str:
    """With `raw`, both arrays have one type."""
    count, counter = "*".join(extents(step.after)), rng.choice(["int", "int", "long"])
    scale = " * 3" if step.kind == "scale" else ""
    if step.kind in ("copy", "reshape") and raw and rng.random() < 0.5:
        if cxx:
            return f"std::copy(&{source}[0], &{source}[0] + {count}, &{target}[0]);"
        return f"memcpy({target}, {source}, sizeof *{source} * {count});"
    if step.kind == "reshape" or (step.kind in ("copy", "scale", "convert") and rng.random() < 0.6):
        return f"for ({counter} i = 0; i < {count}; i++) {target}[i] = {source}[i]{scale};"

    def position(shape: Shape, indices: list[str]) -> str:
        if len(indices) == 1:
            return indices[0]
        return f"({position(shape[:-1], indices[:-1])}) * {extents(shape)[-1]} + {indices[-1]}"

    indices = [f"i{d}" for d in range(len(step.after))]
    read = source_indices(step, indices, 0)
    nest = read if step.kind == "permute" and rng.random() < 0.5 else indices
    loops = [
        f"for ({counter} {i} = 0; {i} < {extents(step.after)[int(i[1:])]}; {i}++)" for i in nest
    ]
    to, at = position(step.after, indices), position(step.before, read)
    return "\n  ".join([*loops, f"  {target}[{to}] = {source}[{at}]{scale};"])


def c_function(rng: random.Random, name: str, steps: list[Step], sizes: str, cxx: bool) -> str:
    names = "int a, int b, int c, int d" if not sizes else "int a_, int b_, int c_, int d_"
    linkage = 'extern "C" ' if cxx else ""
    lines = [f"{linkage}void {name}({names}, const float *in, float *out) {{"]
    lines += [f"enum {{ {sizes} }};"] * bool(sizes)
    source, was_wide, freed = "in", False, []
    for number, step in enumerate(steps):
        target = "out" if number + 1 == len(steps) else f"t{number}"
        element, count = "double" if step.is_wide else "float", "*".join(extents(step.after))
        if target != "out":
            place = rng.choice(["vector", "vector", "new", "stack"] if cxx else ["heap", "stack"])
            lines.append(
                {
                    "vector": f"std::vector<{element}> {target}({count});",
                    "new": f"std::unique_ptr<{element}[]> {target}(new {element}[{count}]);",
                    "heap": f"{element} *{target} = malloc(sizeof({element}) * {count});",
                    "stack": f"{element} {target}[{count}];",
                }[place]
            )
            freed += [target] * (place == "heap")
        lines.append(c_step(rng, step, source, target, cxx, was_wide == step.is_wide))
        if source in freed and rng.random() < 0.5:
            freed.remove(source)
            lines.append(f"free({source});")
        source, was_wide = target, step.is_wide
    return "\n  ".join(lines + [f"free({each});" for each in freed]) + "\n}\n"


def fortran_value(step: Step, source: str) -> str | None:
    """Return the step as an array expression, if it has one."""
    shape, d = ", ".join(extents(step.after)), step.dimension
    if step.kind == "permute":
        order = ", ".join(str(step.order.index(d) + 1) for d in range(len(step.order)))
        return (
            f"transpose({source})"
            if order == "2, 1"
            else f"reshape({source}, [{shape}], order=[{order}])"
        )
    if step.kind in ("reverse", "slice"):
        sections = [":"] * len(step.before)
        sections[d] = "2:" if step.kind == "slice" else f"{extents(step.before)[d]}:1:-1"
        return f"{source}({', '.join(sections)})" if source.isalnum() else None
    return {
        "reshape": f"reshape({source}, [{shape}])",
        "broadcast": f"spread({source}, {d + 1}, 2)",
        "scale": f"({source} * 3)",
        "convert": f"real({source}, 8)",
    }.get(step.kind, source)


def fortran_function(rng: random.Random, name: str, steps: list[Step], sizes: str) -> str:
    names = "a, b, c, d" if not sizes else "a_, b_, c_, d_"
    head = [f"subroutine {name}({names}, x, y) bind(c)", f"integer, value :: {names}"]
    head += [f"integer, parameter :: {sizes}"] * bool(sizes)
    head.append(f"real, intent(in) :: x({', '.join(extents(steps[0].before))})")
    head.append(f"real, intent(out) :: y({', '.join(extents(steps[-1].after))})")
    body, source = [], "x"
    for number, step in enumerate(steps):
        is_last = number + 1 == len(steps)
        value = fortran_value(step, source)
        if value and not is_last and fortran_value(steps[number + 1], value) and rng.random() < 0.3:
            source = value
            continue
        target, shape = "y" if is_last else f"t{number}", extents(step.after)
        has_loops = step.kind != "reshape" and source.isalnum() and rng.random() < 0.3
        element = "real(8)" if step.is_wide else "real"
        if not is_last and rng.random() < 0.5:
            head.append(f"{element} :: {target}({', '.join(shape)})")
        elif not is_last:
            head.append(f"{element}, allocatable :: {target}({', '.join(':' * len(shape))})")
            body += [f"allocate({target}({', '.join(shape)}))"] * (has_loops or rng.random() < 0.5)
        if has_loops:
            indices = [f"i{d}" for d in range(len(shape))]
            body += [f"do {i} = 1, {extent}" for i, extent in zip(indices[::-1], shape[::-1])]
            read = ", ".join(source_indices(step, indices, 1))
            body.append(
                f"{target}({', '.join(indices)}) = {source}({read})"
                + " * 3" * (step.kind == "scale")
            )
            body += ["end do"] * len(shape)
        else:
            body.append(f"{target} = {value}")
        source = target
    return "\n  ".join(head + body) + "\nend subroutine\n"


def write_case(seed: int, language: str) -> tuple[str, list[int]]:
    rng = random.Random(f"{language} {seed}")
    values = rng.sample([6, 7, 8, 9, 10, 12, 13, 16], 4)
    sizes = ", ".join(f"{name} = {value}" for name, value in zip("abcd", values)) * (seed % 3 == 0)
    steps = random_stack(rng)
    if language == "fortran":
        return fortran_function(rng, f"stack{seed}", steps, sizes), values
    return c_function(rng, f"stack{seed}", steps, sizes, language == "c++"), values


def run_batch(
    tools: Toolchain, flags: list[str], language: str, seeds: range, folder: Path
) -> list[list[list[str]]]:
    """Return the driver's fields for each case, without and with the plugin."""
    cases = [write_case(seed, language) for seed in seeds]
    headers = {"c": ["stdlib.h", "string.h"], "c++": ["algorithm", "memory", "vector"]}
    source = folder / f"stacks{seeds[0]}.{SUFFIXES[language]}"
    includes = "".join(f"#include <{name}>\n" for name in headers.get(language, []))
    source.write_text(includes + "\n".join(text for text, _ in cases))
    rows = [f"{{stack{seed}, {str(values)[1:-1]}}}" for seed, (_, values) in zip(seeds, cases)]
    table = f'#include "{ROOT}/utils/testers/programs/copies_driver.c"\n'
    table += "".join(
        f"void stack{seed}(int, int, int, int, const float *, float *);\n" for seed in seeds
    )
    table += f"const struct Case cases[] = {{{', '.join(rows)}, {{0}}}};"
    table += f"const int may_overlap = {int(language != 'fortran')};"
    driver, program = folder / "driver.o", folder / "stacks"
    run([tools.tool("clang"), "-O2", "-c", "-xc", "-", "-o", driver], table)
    compiler = tools.tool({"c": "clang", "c++": "clang++", "fortran": "flang"}[language])
    plugin = [f"-fpass-plugin={tools.plugin}"]
    outputs = []
    for extra in (["-O0"], flags + plugin):
        run([compiler, "-w", *extra, source, driver, "-o", program])
        outputs.append([line.split() for line in run([program]).splitlines()])
    return outputs


def main() -> None:
    parser = make_parser(__doc__, seed=1)
    parser.add_argument("--count", type=int, default=100, help="stacks in each language")
    parser.add_argument("--languages", nargs="+", choices=SUFFIXES, default=list(SUFFIXES))
    parser.add_argument("--flags", default="-O2")
    parser.add_argument("--min-folded", type=float, default=0, help="fail below this percentage")
    parser.add_argument("--show", action="store_true", help="print the stacks that did not fold")
    parser.add_argument("--keep", type=Path, help="a folder for the sources")
    options = parser.parse_args()
    tools, passes = Toolchain.from_arguments(options), True
    with work_folder(options.keep) as folder:
        for language in options.languages:
            wrong, left = [], []
            for seeds in in_batches(range(options.seed, options.seed + options.count), 50):
                outputs = run_batch(tools, options.flags.split(), language, seeds, folder)
                for seed, stock, plugin in zip(seeds, *outputs, strict=True):
                    wrong += [seed] * (stock[0] != plugin[0])
                    left += [seed] * (max(map(int, plugin[1:])) > MAX_SCRATCH_BYTES)
            for seed in wrong + left * options.show:
                print(write_case(seed, language)[0])
            folded = 100 - 100 * len(left) / options.count
            print(f"{language}: {len(wrong)} wrong {wrong}, {folded:.0f}% folded, all but {left}")
            passes &= not wrong and folded >= options.min_folded
    sys.exit(not passes)


if __name__ == "__main__":
    main()
