"""The outer routines of a derived head: they copy in, call the core, and copy out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from odyssey.analysis.accesses import accesses
from odyssey.diagnostics import Position
from odyssey.driver.opening import Opening, Tap, each_visited
from odyssey.driver.preparation import Preparation
from odyssey.ir import (
    INTEGER,
    LONG,
    TYPELESS,
    Apply,
    Assign,
    Body,
    Call,
    Common,
    Do,
    Expr,
    If,
    Op,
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
    Type,
)
from odyssey.ir.arrays import with_last_upper
from odyssey.ir.boundary import HEAP_MODULE
from odyssey.ir.build import (
    ONE,
    ZERO,
    add,
    compare,
    div,
    mul,
    number,
    procedure,
    runtime_call,
    string,
    sub,
    temporary,
)
from odyssey.ir.edit import with_symbols
from odyssey.ir.expressions import Outer, Plane, Used, plane_of
from odyssey.ir.names import has_purpose
from odyssey.ir.traverse import rewrite, symbols, transform, walk

_OPEN = Range(ONE, None)
_POINTER = Outer(("POINTER", "CONTIGUOUS"), is_open=True)
_LAST = number(2**30)  # subscript of a plane
_LISTS = 31  # entries at the start of a book


class OuterRoutines:
    """`core` is the head as it was derived. `groups` has the suffix of each set of derivatives."""

    def __init__(self, opening: Opening, state: Preparation) -> None:
        assert opening.boundary
        core, selection, effects = (
            state.program[state.head],
            state.selection,
            state.analyses.effects,
        )
        self.opening, self.boundary, self.request = opening, opening.boundary, opening.request
        self.core, self.selection, self.effects = core, selection, effects
        self.at, self.counter = core.position.uncommented, temporary("K", INTEGER)
        self.planes = [dummy for dummy in core.dummies if isinstance(dummy.origin, Plane)]
        self.directions = [temporary("NDIR", INTEGER)] if self.request.vector else []
        is_higher = self.request.mode == "tangent" and self.request.order > 1
        self.rows = number(2**self.request.order - 1) if is_higher else next(iter(self.directions), None)  # fmt: skip
        self.start = temporary("PLANES", LONG)
        self.sizes = {tap: temporary(tap.count.name, INTEGER) for tap in opening.taps}
        self.values = {tap: _buffer(tap.count.name[2:], tap.part.type) for tap in opening.taps}
        self.transfers = self._transfers()
        self.actuals = self._actuals()
        bodies = (
            *self.transfers[0],
            *self.transfers[1],
            Call(procedure(""), self.actuals, self.at),
        )
        found = dict.fromkeys(s for statement in walk(bodies) for s in symbols(statement))
        self.views = {s: replace(s, origin=_POINTER) for s in found if _is_endless(s, self.boundary.dummies)}  # fmt: skip

    def _transfers(self) -> tuple[Body, Body]:
        summary, location = self.effects.summaries[self.core.name], self.effects.storage.location
        before: list[Statement] = [_heap("ODYSSEY_FORGET", self.at)] * bool(self.planes)
        after: list[Statement] = []
        tops = {c.members[0] for c in self.boundary.commons if has_purpose(c.name, Purpose.TOP)}
        for each in self.boundary.transfers:
            before += each.before
            targets = (r.symbol for s in walk(each.before) for r in accesses(s).writes + accesses(s).passed)  # fmt: skip
            own = (s for s in targets if not _is_bookkeeping(s, tops))
            if each.is_argument or any(location(symbol) in summary.writes for symbol in own):
                after += each.after
        books = {s: None for each in walk(before) for s in symbols(each)} | dict.fromkeys(
            self.planes
        )
        lists = (Range(ZERO, number(_LISTS)),)
        emptied = [Assign(Ref(book, lists), ZERO, self.at) for book in books if (plane := plane_of(book)) and plane.is_book and not plane.is_kept]  # fmt: skip
        return (*emptied, *before), tuple(after)

    def _actuals(self) -> tuple[Expr, ...]:
        """A function's result follows all that the core has gained."""
        given, count = self.boundary.actuals, len(self.boundary.actuals) - self._has_result
        taps = (e for tap in self.opening.taps for e in (self.sizes[tap], Ref(self.values[tap])))
        return (*given[:count], *taps, *map(Ref, self.planes), *given[count:])

    @property
    def _has_result(self) -> bool:
        return bool(self.core.result and not self.core.alternates)

    def routines(self, names: Sequence[str], cores: Sequence[str]) -> list[Routine]:
        """Of two, the first runs the original and the second takes the derivatives."""
        groups = ["TTL"] if self.request.mode == "tangent" else ["CCL"]
        if self.request.mode == "cotangent" and self.request.order > 1:
            groups = ["TTL", "CCL", "CTL"]
        first = [self.routine(names[0], cores[0], ())] if names[1:] else []
        return [*first, self.routine(names[-1], cores[-1], groups, runs=not first)]

    def copy(self, name: str, core: str) -> Routine:
        """For the head without derivatives. A function stays one."""
        made = self.routine(name, core, ())
        result = made.dummies[-1] if self._has_result else None
        return replace(made, dummies=made.dummies[: -1 if result else None], result=result)

    def routine(self, name: str, callee: str, groups: Sequence[str], runs: bool = True) -> Routine:
        """Unless it `runs` the original, it only sweeps over what an earlier call left."""
        derivatives = [_Derivatives(self, suffix, runs) for suffix in groups]
        args = (*self.actuals, *(a for d in derivatives for a in d.actuals), *self.directions * bool(groups))  # fmt: skip
        before, after = self.transfers if runs else ((), ())
        body = (
            *before,
            *(self._tapped(derivatives[:1]) if runs else ()),
            *(statement for each in derivatives for statement in each.before),
            Call(procedure(callee), args, self.at),
            *(statement for each in derivatives for statement in each.after),
            *after,
        )
        shadows = {s: replace(s, origin=_POINTER) for each in derivatives for s in each.buffers}
        body = _on_planes(shadows, temporary("SHADOWS", LONG), self.rows, body, self.at, False)
        body = _on_planes(self.views, self.start, None, body, self.at, True)
        dummies = (*self.boundary.dummies, *(s for each in derivatives for s in each.dummies))
        dummies += tuple(count.symbol for count in self.directions * bool(groups))
        commons = (*self.boundary.commons, *self._kept())
        threads = Threads(is_exclusive=not all(common.is_threadprivate for common in commons))
        return Routine(
            name, dummies, body, self.at, commons=commons, is_outer=True, threads=threads
        )

    def _kept(self) -> list[Common]:
        """The core's arguments last until a later sweep."""
        given = {*self.boundary.dummies, *self.views}
        own = (s for e in (self.start, *self.actuals) for s in symbols(e) if s not in given)
        kept = [s for s in dict.fromkeys(own) if s.role is Role.VARIABLE]
        name = self.core.source_name
        return [Common(OwnName(name, Purpose.OUTER, k), (s,)) for k, s in enumerate(kept, 1)]

    def _tapped(self, derivatives: list["_Derivatives"]) -> list[Statement]:
        """A tap is as long as its derivative, where that may be the longer."""
        found: list[Statement] = []
        for tap, size in self.sizes.items():
            entry = Ref(self.values[tap], (size,))
            found += each_visited(tap.part.outer, size, lambda e, to=entry: (Assign(to, e, self.at),), self.at)  # type: ignore[misc]  # fmt: skip
            found += (s for each in derivatives for s in each.measuring.get(tap, ()))
        return found


class _Derivatives:
    """One set of the derivative arguments."""

    def __init__(self, outer: OuterRoutines, suffix: str, runs: bool) -> None:
        self.outer, self.suffix, self.at, self.rows = outer, suffix, outer.at, outer.rows
        self.before: list[Statement] = []
        self.after: list[Statement] = []
        self.measuring: dict[Tap, Body] = {}
        self.buffers: list[Symbol] = []
        self._passed: dict[Symbol, Ref] = {}
        dummies = outer.boundary.dummies
        own = dict(zip(outer.core.formals, outer.actuals, strict=True))
        chosen: list[tuple[Symbol, Symbol]] = []
        for name, taps in outer.opening.chosen:
            if taps:
                chosen.append((taps[0].part.variable, self._of_parts(name, taps)))
        for symbol in outer.selection.named:
            if isinstance(symbol.origin, Plane):
                self._passed[symbol] = Ref(self._buffer(symbol.name, symbol.type))
            elif symbol.name not in (tap.vector.name for tap in outer.opening.taps):
                given = own[symbol].symbol if type(own.get(symbol)) is Ref else symbol  # type: ignore[union-attr]
                chosen.append((given, self._of_plain(symbol, given)))
        chosen.sort(key=lambda pair: dummies.index(pair[0]) if pair[0] in dummies else len(dummies))
        self.dummies = [dummy for _, dummy in chosen]
        by_name = {symbol.name: actual for symbol, actual in self._passed.items()}
        self.actuals = [self._passed.get(s) or by_name[s.name] for s in outer.selection.named]

    def _buffer(self, name: str, type: Type) -> Symbol:
        self.buffers.append(made := _buffer(name + self.suffix, type))
        return made

    def _dummy(self, name: str, type: Type, rank: int, origin: Outer) -> Symbol:
        rank += bool(self.rows)
        shape = (_OPEN,) * (rank if origin.is_open else min(rank, 1))
        return Symbol(name + self.suffix, type, shape, origin=origin)

    def _of_plain(self, symbol: Symbol, given: Symbol) -> Symbol:
        is_open = isinstance(given.origin, Outer) and given.origin.is_open
        made = self._dummy(symbol.name, symbol.type, len(given.shape), Outer(is_open=is_open))
        self._passed[symbol] = Ref(made)
        return made

    def _of_parts(self, name: str, taps: tuple[Tap, ...]) -> Symbol:
        part, word = taps[0].part, name.rpartition(":")[2]
        given = part.variable.origin if isinstance(part.variable.origin, Outer) else Outer()
        optional = tuple(each for each in given.attributes if each == "OPTIONAL")
        if word != part.name:
            return self._of_whole(word, taps, optional)
        is_open = self.outer.boundary.needs_interface and part.is_dynamic and not optional
        origin = Outer(optional, is_open=is_open and bool(part.rank))
        made = self._dummy(word.replace("%", "_"), part.type, part.rank or 0, origin)
        size, counter = self.outer.sizes[taps[0]], self.outer.counter
        if origin.is_open:
            count = div(Op("SIZE", (Ref(made),), INTEGER), self.rows or ONE)
            self.measuring[taps[0]] = self._lengthened(taps[0], count)
        elif part.is_dynamic and not part.rank:
            self.measuring[taps[0]] = self._lengthened(taps[0], ONE)
        if made.shape and not optional:
            self._passed[taps[0].vector] = Ref(made)
            return made
        own = Ref(made, (counter,) if made.shape else ())
        self._passed[taps[0].vector] = Ref(buffer := self._buffer(word, part.type))
        for body, sides in ((self.before, 1), (self.after, -1)):
            copy = Assign(*(Ref(buffer, (counter,)), own)[::sides], self.at)
            body.append(Do(counter, ONE, mul(size, self.rows or ONE), ONE, (copy,), self.at))
        return made

    def _lengthened(self, tap: Tap, count: Expr) -> Body:
        size = self.outer.sizes[tap]
        message = f"the derivative of {tap.part.name} has fewer elements than that has"
        stop = runtime_call("ODYSSEY_STOP", (string(message),), self.at)
        guard = If(compare(count, ".LT.", size), (stop,), (), self.at)
        return (*[guard] * tap.is_input, Assign(size, count, self.at))

    def _of_whole(self, name: str, taps: tuple[Tap, ...], optional: tuple[str, ...]) -> Symbol:
        """A variable of the derived type. With rows, each is an element of its first dimension."""
        part, row, counter = taps[0].part, temporary("IDIR", INTEGER), self.outer.counter
        variable, record = part.variable, part.record
        given = variable.origin if isinstance(variable.origin, Outer) else Outer(is_open=True)
        is_open = given.is_open and self.outer.boundary.needs_interface
        rank = len(variable.shape) + bool(self.rows)
        shape = (_OPEN,) * rank if is_open else ((Range(ONE, self.rows),) * bool(self.rows) + (_OPEN,) * bool(variable.shape))  # fmt: skip
        origin = Outer(optional, record, given.is_class, is_open and bool(rank))
        made = Symbol(name + self.suffix, TYPELESS, shape, origin=origin)
        for tap in taps:
            self._passed[tap.vector] = Ref(
                buffer := self._buffer(tap.count.name[2:], tap.part.type)
            )
            index = add(mul(sub(counter, ONE), self.rows), row) if self.rows else counter
            entry, loops = Ref(buffer, (index,)), self._in_derivative(tap, made, row)
            for body, sides in ((self.before, 1), (self.after, -1)):
                copy = each_visited(loops, counter, lambda e: (Assign(*(entry, e)[::sides], self.at),), self.at)  # noqa: B023  # fmt: skip
                body += [Do(row, ONE, self.rows, ONE, copy, self.at)] if self.rows else copy
            counting = each_visited(loops, counter, lambda _: (), self.at)
            self.measuring[tap] = (Assign(row, ONE, self.at), *counting, *self._lengthened(tap, counter))  # fmt: skip
        return made

    def _in_derivative(self, tap: Tap, derivative: Symbol, row: Ref) -> Body:
        """The loops over a part, for the same part of the derivative of its variable."""
        variable = tap.part.variable
        bounds = [(Op("LBOUND", (Ref(variable), number(k + 1)), INTEGER)) for k in range(len(variable.shape))]  # fmt: skip
        is_rebased = not isinstance(variable.origin, Outer) or {"ALLOCATABLE", "POINTER"} & {*variable.origin.attributes}  # fmt: skip

        def moved(expr: Expr) -> Expr:
            if type(expr) is not Ref or expr.symbol is not variable:
                return expr
            if variable.shape and not expr.subscripts:
                return expr  # an inquiry
            at = expr.subscripts
            if at and is_rebased:
                at = tuple(add(sub(index, low), ONE) for index, low in zip(at, bounds, strict=True))
                if len(derivative.shape) - bool(self.rows) < len(at):
                    sizes = [Op("SIZE", (Ref(variable), number(k + 1)), INTEGER) for k in range(len(at))]  # fmt: skip
                    steps = (
                        mul(sub(i, ONE), reduce(mul, sizes[:k], ONE)) for k, i in enumerate(at)
                    )
                    at = (reduce(add, steps, ONE),)
            return Ref(derivative, (*[row] * bool(self.rows), *at), expr.path)

        def change(statement: Statement) -> list[Statement]:
            match statement:
                case If(Op("PRESENT" | "ALLOCATED" | "ASSOCIATED", (Ref(symbol, (), ()),))) if symbol is variable:  # fmt: skip
                    return [statement]
            return [rewrite(statement, moved)]

        return transform(tap.part.outer, change)


def _is_bookkeeping(symbol: Symbol, tops: set[Symbol]) -> bool:
    return symbol in tops or (isinstance(symbol.origin, Plane) and symbol.origin.is_book)


def _buffer(name: str, type: Type) -> Symbol:
    return temporary(name, type, (_OPEN,)).symbol


def _is_endless(symbol: Symbol, dummies: tuple[Symbol, ...]) -> bool:
    is_own = symbol not in dummies and not isinstance(symbol.origin, Used)
    return is_own and bool(symbol.shape) and symbol.shape[-1].upper is None


def _of_heap(name: str, type: Type = TYPELESS) -> Symbol:
    return Symbol(name, type, role=Role.PROCEDURE, origin=Used(HEAP_MODULE, name))


def _heap(name: str, at: Position, *args: Expr) -> Call:
    return Call(_of_heap(name), args, at)


def _on_planes(
    views: dict[Symbol, Symbol],
    start: Ref,
    rows: Expr | None,
    body: Body,
    at: Position,
    lasts: bool,
) -> Body:
    """The body, with these arrays in reserved memory. Unless that `lasts`, it starts as zeros."""
    if not views:
        return body
    widest = max(max(view.type.size, 16) for view in views.values())
    layout = number(len(views), LONG), mul(number(widest, LONG), rows or ONE)
    points = []
    for index, view in enumerate(views.values()):
        address = Apply(_of_heap("ODYSSEY_PLANE", LONG), (start, *layout, number(index, LONG)))
        points.append(Point(view, with_last_upper(view.shape, _LAST), address, at))
    reserve: Statement = _heap("ODYSSEY_RESERVE", at, start, *layout)
    if lasts:
        return (If(compare(start, ".EQ.", ZERO), (reserve,), (), at), *points, *with_symbols(body, views))  # fmt: skip
    return (reserve, *points, *with_symbols(body, views), _heap("ODYSSEY_UNRESERVE", at, start, *layout))  # fmt: skip
