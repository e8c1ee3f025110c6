"""Print COUNT rounds of x = x / 12 * STRIDE + x % 12, given STRIDE and COUNT."""

import sys

stride, count = map(int, sys.argv[1:])
print("define i64 @f(i64 noundef %x) {")
x = "%x"
for n in range(count):
    print(f"%q{n} = udiv i64 {x}, 12\n%r{n} = urem i64 {x}, 12")
    print(f"%m{n} = mul i64 %q{n}, {stride}\n%x{n} = add i64 %m{n}, %r{n}")
    x = f"%x{n}"
print(f"ret i64 {x}\n}}")
