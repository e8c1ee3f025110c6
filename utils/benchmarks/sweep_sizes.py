#!/usr/bin/env python3
"""Print how many times faster expressions run when reordered, for each size from 1 up."""

import argparse
import tempfile
from pathlib import Path

from toolchain import ROOT, Toolchain, interleave, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Toolchain.add_arguments(parser)
    parser.add_argument("--flags", default="-O2")
    options = parser.parse_args()
    tools = Toolchain.from_arguments(options)
    with tempfile.TemporaryDirectory() as folder:
        programs: dict[str, list[Path]] = {}
        clang = [tools.tool("clang"), *options.flags.split()]
        source = ROOT / "utils/benchmarks/programs/every_size.c"
        builds: dict[str, list[str]] = {
            "stock": [], "plugin": tools.clang_flags("-chainfold-reorder")}
        for name, flags in builds.items():
            programs[name] = [Path(folder, name)]
            run([*clang, *flags, source, "-o", Path(folder, name)])
        outputs = interleave(programs, rounds=5)

    lines = [line.split() for line in outputs["stock"][0].splitlines()]
    rows: dict[str, list[str]] = {}
    for column, kind in ((2, "run-time"), (3, "constant")):
        for number, (form, *_) in enumerate(lines):
            stock, plugin = (
                min(float(output.splitlines()[number].split()[column]) for output in outputs[name])
                for name in ("stock", "plugin")
            )
            loss = f" (+{plugin - stock:.1f} ns)" if plugin > 1.05 * stock else ""
            rows.setdefault(f"{form}, {kind}", []).append(f"{stock / plugin:.2f}{loss}")
    sizes = list(dict.fromkeys(line[1] for line in lines))
    print(f"| Size | {' | '.join(sizes)} |\n|---|{'--:|' * len(sizes)}")
    for title, cells in rows.items():
        print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
