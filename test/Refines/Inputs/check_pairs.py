"""Run chainfold-refines on each pair of a table and compare its verdict.

Usage: check_pairs.py TABLE SCRATCH_PREFIX
The last instruction of a body gives the function's i4 result.
"""

import subprocess
import sys
from pathlib import Path

EXIT_CODES = {"yes": 0, "no": 1, "error": 2}


def write(path: str, arguments: str, body: str) -> str:
    *steps, last = body.split("; ")
    lines = [f"define i4 @f({arguments}) {{", *steps, f"%result = {last}", "ret i4 %result", "}"]
    Path(path).write_text("\n".join(lines))
    return path


def main() -> None:
    table, prefix = sys.argv[1:]
    rows = [line.split(" | ") for line in Path(table).read_text().splitlines() if " | " in line]
    failed = not rows
    for verdict, arguments, before, after in rows:
        command = ["chainfold-refines", "-undef"]
        command.append(write(f"{prefix}.before.ll", arguments, before))
        command.append(write(f"{prefix}.after.ll", arguments, after))
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != EXIT_CODES[verdict.strip()] or "error:" in done.stderr:
            print(f"expected {verdict}: {before} -> {after}\n{done.stdout}{done.stderr}")
            failed = True
    sys.exit(failed)


if __name__ == "__main__":
    main()
