"""Fail if a function on standard input is longer than its .want in the given file."""

import re
import sys
from pathlib import Path


def count_instructions(module: str) -> dict[str, int]:
    functions = re.findall(r"^define [^@]*@([\w.]+)\(.*?\n(.*?)^\}", module, re.M | re.S)
    return {name: len(re.findall(r"^  ", body, re.M)) for name, body in functions}


got = count_instructions(sys.stdin.read())
wanted = count_instructions(Path(sys.argv[1]).read_text())
names = [name for name in got if f"{name}.want" in wanted]
missed = [name for name in names if got[name] > wanted[f"{name}.want"]]
if missed or not names:
    sys.exit(f"of {len(names)} functions, these are longer than wanted: {missed}")
