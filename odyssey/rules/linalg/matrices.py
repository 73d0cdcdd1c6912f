"""Matrices as views of arrays: blocks, transposes, triangles, bands and packed storage."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import Enum, auto

from odyssey.immutable import immutable
from odyssey.ir import Base, Range, Ref, Symbol, Type
from odyssey.ir.build import ONE, ZERO, extent
from odyssey.rules.linalg.recording import assign, do
from odyssey.rules.linalg.scalars import Operand, Scalar, greatest, least, scalar

Index = tuple[Scalar, Scalar]


@immutable()
class Store:
    """A rectangle at the start of a variable of rank 0, 1 or 2. A vector is one column."""

    symbol: Symbol
    height: Scalar
    width: Scalar
    increment: Scalar | None = None  # of a vector, unless it is 1
    tangent: Store | None = None
    on_entry: Store | None = None  # of an argument that the routine overwrites

    def element(self, i: Scalar, j: Scalar) -> Ref:
        if self.increment:  # a negative one starts from the far end
            i = _first(self.height, self.increment) + (i - 1) * self.increment
        return Ref(self.symbol, (i.expr, j.expr)[: len(self.symbol.shape)])

    @property
    def leading_dimension(self) -> Scalar:
        shape = self.symbol.shape
        is_declared = len(shape) == 2 and shape[0].upper
        return Scalar(extent(shape[0])) if is_declared else greatest(1, self.height)


def _first(count: Scalar, increment: Scalar) -> Scalar:
    if abs(increment) == increment:
        return scalar(1)
    back = (1 - count) * increment
    return 1 + (back if abs(increment) == -increment else greatest(0, back))


def compact_shape(height: Scalar, width: Scalar) -> tuple[Range, ...]:
    return Range(ONE, greatest(1, height).expr), Range(ONE, width.expr)


class Implied(Enum):
    """What is not stored, and is not zero."""

    NOTHING = auto()
    ONES = auto()  # on the diagonal
    SYMMETRIC = auto()
    HERMITIAN = auto()


@immutable()
class Matrix:
    """The fields describe it before it is transposed or conjugated. Indices start from 1."""

    store: Store
    height: Scalar
    width: Scalar
    corner: Index = (Scalar(ZERO), Scalar(ZERO))  # rows and columns of the store before it
    below: Scalar | None = None  # how many diagonals are stored below the main one, if not all
    above: Scalar | None = None
    implied: Implied = Implied.NOTHING
    packing: Callable[[Scalar, Scalar], Index] | None = None  # where an element is in the store
    is_transposed: bool = False
    is_conjugated: bool = False
    whole: Index | None = None  # the size of the matrix of which it is a block

    @property
    def type(self) -> Type:
        return self.store.symbol.type

    @property
    def is_complex(self) -> bool:
        return self.type.base is Base.COMPLEX

    @property
    def rows(self) -> Scalar:
        return self.width if self.is_transposed else self.height

    @property
    def columns(self) -> Scalar:
        return self.height if self.is_transposed else self.width

    @property
    def room(self) -> Index:
        """Bounds on its rows and columns that are known on entry to the routine."""
        return self._flipped(*(self.whole or (self.height, self.width)))

    @property
    def is_linear(self) -> bool:
        return self.store.symbol.is_derivative

    @property
    def is_general(self) -> bool:
        return self.below is None and self.above is None

    @property
    def is_mirrored(self) -> bool:
        return self.implied in (Implied.SYMMETRIC, Implied.HERMITIAN)

    @property
    def is_dense(self) -> bool:
        """Whether the library can take it, with a leading dimension."""
        return not (self.packing or self.store.increment)

    @property
    def uplo(self) -> str:
        """Of a triangle, as it is stored."""
        return "L" if _is_at_most_zero(self.above) else "U"

    @property
    def d(self) -> Matrix:
        """Its tangent, which is the same view of the shadow."""
        assert self.store.tangent is not None
        implied = Implied.NOTHING if self.implied is Implied.ONES else self.implied
        return replace(self, store=self.store.tangent, implied=implied)

    @property
    def old(self) -> Matrix:
        """As it was before the library's routine ran."""
        return replace(self, store=self.store.on_entry or self.store)

    @property
    def T(self) -> Matrix:
        if self.is_mirrored:
            return self.conj if self.implied is Implied.HERMITIAN else self
        return replace(self, is_transposed=not self.is_transposed)

    @property
    def conj(self) -> Matrix:
        return replace(self, is_conjugated=not self.is_conjugated) if self.is_complex else self

    @property
    def H(self) -> Matrix:
        return self.T.conj

    def op(self, trans: str) -> Matrix:
        return {"N": self, "T": self.T, "C": self.H}[trans]

    def _flipped(self, i: Operand, j: Operand) -> Index:
        return (scalar(j), scalar(i)) if self.is_transposed else (scalar(i), scalar(j))

    def block(
        self, rows: Operand, columns: Operand, down: Operand = 0, right: Operand = 0
    ) -> Matrix:
        """Of that size, and that far from the first element."""
        (height, width), (i, j) = self._flipped(rows, columns), self._flipped(down, right)
        whole = self.whole or (self.height, self.width)
        room = [
            size if size.is_always(1) else most
            for size, most in zip((height, width), whole, strict=True)
        ]
        corner = self.corner[0] + i, self.corner[1] + j
        return replace(self, height=height, width=width, corner=corner, whole=(room[0], room[1]))

    def diagonals(self, below: Operand | None, above: Operand | None) -> Matrix:
        """Only these, with zeros elsewhere. None stands for as many as it has."""
        first, second = (above, below) if self.is_transposed else (below, above)
        return replace(
            self,
            below=self.below if first is None else scalar(first),
            above=self.above if second is None else scalar(second),
            implied=Implied.NOTHING,
        )

    def triangle(self, uplo: str, diag: str = "N") -> Matrix:
        edge = -1 if diag == "U" else 0
        part = self.diagonals(None, edge) if uplo == "L" else self.diagonals(edge, None)
        return replace(part, implied=Implied.ONES) if diag == "U" else part

    def mirrored(self, uplo: str, is_hermitian: bool) -> Matrix:
        """The symmetric or Hermitian matrix of which it holds that triangle."""
        implied = Implied.HERMITIAN if is_hermitian and self.is_complex else Implied.SYMMETRIC
        return replace(self.triangle(uplo), implied=implied)

    @property
    def stored(self) -> Matrix:
        """Without what is implied."""
        return replace(self, implied=Implied.NOTHING)

    def as_diagonal(self, order: Scalar, offset: int = 0) -> Matrix:
        """The square matrix that has this vector on one diagonal, counted upwards."""
        square = Matrix(
            self.store, order, order, packing=lambda i, j: (j if offset < 0 else i, scalar(1))
        )
        return square.diagonals(-offset, offset)

    def element(self, i: Operand, j: Operand) -> Ref:
        i, j = self._flipped(i, j)
        i, j = i + self.corner[0], j + self.corner[1]
        return self.store.element(*(self.packing(i, j) if self.packing else (i, j)))

    def __getitem__(self, index: Operand | tuple[Operand, Operand]) -> Scalar:
        """An element that is stored."""
        i, j = index if isinstance(index, tuple) else (index, 1)
        value = Scalar(self.element(i, j), self.d.element(i, j) if self.store.tangent else ZERO)
        return value.conj if self.is_conjugated else value

    def __setitem__(self, index: Operand | tuple[Operand, Operand], value: Operand) -> None:
        i, j = index if isinstance(index, tuple) else (index, 1)
        assign(self.element(i, j), scalar(value).conj if self.is_conjugated else value)

    def stored_rows(self, j: Scalar) -> Index:
        """The first and the last in a column, before it is transposed."""
        first, last = scalar(1), self.height
        if self.above is not None:
            first = j - self.above if _is_at_most_zero(self.above) else greatest(1, j - self.above)
        if self.below is not None:
            is_inside = _is_at_most_zero(self.below) and self.height == self.width
            last = j + self.below if is_inside else least(last, j + self.below)
        return first, last

    def positions(self) -> Iterator[Index]:
        """Loops over the elements that are stored."""
        for j in do(1, self.width):
            for i in do(*self.stored_rows(j)):
                yield self._flipped(i, j)

    def entries(self) -> Iterator[tuple[Scalar, Scalar, Scalar]]:
        """Loops over the row, column and value of each element that need not be zero."""
        if not self.is_mirrored:
            for i, j in self.positions():
                yield i, j, self[i, j]
        is_hermitian = self.implied is Implied.HERMITIAN
        for i, j in self.triangle(self.uplo, "U").positions() if self.is_mirrored else ():
            yield i, j, self[i, j]
            yield j, i, self[i, j].conj if is_hermitian else self[i, j]
        for i in do(1, least(self.rows, self.columns)) if self.implied != Implied.NOTHING else ():
            stored = self[i, i].re if is_hermitian else self[i, i]
            yield i, i, stored if self.is_mirrored else scalar(1)


def _is_at_most_zero(count: Scalar | None) -> bool:
    return count is not None and (count.is_always(0) or count.is_always(-1))


def rectangle(store: Store) -> Matrix:
    return Matrix(store, store.height, store.width)


def banded(store: Store, rows: Scalar, below: Scalar, above: Scalar) -> Matrix:
    """LAPACK's band storage, in which a diagonal is a row."""
    matrix = Matrix(store, rows, store.width, packing=lambda i, j: (above + 1 + i - j, j))
    return matrix.diagonals(below, above)


def packed(store: Store, order: Scalar, uplo: str) -> Matrix:
    """The columns of a triangle, one after another."""

    def packing(i: Scalar, j: Scalar) -> Index:
        return i + (j - 1) * (j if uplo == "U" else 2 * order - j) / 2, scalar(1)

    return Matrix(store, order, order, packing=packing).triangle(uplo)
