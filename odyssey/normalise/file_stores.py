"""Make visible the data that goes out to a file and comes back (Faure 6.1).

Each real value written is also assigned to a slot of a *store*, and each one read takes the
derivative of its slot. The run-time module tells slots by the bytes of the file that show them,
for which each list is gone through again. The file, and every value, stays as it was.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import reduce

from odyssey.activity.detours import Traffic
from odyssey.analysis.accesses import accesses
from odyssey.analysis.io_channels import data_items, default_unit, is_formatted, is_internal
from odyssey.analysis.io_lists import is_namelist, is_repeatable, real_items
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Storage
from odyssey.diagnostics import Position
from odyssey.ir import (
    INTEGER,
    LOGICAL,
    LONG,
    Assign,
    Base,
    Body,
    Common,
    Do,
    Expr,
    Format,
    GlobalName,
    If,
    ImpliedDo,
    Io,
    Maker,
    Namelist,
    Op,
    Program,
    Range,
    Ref,
    Routine,
    Statement,
    Symbol,
    Type,
    build,
)
from odyssey.ir.arrays import is_element, loop_nest
from odyssey.ir.build import (
    ONE,
    TRUE,
    ZERO,
    convert,
    intrinsic_call,
    number,
    runtime_call,
    string,
    temporary,
)
from odyssey.ir.edit import by_value
from odyssey.ir.names import FILE_STORES
from odyssey.ir.traverse import map_operands, substitute, transform, walk
from odyssey.ir.types import complex_of, real_of

_CAPACITY = 2**24  # values; pages that are not touched cost no memory
_REAL8 = Type(Base.REAL, 8, "REAL*8")
_ECHOED = ("FMT", "NML", "ADVANCE", "DECIMAL", "DELIM", "ROUND", "SIGN")


def trace_files(analyses: Analyses, head: GlobalName, traffic: Traffic) -> Program:
    tracer = _Tracer(traffic, analyses.storage)
    block = Common(FILE_STORES, (tracer.store,))
    users = {*traffic.reads, *(io for io, is_active in traffic.writes.items() if is_active)}

    def traced(routine: Routine) -> Routine:
        if routine.name != head and not any(map(tracer.changes, walk(routine.body))):
            return routine
        body = transform(routine.body, tracer.traced)
        if routine.name == head:
            at = routine.position.uncommented
            constant = Assign(Ref(tracer.store, (ZERO,)), ZERO, at)
            body = (runtime_call("ODYSSEY_FORGET_FILES", (), at), constant, *body)
        elif users.isdisjoint(walk(routine.body)):
            return replace(routine, body=body)
        return replace(routine, body=body, commons=(*routine.commons, block))

    return {name: traced(routine) for name, routine in analyses.program.items()}


class _Tracer:
    def __init__(self, traffic: Traffic, storage: Storage) -> None:
        self.traffic, self.location = traffic, storage.location
        read = (real_of(item.type) for io in traffic.reads for item in real_items(io))
        widest = max(_REAL8, *read, key=lambda type: type.kind)
        self.store = Symbol(
            "FILED", widest, (Range(ZERO, number(_CAPACITY)),), origin=Maker.ODYSSEY
        )

    def changes(self, statement: Statement) -> bool:
        is_transfer = statement in self.traffic.reads or statement in self.traffic.writes
        return is_transfer or any(map(self._is_traced_text, accesses(statement).writes))

    def _is_traced_text(self, expr: Expr) -> bool:
        is_text = type(expr) is Ref and expr.type.base is Base.CHARACTER
        return type(expr) is Ref and is_text and self.location(expr.symbol) in self.traffic.texts

    def traced(self, statement: Statement) -> Iterator[Statement]:
        at = statement.position.uncommented

        def erased(ref: Expr) -> Body:
            if not self._is_traced_text(ref):
                return ()
            return _on_text(ref, at), runtime_call("ODYSSEY_ERASE", (), at)

        if type(statement) is not Io:
            yield statement
            yield from (s for ref in accesses(statement).writes for s in erased(ref))
        elif statement in self.traffic.writes:
            before, after = _located(statement)
            yield from (*before, statement)
            yield from _if_done(statement, after + self._after_write(statement))
        else:
            before, after = _located(statement) if statement in self.traffic.reads else ((), ())
            yield from (*before, statement, *after)
            yield from self._after_read(statement) if after else ()
            if statement.keyword == "READ" and is_repeatable(statement):
                items = map(with_own_counters, statement.items)
                yield from _if_done(statement, for_each(items, erased, at))

    def _after_write(self, io: Io) -> Body:
        at, is_active = io.position.uncommented, self.traffic.writes[io]
        if not is_repeatable(io):
            return (runtime_call("ODYSSEY_ERASE", (), at),)

        def written(item: Expr) -> Body:
            is_stored = is_active and item.type.is_differentiable
            return self._stored(item, at) if is_stored else _passed(io, item, at)

        begun = (*_echo(io), runtime_call("ODYSSEY_BEGIN_WRITE", _format(io), at))
        return begun + (_through_list(io, written) if is_active else ())

    def _stored(self, item: Expr, at: Position) -> Body:
        found: Body = ()
        for part in _parts(item):
            slot, arguments = temporary("SLOT", INTEGER), (*_value(part), number(_CAPACITY))
            found += (runtime_call("ODYSSEY_PUT_REAL", arguments, at, slot),)
            found += (Assign(Ref(self.store, (slot,)), convert(part, self.store.type), at),)
        return found

    def _after_read(self, io: Io) -> Body:
        at, is_traced = io.position.uncommented, temporary("TRACED", LOGICAL)

        def read(item: Expr) -> Body:
            assert type(item) is Ref
            if item.type.is_differentiable and self.location(item.symbol) in self.traffic.reads[io]:
                return self._fetched(item, _may_scale(io), at)
            return _passed(io, item, at)

        begun = runtime_call("ODYSSEY_BEGIN_READ", (*_format(io), _is_done(io)), at, is_traced)
        reads = (*_through_list(io, read), runtime_call("ODYSSEY_END_READ", (), at))
        return begun, If(is_traced, reads, (), at)

    def _fetched(self, item: Ref, may_scale: bool, at: Position) -> Body:
        found: list[Statement] = []
        values: list[Expr] = []
        tests = []
        for part in _parts(item):
            slot, slope = temporary("SLOT", INTEGER), temporary("SLOPE", _REAL8)
            found.append(runtime_call("ODYSSEY_GET_REAL", _value(part), at, slot))
            found += [runtime_call("ODYSSEY_SLOPE", (), at, slope)] if may_scale else []
            stored = Ref(self.store, (slot,))
            values.append(build.mul(slope, stored) if may_scale else stored)
            tests.append(build.compare(slot, ".GE.", ZERO))
        value = Op("CMPLX", (*values,), complex_of(self.store.type)) if values[1:] else values[0]
        kept = Op("unchanged", (convert(value, item.type), item), item.type)
        return *found, If(reduce(build.both, tests), (Assign(item, kept, at),), (), at)


def _located(io: Io) -> tuple[Body, Body]:
    """What goes before and after it, to tell the run-time module which bytes it goes over."""
    at, given = io.position.uncommented, dict(io.specifiers)
    if is_internal(io):
        return (), (_on_text(given["UNIT"], at),)
    unit, first, after = (
        temporary("UNIT", INTEGER),
        temporary("FIRST", LONG),
        temporary("AFTER", LONG),
    )
    named = number(default_unit(io)) if type(given["UNIT"]) is Format else given["UNIT"]
    start: Statement = intrinsic_call("FTELL", (unit,), at, first)
    end: Statement = intrinsic_call("FTELL", (unit,), at, after)
    if "REC" in given:
        start, end = Assign(first, given["REC"], at), Assign(after, first, at)
    elif "POS" in given:
        start = Assign(first, build.sub(given["POS"], ONE), at)
    arguments = (*map(by_value, (unit, first, after)), string(at.brief))
    return (Assign(unit, named, at), start), (
        end,
        runtime_call("ODYSSEY_ON_UNIT", arguments, at),
    )


def _on_text(text: Expr, at: Position) -> Statement:
    length = Op("LEN", (text,), INTEGER)
    return runtime_call("ODYSSEY_ON_TEXT", (text, length, _count(text), string(at.brief)), at)


def _count(text: Expr) -> Expr:
    """Of the elements of a whole array; otherwise 1."""
    shape = text.symbol.shape if type(text) is Ref and not is_element(text) else ()
    return convert(reduce(build.mul, [ONE, *map(build.extent, shape)]), INTEGER)


def _is_done(io: Io) -> Expr:
    status = io.result or dict(io.specifiers).get("IOSTAT")
    return build.compare(status, ".EQ.", ZERO) if status else TRUE


def _if_done(io: Io, body: Body) -> Body:
    test = _is_done(io)
    return body if test == TRUE or not body else (If(test, body, (), io.position.uncommented),)


def _echo(io: Io) -> Body:
    """The same WRITE to a file of ours, as the user's file need not let its text be read."""
    if is_internal(io) or not is_formatted(io):
        return ()
    at, echo = io.position.uncommented, temporary("ECHO", INTEGER)
    specifiers = (("UNIT", echo), *(pair for pair in io.specifiers if pair[0] in _ECHOED))
    again = Io("WRITE", specifiers, tuple(map(with_own_counters, io.items)), at)
    return runtime_call("ODYSSEY_ECHO", (), at, echo), again


def _format(io: Io) -> tuple[Expr, Expr]:
    """As the run-time module takes it: its text and its length."""
    given = dict(io.specifiers)
    match form := given.get("FMT") or given.get("NML") or Format(""):
        case Format(text):
            return string(text or " "), number(len(text))
        case Namelist(name):
            return string(f"&{name}"), number(len(name) + 1)
    return form, build.mul(Op("LEN", (form,), INTEGER), _count(form))


def _may_scale(read: Io) -> bool:
    """Either side may have a scale factor."""
    return is_formatted(read) and not is_namelist(read)


def _through_list(io: Io, action: Callable[[Expr], Body]) -> Body:
    at = io.position.uncommented
    if not is_namelist(io):
        return for_each(map(with_own_counters, data_items(io)), action, at)
    found: Body = ()
    for member in real_items(io):
        assert type(member) is Ref
        found += (runtime_call("ODYSSEY_MEMBER", (string(member.symbol.name),), at),)
        found += for_each([member], action, at)
    return found


def _passed(io: Io, item: Expr, at: Position) -> Body:
    if item.type.base is Base.CHARACTER:
        return (runtime_call("ODYSSEY_PASS_TEXT", (by_value(item),), at),)
    return tuple(runtime_call("ODYSSEY_PASS", (_kind(part),), at) for part in _parts(item))


def _parts(item: Expr) -> list[Expr]:
    if item.type.base is not Base.COMPLEX:
        return [item]
    return [convert(item, real_of(item.type)), Op("AIMAG", (item,), real_of(item.type))]


def _kind(item: Expr) -> Expr:
    """Left to the compiler, whose flags may change it."""
    return Op("KIND", (item,), INTEGER)


def _value(part: Expr) -> tuple[Expr, Expr]:
    return by_value(convert(part, _REAL8)), _kind(part)


def with_own_counters(item: Expr) -> Expr:
    """So that running through the list again leaves the user's counters as they are."""
    if type(item) is not ImpliedDo:
        return item
    own = {item.counter.symbol: temporary(item.counter.symbol.name, item.counter.type)}
    return map_operands(substitute(item, own), with_own_counters)


def for_each(items: Iterable[Expr], action: Callable[[Expr], Body], at: Position) -> Body:
    """The action on each element of an I/O list, in the list's order."""
    found: list[Statement] = []
    for item in items:
        if type(item) is not ImpliedDo:
            found += loop_nest(item, action, at) if type(item) is Ref else action(item)
        elif body := for_each(item.items, action, at):
            found.append(Do(item.counter, item.start, item.stop, item.step, body, at))
    return tuple(found)
