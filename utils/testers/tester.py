"""What the random testers share: their options, batches of seeds and a folder to work in."""

from __future__ import annotations

import argparse
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

from toolchain import ROOT, Toolchain


def make_parser(description: str | None, seed: int) -> argparse.ArgumentParser:
    """Return a parser with the options of every tester."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    Toolchain.add_arguments(parser)
    parser.add_argument("--seed", type=int, default=seed, help="the first seed")
    return parser


def add_checker(parser: argparse.ArgumentParser) -> None:
    """Add the options of a tester that judges by chainfold-refines."""
    parser.add_argument("--checker", default=ROOT / "build/test/chainfold-refines")
    parser.add_argument("--undef", action="store_true", help="pass undef too; much slower")


def parse_seeds(
    description: str | None, count: int, write: Callable[[range], str]
) -> tuple[Toolchain, range]:
    """Return the tools and the seeds to test, or print what `write` makes of them and stop."""
    parser = make_parser(description, seed=0)
    parser.add_argument("--count", type=int, default=count, help="how many seeds")
    parser.add_argument("--print", action="store_true", help="print the cases instead")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.count)
    if options.print:
        print(write(seeds))
        sys.exit()
    return Toolchain.from_arguments(options), seeds


def in_batches(numbers: range, size: int) -> list[range]:
    return [numbers[first : first + size] for first in range(0, len(numbers), size)]


@contextmanager
def work_folder(keep: Path | None = None) -> Iterator[Path]:
    """Yield the folder to keep, or else one that is removed afterwards."""
    if keep:
        keep.mkdir(parents=True, exist_ok=True)
        yield keep.resolve()
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
