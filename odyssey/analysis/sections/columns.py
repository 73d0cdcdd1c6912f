"""Where a first subscript may be meant to pass its bound, as in A(I,1) for I up to N*M."""

from functools import cached_property

from odyssey.analysis.accesses import accesses
from odyssey.analysis.sections.integers import Integers, Occurrence
from odyssey.analysis.sections.polynomials import (
    Atom,
    Parameter,
    Polynomial,
    Product,
    is_opaque,
    value_of,
)
from odyssey.ir import Do, Expr, Ref, Symbol
from odyssey.ir.arrays import is_element
from odyssey.ir.build import offset


class Columns:
    def __init__(self, walk: Integers) -> None:
        self.walk = walk

    def runs_on(self, site: Occurrence, ref: Ref) -> bool:
        """In the first column it may, unless the routine goes about as far down another column."""
        if len(ref.subscripts) < 2:
            return False
        excess = self._last_row(site, ref) - self.walk.layout(ref.symbol).uppers[0]
        if excess.constant is not None:
            return excess.constant > 0
        if any(n > 0 and _is_product(atom) for atom, n in excess.terms.items()):
            return True
        if not _is_in_first_column(ref):
            return False
        row = self._row(site, ref)
        return row != value_of(0) and (ref.symbol, row) not in self._rows_of_later_columns

    def collapsed(self) -> tuple[Symbol, ...]:
        """The arrays of which some element `runs_on`."""
        return tuple({ref.symbol: None for site, ref in self._elements if self.runs_on(site, ref)})

    def _last_row(self, site: Occurrence, ref: Ref) -> Polynomial:
        row = self.walk.value(site, ref.subscripts[0])
        for loop in site.outwards():
            counter = self.walk.counter(loop)
            if type(loop.statement) is Do and row.multiple(counter) == 1:
                end = loop.statement.start if self.walk.step(loop) == -1 else loop.statement.stop
                row = row.substituted(counter, self.walk.value(loop, end))
        return row

    def _row(self, site: Occurrence, ref: Ref) -> Polynomial | Expr:
        """How far down its column a reference goes, give or take a constant."""
        if is_opaque(self.walk.value(site, ref.subscripts[0])):
            return offset(ref.subscripts[0])[0]
        return self._last_row(site, ref).varying

    @cached_property
    def _rows_of_later_columns(self) -> set[tuple[Symbol, Polynomial | Expr]]:
        later = ((site, ref) for site, ref in self._elements if not _is_in_first_column(ref))
        return {(ref.symbol, self._row(site, ref)) for site, ref in later}

    @cached_property
    def _elements(self) -> list[tuple[Occurrence, Ref]]:
        """Of arrays with several dimensions."""
        return [
            (site, ref)
            for statement, site in self.walk.sites.items()
            for ref in accesses(statement).references
            if len(ref.subscripts) > 1 and is_element(ref)
        ]


def _is_product(atom: Atom) -> bool:
    return type(atom) is Parameter and type(atom.thing) is Product


def _is_in_first_column(ref: Ref) -> bool:
    return ref.subscripts[1] == ref.symbol.shape[1].lower
