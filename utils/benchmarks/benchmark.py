#!/usr/bin/python3
"""Time the programs in workloads/ as written, with the plugin, by hand and with a peer.

Prints a table for each group, which docs/benchmarks.md sums up. Stops if a checksum differs.
"""

from __future__ import annotations

import argparse
import math
import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

from toolchain import ROOT, WORKLOADS, Command, Toolchain, in_parallel, interleave, run, speedup

NATIVE = "-O3 -march=native -ffast-math"
COMPILERS = {".c": "clang", ".cpp": "clang++", ".F90": "flang"}


@dataclass(frozen=True)
class Section:
    title: str
    patterns: str
    flags: str = NATIVE
    peer: str = ""
    charted: bool = True


SECTIONS = (
    Section("Matrix types", "matrix_* kernel_*", peer="Eigen"),
    Section("BLAS calls", "blas_*"),
    Section("Own loops and functions", "helper_*", peer="Polly"),
    Section("Tensor expressions", "contract_*"),
    Section("Single products", "loops_*"),
    Section("Copies", "layout_*"),
    Section("Loops without permission", "portable_* loops_*.c", "-O2", charted=False),
    Section("Small matrix classes", "glm_* small_*"),
    Section("Eigen", "eigen/*"),
    Section("Fortran", "fortran_*", peer="gfortran"),
    Section("Fortran", "fortran_*", "-O3 -ffast-math", "gfortran", charted=False),
    Section("Commutative trees", "commute_*"),
    Section("Index arithmetic", "index_*"),
    Section("Other divisions", "divide_*", charted=False),
    Section("Index arithmetic", "index_*", "-O2 -march=native -ffast-math", charted=False),
    Section("Index arithmetic out of cache", "index_*", f"{NATIVE} -DSCALE=256", charted=False),
)


@dataclass(frozen=True)
class Row:
    name: str
    times: dict[str, list[float]]

    def gain_over(self, build: str) -> float:
        return speedup(self.times[build], self.times["plugin"])


class Bench:
    def __init__(self, tools: Toolchain, folder: Path, rounds: int) -> None:
        self.tools = tools
        self.folder = folder
        self.rounds = rounds

    def eigen(self, flags: list[str]) -> Path:
        program = self.folder / "eigen"
        if not program.exists():
            source = WORKLOADS / "peers/eigen.cpp"
            include = ["-isystem", "/usr/include/eigen3", "-DNDEBUG", "-w"]
            run([self.tools.tool("clang++"), *flags, *include, source, "-o", program])
        return program

    def builds(self, source: Path, section: Section) -> dict[str, list[str]]:
        own_flags = source.read_text().partition("\n")[0].partition("FLAGS:")[2].split()
        arguments = [*section.flags.split(), f"-I{WORKLOADS}", str(source), *own_flags]
        stock = [self.tools.tool(COMPILERS[source.suffix]), *arguments]
        plugin = [f"-fpass-plugin={self.tools.plugin}"]
        if source.name.startswith("blas_"):
            plugin = self.tools.clang_flags("-chainfold-reorder-calls")
        builds = {"stock": stock, "plugin": stock + plugin, "hand": [*stock, "-DBY_HAND"]}
        if section.peer == "gfortran":
            builds["peer"] = ["gfortran", f"-J{self.folder}", *arguments]
        if section.peer == "Polly":
            builds["peer"] = [*stock, "-mllvm", "-polly"]
        return builds

    def measure(self, source: Path, section: Section) -> Row:
        builds = self.builds(source, section)
        in_parallel(lambda build: run([*builds[build], "-o", self.folder / build]), builds)
        programs: dict[str, Command] = {build: [self.folder / build] for build in builds}
        if section.peer == "Eigen":
            peer: Command = [self.eigen(section.flags.split()), source.stem]
            if run(peer):
                programs["peer"] = peer
        outputs = interleave(programs, self.rounds)
        checksums = {build: rounds[0].split()[1] for build, rounds in outputs.items()}
        if not all(agree(checksums["stock"], other) for other in checksums.values()):
            sys.exit(f"{source.name}: wrong result: {checksums}")
        times = {build: [float(o.split()[3]) for o in rounds] for build, rounds in outputs.items()}
        return Row(source.stem, times)


def agree(expected: str, got: str) -> bool:
    if expected.isdigit():
        return expected == got
    return math.isclose(float(expected), float(got), rel_tol=1e-5)


def table(section: Section, rows: list[Row]) -> str:
    labels = {"stock": "stock", "hand": "by hand"}
    if section.peer:
        labels["peer"] = section.peer

    def time(row: Row, build: str) -> str:
        nanoseconds = median(row.times[build])
        return f"{nanoseconds:,.{1 if nanoseconds < 100 else 0}f}"

    def cells(row: Row) -> list[str]:
        times = [time(row, build) if build in row.times else "" for build in ["plugin", *labels]]
        gains = [f"{row.gain_over(build):.2f}" if build in row.times else "" for build in labels]
        return [f"`{row.name}`", *times, *gains]

    def mean(build: str) -> str:
        gains = [row.gain_over(build) for row in rows if build in row.times]
        return f"**{geometric_mean(gains):.2f}**" if gains else ""

    lines = [
        ["ns per call", "Chainfold", *labels.values(), *(f"× {x}" for x in labels.values())],
        ["---", *["--:"] * (1 + 2 * len(labels))],
        *map(cells, rows),
        ["Geometric mean", *[""] * (1 + len(labels)), *map(mean, labels)],
    ]
    body = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"### {section.title}\n\n`{section.flags}`\n\n{body}\n"


def summary(results: dict[Section, list[Row]]) -> str:
    def line(section: Section, rows: list[Row]) -> str:
        def mean(build: str) -> str:
            return f"{geometric_mean(r.gain_over(build) for r in rows if build in r.times):.1f}"

        worst = min(row.gain_over("hand") for row in rows)
        peer = f"; {section.peer} {mean('peer')}" if section.peer else ""
        flags = "" if section.flags.startswith(NATIVE) else f", `{section.flags}`"
        hand = f"{mean('hand')} ({worst:.1f})"
        return f"| {section.title}{flags} | {mean('stock')}{peer} | {hand} |\n"

    heading = "| Group | × stock | × by hand (worst) |\n|---|--:|--:|\n"
    return heading + "".join(line(*each) for each in results.items()) + "\n"


def draw(results: dict[Section, list[Row]], path: Path) -> None:
    import matplotlib.pyplot as pyplot  # type: ignore

    rows = [row for section, rows in results.items() if section.charted for row in rows]
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chart", "font.size": 9})
    figure, axes = pyplot.subplots(figsize=(7, 1 + 0.2 * len(rows)), layout="constrained")
    names = [row.name for row in rows]
    plugin = [row.gain_over("stock") for row in rows]
    hand = [speedup(row.times["stock"], row.times["hand"]) for row in rows]
    axes.barh(names, [gain - 1 for gain in plugin], left=1, color="#3b75af", label="Chainfold")
    axes.scatter(hand, names, marker="|", s=90, color="#d1451f", zorder=3, label="Written by hand")
    axes.set(xscale="log", xlabel="Times as fast as stock LLVM", ylim=(len(rows), -1))
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.grid(axis="x", alpha=0.3)
    axes.legend(loc="upper right")
    figure.savefig(path, metadata={"Date": None, "Creator": None, "Type": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Toolchain.add_arguments(parser)
    parser.add_argument("only", nargs="?", default="", help="a part of the workloads' names")
    parser.add_argument("--flags", help="time each workload once, with these compiler flags")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--update-docs", action="store_true", help="rewrite the summary and chart")
    options = parser.parse_args()
    if options.update_docs and (options.only or options.flags):
        parser.error("--update-docs needs the whole benchmark")
    sections = list(SECTIONS)
    if options.flags:
        sections = [Section(s.title, s.patterns, options.flags) for s in sections if s.charted]

    results: dict[Section, list[Row]] = {}
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Toolchain.from_arguments(options), Path(folder), options.rounds)
        for section in sections:
            found = [p for glob in section.patterns.split() for p in sorted(WORKLOADS.glob(glob))]
            sources = [p for p in found if p.suffix in COMPILERS and options.only in p.name]
            if sources:
                results[section] = [bench.measure(source, section) for source in sources]
                print(table(section, results[section]), end="", flush=True)

    if options.update_docs:
        page = ROOT / "docs/benchmarks.md"
        between_marks = re.compile(r"(?<=<!-- tables -->\n\n).*(?=<!-- end -->)", re.S)
        page.write_text(between_marks.sub(lambda _: summary(results), page.read_text()))
        draw(results, ROOT / "docs/benchmarks.svg")


if __name__ == "__main__":
    main()
