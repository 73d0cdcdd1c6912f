"""The factors of a matrix, and the tangent of a solve with them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from odyssey.immutable import immutable
from odyssey.rules.linalg import algebra
from odyssey.rules.linalg.algebra import add_product, clear, copy, swap
from odyssey.rules.linalg.matrices import Matrix
from odyssey.rules.linalg.recording import assign, do, let, when
from odyssey.rules.linalg.scalars import Operand, Scalar, least, scalar


class Factor(Protocol):
    def op(self, trans: str) -> Factor: ...

    def multiply(self, x: Matrix) -> None: ...

    def solve(self, x: Matrix, solution: Matrix | None = None) -> None:
        """With the `solution` of F X = B, this is the tangent: F dX = dB - dF X."""


def transposed(factors: Sequence[Factor], trans: str) -> list[Factor]:
    return [*factors] if trans == "N" else [factor.op(trans) for factor in reversed(factors)]


def solve_tangent(factors: Sequence[Factor], x: Matrix) -> None:
    """Takes dB to dX, where the product of the factors times X is B."""
    solutions = [x]
    for factor in reversed(factors[1:]):
        factor.multiply(partial := copy(solutions[0]))
        solutions.insert(0, partial)
    for factor, solution in zip(factors, solutions, strict=True):
        factor.solve(x.d, solution)


@immutable()
class Triangular:
    matrix: Matrix

    def op(self, trans: str) -> Factor:
        return Triangular(self.matrix.op(trans))

    def multiply(self, x: Matrix) -> None:
        algebra.multiply(self.matrix, x)

    def solve(self, x: Matrix, solution: Matrix | None = None) -> None:
        if solution:
            add_product(x, self.matrix.d, solution, -1)
        algebra.solve(self.matrix, x)


@immutable()
class Invertible:
    """A narrow band whose inverse is one too."""

    matrix: Matrix
    inverse: Matrix

    def op(self, trans: str) -> Factor:
        return Invertible(self.matrix.op(trans), self.inverse.op(trans))

    def multiply(self, x: Matrix) -> None:
        algebra.multiply(self.matrix, x)

    def solve(self, x: Matrix, solution: Matrix | None = None) -> None:
        if solution:
            add_product(x, self.matrix.d, solution, -1)
        algebra.multiply(self.inverse, x)


@immutable()
class Interchanges:
    """Solving swaps each row from `first` to `last` with the one that `pivots` gives for it."""

    pivots: Matrix
    first: Operand
    last: Operand
    step: int = 1

    def op(self, trans: str) -> Factor:
        return Interchanges(self.pivots, self.last, self.first, -self.step)

    def multiply(self, x: Matrix) -> None:
        self.op("T").solve(x)

    def solve(self, x: Matrix, solution: Matrix | None = None) -> None:
        plain = replace(x, is_conjugated=False)
        for j in do(1, x.columns):
            for i in do(self.first, self.last, self.step):
                with when(self.pivots[i].ne(i)):
                    swap(plain[i, j], plain[self.pivots[i], j])


@immutable()
class Eliminations:
    """L of a banded LU, in which each column's interchange comes just before its multipliers."""

    band: Matrix
    pivots: Matrix
    is_transposed: bool = False

    def op(self, trans: str) -> Factor:
        return Eliminations(self.band.conj if trans == "C" else self.band, self.pivots, True)

    def _rows(self, j: Scalar) -> Iterator[Scalar]:
        assert self.band.below is not None
        return do(j + 1, least(self.band.rows, j + self.band.below))

    def _columns(self, is_forward: bool, keeps_order: bool = False) -> Iterator[Scalar]:
        last = self.band.rows - 1
        return do(1, last, 1, keeps_order) if is_forward else do(last, 1, -1, keeps_order)

    def _eliminate(self, x: Matrix, j: Scalar, k: Scalar, sign: int) -> None:
        for i in self._rows(j):
            target, source = (j, i) if self.is_transposed else (i, j)
            x[target, k] += sign * self.band[i, j] * x[source, k]

    def multiply(self, x: Matrix) -> None:
        for k in do(1, x.columns):
            for j in self._columns(self.is_transposed):
                if self.is_transposed:
                    swap(x[j, k], x[self.pivots[j], k])
                self._eliminate(x, j, k, 1)
                if not self.is_transposed:
                    swap(x[j, k], x[self.pivots[j], k])

    def solve(self, x: Matrix, solution: Matrix | None = None) -> None:
        changes = self._changes(solution) if solution and self.is_transposed else None
        for k in do(1, x.columns):
            for j in self._columns(not self.is_transposed):
                if not self.is_transposed:
                    swap(x[j, k], x[self.pivots[j], k])
                self._eliminate(x, j, k, -1)
                if changes:
                    x[j, k] -= changes[j, k]
                elif solution:
                    for i in self._rows(j):
                        x[i, k] -= self.band.d[i, j] * solution[j, k]
                if self.is_transposed:
                    swap(x[j, k], x[self.pivots[j], k])

    def _changes(self, solution: Matrix) -> Matrix:
        """Each column of dL times the vector that it met, which undoing the solve brings back."""
        x = copy(solution)
        for k in do(1, x.columns):
            for j in self._columns(True, keeps_order=True):
                swap(x[j, k], x[self.pivots[j], k])
                for i in self._rows(j):
                    x.d[j, k] += self.band.d[i, j] * x[i, k]
                self._eliminate(x, j, k, 1)
        return x.d


class BunchKaufman:
    """P L D L' P', with L a triangle and D a band, from the packed form that xSYTRF leaves.

    There a 2 by 2 block of D takes an element of L, and an interchange spares earlier columns.
    """

    def __init__(self, a: Matrix, pivots: Matrix) -> None:
        n, self.stored, self.uplo = a.rows, a.stored, a.uplo
        self.flip = "C" if a != a.T else "T"
        self.first, self.last = (scalar(1), n) if self.uplo == "L" else (n, scalar(1))
        self.step = 1 if self.uplo == "L" else -1
        self.second = algebra.zeros(n, 1, pivots.type)  # 1 in the second column of a block
        self.swaps = Interchanges(
            algebra.zeros(n, 1, pivots.type), self.first, self.last, self.step
        )
        is_open = let(0)
        for k in do(self.first, self.last, self.step):
            self.second[k], self.swaps.pivots[k] = is_open, abs(pivots[k])
            assign(is_open, 0)
            with when((pivots[k] < 0) & self.second[k].eq(0)):
                self.swaps.pivots[k] = k
                assign(is_open, 1)
        self.full, self.middle, self.inverse = copy(self.stored), self._band(a), self._band(a)
        self._swap_earlier_columns(self.full, is_undone=False)
        self.split(self.full, self.middle)
        self._invert(pivots)
        self.triangle = self.full.triangle(self.uplo, "U")

    def _band(self, a: Matrix) -> Matrix:
        store = algebra.zeros(2, a.rows, a.type).store
        band = Matrix(store, a.rows, a.rows, packing=lambda i, j: ((i - j) * self.step + 1, j))
        return band.diagonals(1, 1).mirrored(self.uplo, self.flip == "C")

    def _blocks(self) -> Iterator[tuple[Scalar, Scalar]]:
        """The second and the first index of each 2 by 2 block."""
        for k in do(self.first, self.last, self.step):
            with when(self.second[k].eq(1)):
                yield k, k - self.step

    def _swap_earlier_columns(self, w: Matrix, is_undone: bool) -> None:
        first, last = self.first, self.last
        for k in do(last, first, -self.step) if is_undone else do(first, last, self.step):
            with when(self.swaps.pivots[k].ne(k)):
                for j in do(first, k - self.step * (1 + self.second[k]), self.step):
                    swap(w[k, j], w[self.swaps.pivots[k], j])

    def split(self, w: Matrix, middle: Matrix) -> None:
        """Moves the diagonal blocks of a triangle into a band."""
        for k in do(1, w.rows):
            middle[k, k] = w[k, k].re if self.flip == "C" else w[k, k]
            w[k, k] = 0
        for i, j in self._blocks():
            middle[i, j] = w[i, j]
            w[i, j] = 0

    def _invert(self, pivots: Matrix) -> None:
        d, inverse = self.middle, self.inverse
        for k in do(1, d.rows):
            with when(pivots[k] > 0):
                inverse[k, k] = 1 / d[k, k]
        for i, j in self._blocks():
            mirror = d[i, j].conj if self.flip == "C" else d[i, j]
            size = let(d[i, i] / d[i, j] * d[j, j] - mirror)  # the determinant over D(I,J)
            inverse[i, i], inverse[j, j] = d[j, j] / d[i, j] / size, d[i, i] / d[i, j] / size
            inverse[i, j] = -1 / size

    def factors(self) -> list[Factor]:
        left: list[Factor] = [self.swaps, Triangular(self.triangle)]
        return [*left, Invertible(self.middle, self.inverse), *transposed(left, self.flip)]

    def unpack_tangent(self) -> None:
        algebra.add(self.full.d, self.stored.d)
        self._swap_earlier_columns(self.full.d, is_undone=False)
        self.split(self.full.d, self.middle.d)

    def pack_tangent(self, triangle: Matrix) -> None:
        """From those of L and of D."""
        algebra.add(triangle, self.middle.d.stored)
        self._swap_earlier_columns(triangle, is_undone=True)
        clear(self.stored.d)
        algebra.add(self.stored.d, triangle)
