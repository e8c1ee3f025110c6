"""Print loops that divide at a narrow width, for a check of every input."""

import sys

# Only the last trip divides the argument, so that no trip traps before it.
DATA = """define {t} @{op}_data({t} %x, {t} %d) {{
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %last = icmp eq i8 %i, 15
  %data = select i1 %last, {t} %x, {t} 0
  %result = {op} {t} %data, %d
  %next = add i8 %i, 1
  br i1 %last, label %exit, label %loop
exit:
  ret {t} %result
}}"""

RING = """define {t} @{op}_ring_{name}({t} %start, {t} %step, {t} %n) {{
entry:
  br label %loop
loop:
  %last = phi i1 [ false, %entry ], [ true, %loop ]
  %head = phi {t} [ %start, %entry ], [ %wrapped, %loop ]
  %moved = add {flags} {t} %head, {step}
  %wrapped = {op} {t} %moved, %n
  br i1 %last, label %exit, label %loop
exit:
  ret {t} %wrapped
}}"""


def main() -> None:
    kind, width, word = sys.argv[1:]
    print(f'target datalayout = "n{word}"')
    if kind == "data":
        for op in ("udiv", "sdiv", "urem", "srem"):
            print(DATA.format(t=f"i{width}", op=op))
        return
    for op in ("urem", "srem"):
        for name, step, flags in (("one", "1", ""), ("any", "%step", ""), ("nsw", "%step", "nsw")):
            print(RING.format(t=f"i{width}", op=op, name=name, step=step, flags=flags))


if __name__ == "__main__":
    main()
