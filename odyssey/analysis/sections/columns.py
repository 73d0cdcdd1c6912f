"""Where a subscript may be meant to run into another column, as in A(I,1) for I up to N*M."""

from functools import cache, cached_property
from typing import NamedTuple

from odyssey.analysis.accesses import accesses, mentioned
from odyssey.analysis.sections.integers import Integers, Occurrence
from odyssey.analysis.sections.polynomials import (
    Polynomial,
    is_never_positive,
    is_opaque,
    seems_positive,
    value_of,
)
from odyssey.ir import Expr, If, Ref, Symbol
from odyssey.ir.arrays import is_element
from odyssey.ir.build import offset


class Excess(NamedTuple):
    """How far one of an element's subscripts, but the last, may pass a bound."""

    axis: int
    sign: int  # 1 for the upper bound, -1 for the lower
    value: Polynomial


class Columns:
    """What the routine itself shows. `Routine.collapsed` has what its callers do."""

    def __init__(self, walk: Integers) -> None:
        self.walk = walk
        self.excesses, self._beyond = cache(self._excesses), cache(self._beyond_bounds)

    def running_on(self, site: Occurrence, ref: Ref) -> set[int]:
        """The axes whose subscripts are taken to leave their bounds."""
        excesses = self.excesses(site, ref)
        is_known = ref.symbol in self.walk.routine.collapsed
        if is_known or any(self._is_meant(site, ref, excess) for excess in excesses):
            return {excess.axis for excess in excesses}
        return set()

    def collapsed(self) -> tuple[Symbol, ...]:
        """The arrays of which some element is `running_on`."""
        return tuple({r.symbol: None for site, r in self.elements if self.running_on(site, r)})

    def _excesses(self, site: Occurrence, ref: Ref) -> list[Excess]:
        """Without those that are plainly none."""
        found = []
        for axis, subscript in enumerate(ref.subscripts[:-1]):
            layout, value = self.walk.layout(ref.symbol), self.walk.value(site, subscript)
            found += self._beyond(
                site.parent, axis, value, layout.lowers[axis], layout.uppers[axis]
            )
        return found

    def _beyond_bounds(
        self,
        around: Occurrence | None,
        axis: int,
        value: Polynomial,
        lower: Polynomial,
        upper: Polynomial,
    ) -> list[Excess]:
        sides = {1: value - upper, -1: lower - value}
        most = {s: self.walk.greatest(around, v) if around else v for s, v in sides.items()}
        return [Excess(axis, s, v) for s, v in most.items() if not is_never_positive(v)]

    def _is_meant(self, site: Occurrence, ref: Ref, excess: Excess) -> bool:
        """In the first column it may be, unless the routine goes about as far down another."""
        if seems_positive(excess.value):
            is_first = (excess.axis, excess.sign) == (0, 1) and not excess.value.terms
            return is_first or not is_tested(site, ref.subscripts[excess.axis])
        if (excess.axis, excess.sign) != (0, 1) or not _is_in_first_column(ref):
            return False
        row = self._row(site, ref)
        return row != value_of(0) and (ref.symbol, row) not in self._rows_of_later_columns

    def _row(self, site: Occurrence, ref: Ref) -> Polynomial | Expr:
        """How far down its column a reference goes, give or take a constant."""
        if is_opaque(value := self.walk.value(site, ref.subscripts[0])):
            return offset(ref.subscripts[0])[0]
        return self.walk.greatest(site, value).varying

    @cached_property
    def _rows_of_later_columns(self) -> set[tuple[Symbol, Polynomial | Expr]]:
        later = ((site, ref) for site, ref in self.elements if not _is_in_first_column(ref))
        return {(ref.symbol, self._row(site, ref)) for site, ref in later}

    @cached_property
    def elements(self) -> list[tuple[Occurrence, Ref]]:
        """Of arrays with several dimensions."""
        return [
            (site, ref)
            for statement, site in self.walk.sites.items()
            for ref in accesses(statement).references
            if len(ref.subscripts) > 1 and is_element(ref)
        ]


def is_tested(site: Occurrence, subscript: Expr) -> bool:
    """Whether a condition around it may keep it within bounds, as in IF (I.GT.1) S = A(I-1,J)."""
    tests = (s.statement.condition for s in site.outwards() if type(s.statement) is If)
    return not set(mentioned(tests)).isdisjoint(s for s in mentioned([subscript]) if not s.value)


def _is_in_first_column(ref: Ref) -> bool:
    return ref.subscripts[1] == ref.symbol.shape[1].lower
