"""Put bodies in place of calls: of small routines in loops, and of those that the head only wraps.

This runs before differentiation. A changed routine does just what it did, so it is not made a copy:
where no derivative of it is needed, generated code still calls the user's own.
"""

from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace

from odyssey.analysis.callgraph import bottom_up, repeated
from odyssey.analysis.effects import Effects
from odyssey.analysis.locals import changed_by
from odyssey.analysis.owner import Analyses
from odyssey.ir import (
    Assign,
    Base,
    Block,
    Body,
    Call,
    Data,
    Do,
    Exit,
    Expr,
    GlobalName,
    Io,
    Loop,
    Maker,
    Op,
    Program,
    Range,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
    build,
)
from odyssey.ir.arrays import constant_shape, is_element
from odyssey.ir.constants import element_count, integer_value
from odyssey.ir.storage_layout import layout
from odyssey.ir.traverse import calls, references, rewrite, substitute, symbols, transform, walk
from odyssey.normalise.flat_views import Prologue
from odyssey.normalise.unroll import split_arrays, unrolled

_SMALL = 40  # statements in a callee
_GROWTH = 200  # statements that one caller may gain
_MOST_COPIES = 4  # of a routine that the head calls outside loops


def inline(analyses: Analyses, head: GlobalName, staying: Container[GlobalName] = ()) -> Program:
    program, effects = analyses.program, analyses.effects
    hot = repeated(effects.graph, program)
    result = dict(program)
    leaves: Program = {}
    wrapped = _wrapped(program, head, hot)
    for group in bottom_up(effects.graph):
        for name in filter(program.__contains__, group):
            every = [*calls(program[name].body)]
            wanted = every if name in hot else _calls_in_loops(program[name])
            wanted = [*wanted, *(call for call in every if call.callee_name in wrapped)]
            result[name] = split_arrays(_expanded(program[name], wanted, leaves, effects))
            if name == head or name in staying:
                continue
            if name in hot and (leaf := _as_leaf(result[name])):
                leaves[name] = leaf
            elif name in wrapped and _has_nest(result[name]) and _can_move(result[name]):
                leaves[name] = result[name]
    return result


def _calls_in_loops(routine: Routine) -> list[Call]:
    """The most deeply nested first."""
    depths: dict[Call, int] = {}
    for statement in walk(routine.body):
        for call in calls(statement.body) if isinstance(statement, Do | Loop) else ():
            depths[call] = depths.get(call, 0) + 1
    return sorted(depths, key=lambda call: -depths[call])


def _wrapped(program: Program, head: GlobalName, hot: set[GlobalName]) -> set[GlobalName]:
    """What the head runs outside all loops. In the head, its loops can be fused."""
    counts = Counter(c.callee_name for routine in program.values() for c in calls(routine.body))
    found: set[GlobalName] = set()
    pending: list[GlobalName] = [head]
    while pending:
        for call in calls(program[pending.pop()].body):
            name = call.callee_name
            is_rare = name in program and counts[name] <= _MOST_COPIES and name not in hot
            if is_rare and name not in (head, *found) and _keeps_arrays_whole(call, program[name]):
                found.add(name)
                pending.append(name)
    return found


def _keeps_arrays_whole(call: Call, callee: Routine) -> bool:
    """Pieces of one array are analysed better as dummies, and a dummy may tell an unknown size."""
    return all(
        type(actual) is Ref
        and not actual.subscripts
        and (len(actual.symbol.shape) == len(dummy.shape) or _is_folded(dummy, actual.symbol))
        and (dummy.shape[-1].upper is None or actual.symbol.shape[-1].upper is not None)
        for dummy, actual in zip(callee.dummies, call.args, strict=False)
        if dummy.shape
    )


def _is_folded(dummy: Symbol, array: Symbol) -> bool:
    """Whether the dummy views a vector as a matrix, whose columns have a constant length."""
    extents = [integer_value(build.extent(bounds)) for bounds in dummy.shape[:-1]]
    return len(array.shape) == 1 < len(dummy.shape) and None not in extents


def _loops(routine: Routine) -> list[Do | Loop]:
    return [statement for statement in walk(routine.body) if isinstance(statement, Do | Loop)]


def _has_nest(routine: Routine) -> bool:
    return any(type(s) in (Do, Loop, Call) for loop in _loops(routine) for s in walk(loop.body))


def _as_leaf(routine: Routine) -> Routine | None:
    """The routine ready to be copied, if it is small and calls nothing but a guard's STOP."""
    if len([*walk(routine.body)]) > _SMALL:
        return None
    leaf = unrolled(routine)
    only_guards = all(call.callee.origin is Maker.RUNTIME for call in calls(leaf.body))
    return leaf if only_guards and len([*walk(leaf.body)]) <= _SMALL and _can_move(leaf) else None


def _can_move(routine: Routine) -> bool:
    """Whether its body means the same in another routine: it has no I/O or state of its own."""
    if routine.rule or routine.equivalences or routine.alternates or routine.recursive:
        return False
    if routine.threads.team or routine.threads.private:
        return False
    for statement in walk(routine.body):
        match statement:
            case Io():
                return False
            case Call(named) | Do(Ref(named)) if named in routine.dummies:
                return False
        if any(symbol in routine.saved for symbol in changed_by(statement)):
            return False
        for ref in references(statement):
            is_automatic = ref.symbol not in routine.dummies and element_count(ref.symbol) is None
            is_passed = type(statement) is Call and ref in statement.args
            if is_automatic or not (is_element(ref) or is_passed):
                return False
            if ref.type.base is Base.CHARACTER:
                return False
    # DATA for COMMON may stand in one place only.
    return not routine.data or layout(routine).keys().isdisjoint(_initialised(routine))


def _initialised(routine: Routine) -> Iterable[Symbol]:
    return (symbol for one in routine.data for target in one.targets for symbol in symbols(target))


def _expanded(caller: Routine, wanted: list[Call], leaves: Program, effects: Effects) -> Routine:
    replacements: dict[Statement, Body] = {}
    room = _GROWTH
    for call in wanted:
        leaf = leaves.get(call.callee_name) if effects.callee(call) else None
        if (
            leaf is None
            or call.is_passive
            or (_loops(leaf) and not _keeps_arrays_whole(call, leaf))
        ):
            continue
        if (size := len([*walk(leaf.body)])) <= room:
            site = _Inlining(caller, leaf, call, effects)
            if site.bind():
                replacements[call] = site.body()
                caller, room = site.caller, room - size
    if not replacements:
        return caller
    return replace(caller, body=transform(caller.body, lambda s: replacements.get(s, (s,))))


@dataclass
class _Inlining:
    """One call, and what the callee's variables are called in the caller."""

    caller: Routine  # with the declarations that it has adopted
    callee: Routine
    call: Call
    effects: Effects
    before: list[Statement] = field(default_factory=list)
    # An array's place has what to add to each of its subscripts, then any further subscripts.
    places: dict[Symbol, Ref] = field(default_factory=dict)

    def bind(self) -> bool:
        callee, call = self.callee, self.call
        if [formal.type for formal in callee.formals] != [actual.type for actual in call.actuals]:
            return False
        if bool(callee.result) != bool(call.result) or call.alternates:
            return False
        used = dict.fromkeys(s for statement in walk(callee.body) for s in symbols(statement))
        for dummy, actual in zip(callee.dummies, call.args, strict=True):
            if dummy in used:
                place = self.array(dummy, actual) if dummy.shape else self.scalar(dummy, actual)
                if place is None:
                    return False
                self.places[dummy] = place
        return self.bind_commons(used)

    def scalar(self, dummy: Symbol, actual: Expr) -> Ref | None:
        if type(actual) is Ref and actual.symbol.role is not Role.CONSTANT:
            subscripts = tuple(map(self.frozen, actual.subscripts))
            return Ref(actual.symbol, subscripts) if is_element(actual) else None
        if type(actual) is Op and actual.name in ("%VAL", "%REF"):
            return None
        return self.assigned(replace(dummy), build.bare(actual))

    def assigned(self, symbol: Symbol, value: Expr) -> Ref:
        self.before.append(Assign(Ref(symbol), value, self.call.position))
        return Ref(symbol)

    def frozen(self, subscript: Expr) -> Expr:
        """As it is when the call starts."""
        if self.effects.locations([subscript]) & self.effects.of(self.call).writes:
            return self.assigned(Symbol("K", subscript.type, origin=Maker.ODYSSEY), subscript)
        return subscript

    def array(self, dummy: Symbol, actual: Expr) -> Ref | None:
        """The dummy must be whole columns of the array, known elements of one, or folded."""
        last = len(dummy.shape) - 1
        if type(actual) is not Ref:
            return None
        shape = actual.symbol.shape
        if any(integer_value(bounds.lower) is None for bounds in (*dummy.shape, *shape)):
            return None
        first = actual.subscripts or tuple(bounds.lower for bounds in shape)
        if _is_folded(dummy, actual.symbol):
            return Ref(actual.symbol, (build.sub(self.frozen(first[0]), build.ONE),))
        if len(shape) <= last:
            return None
        for axis in range(last):
            is_at_start = integer_value(first[axis]) == integer_value(shape[axis].lower)
            if not (is_at_start and self.conforms(dummy.shape[axis], shape[axis])):
                return None
        lowers = [build.number(integer_value(bounds.lower) or 0) for bounds in dummy.shape]
        offsets = [build.sub(self.frozen(a), b) for a, b in zip(first, lowers, strict=False)]
        if len(shape) > last + 1 and not self.stays_within(dummy, offsets[last], shape[last]):
            return None
        return Ref(actual.symbol, (*offsets, *map(self.frozen, first[last + 1 :])))

    def conforms(self, inner: Range, outer: Range) -> bool:
        """Whether a dimension of a dummy is as long as that of its actual argument."""
        bound = dict(zip(self.callee.dummies, self.call.args, strict=True))
        wanted, given = substitute(build.extent(inner), bound), build.extent(outer)
        if integer_value(given) is not None:
            return integer_value(wanted) == integer_value(given)
        changed = self.effects.of_routine(self.caller).writes
        return wanted == given and not self.effects.locations([given]) & changed

    def stays_within(self, dummy: Symbol, offset: Expr, bounds: Range) -> bool:
        lower, upper = integer_value(bounds.lower), integer_value(bounds.upper)
        indices = [
            integer_value(build.add(ref.subscripts[-1], offset))
            for statement in walk(self.callee.body)
            for ref in references(statement)
            if ref.symbol is dummy
        ]
        if lower is None or upper is None:
            return False
        return all(index is not None and lower <= index <= upper for index in indices)

    def bind_commons(self, used: Iterable[Symbol]) -> bool:
        """Each member needs its like in the caller, which adopts the blocks that it lacks."""
        theirs = layout(self.callee)
        members = [symbol for symbol in used if symbol in theirs]
        if not members:
            return True
        lacking = {theirs[member].area for member in members}
        lacking -= {common.name for common in self.caller.commons}
        adopted = tuple(
            replace(common, members=tuple(replace(member) for member in common.members))
            for common in self.callee.commons
            if common.name in lacking
        )
        self.caller = replace(self.caller, commons=self.caller.commons + adopted)
        ours = {(place, s.type, constant_shape(s)): s for s, place in layout(self.caller).items()}
        for member in members:
            like = ours.get((theirs[member], member.type, constant_shape(member)))
            if like is None:
                return False
            self.places[member] = Ref(like, (build.ZERO,) * len(like.shape))
        return True

    def moved(self, expr: Expr) -> Expr:
        if type(expr) is not Ref:
            return expr
        if expr.symbol not in self.places:
            if expr.symbol.role is not Role.VARIABLE:
                return expr
            local = replace(expr.symbol)
            self.places[expr.symbol] = Ref(local, (build.ZERO,) * len(local.shape))
        place, rank = self.places[expr.symbol], len(expr.symbol.shape)
        if rank and not expr.subscripts:
            return Ref(place.symbol)
        if rank > len(place.subscripts):
            index = Prologue(self.callee, lambda _: False).index(expr)
            return Ref(place.symbol, (build.add(index, place.subscripts[0]),))
        shifted = map(build.add, expr.subscripts, place.subscripts)
        return Ref(place.symbol, (*shifted, *place.subscripts[rank:]))

    def body(self) -> Body:
        tags = {s.tag: type(s.tag)() for s in walk(self.callee.body) if type(s) is Block}

        def copy(statement: Statement) -> list[Statement]:
            if isinstance(statement, Block | Exit):
                return [replace(statement, tag=tags[statement.tag])]
            new = rewrite(statement, self.moved)
            return [replace(new, label=None) if isinstance(new, Do | Loop) else replace(new)]

        body = [*self.before, *transform(self.callee.body, copy)]
        if self.callee.result and self.call.result:
            value = self.moved(Ref(self.callee.result))
            body.append(Assign(self.call.result, value, self.call.position))
        data = tuple(
            Data(tuple(self.moved(rewrite(t, self.moved)) for t in one.targets), one.values)
            for one in self.callee.data
        )
        saved = tuple(self.places[s].symbol for s in self.callee.saved if s in self.places)
        collapsed = tuple(self.places[s].symbol for s in self.callee.collapsed if s in self.places)
        self.caller = replace(
            self.caller,
            data=self.caller.data + data,
            saved=self.caller.saved + saved,
            collapsed=self.caller.collapsed + collapsed,
        )
        return tuple(body)
