"""The derivative arguments of an outer routine, and how the core gets them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from odyssey.analysis.selection import Selection
from odyssey.diagnostics import Position
from odyssey.driver.opening import Opening, Tap, each_visited
from odyssey.ir import (
    INTEGER,
    TYPELESS,
    Assign,
    Body,
    Do,
    Expr,
    If,
    Op,
    Range,
    Ref,
    Statement,
    Symbol,
    Type,
)
from odyssey.ir.build import (
    ONE,
    ZERO,
    add,
    compare,
    div,
    mul,
    number,
    runtime_call,
    string,
    sub,
    temporary,
)
from odyssey.ir.expressions import Outer, plane_of
from odyssey.ir.traverse import rewrite, transform

_OPEN = Range(ONE, None)


def endless(name: str, type: Type) -> Symbol:
    """A vector that the outer routine puts in a plane."""
    return temporary(name, type, (_OPEN,)).symbol


def _declared(symbol: Symbol) -> Outer:
    return symbol.origin if isinstance(symbol.origin, Outer) else Outer()


@dataclass
class Derivatives:
    """One for each selected variable, all with one suffix."""

    opening: Opening
    selection: Selection
    passed: Mapping[Symbol, Expr]  # for each formal of the core
    sizes: Mapping[Tap, Ref]
    rows: Expr | None
    suffix: str
    at: Position
    copies: int = 1  # of the derivative of each plane, where the core takes one for each row
    before: list[Statement] = field(default_factory=list)
    after: list[Statement] = field(default_factory=list)
    measuring: dict[Tap, Body] = field(default_factory=dict)
    buffers: list[Symbol] = field(default_factory=list)

    def __post_init__(self) -> None:
        assert self.opening.boundary
        self._has_interface = self.opening.boundary.needs_interface
        self._counter, self._row = temporary("K", INTEGER), temporary("IDIR", INTEGER)
        self._actuals: dict[Symbol, Symbol] = {}  # for each of the core's selected symbols
        arguments, names = self.opening.boundary.dummies, [name for name, _ in self.opening.chosen]
        found = [
            (taps[0].part.variable, name, self._of_parts(name.rpartition(":")[2], taps))
            for name, taps in self.opening.chosen
            if taps
        ]
        for symbol in (each for each in self.selection.named if each not in self._actuals):
            if plane_of(symbol):
                self._buffer(symbol)
            else:
                given = actual.symbol if type(actual := self.passed.get(symbol)) is Ref else symbol
                found.append((given, symbol.name, self._of_plain(symbol, given)))

        def place(variable: Symbol, name: str) -> tuple[int, int]:
            turn = (k for k, given in enumerate(names) if f"/{given}".endswith(f"/{name}"))
            return (*arguments, variable).index(variable), next(turn, 0)

        self.dummies = [dummy for *_, dummy in sorted(found, key=lambda each: place(*each[:2]))]
        self.actuals = []
        for symbol in self.selection.named:
            self.actuals.append(Ref(self._actuals[symbol]))
            more = range(self.copies - 1 if plane_of(symbol) else 0)
            self.actuals += (Ref(self._buffer(symbol)) for _ in more)

    def _buffer(self, selected: Symbol) -> Symbol:
        self._actuals[selected] = made = endless(selected.name + self.suffix, selected.type)
        self.buffers.append(made)
        return made

    def _dummy(self, name: str, type: Type, rank: int, origin: Outer) -> Symbol:
        rank += bool(self.rows)
        shape = (_OPEN,) * (rank if origin.is_open else min(rank, 1))
        return Symbol(name + self.suffix, type, shape, origin=origin)

    def _of_plain(self, symbol: Symbol, given: Symbol) -> Symbol:
        origin = Outer(is_open=_declared(given).is_open)
        self._actuals[symbol] = self._dummy(symbol.name, symbol.type, len(given.shape), origin)
        return self._actuals[symbol]

    def _of_parts(self, name: str, taps: tuple[Tap, ...]) -> Symbol:
        tap, part = taps[0], taps[0].part
        optional = ("OPTIONAL",) * ("OPTIONAL" in _declared(part.variable).attributes)
        if name != part.name:
            return self._of_whole(name, taps, optional)
        is_open = self._has_interface and part.is_dynamic and bool(part.rank) and not optional
        made = self._dummy(name, part.type, part.rank or 0, Outer(optional, is_open=is_open))
        if is_open:
            self._measure(tap, (), div(Op("SIZE", (Ref(made),), INTEGER), self.rows or ONE))
        elif part.is_dynamic and not part.rank and not optional:
            self._measure(tap, (), ONE)
        if made.shape and not optional:
            self._actuals[tap.vector] = made
            return made
        counter, count = self._counter, mul(self.sizes[tap], self.rows or ONE)
        own, entry = (
            Ref(made, (counter,) * len(made.shape)),
            Ref(self._buffer(tap.vector), (counter,)),
        )
        self.before.append(Do(counter, ONE, count, ONE, self._copy(entry, own), self.at))
        if self._is_returned(tap):
            self.after.append(Do(counter, ONE, count, ONE, self._copy(own, entry), self.at))
        return made

    def _is_returned(self, tap: Tap) -> bool:
        """The tangent of a mere input is only read, and so may be a constant."""
        return tap.is_output or self.suffix != "TTL"

    def _copy(self, target: Ref, value: Ref) -> Body:
        return (Assign(target, value, self.at),)

    def _measure(self, tap: Tap, counting: Body, count: Expr) -> None:
        size = self.sizes[tap]
        message = f"the derivative of {tap.part.name} has too few elements"
        stop = runtime_call("ODYSSEY_STOP", (string(message),), self.at)
        guard = If(compare(count, ".LT.", size), (stop,), (), self.at)
        self.measuring[tap] = (*counting, *[guard] * tap.is_input, Assign(size, count, self.at))

    def _of_whole(self, name: str, taps: tuple[Tap, ...], optional: tuple[str, ...]) -> Symbol:
        """A variable of the derived type. With rows, each is an element of its first dimension."""
        part, row, counter, rows = taps[0].part, self._row, self._counter, self.rows
        given, rank = _declared(part.variable), len(part.variable.shape)
        is_open = self._has_interface and bool(rank) and (given.is_open or bool(part.module))
        shape = (Range(ONE, rows),) * bool(rows) + (_OPEN,) * (rank if is_open else min(rank, 1))
        origin = Outer(optional, part.record, given.is_class, is_open)
        made = Symbol(name + self.suffix, TYPELESS, shape, origin=origin)
        for tap in taps:
            index = add(mul(sub(counter, ONE), rows), row) if rows else counter
            entry = Ref(self._buffer(tap.vector), (index,))
            loops = transform(tap.part.outer, partial(self._in_derivative, part.variable, made))
            inward = each_visited(loops, counter, partial(self._copy, entry), self.at)
            outward = each_visited(loops, counter, partial(self._copy, value=entry), self.at)
            copies = [(self.before, inward), *[(self.after, outward)] * self._is_returned(tap)]
            for body, copy in copies:
                body += [Do(row, ONE, rows, ONE, copy, self.at)] if rows else copy
            counting = each_visited(loops, counter, lambda _: (), self.at)
            self._measure(tap, (Assign(row, ONE, self.at), *counting), counter)
        return made

    def _in_derivative(self, variable: Symbol, derivative: Symbol, statement: Statement) -> Body:
        """A statement about a variable's elements, as about those of its derivative."""
        match statement:
            case If(Op("PRESENT" | "ALLOCATED" | "ASSOCIATED", (subject,))):
                if subject == Ref(variable):
                    return (statement,)

        def moved(expr: Expr) -> Expr:
            is_inquiry = expr == Ref(variable) and variable.shape
            if type(expr) is not Ref or expr.symbol is not variable or is_inquiry:
                return expr
            at = _counted(expr, len(derivative.shape) - bool(self.rows))
            return Ref(derivative, (*[self._row] * bool(self.rows), *at), expr.path)

        return (rewrite(statement, moved),)


def _counted(element: Ref, rank: int) -> tuple[Expr, ...]:
    """Its subscripts in an array like its own whose bounds start at 1, or in a vector."""
    array, axes = Ref(element.symbol), [number(k + 1) for k in range(len(element.subscripts))]
    lowers = (Op("LBOUND", (array, axis), INTEGER) for axis in axes)
    steps = [sub(index, lower) for index, lower in zip(element.subscripts, lowers, strict=True)]
    if rank == len(axes):
        return tuple(add(step, ONE) for step in steps)
    total: Expr = ZERO
    for step, axis in zip(reversed(steps), reversed(axes), strict=True):
        total = add(mul(total, Op("SIZE", (array, axis), INTEGER)), step)
    return (add(total, ONE),)
