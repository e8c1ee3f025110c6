#!/usr/bin/env python3
"""Run llvm-stress functions through each pass, then verify the IR and the preserved analyses."""

from __future__ import annotations

import re

from tester import in_batches, make_parser
from toolchain import Toolchain, in_parallel, run

BATCH = 50
PASSES = ("matmul", "reshape", "kernels", "index", "unflatten", "commute", "commute<schedule>")
TARGETS = ("x86_64-linux-gnu", "i686-linux-gnu", "powerpc64-linux-gnu", "aarch64-linux-gnu")
# llvm-stress knows only the usual types, so others are put in their place.
TYPES: tuple[dict[str, str], ...] = (
    {},
    {"i16": "i24", "i64": "i128", "float": "half"},
    {"i8": "i9", "i64": "i256", "float": "bfloat"},
)
ANALYSES = ("domtree", "loops", "scalar-evolution", "memoryssa")


def retype(module: str, types: dict[str, str]) -> str:
    module = re.sub(r"bitcast(?= (<[^>]*)?(float|double)>? )", "fptosi", module)
    module = re.sub(r"bitcast(?=.* to (<[^>]*)?(float|double)>?$)", "sitofp", module, flags=re.M)
    module = re.sub(r"\b0x[0-9A-F]+|\d\.\d+e[-+]\d+", "1.5", module)
    return re.sub(r"\w+", lambda word: types.get(word[0], word[0]), module)


def check(tools: Toolchain, seeds: range) -> None:
    batch = seeds[0] // BATCH
    generate = [tools.tool("llvm-stress"), "-size=120"]
    if batch % 5 == 0:
        generate.append("-enable-scalable-vectors")
    modules = [run([*generate, f"-seed={seed}"]) for seed in seeds]
    module = "".join(text[text.index("define") :] for text in modules)
    if types := TYPES[batch % len(TYPES)]:
        module = retype(module, types)

    before = ",".join(f"require<{name}>" for name in ANALYSES)
    after = ",".join(f"verify<{name}>" for name in ANALYSES)
    opt = [*tools.opt(), f"-mtriple={TARGETS[batch % len(TARGETS)]}", "-disable-output"]
    opt.append("-verify-analysis-invalidation")
    try:
        for name in PASSES:
            run([*opt, f"-passes=function({before},chainfold-{name},verify,{after})"], module)
        # Without its stack slots, the same code has longer chains of values.
        run([*opt, "-passes=function(sroa,gvn),chainfold"], module)
    except SystemExit as failure:
        raise SystemExit(f"{failure}\n{' '.join(generate)}, seeds {seeds[0]} to {seeds[-1]}")


def main() -> None:
    parser = make_parser(__doc__, seed=0)
    parser.add_argument("--count", type=int, default=10_000)
    options = parser.parse_args()
    tools = Toolchain.from_arguments(options)
    seeds = range(options.seed, options.seed + options.count)
    in_parallel(lambda batch: check(tools, batch), in_batches(seeds, BATCH))
    print(f"{len(seeds)} modules verified")


if __name__ == "__main__":
    main()
