"""What all scripts share: finding the tools, running them, timing programs.

Each folder of scripts has a link to this file, so that they run from anywhere.
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Callable, Iterable, Mapping, Sequence, TypeVar

ROOT = Path(__file__).resolve().parent.parent
WORKLOADS = ROOT / "utils" / "workloads"
Command = Sequence[str | Path]
Item = TypeVar("Item")
Result = TypeVar("Result")


def run(command: Command, stdin: str | None = None) -> str:
    """Return the command's output, or stop with its errors."""
    words = [str(word) for word in command]
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(words, input=stdin, env=environment, text=True, capture_output=True)
    if done.returncode:
        sys.exit(f"{done.stdout[-4000:]}{done.stderr}\nexit {done.returncode}: {shlex.join(words)}")
    return done.stdout


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(work, items))


@dataclass(frozen=True)
class Toolchain:
    """One LLVM installation and the plugin built for it."""

    plugin: Path
    llvm_bin: Path

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--plugin", type=Path, default=ROOT / "build/lib/libChainfold-22.so")
        parser.add_argument("--llvm-bin", type=Path, default=Path("/usr/lib/llvm-22/bin"))

    @staticmethod
    def from_arguments(options: argparse.Namespace) -> Toolchain:
        return Toolchain(options.plugin.resolve(), options.llvm_bin)

    def tool(self, name: str) -> str:
        return str(self.llvm_bin / name)

    def opt(self) -> list[str]:
        """Return opt with the plugin loaded."""
        return [self.tool("opt"), f"-load-pass-plugin={self.plugin}"]

    def clang_flags(self, *options: str) -> list[str]:
        """Return the flags that load the plugin into clang and pass it these options."""
        passed = [word for option in options for word in ("-mllvm", option)]
        return [f"-fpass-plugin={self.plugin}", f"-fplugin={self.plugin}", *passed]

    @staticmethod
    def record_flags(record: Path) -> list[str]:
        """Return the flags that make clang write the plugin's remarks to a file."""
        return [f"-foptimization-record-file={record}", "-foptimization-record-passes=chainfold"]


def count_rewrites(record: Path) -> Counter[str]:
    """Return how often each pass reported a rewrite."""
    return Counter(sorted(re.findall(r"^--- !Passed\nPass: +(\S+)", record.read_text(), re.M)))


def interleave(programs: Mapping[str, Command], rounds: int) -> dict[str, list[str]]:
    """Run the programs in turn on one processor and return each one's output, round by round."""
    pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    outputs: dict[str, list[str]] = {name: [] for name in programs}
    for _ in range(rounds):
        for name, command in programs.items():
            outputs[name].append(run([*pinned, *command]))
    return outputs


def speedup(baseline: Sequence[float], candidate: Sequence[float]) -> float:
    """Return the median of the rounds' ratios, since a machine's speed drifts between rounds."""
    return median(old / new for old, new in zip(baseline, candidate))
