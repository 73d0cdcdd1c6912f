"""Make visible the data that goes out to a file and comes back (Faure 6.1).

Each real value written is also assigned to a slot of a *store*, and each one read is assigned from
its slot, so the store's derivative carries the file's. The run-time module tells slots by the
position in the file, which no other statement needs to keep up, and the file stays as it was.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from odyssey.analysis.effects import io_items
from odyssey.analysis.files import Channel, data_items
from odyssey.diagnostics import Diagnostic, Position, SourceError
from odyssey.ir import (
    INTEGER,
    LONG,
    Apply,
    Assign,
    Base,
    Body,
    Common,
    Do,
    Expr,
    If,
    ImpliedDo,
    Io,
    Op,
    Program,
    Range,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
    Type,
    build,
)
from odyssey.ir.build import FALSE, ONE, TRUE, ZERO, convert, number, runtime_call, temporary
from odyssey.ir.traverse import subexpressions, transform, walk
from odyssey.ir.types import complex_of, real_of
from odyssey.prepare.copies import by_value

STORE_BLOCK = "%FILES"
_CAPACITY = 2**24  # values; pages that are not touched cost no memory
_STORED = Type(Base.REAL, 8, "REAL*8")


def new_store() -> Symbol:
    return Symbol("FILED", _STORED, (Range(ZERO, number(_CAPACITY)),), Role.TEMPORARY)


def trace_files(program: Program, head: str, stores: Mapping[Channel, Symbol]) -> Program:
    store_of = {io: store for ch, store in stores.items() for io in (*ch.writes, *ch.reads)}
    block = Common(STORE_BLOCK, tuple(dict.fromkeys(stores.values())))

    def traced(routine: Routine) -> Routine:
        if routine.name != head and store_of.keys().isdisjoint(walk(routine.body)):
            return routine
        body = transform(
            routine.body,
            lambda s: _traced(s, store_of[s]) if s in store_of and type(s) is Io else [s],
        )
        if routine.name == head:
            at = replace(routine.position, comments=())
            zeros = (Assign(Ref(store, (ZERO,)), ZERO, at) for store in block.members)
            body = (runtime_call("ODYSSEY_FORGET_FILES", (), at), *zeros, *body)
        return replace(routine, body=body, commons=(*routine.commons, block))

    return {name: traced(routine) for name, routine in program.items()} if stores else program


def file_dependency(channel: Channel) -> Diagnostic:
    read, written = channel.reads[0].position, channel.writes[0].position
    where = f"line {written.line}" if written.file == read.file else str(written)
    advice = "Derivatives are kept in memory beside the data; the file stays as it is."
    if dict(channel.reads[0].specifiers)["UNIT"].type.base is Base.CHARACTER:
        advice = "Derivatives follow the text in this variable, and not copies of the text."
    message = f"active data may come back through a file: this READ can get what {where} writes"
    return Diagnostic("warning", "file-dependency", message, read, advice)


def _traced(io: Io, store: Symbol) -> Iterator[Statement]:
    at, specifiers = replace(io.position, comments=()), dict(io.specifiers)
    for item in io_items(data_items(io)):
        is_plain = item.type.kind <= _STORED.kind and Apply not in map(type, subexpressions(item))
        if item.type.is_differentiable and not is_plain:
            message = "derivatives cannot be traced through a file for this list"
            raise SourceError("unsupported", message, at, "Write it as REAL*8 variables.")
    unit, record = specifiers["UNIT"], specifiers.get("REC")
    first, after = temporary("FIRST", LONG), temporary("AFTER", LONG)
    units: tuple[Expr, ...] = (by_value(convert(unit, INTEGER)),)
    before: Statement
    if unit.type.base is Base.CHARACTER:
        units, before = (), runtime_call("LOC", (unit,), at, first)
        ending: Statement = Assign(after, build.add(first, Op("LEN", (unit,), INTEGER)), at)
    elif record:
        before, ending = Assign(first, record, at), Assign(after, build.add(first, ONE), at)
    else:
        before, ending = (runtime_call("FTELL", units, at, place) for place in (first, after))
    if io.keyword == "WRITE":
        is_last = TRUE if units and not record and "POS" not in specifiers else FALSE
        noted: Body = (ending, runtime_call("ODYSSEY_WRITTEN", (first, after, is_last, *units), at))
        noted += for_each(data_items(io), lambda item: _written(item, store, at), at)
    else:
        noted = (runtime_call("ODYSSEY_READ", (first, *units), at),)
        noted += for_each(data_items(io), lambda item: _read(item, store, at), at)
    status = io.result or specifiers.get("IOSTAT")
    yield from (before, io)
    yield from [If(build.compare(status, ".EQ.", ZERO), noted, (), at)] if status else noted


def for_each(items: Iterable[Expr], action: Callable[[Expr], Body], at: Position) -> Body:
    """The action on each real or complex element of an I/O list, in the list's order."""
    found: list[Statement] = []
    for item in items:
        if type(item) is ImpliedDo and (body := for_each(item.items, action, at)):
            found.append(Do(item.counter, item.start, item.stop, item.step, body, at))
        elif not item.type.is_differentiable:
            continue
        elif type(item) is Ref and item.symbol.shape and not item.subscripts:
            found += for_each([_elements(item.symbol)], action, at)
        else:
            found += action(item)
    return tuple(found)


def _elements(array: Symbol) -> Expr:
    counters = tuple(temporary("K", INTEGER) for _ in array.shape)
    item: Expr = Ref(array, counters)
    for counter, bounds in zip(counters, array.shape, strict=True):
        assert bounds.upper is not None
        item = ImpliedDo((item,), counter, bounds.lower, bounds.upper, ONE)
    return item


def _parts(item: Expr) -> list[Expr]:
    imaginary = [Op("AIMAG", (item,), real_of(item.type))] * (item.type.base is Base.COMPLEX)
    return [by_value(convert(part, _STORED)) for part in (item, *imaginary)]


def _written(item: Expr, store: Symbol, at: Position) -> Body:
    found: Body = ()
    for part in _parts(item):
        slot = temporary("SLOT", INTEGER)
        found += (runtime_call("ODYSSEY_NEW_SLOT", (number(_CAPACITY),), at, slot),)
        found += (Assign(Ref(store, (slot,)), build.bare(part), at),)
    return found


def _read(item: Expr, store: Symbol, at: Position) -> Body:
    assert type(item) is Ref
    slots = {temporary("SLOT", INTEGER): part for part in _parts(item)}
    finding = (
        runtime_call("ODYSSEY_OLD_SLOT", (Ref(store), part), at, s) for s, part in slots.items()
    )
    parts = tuple(Ref(store, (slot,)) for slot in slots)
    value = Op("CMPLX", parts, complex_of(_STORED)) if len(parts) == 2 else parts[0]
    return (*finding, Assign(item, value, at))
