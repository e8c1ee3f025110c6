"""Print a function that multiplies many 4x4 matrices from the left and then a vector."""

import sys

count, form = int(sys.argv[1]), sys.argv[-1]
M, V = "<16 x float>", "<4 x float>"
print(f"define {V} @chain(ptr %p, {M} %m0, {V} %x) {{")
for i in range(1, count - 1):
    left = f"%m{i - 1}"
    print(f"  %f{i} = load volatile {M}, ptr %p")
    if form == "nested":
        print(f"  %s{i} = fadd fast {M} {left}, %f{i}")
        left = f"%s{i}"
    right = left if form == "squared" else f"%f{i}"
    callee = f"{M} @llvm.matrix.multiply.v16f32.v16f32.v16f32"
    print(f"  %m{i} = call fast {callee}({M} {left}, {M} {right}, i32 4, i32 4, i32 4)")
callee = f"{V} @llvm.matrix.multiply.v4f32.v16f32.v4f32"
print(f"  %r = call fast {callee}({M} %m{count - 2}, {V} %x, i32 4, i32 4, i32 1)")
print(f"  ret {V} %r\n}}")
