#!/usr/bin/env python3
"""Check which folder of lib/ and include/chainfold/ includes which."""

from __future__ import annotations

import argparse
import os
import re
import sys
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Iterator

# A folder may include itself, the folders in its row, and whatever those may. "" is the top.
MAY_INCLUDE: dict[str, list[str]] = {
    "": ["Commute", "Matmul", "Reshape", "Unflatten"],
    "Algebra": [],
    "Support": [],
    "Commute": ["Algebra", "Support"],
    "Reshape": ["Algebra", "Support"],
    "Index": ["Algebra", "Support"],
    "Unflatten": ["Index"],
    "Matmul": [
        "Matmul/Read/Eigen/Replace",
        "Matmul/Read/Fortran",
        "Matmul/Read/Loops",
        "Matmul/Read/Small",
        "Matmul/Values",
        "Matmul/Write",
    ],
    "Matmul/Model": ["Algebra"],
    "Matmul/Plan": ["Matmul/Model"],
    "Matmul/Analysis": ["Matmul/Model", "Support"],
    "Matmul/Prepare": ["Index", "Matmul/Analysis"],
    "Matmul/Read": ["Matmul/Prepare"],
    "Matmul/Read/Eigen": ["Matmul/Read"],
    "Matmul/Read/Eigen/Check": ["Matmul/Read/Eigen"],
    "Matmul/Read/Eigen/Replace": ["Matmul/Read/Eigen/Check", "Matmul/Write"],
    "Matmul/Read/Fortran": ["Matmul/Read"],
    "Matmul/Read/Loops": ["Matmul/Read/Eigen"],
    "Matmul/Read/Small": ["Matmul/Read"],
    "Matmul/Link": ["Matmul/Analysis"],
    "Matmul/Kernels": ["Matmul/Model", "Support"],
    "Matmul/Write": ["Matmul/Kernels", "Matmul/Link", "Matmul/Plan"],
    "Matmul/Values": ["Matmul/Kernels", "Matmul/Plan", "Matmul/Read"],
}

# These work on plain values, so of LLVM they use only what knows no IR.
FREE_OF_IR = ["Algebra", "Matmul/Model", "Matmul/Plan"]
PLAIN_LLVM = ("llvm/ADT/", "llvm/Support/", "llvm/Config/", "llvm/Demangle/")


def reachable_folders() -> dict[str, set[str]]:
    """Return what each folder may include. Raises an error if the table has a cycle."""
    reached: dict[str, set[str]] = {}
    for folder in TopologicalSorter(MAY_INCLUDE).static_order():
        reached[folder] = {folder}.union(*(reached[other] for other in MAY_INCLUDE[folder]))
    return reached


def find_faults(file: Path, folder: str, allowed: set[str]) -> Iterator[str]:
    for number, line in enumerate(file.read_text().splitlines(), 1):
        match = re.match(r'\s*#\s*include\s*(["<])(.*?)[">]', line)
        if not match:
            continue
        header = match[2]
        if header.startswith("chainfold/"):
            if os.path.dirname(header.removeprefix("chainfold/")) not in allowed:
                yield f"{file}:{number}: {folder} may not include {header}"
        elif header.startswith("llvm/"):
            if folder in FREE_OF_IR and not header.startswith(PLAIN_LLVM):
                yield f"{file}:{number}: {folder} is free of IR, and may not include {header}"
        elif match[1] == '"' and "/" in header:
            yield f"{file}:{number}: spell {header} from chainfold/"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path(__file__).resolve().parents[2])
    root = parser.parse_args().root
    reached = reachable_folders()
    faults: list[str] = []
    for top in (root / "include/chainfold", root / "lib"):
        for file in sorted([*top.rglob("*.h"), *top.rglob("*.cpp")]):
            folder = os.path.dirname(str(file.relative_to(top)))
            if folder in reached:
                faults += find_faults(file, folder, reached[folder])
            else:
                faults.append(f"{file}: {folder} has no row in {Path(__file__).name}")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
