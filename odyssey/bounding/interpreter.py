"""Runs a program for every input in a box at once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from odyssey.bounding.concrete import unsupported
from odyssey.bounding.enclosure import JUMP, SINGULARITY
from odyssey.bounding.evaluate import Evaluator, truth
from odyssey.bounding.interval import Array, Interval
from odyssey.bounding.jets import Jet, JetSpace, Quantity, box_of
from odyssey.bounding.lanes import Lanes, Sequential
from odyssey.bounding.memory import Area, Memory
from odyssey.bounding.variables import Address, Statics, Variable, declare, start_of, variables_of
from odyssey.diagnostics import Position, SourceError
from odyssey.ir import (
    Apply,
    Assign,
    Base,
    Block,
    Body,
    Call,
    Data,
    Do,
    Exit,
    Expr,
    If,
    ImpliedDo,
    Io,
    Loop,
    Op,
    Program,
    Ref,
    Routine,
    Statement,
    Stop,
    Symbol,
    Tag,
    Type,
)
from odyssey.ir.build import ZERO, bare
from odyssey.ir.threads import is_of_threads
from odyssey.ir.traverse import escapes, subexpressions

MOST_UNDECIDED = 100  # trips of a loop, or depths of a recursion, that only some inputs may reach
MOST_TRIPS = 100_000  # of a loop that is not counted
STRIP = 1024  # iterations that run at once
MOST_LANES = 1 << 21  # iterations of a whole nest that run at once

_SPLIT = "Try a smaller box, or split it."


class Interpreter:
    def __init__(self, program: Program, statics: Statics, space: JetSpace) -> None:
        self.program, self.statics, self.space = program, statics, space
        self.lanes = Lanes(space)
        self.evaluator = Evaluator(space, lambda ref: self.read(self._address(ref)), self._note)
        self.position: Position | None = None
        self.flaws: dict[tuple[str, Position | None], None] = {}
        self.is_live = True  # whether any input gets here
        self._variables: dict[Symbol, Variable] = {}
        self._exits: dict[Tag, Memory] = {}  # the memory of the inputs that left each block early
        self._forks = 0
        self._calls: list[
            tuple[Routine, int]
        ] = []  # the stack, with the count of forks at each call
        self._sequential: set[tuple[Do, int]] = set()  # loops that failed to run at once, by depth
        self._used_variables, self._escapes = cache(variables_of), cache(escapes)

    def _note(self, flaw: str) -> None:
        self.flaws[flaw, self.position] = None

    def _integer(self, expr: Expr) -> Array:
        value = self.evaluator.value(expr)
        if isinstance(value, Jet):
            message = "a subscript or the bound of a loop is not the same all over the box"
            raise SourceError("undecided", message, None, _SPLIT)
        return value.astype(int)

    def _uniform(self, expr: Expr) -> int:
        value = self._integer(expr)
        if value.ndim:
            raise Sequential
        return int(value)

    def variable(self, symbol: Symbol) -> Variable:
        if symbol not in self._variables:
            self._variables[symbol] = declare(symbol, self.statics.address(symbol), self._integer)
        return self._variables[symbol]

    def _address(self, ref: Ref) -> Address:
        variable = self.variable(ref.symbol)
        if not ref.subscripts and ref.symbol.shape:
            raise unsupported(f"the whole array {ref.symbol.name} in an expression")
        address = variable.first
        if ref.subscripts:
            address = variable.element([self._integer(subscript) for subscript in ref.subscripts])
        if ref.substring and address.characters is not None:
            last = self._uniform(ref.substring.upper) if ref.substring.upper else None
            part = address.characters[self._uniform(ref.substring.lower) - 1 : last]
            address = replace(address, characters=part)
        return address

    def read(self, address: Address) -> Quantity:
        if address.characters is None:
            return self.lanes.read(address.area, address.index)
        start, stop = address.characters.start, address.characters.stop
        return np.array(self._string(address)[start:stop], object)

    def _string(self, address: Address) -> str:
        if address.index.ndim:
            raise Sequential
        return str(self.lanes.read(address.area, address.index)).ljust(
            address.area.type.length or 0
        )

    def write(self, address: Address, value: Quantity, source: Type) -> None:
        value = self.evaluator.converted(value, source, address.area.type)
        if isinstance(value, Jet):
            value = value.stored()
        elif (part := address.characters) is not None:
            old, new = self._string(address), str(value).ljust(len(part))[: len(part)]
            value = np.array(old[: part.start] + new + old[part.start + len(part) :], object)
        self.lanes.write(address.area, address.index, value)

    def _assign(self, target: Ref, expr: Expr) -> None:
        address = self._address(target)
        is_real = target.type.base is Base.REAL
        axes = (
            self.lanes.sharing(address.area, address.index) if self.lanes.loops and is_real else ()
        )
        terms = list(_terms(expr, 1)) if axes else []
        if (1, target) not in terms:
            self.write(address, self.evaluator.value(expr), expr.type)
            return
        terms.remove((1, target))
        for sign, term in terms:
            total = self.evaluator.total(term, self.lanes.shape, axes)
            self.lanes.add(address.area, address.index, axes, total if sign > 0 else -total)

    def initialise(self, data: Data) -> None:
        """Give the variables of a DATA statement their values."""
        values = (value for count, value in data.values for _ in range(count))
        for address, value in zip(self._listed(data.targets), values, strict=False):
            self.write(address, self.evaluator.value(value), value.type)

    def _listed(self, targets: Sequence[Expr]) -> Iterator[Address]:
        for target in targets:
            match target:
                case ImpliedDo(items, counter):
                    outer, own = self._variables, declare(counter.symbol, None, self._integer)
                    self._variables = outer | {counter.symbol: own}
                    for count in self._counts(target):
                        self.write(self._address(counter), count, counter.type)
                        yield from self._listed(items)
                    self._variables = outer
                case Ref(symbol, ()) if symbol.shape:
                    array = self.variable(symbol)
                    yield from (start_of(array.first.area, i) for i in array.elements().index)
                case Ref():
                    yield self._address(target)

    def run(self, routine: Routine, actuals: Mapping[Symbol, Address]) -> None:
        if len({forks for caller, forks in self._calls if caller is routine}) > MOST_UNDECIDED:
            message = f"the recursion of {routine.source_name} may not end for every input"
            raise SourceError("undecided", message, None, _SPLIT)
        outer = self._variables, self._exits
        self._variables, self._exits = {}, {}
        self._calls.append((routine, self._forks))
        try:
            local = []
            for symbol in self._used_variables(routine):
                first = actuals.get(symbol) or self.statics.address(symbol)
                self._variables[symbol] = declare(symbol, first, self._integer)
                local += [] if first else [self._variables[symbol].first.area]
            self._body(routine.body)
            self.lanes.free(local)
        finally:
            self._variables, self._exits = outer
            self._calls.pop()

    def _body(self, body: Body) -> None:
        for statement in body:
            if self.is_live:
                self.position = statement.position
                self._statement(statement)

    def _statement(self, statement: Statement) -> None:
        match statement:
            case Assign(target, value):
                self._assign(target, value)
            case Call():
                self._call(statement)
            case If():
                self._branch(statement)
            case Do():
                self._counted(statement)
            case Loop():
                self._repeat(statement)
            case Block(tag, body):
                self._body(body)
                self._merge(self._exits.pop(tag, None))
            case Exit(tag):
                if tag in self._exits:
                    self.lanes.memory.join(self._exits[tag])
                self._exits[tag], self.is_live = self.lanes.memory, False
            case Stop():
                if self.lanes.loops:
                    raise Sequential
                self._note(SINGULARITY)
                self.is_live = False
            case Io():
                self._body(_assignments_of(statement))

    def _merge(self, other: Memory | None) -> None:
        """Join another path, whose memory is `other`, to the present one."""
        if other is not None:
            if self.is_live:
                other.join(self.lanes.memory)
            self.lanes.memory, self.is_live = other, True

    def _call(self, call: Call) -> None:
        callee = self.program.get(call.callee_name)
        if is_of_threads(call):
            advice = "If one thread gives the same results, give --fflags=-fno-openmp."
            raise SourceError("unsupported", "bounds do not follow OpenMP", None, advice)
        if callee is None:
            raise SourceError("missing-source", f"{call.callee_name} has no source")
        if callee.rule:
            raise SourceError("missing-source", "bounds need a routine's source, not a description")
        if len(call.actuals) != len(callee.formals):
            raise unsupported(f"a call that does not match the arguments of {callee.source_name}")
        actuals, temporaries = {}, []
        for formal, actual in zip(callee.formals, call.actuals, strict=True):
            if not isinstance(actual, Ref) or actual.symbol.value is not None:
                value, type = self.evaluator.value(actual), actual.type
                if type.base is Base.CHARACTER:
                    type = replace(type, length=len(str(value)))
                temporaries.append(Area(formal.name, type, 1))
                actuals[formal] = start_of(temporaries[-1])
                self.write(actuals[formal], value, type)
            elif actual.symbol.shape and not actual.subscripts:
                actuals[formal] = self.variable(actual.symbol).first
            else:
                actuals[formal] = self._address(actual)
        self.run(callee, actuals)
        self.lanes.free(temporaries)

    def _branch(self, branch: If) -> None:
        surely, maybe = truth(self.evaluator.value(branch.condition))
        if surely.all() or not maybe.any():
            self._body(branch.then if surely.all() else branch.otherwise)
            return
        if self.lanes.loops:
            raise Sequential
        if any(not isinstance(s, Io) or _assignments_of(s) for s in branch.then + branch.otherwise):
            self._note(JUMP)
        self._forks += 1
        other = self.lanes.memory.fork()
        self._assume(branch.condition, True)
        self._body(branch.then)
        taken = self.lanes.memory if self.is_live else None
        self.lanes.memory, self.is_live, self.position = other, True, branch.position
        self._assume(branch.condition, False)
        self._body(branch.otherwise)
        self._merge(taken)

    def _assume(self, condition: Expr, outcome: bool) -> None:
        """Narrow the variables that the condition compares."""
        match bare(condition):
            case Op(".NOT.", (inner,)):
                self._assume(inner, not outcome)
            case Op(".AND." | ".OR." as name, parts) if outcome == (name == ".AND."):
                for part in parts:
                    self._assume(part, outcome)
            case Op(".LT." | ".LE." | ".GT." | ".GE." as name, sides):
                lesser, greater = sides if outcome == (name in (".LT.", ".LE.")) else sides[::-1]
                low, high = (box_of(self.evaluator.value(side)) for side in (lesser, greater))
                self._narrow(bare(lesser), Interval(np.float64(-np.inf), high.high))
                self._narrow(bare(greater), Interval(low.low, np.float64(np.inf)))

    def _narrow(self, expr: Expr, box: Interval) -> None:
        if isinstance(expr, Ref) and isinstance(value := self.evaluator.value(expr), Jet):
            self.write(self._address(expr), value.narrowed(box), expr.type)

    def _counts(self, loop: Do | ImpliedDo) -> range:
        start, stop, step = map(self._uniform, (loop.start, loop.stop, loop.step))
        if step == 0:
            raise SourceError("bad-run", "the step of a loop is zero")
        return range(start, stop + (1 if step > 0 else -1), step)

    def _counted(self, loop: Do) -> None:
        counts, counter = self._counts(loop), self._address(loop.counter)

        def iterate(count: Array) -> None:
            self.write(counter, count, loop.counter.type)
            self._body(loop.body)

        left, context = counts, (loop, len(self.lanes.loops))
        while left and self.is_live:
            strip, flaws = left[:STRIP], dict(self.flaws)
            if len(strip) > 1 and context not in self._sequential and not self._escapes(loop.body):
                fits = np.prod(self.lanes.shape) * len(strip) <= MOST_LANES
                if fits and self.lanes.attempt(np.array(strip), iterate):
                    left = left[STRIP:]
                    continue
                self.flaws, self.is_live = flaws, True
                self._sequential.add(context)
            iterate(left[0])
            left = left[1:]
        if self.is_live:
            self.write(counter, counts.start + len(counts) * counts.step, loop.counter.type)

    def _repeat(self, loop: Loop) -> None:
        if self.lanes.loops:
            raise Sequential
        undecided = 0
        for _ in range(MOST_TRIPS):
            waiting = dict(self._exits)
            self._body(loop.body)
            undecided += waiting != self._exits
            if not self.is_live:
                return
            if undecided > MOST_UNDECIDED:
                break
        message = "this loop may not end for every input in the box"
        raise SourceError("undecided", message, loop.position, _SPLIT)


def _assignments_of(io: Io) -> Body:
    """What a successful I/O statement does to variables: it sets statuses and loop counters."""
    specifiers = dict(io.specifiers)
    is_internal = "UNIT" in specifiers and specifiers["UNIT"].type.base is Base.CHARACTER
    has_call = any(isinstance(expr, Apply) for expr in subexpressions(io))
    if io.keyword in ("READ", "INQUIRE") or is_internal or has_call:
        raise unsupported(f"this {io.keyword}")

    def loops(items: Sequence[Expr]) -> Body:
        implied = (item for item in items if isinstance(item, ImpliedDo))
        return tuple(
            Do(i.counter, i.start, i.stop, i.step, loops(i.items), io.position) for i in implied
        )

    statuses = [ref for ref in (io.result, specifiers.get("IOSTAT")) if isinstance(ref, Ref)]
    return (*loops(io.items), *(Assign(status, ZERO, io.position) for status in statuses))


def _terms(expr: Expr, sign: int) -> Iterator[tuple[int, Expr]]:
    """The terms of a real sum, each with its sign."""
    match bare(expr):
        case Op("+" | "-" as name, (left, right)) if expr.type.base is Base.REAL:
            yield from _terms(left, sign)
            yield sign if name == "+" else -sign, bare(right)
        case term:
            yield sign, term
