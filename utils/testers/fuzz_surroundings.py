#!/usr/bin/env python3
"""Cross the forms that the plugin recognises with their surroundings, and compare with stock.

A case is a product loop, a chain through a temporary, a chain of BLAS calls, a small class, a loop
over a flat index or Fortran's MATMUL. It is put among assertions, transposes, unknown calls,
recursion and other loops, and built plainly, under a sanitizer, hardened or for a bare target.
Beside its results, the plugin's build must keep stock's warnings, symbols, stack and heap.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import threading
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Iterator

from surroundings import cxx_forms, fortran_forms
from surroundings.case import SETTINGS, Case, Setting
from tester import make_parser, work_folder
from toolchain import Command, Toolchain, count_rewrites, in_parallel, run

DRIVER = Path(__file__).with_name("programs") / "surroundings_driver.c"
FORMS = [*cxx_forms.FORMS, "fortran"]
EXTRA_STACK = 8192
WRAPPED = ("malloc", "calloc", "aligned_alloc", "free")
# The linker makes these.
LINKER_SYMBOLS = {"__stack_pointer", "_GLOBAL_OFFSET_TABLE_", "__indirect_function_table"}
# A kind of fault, and what was seen.
Fault = tuple[str, str]


def attempt(command: Command, folder: Path) -> subprocess.CompletedProcess[str]:
    # The driver counts leaks itself, since a case may be abandoned on purpose.
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "ASAN_OPTIONS": sanitizer}
    return subprocess.run(["timeout", "120", *command], cwd=folder, env=environment, text=True,
                          errors="replace", capture_output=True)


def summarise(done: subprocess.CompletedProcess[str]) -> str:
    telling = re.search(r"SUMMARY: .*|.*error.*", done.stderr)
    return f"status {done.returncode} {telling[0] if telling else done.stderr[:200].strip()}"


@dataclass
class Build:
    """What the compiler made of a case."""

    object: Path
    compiled: subprocess.CompletedProcess[str]

    def warnings(self) -> set[str]:
        return set(re.findall(r"warning: (.*)", self.compiled.stderr))

    def frames(self) -> list[int]:
        usage = self.object.with_suffix(".su")
        lines = usage.read_text().splitlines() if usage.exists() else []
        return [int(line.split("\t")[1]) for line in lines] or [0]


class Tester:
    def __init__(self, tools: Toolchain, folder: Path) -> None:
        self.tools, self.folder = tools, folder
        self.lock = threading.Lock()
        self.drivers: set[Path] = set()

    def driver(self, setting: Setting) -> Path:
        path = self.folder / f"driver-{setting.name if setting.sanitizers else 'plain'}.o"
        with self.lock:
            if path not in self.drivers:
                flags = ["-DSANITIZED", *setting.sanitizers] if setting.sanitizers else []
                run([self.tools.tool("clang"), "-O2", "-c", *flags, DRIVER, "-o", path])
                self.drivers.add(path)
        return path

    def compiler(self, case: Case) -> str:
        return self.tools.tool("flang" if case.suffix == ".f90" else "clang++")

    def compile(self, case: Case, source: Path, name: str, flags: list[str]) -> Build:
        if case.suffix != ".f90":
            flags = [*flags, "-fstack-usage", "-fno-crash-diagnostics"]
        path = source.with_name(f"{name}.o")
        command = [self.compiler(case), "-c", source.name, *case.flags, *flags, "-o", path.name]
        source.with_name(f"{name}.sh").write_text(" ".join(command) + "\n")
        return Build(path, attempt(command, source.parent))

    def execute(self, case: Case, build: Build) -> subprocess.CompletedProcess[str]:
        program = build.object.with_suffix("")
        # A lazy binding would use the stack of the case.
        link = [*(f"-Wl,--wrap={name}" for name in WRAPPED), "-Wl,-z,now", "-lm", *case.libraries]
        linked = attempt([self.compiler(case), build.object, self.driver(case.setting), *link,
                          *case.setting.sanitizers, "-o", program], program.parent)
        if linked.returncode:
            return linked
        sizes = [str(size) for each in case.sizes for size in each]
        done = attempt([program, case.element, case.situations, *sizes], program.parent)
        program.unlink()
        return done

    def undefined(self, build: Build) -> set[str]:
        return set(run([self.tools.tool("llvm-nm"), "-uj", build.object]).split()) - LINKER_SYMBOLS

    def inspect(self, case: Case, stock: Build, ours: Build) -> Iterator[Fault]:
        for warning in ours.warnings() - stock.warnings():
            yield "warning", warning
        # A sanitizer pads each variable. Inlining may join the frames that stock has.
        if not case.setting.sanitizers and max(ours.frames()) > sum(stock.frames()) + EXTRA_STACK:
            yield "frame", f"{max(ours.frames())} bytes, against {sum(stock.frames())} in all"
        if case.setting.is_bare and (added := self.undefined(ours) - self.undefined(stock)):
            yield "symbol", " ".join(sorted(added))
        if case.setting.is_bare or not (case.setting.forbidden or case.noinline):
            return
        before, after = (run([self.tools.tool("llvm-objdump"), "-dr", build.object])
                         for build in (stock, ours))
        if pattern := case.setting.forbidden:
            if (found := re.search(pattern, after)) and not re.search(pattern, before):
                yield "flags", f"the code has {found[0]}"
        if case.noinline:
            call = rf"R_\w+\s+{case.noinline}\b"
            if re.search(call, before) and not re.search(call, after):
                yield "noinline", f"{case.noinline} is no longer called"

    def compare_runs(self, case: Case, stock: Build, ours: Build) -> Iterator[Fault]:
        expected, got = self.execute(case, stock), self.execute(case, ours)
        if expected.returncode:
            sys.exit(f"{stock.object} fails without the plugin: {expected.stderr}")
        if got.returncode:
            yield "sanitizer" if "Sanitizer" in got.stderr else "crash", summarise(got)
            return
        for old, new in zip(expected.stdout.splitlines(), got.stdout.splitlines()):
            # Stock's own padding lanes may raise an exception that the source does not.
            if old != new and not old.startswith(("#", "invalid operation: 1")):
                yield "exception" if old.startswith("invalid") else "result", f"{new}, not {old}"
                break
        before, after = ({name: int(amount) for name, amount in re.findall(r"# (\w+) (.*)", text)}
                         for text in (expected.stdout, got.stdout))
        # A library's own use of the stack depends on the routine.
        if after["stack"] > before["stack"] + EXTRA_STACK and not case.libraries:
            yield "stack", f"{after['stack']} bytes, against {before['stack']}"
        if after["allocations"] and not case.allocates:
            yield "heap", f"{after['allocations']} allocations, and none in the source"
        if after["leaks"] > before["leaks"]:
            yield "leak", f"{after['leaks']} blocks, against {before['leaks']}"

    def check(self, form: str, seed: int, case: Case) -> Counter[str]:
        """Print the faults of one case, and return what it adds to the totals."""
        source = self.folder / f"{form}-{seed}" / f"case{case.suffix}"
        source.parent.mkdir(exist_ok=True)
        source.write_text(case.source)
        stock = self.compile(case, source, "stock", [])
        if stock.compiled.returncode:
            if not case.setting.is_bare:
                sys.exit(f"{source} fails without the plugin: {stock.compiled.stderr}")
            return Counter({"cases that their target cannot build": 1})

        record = source.with_name("remarks.yaml")
        plugin = self.tools.clang_flags(*case.options)
        if case.suffix == ".f90":
            plugin = [flag for flag in plugin if not flag.startswith("-fplugin=")]
        ours = self.compile(case, source, "plugin", [*plugin, *self.tools.record_flags(record)])
        totals = Counter(cases=1)
        if ours.compiled.returncode:
            faults = [("build", summarise(ours.compiled))]
        else:
            totals["cases rewritten"] += bool(count_rewrites(record))
            faults = list(self.inspect(case, stock, ours))
            if case.setting.runs:
                faults += self.compare_runs(case, stock, ours)
        for kind, seen in faults:
            print(f"{form} {seed}: {kind}: {seen} [{case.describe()}]", flush=True)
        return totals + Counter(f"faults: {kind}" for kind, _ in faults)


def generate(form: str, seed: int) -> Case:
    rng = Random(f"{form}/{seed}")
    return fortran_forms.generate(rng) if form == "fortran" else cxx_forms.generate(rng, form)


def main() -> None:
    parser = make_parser(__doc__, seed=0)
    parser.add_argument("--count", type=int, default=50, help="cases of each form")
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=FORMS)
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=SETTINGS,
                        help="skip the cases that are built otherwise")
    parser.add_argument("--keep", type=Path, help="a folder for the cases and their commands")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.count)
    with work_folder(options.keep) as folder:
        tester = Tester(Toolchain.from_arguments(options), folder)
        cases = [(form, seed, case) for seed in seeds for form in options.forms
                 if (case := generate(form, seed)).setting.name in options.settings]
        totals = sum(in_parallel(lambda case: tester.check(*case), cases), Counter[str]())
    for what, count in sorted(totals.items()):
        print(f"{count} {what}")
    sys.exit(any(what.startswith("faults") for what in totals))


if __name__ == "__main__":
    main()
