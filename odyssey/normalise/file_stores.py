"""Make visible the data that goes out to a file and comes back (Faure 6.1).

Each real value written is also assigned to a slot of a *store*, and each one read is assigned from
its slot, so the store's derivative carries the file's. The run-time module tells slots by the
position in the file, which no other statement needs to keep up, and the file stays as it was.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import reduce

from odyssey.analysis.accesses import io_items
from odyssey.analysis.io_channels import Channel, data_items
from odyssey.diagnostics import Diagnostic, Position, SourceError
from odyssey.ir import (
    INTEGER,
    LOGICAL,
    LONG,
    Apply,
    Assign,
    Base,
    Body,
    Common,
    Do,
    Expr,
    GlobalName,
    If,
    ImpliedDo,
    Io,
    Maker,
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
from odyssey.ir.arrays import loop_nest
from odyssey.ir.build import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    convert,
    intrinsic_call,
    number,
    runtime_call,
    temporary,
)
from odyssey.ir.edit import by_value
from odyssey.ir.names import FILE_STORES
from odyssey.ir.traverse import map_operands, subexpressions, substitute, transform, walk
from odyssey.ir.types import complex_of, real_of

_CAPACITY = 2**24  # values; pages that are not touched cost no memory
_STORED = Type(Base.REAL, 8, "REAL*8")


def new_store() -> Symbol:
    return Symbol("FILED", _STORED, (Range(ZERO, number(_CAPACITY)),), origin=Maker.ODYSSEY)


def trace_files(program: Program, head: GlobalName, stores: Mapping[Channel, Symbol]) -> Program:
    store_of = {io: store for ch, store in stores.items() for io in (*ch.writes, *ch.reads)}
    block = Common(FILE_STORES, tuple(dict.fromkeys(stores.values())))

    def traced(routine: Routine) -> Routine:
        if routine.name != head and store_of.keys().isdisjoint(walk(routine.body)):
            return routine
        body = transform(
            routine.body,
            lambda s: _traced(s, store_of[s]) if s in store_of and type(s) is Io else [s],
        )
        if routine.name == head:
            at = routine.position.uncommented
            zeros = (Assign(Ref(store, (ZERO,)), ZERO, at) for store in block.members)
            body = (runtime_call("ODYSSEY_FORGET_FILES", (), at), *zeros, *body)
        return replace(routine, body=body, commons=(*routine.commons, block))

    return {name: traced(routine) for name, routine in program.items()} if stores else program


def file_dependency(channel: Channel) -> Diagnostic:
    read, written = channel.reads[0].position, channel.writes[0].position
    where = f"line {written.line}" if written.file == read.file else str(written)
    advice = (
        "Derivatives are kept in memory beside the data; the file stays as it is. "
        "If it never does, name the routine that reads with --passive."
    )
    if dict(channel.reads[0].specifiers)["UNIT"].type.base is Base.CHARACTER:
        advice = "Derivatives follow the text in this variable, and not copies of the text."
    message = f"active data may come back through a file: this READ can get what {where} writes"
    return Diagnostic("warning", "file-dependency", message, read, advice)


def _traced(io: Io, store: Symbol) -> Iterator[Statement]:
    at, specifiers = io.position.uncommented, dict(io.specifiers)
    for item in io_items(data_items(io)):
        is_plain = item.type.kind <= _STORED.kind and Apply not in map(type, subexpressions(item))
        if item.type.is_differentiable and not is_plain:
            message = "derivatives cannot be traced through a file for this list"
            raise SourceError("unsupported", message, at, "Write it as REAL*8 variables.")
    unit, items = specifiers["UNIT"], tuple(map(with_own_counters, data_items(io)))
    first, after = temporary("FIRST", LONG), temporary("AFTER", LONG)
    units: tuple[Expr, ...] = (by_value(convert(unit, INTEGER)),)
    before: Statement = intrinsic_call("FTELL", units, at, first)
    ending: Statement = intrinsic_call("FTELL", units, at, after)
    if unit.type.base is Base.CHARACTER:
        units, before = (), intrinsic_call("LOC", (unit,), at, first)
        ending = Assign(after, build.add(first, _length(unit)), at)
    elif "REC" in specifiers:
        asked = ("UNIT", units[0]), ("NEXTREC", after)
        before, ending = Assign(first, specifiers["REC"], at), Io("INQUIRE", asked, (), at)
    elif "POS" in specifiers:
        before = Assign(first, build.sub(specifiers["POS"], ONE), at)
    status = io.result or specifiers.get("IOSTAT")
    is_done = build.compare(status, ".EQ.", ZERO) if status else TRUE
    if io.keyword == "WRITE":
        is_last = TRUE if units and specifiers.keys().isdisjoint(("REC", "POS")) else FALSE
        noted: Body = (ending, runtime_call("ODYSSEY_WRITTEN", (first, after, is_last, *units), at))
        noted += for_each(items, lambda item: _written(item, store, at), at)
    else:
        is_traced = temporary("TRACED", LOGICAL)
        asking = runtime_call("ODYSSEY_READ", (first, after, is_done, *units), at, is_traced)
        reads = for_each(items, lambda item: _read(item, store, at), at)
        noted = (ending, asking, If(is_traced, reads, (), at))
        if status and not io.result:  # what came before the end of the data has been read
            is_done = build.compare(status, ".LE.", ZERO)
        elif status and "END" in io.branches:
            is_at_end = build.compare(status, ".EQ.", number(io.branches.index("END") + 1))
            is_done = Op(".OR.", (is_done, is_at_end), LOGICAL)
    yield from (before, io)
    yield from [If(is_done, noted, (), at)] if status else noted


def _length(text: Expr) -> Expr:
    """Of an internal file, with all its records."""
    length: Expr = Op("LEN", (text,), INTEGER)
    if type(text) is Ref and not text.subscripts:
        length = reduce(build.mul, map(build.extent, text.symbol.shape), length)
    return length


def with_own_counters(item: Expr) -> Expr:
    """So that running through the list again leaves the user's counters as they are."""
    if type(item) is not ImpliedDo:
        return item
    own = {item.counter.symbol: temporary(item.counter.symbol.name, item.counter.type)}
    return map_operands(substitute(item, own), with_own_counters)


def for_each(items: Iterable[Expr], action: Callable[[Expr], Body], at: Position) -> Body:
    """The action on each real or complex element of an I/O list, in the list's order."""
    found: list[Statement] = []
    for item in items:
        if type(item) is ImpliedDo and (body := for_each(item.items, action, at)):
            found.append(Do(item.counter, item.start, item.stop, item.step, body, at))
        elif item.type.is_differentiable:
            found += loop_nest(item, action, at) if type(item) is Ref else action(item)
    return tuple(found)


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
    is_found = build.compare(reduce(build.add, list[Expr](slots)), ".GT.", ZERO)
    return (*finding, If(is_found, (Assign(item, value, at),), (), at))
