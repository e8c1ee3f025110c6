"""Chains that also pass through ger, syrk, symm, symv, trmm, trmv, dot, axpy, scal and copy."""

from __future__ import annotations

from dataclasses import replace

from calls.chains import SLOT, SLOTS, Case, Matrix

OPTIONS = {
    "side": {"L": "CblasLeft", "R": "CblasRight"},
    "uplo": {"U": "CblasUpper", "L": "CblasLower"},
    "trans": {"N": "CblasNoTrans", "T": "CblasTrans", "C": "CblasConjTrans"},
    "diag": {"N": "CblasNonUnit", "U": "CblasUnit"},
}
# Each makes the numbers larger, and those of a float must stay exact.
MAX_ROUTINES = 2


class RoutineCase(Case):
    def __init__(self, seed: int, is_cxx: bool) -> None:
        self.routines = 0
        super().__init__(seed, is_cxx)

    def option(self, kind: str, letters: str = "") -> str:
        letter = letters or self.random.choice(list(OPTIONS[kind]))
        # The reference CBLAS may never return from an invalid call that conjugates.
        self.must_be_valid |= letter == "C"
        return f'"{letter}"' if self.library == "fortran" else OPTIONS[kind][letter]

    def ints(self, *numbers: str) -> list[str]:
        return [self.address(x) if self.library == "fortran" else x for x in numbers]

    def data(self, matrix: Matrix) -> list[str]:
        return [matrix.pointer, *self.ints(matrix.stride)]

    def alpha(self) -> str:
        return self.factor([1, 1, -1, 2], [0])

    def spell(self, stem: str, by_rows: bool | None, *arguments: str) -> str:
        if self.library == "fortran":
            return f"{self.prefix}{stem}_({', '.join(arguments)})"
        layout = [] if by_rows is None else ["CblasRowMajor" if by_rows else "CblasColMajor"]
        return f"cblas_{self.prefix}{stem}({', '.join([*layout, *arguments])})"

    def blas(self, stem: str, by_rows: bool | None, *arguments: str) -> None:
        self.body.append(self.spell(stem, by_rows, *arguments) + ";")

    def input(self, rows: str, columns: str, by_rows: bool) -> list[str]:
        return self.data(self.shaped(self.arena_pointer(), rows, columns, by_rows))

    def input_vector(self, length: str) -> list[str]:
        return self.data(self.vector(self.arena_pointer(), length))

    def successor(self, product: Matrix, live: list[str]) -> Matrix:
        return replace(product, pointer=self.temporary(product, True, [*live, product.pointer]))

    def on_matrix(self, product: Matrix, live: list[str]) -> Matrix:
        rows, columns, by_rows = product.rows, product.columns, product.by_rows
        stems = ["symm", "trmm"] + ["ger"] * (self.parts == 1) + ["syrk"] * 3 * (rows == columns)
        stem, side = self.random.choice(stems), self.random.choice("LR")
        order = rows if side == "L" else columns
        options = [self.option("side", side), self.option("uplo")]
        if stem == "ger":
            self.blas(stem, by_rows, *self.ints(rows, columns), self.alpha(),
                      *self.input_vector(rows), *self.input_vector(columns), *self.data(product))
        elif stem == "syrk":
            inner, trans = self.size(), self.random.choice("NT")
            self.blas(stem, by_rows, options[1], self.option("trans", trans),
                      *self.ints(rows, inner), self.alpha(),
                      *self.input(rows, inner, by_rows == (trans == "N")),
                      self.factor([0, 1, 2], [0]), *self.data(product))
        elif stem == "trmm":
            self.blas(stem, by_rows, *options, self.option("trans"), self.option("diag"),
                      *self.ints(rows, columns), self.alpha(),
                      *self.input(order, order, by_rows), *self.data(product))
        else:
            operand, product = product, self.successor(product, live)
            self.blas(stem, by_rows, *options, *self.ints(rows, columns), self.alpha(),
                      *self.input(order, order, by_rows), *self.data(operand),
                      self.factor([0], [1]), *self.data(product))
        return product

    def on_vector(self, product: Matrix, live: list[str]) -> Matrix:
        length, by_rows = product.rows, self.library != "fortran" and self.chance(0.5)
        stem = self.random.choice(
            ["trmv", "axpy", "scal", "copy"] + ["symv", "dot"] * (self.parts == 1))
        size, operand = self.ints(length), self.data(product)
        if stem in ("symv", "copy"):
            product = self.successor(self.vector(product.pointer, length), live)
        if stem == "trmv":
            self.blas(stem, by_rows, *map(self.option, ("uplo", "trans", "diag")), *size,
                      *self.input(length, length, by_rows), *operand)
        elif stem == "symv":
            self.blas(stem, by_rows, self.option("uplo"), *size, self.alpha(),
                      *self.input(length, length, by_rows), *operand, self.factor([0], [1]),
                      *self.data(product))
        elif stem == "dot":
            dot = self.spell(stem, None, *size, *operand, *self.input_vector(length))
            self.body.append(f"arena[{SLOTS * SLOT - 4}] += {dot};")
        elif stem == "axpy":
            self.blas(stem, None, *size, self.alpha(), *self.input_vector(length), *operand)
        elif stem == "scal":
            self.blas(stem, None, *size, self.alpha(), *operand)
        else:
            self.blas(stem, None, *size, *operand, *self.data(product))
        return product

    def transform(self, product: Matrix, is_vector: bool, live: list[str]) -> Matrix:
        while self.routines < MAX_ROUTINES and self.chance(0.7):
            self.routines += 1
            product = (self.on_vector if is_vector else self.on_matrix)(product, live)
        return product
