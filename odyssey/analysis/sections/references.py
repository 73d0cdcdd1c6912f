"""The elements of one array that a statement touches itself, or through its callee."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import partial

from odyssey.analysis.accesses import accesses
from odyssey.analysis.sections import sets
from odyssey.analysis.sections.columns import Columns
from odyssey.analysis.sections.integers import Integers, Occurrence
from odyssey.analysis.sections.layouts import Layout, associate, onwards, overlay, run_on
from odyssey.analysis.sections.polynomials import is_opaque, value_of
from odyssey.analysis.sections.sets import Portable, Set
from odyssey.analysis.storage import is_global
from odyssey.ir import (
    Base,
    Call,
    Io,
    Linear,
    Op,
    Range,
    Ref,
    Routine,
    Symbol,
)
from odyssey.ir.traverse import calls_in


class Use(Enum):
    """The first four are over-estimated, and the last two under-estimated."""

    READ = True, False, False
    WRITE = False, True, False
    TOUCH = True, True, False
    EXPOSED = True, False, False, "before it is assigned"
    MUST_WRITE = False, True, True
    MUST_TOUCH = True, True, True

    def __init__(self, reads: bool, writes: bool, must: bool, *_: str) -> None:
        self.reads, self.writes, self.must = reads, writes, must

    __hash__ = object.__hash__  # which is quicker than an enumeration's


@dataclass
class References:
    """Sets are of the elements of `array`, through whichever symbol the storage is reached."""

    walk: Integers
    columns: Columns
    array: Symbol
    summary: Callable[[Routine, Symbol, Use], Portable | None]  # over entry values; None if unknown

    def __post_init__(self) -> None:
        self.effects, self.storage = self.walk.effects, self.walk.effects.storage
        self.location = self.storage.location(self.array)
        self.layout = self.walk.layout(self.array)
        self.nothing = sets.nothing(self.layout.rank)

    def concerns(self, site: Occurrence, use: Use) -> bool:
        effect = self.effects.of(site.statement)
        return (
            (use.reads and self.location in effect.reads)
            or (use.writes and self.location in effect.writes)
            or (effect.is_opaque and is_global(self.location))
        )

    def own(self, site: Occurrence, use: Use) -> Set:
        """Without the statements nested in it."""
        statement = site.statement
        if type(statement) is Linear or not self.concerns(site, use):
            return self.nothing
        if type(statement) is Io and (use.must or calls_in(statement)):
            return self._unknown(use)
        refs = dict.fromkeys(filter(self._shares, self._mentions(site, use)))
        parts = [self.element(site, ref, use) for ref in refs]
        if type(statement) is Call:
            parts += (self.through(site, k, use) for k in range(len(statement.args)))
            parts.append(self.through_common(site, use))
        return sets.union(self.layout.rank, [part for part in parts if part is not self.nothing])

    def of_reference(self, site: Occurrence, ref: Ref, use: Use) -> Set:
        """What is touched by way of one reference.

        The statement may not mention it: a marker for threads can stand between a `Linear` and the
        user's statement. Then this is the element as it is there, and all that the statement uses.
        """
        statement = site.statement
        parts: list[Set] = []
        if type(statement) is Call:
            places = [k for k, actual in enumerate(statement.actuals) if actual == ref]
            parts += (self.through(site, k, use) for k in places)
        if type(statement) is not Io and ref in self._mentions(site, Use.TOUCH):
            parts.append(self.element(site, ref, use))
        if not parts:
            parts = [self.own(site, use), self.element(site, ref, use)]
        return sets.union(self.layout.rank, parts)

    def element(self, site: Occurrence, ref: Ref, use: Use) -> Set:
        layout = self.walk.layout(ref.symbol)
        is_several = len(ref.subscripts) != len(ref.symbol.shape) or _is_section(ref)
        if use.must and (is_several or ref.substring):
            return self.nothing
        if is_several:
            return self._as_array(layout.declared(), ref.symbol, use)
        subscripts = self.walk.start(site, ref)
        if axes := self.columns.running_on(site, ref):
            found = run_on(layout, subscripts, max(axes), use.must)
            return self._as_array(found, ref.symbol, use)
        conditions = [f"s{k} = {value}" for k, value in enumerate(subscripts)]
        if not use.must:
            limits = self.believed(ref.symbol)
            conditions += (limits.bounds(k) for k, s in enumerate(subscripts) if is_opaque(s))
        return self._as_array(sets.where(layout.rank, *conditions), ref.symbol, use)

    def through(self, site: Occurrence, index: int, use: Use) -> Set:
        """What a callee touches through one of `Call.actuals`."""
        call = _call(site)
        actual, callee = call.actuals[index], self.effects.callee(call)
        if type(actual) is Op and actual.name == "%REF":
            actual = actual.args[0]
        if type(actual) is not Ref or not self._shares(actual):
            return self.nothing
        if actual.substring or _is_section(actual):
            return self._unknown(use)
        if index == len(call.args):  # the result
            return self.element(site, actual, use) if use.writes else self.nothing
        layout, start = self.walk.layout(actual.symbol), self.walk.start(site, actual)
        if callee is None or index >= len(callee.dummies):
            found = sets.nothing(layout.rank) if use.must else onwards(layout, start)
        else:
            dummy = callee.dummies[index]
            own, inside = self.walk.dummy_layout(site, dummy), self.in_callee(site, dummy, use)
            if inside is None:
                limits = own.unlimited() if dummy.shape else own
                inside = sets.nothing(own.rank) if use.must else limits.declared()
            found = associate(inside, own, layout, start, use.must)
        return self._as_array(found, actual.symbol, use)

    def through_common(self, site: Occurrence, use: Use) -> Set:
        if not is_global(self.location):
            return self.nothing
        found = self.in_callee(site, self.array, use)
        return self._unknown(use) if found is None else found

    def in_callee(self, site: Occurrence, symbol: Symbol, use: Use) -> Set | None:
        """The callee's summary for one of its own symbols, in the caller's values."""
        callee = self.effects.callee(_call(site))
        if callee is None or self._aliases_integers(_call(site), callee):
            return None
        found = self.summary(callee, symbol, use)
        return None if found is None else sets.substitute(found, partial(self.walk.passed, site))

    def _aliases_integers(self, call: Call, callee: Routine) -> bool:
        """Whether an integer that the callee takes to be constant may change under it."""
        passed = Counter(
            self.storage.location(arg.symbol)
            for arg in call.args
            if type(arg) is Ref and arg.type.base is Base.INTEGER and not arg.symbol.shape
        )
        inside = self.effects.summaries[callee.name]
        return any(
            count > 1 or (is_global(place) and (place in inside.reads or place in inside.writes))
            for place, count in passed.items()
            if place in self.effects.of(call).writes
        )

    def _mentions(self, site: Occurrence, use: Use) -> tuple[Ref, ...]:
        """The references that the statement evaluates or assigns, not those that it passes."""
        found = accesses(site.statement)
        is_read = use.reads and not (use.must and found.is_lazy)
        return (found.writes if use.writes else ()) + (found.reads[::-1] if is_read else ())

    def _shares(self, ref: Ref) -> bool:
        return self.storage.may_overlap(ref.symbol, self.array)

    def _unknown(self, use: Use) -> Set:
        return self.nothing if use.must else self.believed(self.array).declared()

    def believed(self, symbol: Symbol) -> Layout:
        """What bounds a subscript that is not understood. A dummy lies in its caller's array."""
        layout = self.walk.layout(symbol)
        is_callers = symbol.shape and symbol in self.walk.routine.dummies
        return layout.unlimited() if is_callers else layout

    def _as_array(self, elements: Set, symbol: Symbol, use: Use) -> Set:
        if symbol is self.array:
            return elements
        shift = value_of(self.storage.places[symbol].start - self.storage.places[self.array].start)
        found = overlay(elements, self.walk.layout(symbol), self.layout, shift, use.must)
        is_same = self.storage.places[symbol] == self.storage.places[self.array]
        return found if is_same else found & self.layout.declared()


def _call(site: Occurrence) -> Call:
    assert type(site.statement) is Call
    return site.statement


def _is_section(ref: Ref) -> bool:
    return any(type(subscript) is Range for subscript in ref.subscripts)
