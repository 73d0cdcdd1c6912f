"""How far a routine goes along a dummy vector, as an expression in its arguments.

This is for sizes that isl cannot state: products, `IPAR(1)`, what a callee declares. The subscripts
are carried backwards to the routine's entry, through each assignment, test and loop on the way.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, reduce

from odyssey.analysis.effects import Effect, Effects
from odyssey.analysis.used_sizes.touches import (
    Touch,
    UnknownError,
    furthest,
    in_branch,
    over_trips,
    putting,
)
from odyssey.ir import (
    Assign,
    Base,
    Block,
    Body,
    Call,
    Do,
    Exit,
    Expr,
    If,
    Io,
    Loop,
    Op,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
    Tag,
    build,
)
from odyssey.ir.affine import affine
from odyssey.ir.arrays import LastBound, constant_shape, is_scalar, last_bound
from odyssey.ir.constants import element_count, integer_value
from odyssey.ir.traverse import (
    bindings,
    escapes,
    references,
    walk,
)

_MOST_CALLS = 20  # inside one another

_Touches = list[Touch]


def last_used(routine: Routine, vector: Symbol, effects: Effects) -> Expr | None:
    """A subscript that the routine does not pass, and that the vector must have.

    It holds all through the routine, and may stand in its declarations.
    """
    try:
        touches = _Walker(effects).on_entry(routine, vector)
        change = _in_declarations(routine, effects)
        touches = furthest(touch.changed(change) for touch in touches)
    except UnknownError:
        return None
    if not touches or not all(touch.is_sure for touch in touches):
        return None
    lasts = [touch.upper_bound(vector.shape[0].lower) for touch in touches]
    return build.function("MAX", *lasts) if lasts[1:] else lasts[0]


def _harmless(expr: Expr) -> Expr:
    if type(expr) is Op and expr.name in ("/", "MOD", "MODULO") and not integer_value(expr.args[1]):
        raise UnknownError  # it could divide by zero where the routine does not
    if type(expr) is Ref and expr.type.base is not Base.INTEGER and not expr.symbol.value:
        raise UnknownError  # data are no size
    return expr


def _in_declarations(routine: Routine, effects: Effects) -> Callable[[Expr], Expr]:
    written, places = effects.changed_by(effects.of_routine(routine)), effects.storage.places
    shared = {(places[m], m.type): m for common in routine.commons for m in common.members}
    first_values = dict(_first_values(routine))

    def change(expr: Expr) -> Expr:
        expr = _harmless(expr)
        if type(expr) is not Ref or expr.symbol.role is Role.CONSTANT:
            return expr
        if effects.storage.location(expr.symbol) in written:
            raise UnknownError
        own = shared.get((places[expr.symbol], expr.type)) if expr.symbol in places else None
        if expr.symbol in routine.dummies or own is expr.symbol:
            return expr
        if own and not (own.shape or expr.symbol.shape):
            return Ref(own)
        if expr.symbol in routine.saved and expr in first_values:
            return first_values[expr]
        raise UnknownError

    return change


def _first_values(routine: Routine) -> Iterator[tuple[Expr, Expr]]:
    for data in routine.data:
        if all(map(is_scalar, data.targets)):
            values = (value for count, value in data.values for _ in range(count))
            pairs = zip(data.targets, values, strict=False)
            yield from (pair for pair in pairs if integer_value(pair[1]) is not None)


def _start_alike(*vectors: Ref) -> bool:
    return all([lower for lower, _ in constant_shape(v.symbol)] == [1] for v in vectors)


class _Walker:
    def __init__(self, effects: Effects) -> None:
        self.effects, self.depth = effects, 0
        self.in_callee = cache(self._in_callee)

    def on_entry(self, routine: Routine, vector: Symbol) -> _Touches:
        if len(vector.shape) != 1 or routine.recursive or self.depth > _MOST_CALLS:
            raise UnknownError
        self.depth += 1
        try:
            return self._before(routine.body, vector, [], {})
        finally:
            self.depth -= 1

    def _before(
        self, body: Body, vector: Symbol, touches: _Touches, ends: Mapping[Tag, _Touches]
    ) -> _Touches:
        """`touches` are those after the body, and `ends` those after each block around it."""
        for statement in reversed(body):
            later = self._past(statement, vector, touches, ends)
            touches = furthest([*later, *self._own(statement, vector)])
        return touches

    def _past(
        self, statement: Statement, vector: Symbol, after: _Touches, ends: Mapping[Tag, _Touches]
    ) -> _Touches:
        match statement:
            case Exit(tag):
                return ends.get(tag, [])
            case Block(tag, body):
                return self._before(body, vector, after, {**ends, tag: after})
            case If(condition, then, otherwise):
                yes, no = (self._before(body, vector, after, ends) for body in (then, otherwise))
                return [
                    found
                    for own, others, holds in ((yes, no, True), (no, yes, False))
                    for touch in own
                    for found in (
                        [touch] if touch in others else in_branch(touch, condition, holds)
                    )
                ]
            case Assign(target, value) if is_scalar(target) and target.type == value.type:
                kept = self._surviving(after, self.effects.of(statement), but=target.symbol)
                return [touch.changed(putting(value, target)) for touch in kept]
            case Do() | Loop():
                return self._past_loop(statement, vector, after, ends)
        return self._surviving(after, self.effects.of(statement))

    def _past_loop(
        self, loop: Do | Loop, vector: Symbol, after: _Touches, ends: Mapping[Tag, _Touches]
    ) -> _Touches:
        inside = self._before(loop.body, vector, [], {})
        inside = self._surviving(inside, self.effects.of_body(loop.body))
        if type(loop) is Do:
            inside = [at_end for touch in inside for at_end in over_trips(touch, loop)]
        if escapes((loop,)):
            ways = [ends[s.tag] for s in walk(loop.body) if type(s) is Exit and s.tag in ends]
            ways += [after] if type(loop) is Do else []
            inside = [touch._replace(is_sure=False) for touch in inside]
            after = [
                touch._replace(is_sure=touch.is_sure and all(touch in other for other in ways))
                for way in ways
                for touch in way
            ]
        return inside + self._surviving(after, self.effects.of(loop))

    def _surviving(self, touches: _Touches, effect: Effect, but: Symbol | None = None) -> _Touches:
        """What can still be said of them before something with this effect."""
        written, location = self.effects.changed_by(effect), self.effects.storage.location

        def unchanged(expr: Expr) -> Expr:
            if type(expr) is Ref and expr.symbol is not but and location(expr.symbol) in written:
                raise UnknownError
            return expr

        return [touch.changed(unchanged) for touch in touches]

    def _own(self, statement: Statement, vector: Symbol) -> Iterator[Touch]:
        mentions = [ref for ref in references(statement) if ref.symbol is vector]
        if type(statement) is Call:
            callee = self.effects.callee(statement)
            for index, actual in enumerate(statement.args):
                if type(actual) is Ref and actual.symbol is vector:
                    if callee is None or index >= len(callee.dummies):
                        raise UnknownError
                    if callee.dummies[index].shape:
                        mentions.remove(actual)
                        yield from self._through(statement, callee, callee.dummies[index], actual)
        for ref in mentions:
            if not ref.subscripts:
                raise UnknownError
            found = [Touch(affine(ref.subscripts[0]))]
            is_listed = type(statement) is Io  # where an implied DO may set the subscript
            yield from self._surviving(found, self.effects.of(statement)) if is_listed else found

    def _through(self, call: Call, callee: Routine, dummy: Symbol, actual: Ref) -> Iterator[Touch]:
        given = bindings(call, callee)

        def in_caller(expr: Expr) -> Expr:
            if type(expr) is not Ref or expr.symbol.role is Role.CONSTANT:
                return expr
            passed = given.get(expr.symbol)
            if passed is None and expr.symbol in self.effects.storage.places:
                return expr
            if passed is None or passed.type != expr.type:
                raise UnknownError
            if not expr.subscripts:
                return passed
            if type(passed) is not Ref or passed.subscripts or not _start_alike(passed, expr):
                raise UnknownError
            return Ref(passed.symbol, expr.subscripts)

        if dummy.type != actual.type:
            raise UnknownError
        start = affine(actual.subscripts[0] if actual.subscripts else actual.symbol.shape[0].lower)
        for touch in self.in_callee(callee, dummy):
            moved = touch.changed(in_caller)
            yield moved._replace(subscript=moved.subscript + start)

    def _in_callee(self, callee: Routine, dummy: Symbol) -> _Touches:
        """Counted from the dummy's first element as zero. Its declaration is the last resort."""
        is_declared = last_bound(dummy) is LastBound.MEANT and element_count(dummy) is None
        try:
            touches = [touch.changed(_harmless) for touch in self.on_entry(callee, dummy)]
            if not is_declared or all(touch.is_sure for touch in touches):
                first = affine(dummy.shape[0].lower)
                return [touch._replace(subscript=touch.subscript - first) for touch in touches]
        except UnknownError:
            if not is_declared:
                raise
        extents = [build.extent(bounds) for bounds in dummy.shape]
        guards = frozenset(affine(extent) - 1 for extent in extents)
        return [Touch(affine(reduce(build.mul, extents)) - 1, guards)]
