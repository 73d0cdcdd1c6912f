"""The elements of one array that a statement touches itself, or through its callee."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, lru_cache, partial

from odyssey.analysis.effects import targets
from odyssey.analysis.sections import sets
from odyssey.analysis.sections.integers import (
    GiveUpError,
    Integers,
    Occurrence,
    Value,
    evaluate,
    tick_of,
)
from odyssey.analysis.sections.layouts import Layout, associate, onwards, overlay
from odyssey.analysis.sections.sets import Set
from odyssey.analysis.storage import is_global
from odyssey.ir import (
    Base,
    Call,
    Do,
    Expr,
    Io,
    Linear,
    Op,
    Range,
    Ref,
    Role,
    Routine,
    Symbol,
)
from odyssey.ir.arrays import LastBound, last_bound
from odyssey.ir.build import offset
from odyssey.ir.operations import INQUIRIES
from odyssey.ir.traverse import calls_in, operands, references, subexpressions

LAZY = INQUIRIES | {".AND.", ".OR.", "MERGE"}  # they need not evaluate their operands


class Use(Enum):
    """The first four are over-estimated, and the last two under-estimated."""

    READ = auto()
    WRITE = auto()
    TOUCH = auto()
    EXPOSED = auto()  # read before it is assigned
    MUST_WRITE = auto()
    MUST_TOUCH = auto()

    @property
    def must(self) -> bool:
        return self in (Use.MUST_WRITE, Use.MUST_TOUCH)

    @property
    def reads(self) -> bool:
        return self not in (Use.WRITE, Use.MUST_WRITE)

    @property
    def writes(self) -> bool:
        return self not in (Use.READ, Use.EXPOSED)


@dataclass
class References:
    """Sets are of the elements of `array`, through whichever symbol the storage is reached."""

    walk: Integers
    array: Symbol
    summary: Callable[[Routine, Symbol, Use], Set | None]  # over entry values; None if unknown

    def __post_init__(self) -> None:
        self.effects, self.storage = self.walk.effects, self.walk.effects.storage
        self.location = self.storage.location(self.array)
        self._layout, self._rows = cache(self._lay_out), cache(self._rows_of_later_columns)
        self.layout = self._layout(self.array)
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
            parts += (self.through(site, k, use) for k in range(len(statement.actuals)))
            parts.append(self.through_common(site, use))
        return sets.union(self.layout.rank, [part for part in parts if part is not self.nothing])

    def of_reference(self, site: Occurrence, ref: Ref, use: Use) -> Set:
        """What is touched by way of one reference, or by the statement if it has no such."""
        statement = site.statement
        parts: list[Set] = []
        if type(statement) is Call:
            places = [k for k, actual in enumerate(statement.actuals) if actual == ref]
            parts += (self.through(site, k, use) for k in places)
        if type(statement) is not Io and ref in self._mentions(site, Use.TOUCH):
            parts.append(self.element(site, ref, use))
        return sets.union(self.layout.rank, parts) if parts else self.own(site, use)

    def element(self, site: Occurrence, ref: Ref, use: Use) -> Set:
        layout = self._layout(ref.symbol)
        is_several = len(ref.subscripts) != len(ref.symbol.shape) or _is_section(ref)
        if use.must and (is_several or ref.substring):
            return self.nothing
        if is_several:
            return self._as_array(layout.declared(), ref.symbol, use)
        subscripts = self.start(site, ref)
        if self._runs_on(site, ref):
            column = Layout(layout.lowers[:1], (), layout.size)
            start = (layout.lowers[0], *subscripts[1:])
            found = associate(
                sets.where(1, f"s0 = {subscripts[0]}"), column, layout, start, use.must
            )
            return self._as_array(found, ref.symbol, use)
        conditions = [f"s{k} = {value}" for k, value in enumerate(subscripts)]
        if not use.must:
            limits = self.believed(ref.symbol)
            conditions += (limits.bounds(k) for k, s in enumerate(subscripts) if self._is_opaque(s))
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
        if index == len(call.args):
            return self.element(site, actual, use) if use.writes else self.nothing
        layout, start = self._layout(actual.symbol), self.start(site, actual)
        if callee is None or index >= len(callee.dummies):
            found = sets.nothing(layout.rank) if use.must else onwards(layout, start)
        else:
            dummy = callee.dummies[index]
            own, inside = self.dummy_layout(site, dummy), self.in_callee(site, dummy, use)
            if inside is None:
                limits = own.endless() if last_bound(dummy) is LastBound.DOUBTED else own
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

    def dummy_layout(self, site: Occurrence, dummy: Symbol) -> Layout:
        def look_up(expr: Expr) -> Value:
            return self.walk.on_entry(site, self.walk.variable(expr) or expr)

        return Layout.of(dummy, True, lambda bound: evaluate(bound, look_up))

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

    def _mentions(self, site: Occurrence, use: Use) -> Iterator[Ref]:
        """The references that the statement evaluates or assigns, not those that it passes."""
        statement = site.statement
        assigned = Counter(targets(statement))
        if use.writes:
            yield from assigned
        parts = statement.actuals if type(statement) is Call else operands(statement)
        for part in parts if use.reads else ():
            reads: tuple[Expr, ...] = (part,)
            if type(part) is Ref and (type(statement) is Call or assigned[part] > 0):
                assigned[part] -= 1
                reads = operands(part)
            for read in reads:
                everything, is_lazy = _references(read)
                yield from () if use.must and is_lazy else everything

    def _shares(self, ref: Ref) -> bool:
        return self.storage.may_overlap(ref.symbol, self.array)

    def _unknown(self, use: Use) -> Set:
        return self.nothing if use.must else self.believed(self.array).declared()

    def believed(self, symbol: Symbol) -> Layout:
        """What bounds a subscript that is not understood."""
        is_doubted = last_bound(symbol) is LastBound.DOUBTED and symbol in self.walk.routine.dummies
        return self._layout(symbol).endless() if is_doubted else self._layout(symbol)

    def _lay_out(self, symbol: Symbol) -> Layout:
        if symbol.role is Role.VIEW:
            raise GiveUpError
        is_dummy = symbol in self.walk.routine.dummies
        return Layout.of(symbol, is_dummy, lambda bound: self.walk.value(None, bound))

    def start(self, site: Occurrence, ref: Ref) -> tuple[Value, ...]:
        given = tuple(self.walk.value(site, subscript) for subscript in ref.subscripts)
        return given or self._layout(ref.symbol).lowers

    def _as_array(self, elements: Set, symbol: Symbol, use: Use) -> Set:
        if symbol is self.array:
            return elements
        shift = Value.of(self.storage.places[symbol].start - self.storage.places[self.array].start)
        found = overlay(elements, self._layout(symbol), self.layout, shift, use.must)
        is_same = self.storage.places[symbol] == self.storage.places[self.array]
        return found if is_same else found & self.layout.declared()

    def _is_opaque(self, subscript: Value) -> bool:
        """Whether it varies in a way that is not understood."""
        names = (term for term, _ in subscript.terms if term.startswith("v") and tick_of(term))
        return any("x" in name or self.walk.names.thing(name) != "counter" for name in names)

    def _runs_on(self, site: Occurrence, ref: Ref) -> bool:
        """Whether a first subscript may be meant to pass its bound, as in A(I,1) for I up to N*M.

        In the first column it may, unless the routine goes about as far down another column.
        """
        layout = self._layout(ref.symbol)
        if layout.rank == 1:
            return False
        excess = self._last_row(site, ref) - layout.uppers[0]
        if excess.constant is not None:
            return excess.constant > 0
        if any(n > 0 for term, n in excess.terms if "x" in term and "(" not in term):
            return True
        return self._is_in_first_column(ref) and self._row(site, ref) not in self._rows(ref.symbol)

    def _last_row(self, site: Occurrence, ref: Ref) -> Value:
        first = self.walk.value(site, ref.subscripts[0])
        for loop in site.outwards():
            if type(loop.statement) is Do and first.terms[-1:] == ((self.walk.counter(loop), 1),):
                end = loop.statement.start if self.walk.step(loop) == -1 else loop.statement.stop
                first += self.walk.value(loop, end) - Value(first.terms[-1:])
        return first

    def _row(self, site: Occurrence, ref: Ref) -> Hashable:
        """How far down its column a reference goes, give or take a constant."""
        if self._is_opaque(self.walk.value(site, ref.subscripts[0])):
            return offset(ref.subscripts[0])[0]
        return tuple(term for term in self._last_row(site, ref).terms if term[0])

    def _is_in_first_column(self, ref: Ref) -> bool:
        return ref.subscripts[1] == ref.symbol.shape[1].lower

    def _rows_of_later_columns(self, symbol: Symbol) -> set[Hashable]:
        later = (
            self._row(site, ref)
            for site in self.walk.sites.values()
            for ref in references(site.statement)
            if ref.symbol is symbol
            and ref.subscripts
            and not _is_section(ref)
            and not self._is_in_first_column(ref)
        )
        return {(), *later}


@lru_cache(maxsize=4096)
def _references(expr: Expr) -> tuple[list[Ref], bool]:
    """All in an expression, and whether some of them might not be evaluated."""
    is_lazy = any(type(part) is Op and part.name in LAZY for part in subexpressions(expr))
    return list(references(expr)), is_lazy


def _call(site: Occurrence) -> Call:
    assert type(site.statement) is Call
    return site.statement


def _is_section(ref: Ref) -> bool:
    return any(type(subscript) is Range for subscript in ref.subscripts)
