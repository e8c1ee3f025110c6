"""Functions with chains of gemm, gemv and declared calls, and whatever may stand between them."""

from __future__ import annotations

import random
from dataclasses import dataclass, replace
from typing import Callable

VALUES, SLOTS, SLOT = 96, 16, 1400  # As in fuzz_driver.h.
LARGEST = 32
RUNS = 10
PARTS = {"s": ("float", 1), "d": ("double", 1), "c": ("float", 2), "z": ("double", 2)}
C_STORAGE = ["stack", "vla", "static", "malloc", "calloc", "aligned_alloc", "posix_memalign"]
CXX_STORAGE = ["stack", "new", "new()", "vector", "vector"]


@dataclass(frozen=True)
class Matrix:
    """Rows x columns in memory. Element (i, j) lies at i * stride + j if by_rows."""

    pointer: str
    rows: str
    columns: str
    stride: str
    by_rows: bool
    conjugated: bool = False

    def turned(self, conjugate: bool = False) -> Matrix:
        return Matrix(
            self.pointer, self.columns, self.rows, self.stride, not self.by_rows, conjugate
        )

    def room(self) -> str:
        """Return a number of elements that holds the matrix and at least one more."""
        lines = self.rows if self.by_rows else self.columns
        return f"(abs({lines}) + 1) * (abs({self.stride}) + 1)"


class Case:
    """One function with a chain or two, and the values of its run-time parameters."""

    def __init__(self, seed: int, is_cxx: bool) -> None:
        self.random = rng = random.Random(seed)
        self.name, self.is_cxx = f"case{seed}", is_cxx
        self.library = rng.choice(["cblas"] * 4 + ["fortran"] * 3 + ["own_gemm"] * 2 + ["own_add"])
        self.is_own = self.library.startswith("own")
        self.is_plain = self.library == "own_add"
        self.prefix = "d" if self.is_own else rng.choice("sdcz")
        self.part, self.parts = PARTS[self.prefix]
        self.constant_share = rng.choice([0, 0, 0.4, 1])
        self.reloads = self.chance(0.3)
        self.allocates_first = self.chance(0.4)
        self.loops = self.chance(0.2)
        self.scratch = rng.choice(["", "", "", "pair", "slices"])
        self.must_be_valid = self.remembers = False
        self.parameters: list[Callable[[bool], int]] = []
        self.outside: list[str] = []
        self.top: list[str] = []
        self.body: list[str] = []
        self.frees: list[str] = []
        self.buffers: list[str] = []
        self.inputs: list[str] = []
        self.names = self.slots = self.temporaries = 0
        self.sizes: list[str] = []
        for _ in range(2 if self.chance(0.2) else 1):
            self.add_chain()

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def fresh(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def parameter(self, usual: list[int], odd: list[int], constant_share: float) -> str:
        """Return an int that is usually from one list, and in odd runs at times from the other."""
        if self.chance(constant_share) or len(self.parameters) == VALUES:
            return str(self.random.choice(usual))
        index = len(self.parameters)
        self.parameters.append(
            lambda is_odd: self.random.choice(odd if is_odd and self.chance(0.1) else usual)
        )
        if self.reloads:
            return f"p[{index}]"
        self.top.append(f"const int v{index} = p[{index}];")
        return f"v{index}"

    def size(self) -> str:
        if self.sizes and self.chance(0.2):
            return self.random.choice(self.sizes)
        usual = [1, 2, 3, 5, 9, 17, 24, 29, LARGEST]
        self.sizes.append(self.parameter(usual, [0, 0, -1], self.constant_share))
        return self.sizes[-1]

    def shaped(self, pointer: str, rows: str, columns: str, by_rows: bool) -> Matrix:
        stride = columns if by_rows else rows
        if not self.is_plain and self.chance(0.3):
            stride = f"{stride} + {self.parameter([0, 1, 4], [-1], 0.6)}"
        return Matrix(pointer, rows, columns, stride, by_rows)

    def vector(self, pointer: str, length: str) -> Matrix:
        step = self.parameter([1, 1, 1, 3, -1, -2], [0], 0.7)
        return Matrix(pointer, length, "1", step, by_rows=True)

    def arena_pointer(self) -> str:
        """Return a slot of the caller's memory, which in odd runs may be part of another."""
        own = self.slots % (SLOTS - 1) * SLOT
        self.slots += 1
        others = [slot * SLOT + shift for slot in range(self.slots % SLOTS) for shift in (0, 0, 7)]
        others = [start for start in others if start < (SLOTS - 1) * SLOT] or [0]
        return f"arena + {self.parts} * {self.parameter([own], others, 0.2)}"

    def leave(self, status: str) -> str:
        return f"{{ {' '.join(self.frees)} return {status}; }}"

    def allocate(self, elements: str, lines: list[str], zeros: bool, is_read: bool = False) -> str:
        """Declare a buffer, which holds zeros if asked."""
        name, part = self.fresh("t"), self.part
        count = f"(size_t)({elements}) * {self.parts}"
        size = f"{count} * sizeof({part})"
        storage = self.random.choice(CXX_STORAGE if self.is_cxx else C_STORAGE)
        failure = self.leave("NO_MEMORY")
        fixed = f"{part} {name}[{2 * SLOT * self.parts}];"
        pointer, check = f"{part} *{name}", f"if (!{name}) {failure}"
        lines.append({
            "stack": fixed,
            "static": f"static {fixed}",
            "vla": f"{part} {name}[{count}];",
            "malloc": f"{pointer} = malloc({size}); {check}",
            "calloc": f"{pointer} = calloc({count}, sizeof({part})); {check}",
            "aligned_alloc": f"{pointer} = aligned_alloc(64, ({size} + 63) / 64 * 64); {check}",
            "posix_memalign": f"{pointer}; if (posix_memalign((void **)&{name}, 64, {size})) "
                              f"{failure}",
            "new": f"std::unique_ptr<{part}[]> o{name}(new {part}[{count}]); "
                   f"{pointer} = o{name}.get();",
            "new()": f"auto o{name} = std::make_unique<{part}[]>({count}); "
                     f"{pointer} = o{name}.get();",
            "vector": f"std::vector<{part}> o{name}({count}); {pointer} = o{name}.data();",
        }[storage])
        if "alloc" in storage or storage == "posix_memalign":
            self.frees.append(f"free({name});")
        self.remembers |= storage == "static"
        is_read = is_read or self.chance(0.7)
        is_zero = storage in ("calloc", "new()", "vector")
        if zeros and not is_zero and self.chance(0.3):
            lines.append(f"for (size_t i = 0; i < {count}; i++) {name}[i] = 0;")
        elif (zeros and not is_zero) or (storage in ("stack", "vla") and is_read):
            lines.append(f"memset({name}, 0, {size});")
        elif storage in ("stack", "vla"):
            self.must_be_valid = True
        return name

    def each_element(self, shape: Matrix, pointer: str) -> str:
        """Return loops and an element that cover a dense matrix, or in odd runs less."""
        lines, run = (shape.rows, shape.columns)[:: 1 if shape.by_rows else -1]
        step = f"(long)({run})" if self.chance(0.7) else f"labs({shape.stride})"
        outer = f"for (long i = 0; i < {lines} - {self.parameter([0], [1], 0.7)}; i++)"
        inner = f"for (long j = 0; j < {run} * {self.parts}; j++)"
        fits = f"abs({shape.stride}) >= {run}"
        loops = self.random.choice([f"{outer} {inner}", f"{inner} {outer}"])
        return f"if ({fits}) {loops} ({pointer})[i * {step} * {self.parts} + j]"

    def temporary(self, shape: Matrix, adds: bool, avoid: list[str]) -> str:
        """Return room for a product, in a buffer of its own or in shared scratch."""
        zeros, elements = adds and self.chance(0.9), shape.room()
        if not self.scratch and not self.loops:
            lines = self.top if self.allocates_first else self.body
            return self.allocate(elements, lines, zeros, is_read=adds)
        free = [buffer for buffer in self.buffers if buffer not in avoid]
        if not free and self.scratch == "slices":
            block = self.allocate(str(2 * SLOT), self.outside, zeros=True)
            free = [block, f"({block} + {SLOT * self.parts})"]
            self.buffers += free
        elif not free or not self.scratch:
            free = [self.allocate(str(SLOT), self.outside, zeros=True)]
            self.buffers += free
        if zeros and self.chance(0.8):
            clear = f"memset({free[0]}, 0, sizeof({self.part}) * {self.parts} * ({elements}));"
            if self.chance(0.3):
                clear = f"{self.each_element(shape, free[0])} = 0;"
            self.body.append(f"if (p[{VALUES - 1}]) {clear}" if self.chance(0.2) else clear)
        return free[0]

    def factor(self, usual: list[int], odd: list[int]) -> str:
        """Return alpha or beta as the library takes it."""
        real = self.parameter(usual, odd, 0.75)
        if self.parts == 1 and self.library != "fortran":
            return real
        name = self.fresh("f")
        imaginary = self.random.choice([0, 0, 1]) if real != "0" and 0 not in usual else 0
        self.body.append(f"{self.part} {name}[2] = {{({self.part}){real}, {imaginary}}};")
        return name

    def call(self, left: Matrix, right: Matrix, result: Matrix, beta: str, gemv: bool) -> None:
        alpha = "1" if self.is_plain else self.factor([1, 1, 1, -1, 2], [0])
        by_rows = left.by_rows != left.conjugated if gemv else result.by_rows
        if gemv and self.library == "fortran":
            by_rows = False
        elif gemv and not left.conjugated:
            by_rows = self.chance(0.5)
        letters = ["C" if x.conjugated else "NT"[x.by_rows != by_rows] for x in (left, right)]
        # The reference CBLAS may never return from such a call if it is invalid.
        self.must_be_valid |= gemv and by_rows and left.conjugated
        inner = left.columns
        sizes = [result.rows, result.columns, inner]
        if gemv:
            letters, sizes = letters[:1], [result.rows, inner][:: 1 if letters[0] == "N" else -1]
        strides = [x.stride for x in (left, right, result)]
        routine = self.prefix + ("gemv" if gemv else "gemm")
        if self.library == "cblas":
            words = {"N": "CblasNoTrans", "T": "CblasTrans", "C": "CblasConjTrans"}
            routine = f"cblas_{routine}"
            options = ["CblasRowMajor" if by_rows else "CblasColMajor", *map(words.get, letters)]
        elif self.library == "fortran":
            routine += "_"
            options = [f'"{self.random.choice([x, x.lower()])}"' for x in letters]
            sizes, strides = ([self.address(x) for x in group] for group in (sizes, strides))
        else:
            routine, options = self.library, [f"'{x}'" for x in letters]
        arguments = [*options, *sizes, alpha, left.pointer, strides[0], right.pointer, strides[1],
                     beta, result.pointer, strides[2]]
        if self.is_plain:
            arguments = [result.pointer, left.pointer, right.pointer, sizes[0], inner, sizes[1]]
        self.body.append(f"{routine}({', '.join(map(str, arguments))});")

    def address(self, number: str) -> str:
        if number.isidentifier() or (number.startswith("p[") and number.count("]") == 1
                                     and number.endswith("]")):
            return f"&{number}"
        name = self.fresh("n")
        self.body.append(f"int {name} = {number};")
        return f"&{name}"

    def interfere(self, product: str) -> None:
        """Now and then do something between two steps that may forbid the reordering."""
        if not self.chance(0.2):
            return
        target = self.random.choice([*self.inputs, self.arena_pointer()])
        small = self.random.choice([target, target, product])
        flag = self.parameter([0], [1], 0)
        # Buffers of later steps may be allocated before this one.
        is_hoisted = self.allocates_first or self.loops or self.scratch
        leave = "LEAVE_EARLY" if is_hoisted else self.leave("LEFT_EARLY")
        self.body.append(self.random.choice([
            f"({small})[0] = 2;",
            f"if ({flag}) ({small})[0] = 2;",
            f"memset({small}, 0, sizeof({self.part}));",
            f"for (int i = 0; i < {self.sizes[0]}; i++) ({target})[i * 2] = 1;",
            f"cblas_{'sd'[self.part == 'double']}scal({self.sizes[0]}, -1, {target}, 2);",
            f"disturb({small}, sizeof({self.part}));",
            f"arena[{SLOTS * SLOT - 1}] = {product}[0];",
            f"if ({flag}) {leave}",
            f"if ({flag}) arena[{SLOTS * SLOT - 1}] = {product}[0];",
            "fflush(stdout);",
        ]))

    def hand_over(self, product: Matrix, live: list[str]) -> Matrix:
        """Now and then scale, add to or copy a product, or keep a number beside it."""
        pointer, room = product.pointer, f"{product.room()} * {self.parts}"
        factor = self.parameter([-1], [0], 0.5)
        if self.chance(0.12):
            self.body.append(f'{{ _Pragma("clang fp reassociate(on)") '
                             f"{self.each_element(product, pointer)} *= {factor}; }}")
        if self.chance(0.12):
            step = f"(abs({product.stride}) + {self.parameter([1], [0], 0.5)}) * {self.parts}"
            self.body.append(f'{{ _Pragma("clang fp reassociate(on)") for (int i = 0; '
                             f"i < {product.rows} && i < {product.columns}; i++) "
                             f"({pointer})[i * {step}] += 2; }}")
        if self.chance(0.08):
            count = f"{product.rows} * {product.columns} - {self.parameter([0], [1], 0.7)}"
            self.body.append(f"if ({count} < {room}) cblas_{'sd'[self.part == 'double']}scal("
                             f"{count}, {factor}, {pointer}, 1);")
        if self.chance(0.1):
            terms = [self.arena_pointer(), pointer]
            if self.chance(0.4):
                terms = [pointer, self.temporary(product, True, [*live, pointer])]
            self.body.append(f"cblas_{'sd'[self.part == 'double']}axpy({room}, {factor}, "
                             f"{terms[0]}, 1, {terms[1]}, 1);")
            product = replace(product, pointer=(pointer := terms[1]))
        if self.chance(0.08):
            last = f"({pointer})[{room} - 1]"
            self.body.append(f"{last} = arena[0]; arena[{SLOTS * SLOT - 3}] = {last};")
        if self.chance(0.12):
            copy = self.temporary(product, False, [*live, pointer])
            size = f"{room} * {self.parameter([1], [0], 0.7)} * sizeof({self.part})"
            self.body.append(f"memcpy({copy}, {pointer}, {size});")
            return replace(product, pointer=copy)
        return product

    def transform(self, product: Matrix, is_vector: bool, live: list[str]) -> Matrix:
        """Pass a product through other routines; see routines.py."""
        return product

    def put_addend(self, target: Matrix) -> None:
        """Fill a temporary with a copy of an input or with the identity, for a step to add to."""
        size = f"{target.room()} * {self.parts} * sizeof({self.part})"
        if self.chance(0.5):
            self.inputs.append(source := self.arena_pointer())
            self.body.append(f"memcpy({target.pointer}, {source}, {size});")
            self.interfere(target.pointer)
            return
        step = f"(abs({target.stride}) + 1) * {self.parts}"
        self.body += [
            f"memset({target.pointer}, 0, {size});",
            f"for (int i = 0; i < {target.rows} && i < {target.columns}; i++) "
            f"({target.pointer})[i * {step}] = {self.parameter([1], [2], 0.5)};",
        ]

    def add_special_chain(self) -> None:
        """Add a product that is copied over its input, or read in the next slice's turn."""
        side, inner, thin = self.size(), self.size(), self.size()
        slot, by_rows = SLOT * self.parts, self.library != "fortran"
        lines = self.top if self.allocates_first else self.body
        lines = self.outside if self.loops or self.scratch else lines
        block = self.allocate(str(2 * SLOT), lines, zeros=True)

        def dense(pointer: str, rows: str, columns: str) -> Matrix:
            return Matrix(pointer, rows, columns, columns if by_rows else rows, by_rows)

        def multiply(left: Matrix, right: Matrix, pointer: str) -> Matrix:
            result = dense(pointer, left.rows, right.columns)
            self.call(left, right, result, self.factor([0], [0]), gemv=False)
            return result

        left, right = (dense(self.arena_pointer(), *x) for x in ((side, inner), (inner, side)))
        last = dense(self.arena_pointer(), side, thin)
        if self.chance(0.5):
            size = f"{slot} * sizeof({self.part})"
            state = self.allocate(str(SLOT), lines, zeros=True)
            self.body.append(f"memcpy({state}, {left.pointer}, {size});")
            product = multiply(replace(left, pointer=state), right, block)
            self.body.append(f"memcpy({state}, {block}, {size});")
            multiply(replace(product, pointer=state), last, self.arena_pointer())
            return
        side = self.parameter([9, 17, 24], [1], self.constant_share)
        left, right = dense(left.pointer, side, inner), dense(right.pointer, inner, side)
        self.body.append(f"for ({self.part} *old = {block}, *end = old + 3 * {side} * {side} * "
                         f"{self.parts}, *now; old != end; old = now) {{")
        self.body.append(f"now = old + {side} * {side} * {self.parts};")
        last = dense(last.pointer, side, thin)
        multiply(multiply(left, right, "now"), last, self.arena_pointer())
        self.body.append(f"arena[{SLOTS * SLOT - 2}] += old[0]; }}")

    def call_with_copy(self, left: Matrix, call: Callable[[Matrix], None]) -> None:
        """Pass a copy of an input that lasts only as long as the call."""
        name, count, part = self.fresh("c"), SLOT * self.parts, self.part
        size = f"{count} * sizeof({part})"
        start, end = f"{part} *{name} = ({part} *)duplicate({left.pointer}, {size});", ""
        if self.chance(0.3):
            start = f"{part} {name}[{count}]; memcpy({name}, {left.pointer}, {size});"
        elif self.is_cxx:
            start += f" std::unique_ptr<void, Free> o{name}({name});"
        else:
            end = f"free({name});"
        self.body.append(f"{{ {start}")
        call(replace(left, pointer=name))
        self.body.append(f"{end} }}")

    def operand(self, factors: int, rows: str, columns: str, by_rows: bool, is_vector: bool,
                live: list[str]) -> Matrix:
        """Return an input or a product that a call with this layout can read."""
        turn = not self.is_plain and not is_vector and self.chance(0.35)
        if turn:
            rows, columns = columns, rows
        if factors > 1:
            stored = self.product(factors, rows, columns, by_rows, is_vector, live)
            stored = self.hand_over(self.transform(stored, is_vector, live), live)
            live.append(stored.pointer)
            self.interfere(stored.pointer)
            if self.chance(0.1) and not self.is_plain:
                shorter = f"{stored.stride} - {self.parameter([0], [1], 0)}"
                stored = Matrix(stored.pointer, rows, columns, shorter, stored.by_rows)
        else:
            self.inputs.append(pointer := self.arena_pointer())
            stored = (self.vector(pointer, rows) if is_vector
                      else self.shaped(pointer, rows, columns, by_rows))
        return stored.turned(self.parts == 2 and self.chance(0.5)) if turn else stored

    def product(self, factors: int, rows: str, columns: str, by_rows: bool, is_vector: bool,
                live: list[str], is_last: bool = False) -> Matrix:
        inner, split = self.size(), self.random.randint(1, factors - 1)
        live = list(live)
        left = self.operand(split, rows, inner, by_rows, False, live)
        right = self.operand(factors - split, inner, columns, by_rows, is_vector, live)
        result = self.vector("", rows) if is_vector else self.shaped("", rows, columns, by_rows)
        adds = self.is_plain or self.chance(0.2)
        if is_last:
            pointer = self.arena_pointer()
        else:
            pointer = self.temporary(result, adds, live)
        if adds and not is_last and self.chance(0.6):
            self.put_addend(replace(result, pointer=pointer))
        beta = self.factor([1], [0, 2]) if adds else self.factor([0], [1])
        result = Matrix(pointer, rows, columns, result.stride, result.by_rows)
        is_checked = self.chance(0.15)
        if is_checked:
            self.body.append(f"if ({self.parameter([1], [0], 0)}) {{")
        if split == 1 and self.chance(0.2):
            self.call_with_copy(left, lambda copy: self.call(copy, right, result, beta, is_vector))
        else:
            self.call(left, right, result, beta, is_vector)
        self.body.append("}" * is_checked)
        return result

    def add_chain(self) -> None:
        if self.chance(0.1):
            self.add_special_chain()
            return
        is_vector = not self.is_own and self.chance(0.35)
        by_rows = self.is_own or (self.library == "cblas" and self.chance(0.5))
        factors = self.random.choice([3, 3, 3, 3, 4, 4, 4, 5, 6, 7])
        columns = "1" if is_vector else self.size()
        self.product(factors, self.size(), columns, by_rows, is_vector, [], is_last=True)
        if self.buffers and self.chance(0.1):
            self.body.append(f"arena[{SLOTS * SLOT - 2}] = {self.buffers[0]}[0];")

    def runs(self) -> list[str]:
        """Return initialisers of runs. Each odd one repeats the one before with a fault."""
        rows = []
        for number in range(RUNS // 2):
            values = []
            for iteration in range(2):
                is_odd = number > 1 and not self.must_be_valid
                row = [make(is_odd) for make in self.parameters]
                values.append(row + [0] * (VALUES - 1 - len(row)) + [1 - iteration])
            table = str(values).replace("[", "{").replace("]", "}")
            nans = int(number == 4)
            throws = self.is_cxx and self.is_own and self.chance(0.5)
            # A run that fails in one build only would leave a static buffer different.
            refused = 0 if self.remembers else self.random.choice([1, 1000, 4097, 8000])
            fault = f"0, {self.random.randint(1, 3)}" if throws else f"{refused}, 0"
            rows += [f"{{{table}, {nans}, 0, 0}}", f"{{{table}, {nans}, {fault}}}"]
        return rows

    def source(self) -> str:
        varies = self.loops and self.chance(0.5)
        start = f"for (int it = 0; it < 2 + values[1][{VALUES - 1}]; it++)" if self.loops else ""
        return "\n".join([
            f"static int {self.name}(const int (*values)[VALUES], void *memory) {{",
            f"{self.part} *arena = ({self.part} *)memory;",
            *self.outside,
            f"{start} {{ const int *p = values[{'it' if varies else 0}];",
            *self.top,
            *(line.replace("LEAVE_EARLY", self.leave("LEFT_EARLY")) for line in self.body),
            "" if self.loops else self.leave("DONE"),
            "}",
            self.leave("DONE") if self.loops else "",
            "}",
            f"static const struct Run {self.name}_runs[] = {{{', '.join(self.runs())}}};",
        ])

    def entry(self) -> str:
        return f"{{{self.name}, sizeof({self.part}), {self.parts}, {self.name}_runs, {RUNS}}}"
