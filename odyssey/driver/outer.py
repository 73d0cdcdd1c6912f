"""The outer routines of a derived head: they copy in, call the core, and copy out."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate
from math import ceil

from odyssey.analysis.accesses import accesses
from odyssey.diagnostics import Position
from odyssey.driver.opening import Opening, each_visited
from odyssey.driver.outer_derivatives import Derivatives, endless
from odyssey.driver.preparation import Preparation
from odyssey.ir import (
    INTEGER,
    LONG,
    Apply,
    Assign,
    Body,
    Call,
    Common,
    Expr,
    If,
    OwnName,
    Point,
    Purpose,
    Range,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
    Threads,
)
from odyssey.ir.arrays import with_last_upper
from odyssey.ir.boundary import Transfer, of_heap
from odyssey.ir.build import ONE, ZERO, compare, mul, number, procedure, temporary
from odyssey.ir.edit import with_symbols
from odyssey.ir.expressions import Outer, Used, plane_of
from odyssey.ir.names import has_purpose
from odyssey.ir.traverse import symbols, walk

_POINTER = Outer(("POINTER", "CONTIGUOUS"), is_open=True)
_LAST = number(2**30)  # subscript of a plane
_LISTS = Range(ZERO, number(31))  # the entries at the start of a book
_WIDEST = 16  # bytes of a real, whatever a flag makes of it


class OuterRoutines:
    """`state` has the core as it is about to be derived."""

    def __init__(self, opening: Opening, state: Preparation) -> None:
        assert opening.boundary
        self.opening, self.boundary, self.state = opening, opening.boundary, replace(state)
        self.core = core = state.program[state.head]
        self.at, self.start = core.position.uncommented, temporary("PLANES", LONG)
        self.planes = [dummy for dummy in core.dummies if plane_of(dummy)]
        self.has_result = bool(core.result and not core.alternates)
        self.sizes = {tap: temporary(tap.count.name, INTEGER) for tap in opening.taps}
        self.values = {tap: endless(tap.part.name, tap.part.type) for tap in opening.taps}
        given, count = self.boundary.actuals, len(self.boundary.actuals) - self.has_result
        taps = (arg for tap in opening.taps for arg in (self.sizes[tap], Ref(self.values[tap])))
        self.actuals = (*given[:count], *taps, *map(Ref, self.planes), *given[count:])
        self.before, self.after = self._transfers()
        found = _mentioned([*self.before, *self.after, Call(procedure(""), self.actuals, self.at)])
        self.lasting = [symbol for symbol in found if self._is_endless(symbol)]

    def _is_endless(self, symbol: Symbol) -> bool:
        is_own = symbol not in self.boundary.dummies and type(symbol.origin) is not Used
        return is_own and bool(symbol.shape) and symbol.shape[-1].upper is None

    def _transfers(self) -> tuple[Body, Body]:
        """All that was allocated in the last call is free again, unless SAVE variables hold it."""
        transfers = self.boundary.transfers
        before = [statement for each in transfers for statement in each.before]
        after = [s for each in transfers if self._is_written(each) for s in each.after]
        planes = {s: plane_of(s) for s in (*_mentioned(before), *self.planes)}
        books = (s for s, plane in planes.items() if plane and plane.is_book and not plane.is_kept)
        start: list[Statement] = [Assign(Ref(book, (_LISTS,)), ZERO, self.at) for book in books]
        start += [Call(of_heap("ODYSSEY_FORGET"), (), self.at)] * bool(self.planes)
        return (*start, *before), tuple(after)

    def _is_written(self, transfer: Transfer) -> bool:
        if transfer.is_argument:  # which may be a constant, if the head leaves it alone
            return not self._changed.isdisjoint(_mentioned(transfer.after))
        analyses = self.state.analyses
        written = analyses.effects.summaries[self.core.name].writes
        tops = {c.members[0] for c in self.boundary.commons if has_purpose(c.name, Purpose.TOP)}
        targets = (ref.symbol for each in walk(transfer.before) for ref in accesses(each).writes)
        places = (analyses.storage.location(symbol) for symbol in targets if symbol not in tops)
        return not written.isdisjoint(places)

    @cached_property
    def _changed(self) -> set[Symbol]:
        """The actual arguments that the core may write, other than with their own values."""
        analyses, taps = self.state.analyses, {tap.vector for tap in self.opening.taps}
        written = {
            place
            for each in walk(self.core.body)
            if not (type(each) is Assign and type(each.value) is Ref and each.value.symbol in taps)
            for place in analyses.effects.own(each).writes
        }
        pairs = zip(self.core.formals, self.actuals, strict=True)
        changed = (arg for formal, arg in pairs if analyses.storage.location(formal) in written)
        return {arg.symbol for arg in changed if type(arg) is Ref}

    def routines(
        self, names: Sequence[str], cores: Sequence[str], is_nested: bool
    ) -> list[Routine]:
        """Of two, the first runs the original and the second takes the derivatives."""
        request = self.opening.request
        suffixes = ["TTL"] if request.mode == "tangent" else ["CCL"]
        if request.mode == "cotangent" and request.order > 1:
            suffixes = ["TTL", "CCL", "CTL"]
        rows: Expr | None = temporary("NDIR", INTEGER) if request.vector else None
        if request.mode == "tangent" and request.order > 1:
            rows = number(2**request.order - 1)
        passed = dict(zip(self.core.formals, self.actuals, strict=True))
        make = partial(Derivatives, self.opening, self.state.selection, passed, self.sizes, rows)
        copies = 2**request.order - 1 if is_nested else 1
        groups = [make(suffix, self.at, copies) for suffix in suffixes]
        first = [self._routine(names[0], cores[0])] if names[1:] else []
        return [*first, self._routine(names[-1], cores[-1], groups, rows, runs=not first)]

    def copy(self, name: str, core: str) -> Routine:
        """For the head without derivatives. A function stays one."""
        made = self._routine(name, core)
        if not self.has_result:
            return made
        return replace(made, dummies=made.dummies[:-1], result=made.dummies[-1])

    def _routine(
        self,
        name: str,
        core: str,
        groups: Sequence[Derivatives] = (),
        rows: Expr | None = None,
        runs: bool = True,
    ) -> Routine:
        """Unless it `runs` the original, it only sweeps over what an earlier call left."""
        counts = [rows] if type(rows) is Ref else []
        args = (*self.actuals, *(arg for each in groups for arg in each.actuals), *counts)
        body: Body = (
            *(statement for each in groups for statement in each.before),
            Call(procedure(core), args, self.at),
            *(statement for each in groups for statement in each.after),
        )
        if runs:
            body = (*self.before, *self._tapped(groups[:1]), *body, *self.after)
        shadows = [buffer for each in groups for buffer in each.buffers]
        body = _in_planes(shadows, temporary("SHADOWS", LONG), rows, body, self.at, lasts=False)
        body = _in_planes(self.lasting, self.start, None, body, self.at, lasts=True)
        dummies = (*self.boundary.dummies, *(dummy for each in groups for dummy in each.dummies))
        dummies += tuple(count.symbol for count in counts)
        commons = (*self.boundary.commons, *self._kept())
        threads = Threads(is_exclusive=not all(common.is_threadprivate for common in commons))
        return Routine(name, dummies, body, self.at, commons=commons, threads=threads)

    def _kept(self) -> list[Common]:
        """The core's arguments last until a later sweep. Scalars can be each thread's own."""
        given = {*self.boundary.dummies, *self.lasting}
        own = (s for arg in (self.start, *self.actuals) for s in symbols(arg) if s not in given)
        kept = [symbol for symbol in dict.fromkeys(own) if symbol.role is Role.VARIABLE]
        name = self.core.source_name
        is_own = not (self.lasting or self.boundary.commons or any(s.shape for s in kept))
        return [
            Common(OwnName(name, Purpose.OUTER, k), (symbol,), is_threadprivate=is_own)
            for k, symbol in enumerate(kept, 1)
        ]

    def _tapped(self, groups: Sequence[Derivatives]) -> list[Statement]:
        """A tap is as long as its derivative, where that may be the longer."""

        def gather(entry: Ref, element: Ref) -> Body:
            return (Assign(entry, element, self.at),)

        found: list[Statement] = []
        for tap, size in self.sizes.items():
            entry = Ref(self.values[tap], (size,))
            found += each_visited(tap.part.outer, size, partial(gather, entry), self.at)
            found += (statement for each in groups for statement in each.measuring.get(tap, ()))
        return found


def _mentioned(body: Iterable[Statement]) -> list[Symbol]:
    return list(dict.fromkeys(symbol for statement in walk(body) for symbol in symbols(statement)))


def _in_planes(
    arrays: list[Symbol], start: Ref, rows: Expr | None, body: Body, at: Position, lasts: bool
) -> Body:
    """The body, with these arrays in reserved memory. Unless that `lasts`, it starts as zeros."""
    if not arrays:
        return body
    views = {array: replace(array, origin=_POINTER) for array in arrays}
    # An array of wider elements, such as strings, takes several planes in a row.
    *firsts, count = accumulate((ceil(max(a.type.size, 1) / _WIDEST) for a in arrays), initial=0)
    layout = start, number(count, LONG), mul(number(_WIDEST, LONG), rows or ONE)
    points = []
    for index, view in zip(firsts, views.values(), strict=True):
        address = Apply(of_heap("ODYSSEY_PLANE", LONG), (*layout, number(index, LONG)))
        points.append(Point(view, with_last_upper(view.shape, _LAST), address, at))
    body = (*points, *with_symbols(body, views))
    reserve = Call(of_heap("ODYSSEY_RESERVE"), layout, at)
    if lasts:
        return If(compare(start, ".EQ.", ZERO), (reserve,), (), at), *body
    return reserve, *body, Call(of_heap("ODYSSEY_UNRESERVE"), layout, at)
