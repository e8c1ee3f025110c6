"""Products as C and C++ programmers write them, and loops that only look like one."""

from __future__ import annotations

from random import Random

from loops.case import DRIVER, Batch, Case

HEAD = DRIVER + '__attribute__((noinline)) void observe() { __asm__ volatile(""); }'
BOUND = {"i": "m", "j": "n", "l": "k"}
AXES = {"A": "il", "B": "lj", "C": "ij"}
LOOPS = {
    "less": "for (I {v} = 0; {v} < {n}; {v}++) {{ {body} }}",
    "unequal": "for (I {v} = 0; {v} != {n}; ++{v}) {{ {body} }}",
    "from one": "for (I {v}1 = 1; {v}1 <= {n}; {v}1++) {{ I {v} = {v}1 - 1; {body} }}",
    "while": "{{ I {v} = 0; while ({n} > {v}) {{ {body} {v} += 1; }} }}",
    "do": "{{ I {v} = 0; do {{ {body} }} while (++{v} < {n}); }}",
    "down": "for (I {v} = {n}; {v}-- > 0;) {{ {body} }}",
    "spare": "for (I {v} = 0, {v}1 = {n}; {v}1 > 0; {v}1--, {v}++) {{ {body} }}",
}
NEAR_MISSES = [
    "triangular",
    "break",
    "skips zeros",
    "other store",
    "volatile",
    "diagonal",
    "alternating",
    "decays",
    "call",
    "squares",
]
# These compute a product in part, so only their results are checked.
ODDITIES = ["short fill", "fills with one", "every second", "late start", "scales afterwards"]
CHECKS = [
    "",
    "assert(row < rows && column < columns);",
    "if (row >= rows || column >= columns) throw (long)column;",
    "if (row >= 19) throw (long)row; if (column > 19) throw -(long)column;",
]
MATRIX = """
struct Matrix {{
  I rows, columns, stride;
  T *data;
  T &at(I row, I column) const {{ {check} return data[{offset}]; }}
  I height() const {{ return rows; }}
  I width() const {{ return columns; }}
}};
"""
DOT = """
static T dot(const T *x, long xs, const T *y, long ys, I count) {
  T sum = 0;
  for (I step = 0; step < count; step++, x += xs, y += ys) sum += *x * *y;
  return sum;
}
"""


class Style:
    """One way of writing C = alpha*A*B + beta*C, for A of m x k and B of k x n."""

    def __init__(self, rng: Random, strict: bool) -> None:
        self.rng = rng
        integers = [] if strict else ["int", "unsigned", "long", "short"]
        self.element = rng.choice(["float", "double"] * 3 + integers)
        self.index = rng.choice(["int", "int", "unsigned", "size_t", "long", "uint16_t"])
        self.access = rng.choice(["flat", "flat", "array", "value", "pointer", "class", "flag"])
        self.is_vector = not strict and rng.random() < 0.15
        if not self.is_vector and rng.random() < 0.15:
            self.access = "rows"
        self.is_padded = rng.random() < 0.4
        self.by_columns = {name: rng.random() < 0.3 for name in "ABC"}
        if self.access == "class" or rng.random() < 0.5:
            self.by_columns = dict.fromkeys("ABC", self.by_columns["A"])
        self.fixed = {name: 0 for name in "mknp"}
        if self.access in ("flat", "array") and rng.random() < 0.4:
            self.fixed = dict(zip("mknp", [rng.randint(5, 20)] * 3 + [rng.randint(1, 3)]))
            self.fixed["k"] = rng.choice([self.fixed["k"], rng.randint(2, 20)])
        if self.is_vector:
            self.fixed["n"] = 1
        self.spelling = rng.choice(["less"] * 6 + list(LOOPS))
        sums = ["scalar", "memory"] * 3 + ["walking", "dot"] + ([] if strict else ["peeled"])
        self.sum = rng.choice(sums)
        if self.access not in ("flat", "value") and self.sum in ("walking", "dot"):
            self.sum = "scalar"
        self.formula = rng.choice(["set", "set", "add"] + ([] if strict else ["blas", "subtract"]))
        self.order = rng.sample("ij", 2) + ["l"]
        if self.sum == "memory":
            rng.shuffle(self.order)
        if self.is_vector:
            self.order.remove("j")
        self.flaw = rng.choice(NEAR_MISSES + ODDITIES) if rng.random() < 0.3 else ""
        if self.flaw == "triangular":
            self.order.sort(key="ijl".index)
        if self.flaw and self.sum != "memory":
            self.sum = "scalar"
        is_wide = not strict and self.element == "float" and self.sum in ("scalar", "walking")
        self.sum_type = "double" if is_wide and rng.random() < 0.5 else "T"

    def size(self, name: str) -> str:
        if self.is_vector and name == "n":
            return "1"
        members = {
            "value": ("A.rows", "A.columns", "B.columns"),
            "pointer": ("A->rows", "A->columns", "B->columns"),
            "class": ("A.height()", "A.width()", "B.width()"),
        }
        return members[self.access]["mkn".index(name)] if self.access in members else name

    def stride(self, name: str) -> str:
        if self.access in ("value", "pointer") and self.is_padded:
            return name + ("." if self.access == "value" else "->") + "stride"
        if self.is_padded:
            return "ld" + name
        return self.size(BOUND[AXES[name][not self.by_columns[name]]])

    def at(self, name: str, row: str = "", column: str = "") -> str:
        row, column = row or AXES[name][0], column or AXES[name][1]
        if self.access == "class":
            return f"{name}.at({row}, {column})"
        if self.access == "flag" and name == "A":
            return f"(flag ? A[{row} * k + {column}] : A[{column} * m + {row}])"
        if self.by_columns[name]:
            row, column = column, row
        if self.access == "rows":
            return f"{name}[{row}][{column}]"
        if self.access == "array":
            return f"((T (*)[{self.stride(name)}]){name})[{row}][{column}]"
        data = {"value": f"{name}.data", "pointer": f"{name}->data"}.get(self.access, name)
        return f"{data}[{row} * {self.stride(name)} + {column}]"

    def step(self, name: str) -> str:
        """Return the distance between the elements of an operand that one sum reads."""
        return self.stride(name) if self.by_columns[name] == (name == "A") else "1"

    def loop(self, variable: str, body: str) -> str:
        bound = self.size(BOUND[variable])
        if variable == "l" and self.flaw in ("triangular", "every second", "late start"):
            header = {
                "triangular": f"l = 0; l < (i < {bound} ? i : {bound}); l++",
                "every second": f"l = 0; l < {bound}; l += 2",
                "late start": f"l = 1; l < {bound}; l++",
            }[self.flaw]
            return f"for (I {header}) {{ {body} }}"
        return LOOPS[self.spelling].format(v=variable, n=bound, body="\n" + body + "\n")

    def loops(self, variables: list[str], body: str) -> str:
        for variable in reversed(variables):
            body = self.loop(variable, body)
        return body

    def accumulate(self, target: str, scaled: bool) -> str:
        left, right = self.at("A"), self.at("B")
        if self.flaw == "diagonal":
            right = self.at("B", "(l + i) % (l + 1)", "j")
        if self.flaw == "squares":
            right = f"{right} * {right}"
        if self.flaw == "volatile":
            right = f"*(volatile T *)&{right}"
        factors = self.rng.sample([left, right], 2)
        if scaled:
            factors.insert(self.rng.randrange(3), "alpha")
        term = " * ".join(factors)
        sign = "-" if self.formula == "subtract" else "+"
        update = self.rng.choice([f"{sign}=", f"= {target} {sign}"])
        plain = f"{target} {update} {term};"
        return {
            "break": f"if ({left} == 3) break; {plain}",
            "skips zeros": f"if ({left} != 0) {plain}",
            "other store": f"{plain} trace[i] = {left};",
            "alternating": f"{target} = {term} - {target};",
            "decays": f"{target} = -{target} + {term};",
            "call": f"{plain} observe();",
        }.get(self.flaw, plain)

    def scalar_sum(self) -> str:
        target = self.at("C")
        start = target if self.formula in ("add", "subtract") else "0"
        result = f"alpha * sum + beta * {target}" if self.formula == "blas" else "sum"
        first = f"&{self.at('A', 'i', '0')}", f"&{self.at('B', '0', 'j')}"
        if self.sum == "dot" and self.formula in ("set", "blas"):
            arguments = f"{first[0]}, {self.step('A')}, {first[1]}, {self.step('B')}"
            inner = f"sum = dot({arguments}, {self.size('k')});"
        elif self.sum == "peeled" and self.formula in ("set", "blas"):
            term = f"{self.at('A', 'i', '0')} * {self.at('B', '0', 'j')}"
            header = f"for (I l = 1; l < {self.size('k')}; l++)"
            inner = f"sum = {term};\n{header} {self.accumulate('sum', False)}"
        elif self.sum == "walking":
            sign = "-" if self.formula == "subtract" else "+"
            walk = f"sum {sign}= *x * *y; x += {self.step('A')}; y += {self.step('B')};"
            inner = f"const T *x = {first[0]}, *y = {first[1]};\n" + self.loop("l", walk)
        else:
            inner = self.loop("l", self.accumulate("sum", False))
        body = f"{self.sum_type} sum = {start};\n{inner}\n{target} = {result};"
        return self.loops(self.order[:-1], body)

    def memory_sum(self) -> str:
        target = self.at("C")
        zero = "1" if self.flaw == "fills with one" else "0"
        fill = {"set": f"{target} = {zero};", "blas": f"{target} *= beta;"}.get(self.formula, "")
        shared = self.rng.randint(0, self.order.index("l"))
        rest = [variable for variable in self.order[shared:] if variable != "l"]
        first, count = f"&{self.at('C', '0', '0')}", f"{self.size('m')} * {self.size('n')}"
        has_gaps = self.is_padded or self.access == "rows"
        if self.flaw == "short fill" and fill:
            fill = self.loops(rest, f"if (i) {fill}")
        elif self.formula == "set" and not (shared or has_gaps) and self.rng.random() < 0.6:
            whole = f"for (long e = 0; e < {count}; e++) first[e] = {zero};"
            fill = self.rng.choice([whole, f"memset(first, 0, sizeof(T) * {count});"])
            fill = f"if ({count} > 0) {{ T *first = {first}; {fill} }}"
        elif fill:
            fill = self.loops(self.rng.sample(rest, len(rest)), fill)
        inner = self.loops(self.order[shared:], self.accumulate(target, self.formula == "blas"))
        if self.flaw == "scales afterwards":
            inner += self.loops(rest, f"{target} *= 2;")
        return self.loops(self.order[:shared], f"{fill}\n{inner}")

    def function(self) -> str:
        operands = {
            "value": "Matrix A, Matrix B, Matrix C",
            "pointer": "const Matrix *A, const Matrix *B, Matrix *C",
            "rows": "T **A, T **B, T **C",
            "class": "const Matrix &A, const Matrix &B, const Matrix &C",
        }.get(self.access, "const T *A, const T *B, T *C")
        prefix = self.rng.choice(["", "static ", "inline ", "__attribute__((noinline)) "])
        body = self.memory_sum() if self.sum == "memory" else self.scalar_sum()
        return (
            f"{prefix}void multiply(I m, I k, I n, I ldA, I ldB, I ldC, int flag, T alpha, T beta,"
            f" {operands}) {{\n{'const I j = 0;' * self.is_vector}\n{body}\n}}"
        )

    def call(self, data: list[str], sizes: list[str]) -> str:
        size = dict(zip("mkn", sizes))
        strides, operands, objects = [], [], ""
        for name, pointer in zip("ABC", data):
            rows, columns = (size[BOUND[axis]] for axis in AXES[name])
            strides.append((rows if self.by_columns[name] else columns) + " + pad")
            if self.access in ("value", "pointer", "class"):
                objects += f"Matrix {name} = {{{rows}, {columns}, I({strides[-1]}), {pointer}}}; "
                operands.append("&" * (self.access == "pointer") + name)
            elif self.access == "rows":
                # With the flag, the first two rows of the result are one.
                line = "(e ? e - x->flag * x->pad % 2 : 0)" if name == "C" else "e"
                objects += f"T *{name}[24]; for (int e = 0; e < 22; e++) "
                objects += f"{name}[e] = {pointer} + {line} * ({strides[-1]}); "
                operands.append(name)
            else:
                operands.append(pointer)
        arguments = ", ".join([*sizes, *strides, "x->flag, x->alpha, x->beta", *operands])
        return f"{{ {objects}multiply({arguments}); }}"

    def callers(self) -> str:
        sizes = "".join(f"const I {s} = {value or 'x->' + s}; " for s, value in self.fixed.items())
        sizes += f"const I pad = {'x->pad' if self.is_padded else 0};"
        count = "(m + pad) * (n + pad) + 1"
        temporary, release = self.rng.choice(
            [
                ("T t[24 * 24] = {};", ""),
                (f"T *t = (T *)calloc({count}, sizeof(T));", "free(t);"),
                (f"T *t = new T[{count}]();", "delete[] t;"),
            ]
        )
        first = self.call(["x->a", "x->b", "t"], ["m", "k", "n"])
        second = self.call(["t", "x->c", "x->out"], ["m", "n", "p"])
        if self.is_vector:
            second = self.call(["x->c", "t", "x->out"], ["p", "m", "n"])
        alone = self.call(["x->a", "x->b", "x->out"], ["m", "k", "n"])
        return (
            f"void alone(Call<T> *x) {{ {sizes}\n{alone} }}\n"
            f"void chain(Call<T> *x) {{ {sizes}\n{temporary}\n{first}\n{second}\n{release} }}"
        )

    def case(self, index: int) -> Case:
        offset = "column * stride + row" if self.by_columns["A"] else "row * stride + column"
        check = self.rng.choice(CHECKS)
        parts = [
            f"namespace case{index} {{\ntypedef {self.element} T;\ntypedef {self.index} I;",
            "T trace[24];",
            MATRIX.format(check=check, offset=offset),
            DOT * (self.sum == "dot"),
            self.function(),
            self.callers(),
            "}",
        ]
        must_stay = self.flaw in ("break", "volatile", "call")
        return Case("\n".join(parts), int(not self.flaw), self.flaw in NEAR_MISSES, must_stay)


def generate(rng: Random, count: int) -> Batch:
    strict = rng.random() < 0.25
    flags = [rng.choice(["-O2", "-O3"]), "-Wno-c++11-narrowing", "-fverify-intermediate-code"]
    flags += [] if strict else ["-ffast-math"]
    flags += [flag for flag in ("-march=native", "-g") if rng.random() < 0.5]
    flags += [flag for flag in ("-fno-strict-aliasing", "-fwrapv") if rng.random() < 0.15]
    styles = [Style(rng, strict) for _ in range(count)]
    runs = []
    for index, style in enumerate(styles):
        least = int(style.spelling == "do" or style.sum == "peeled")
        shape = ", ".join(map(str, [*style.fixed.values(), least]))
        for caller in ("alone", "chain"):
            runs.append(f"drive({index}, case{index}::{caller}, {{{shape}}}, {int(not strict)});")
    tail = "int main() {\n" + "\n".join(runs) + "\n}\n"
    cases = [style.case(index) for index, style in enumerate(styles)]
    return Batch("clang++", ".cpp", flags, HEAD, cases, tail)
