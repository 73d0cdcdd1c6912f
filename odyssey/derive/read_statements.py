"""What a READ replaces loses its derivative.

It need not replace all of its list: the data may end early, have null values, or be a namelist's.
Such elements are marked beforehand, and those that still hold the mark get their values back.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

from odyssey.activity import Activity
from odyssey.analysis.accesses import io_items, io_targets
from odyssey.analysis.io_lists import is_namelist
from odyssey.analysis.storage import Storage
from odyssey.derive.shadows import Shadows
from odyssey.diagnostics import Diagnostic, Position, SourceError
from odyssey.ir import Assign, Body, Expr, Format, If, ImpliedDo, Io, Linear, Ref, Symbol
from odyssey.ir.arrays import has_assumed_size
from odyssey.ir.build import ZERO, compare, number, temporary
from odyssey.ir.traverse import operands, symbols
from odyssey.ir.types import real_of
from odyssey.normalise.file_stores import for_each, with_own_counters

_MARK = -7.3518649e37


def linear_read(
    io: Io, useful: Collection[Symbol], varied: Collection[Symbol], shadows: Shadows
) -> Body:
    at, specifiers = io.position.uncommented, dict(io.specifiers)
    status, has_nulls = _status(io), _has_nulls(io)
    items = [*io_items([specifiers["NML"]])] if "NML" in specifiers else io.items
    changed = {target.symbol for target in io_targets(io)}
    marked: list[Expr] = []
    plain: list[Expr] = []
    for place, item in enumerate(items):
        item = with_own_counters(item)
        refs = [ref for ref in io_items([item]) if type(ref) is Ref and ref.symbol in useful]
        if not refs:
            continue
        selectors = set(_selectors(item, useful))
        for later in io_targets(replace(io, items=(item, *items[place + 1 :]))):
            if later.symbol in selectors & changed and not later.symbol.shape:
                index, name = later.symbol.name, refs[0].symbol.name
                message = f"this READ changes {index}, which picks from the active {name}"
                raise SourceError("unsupported", message, at, "Read the subscripts into an array.")
        may_stay = status or (has_nulls and any(ref.symbol in varied for ref in refs))
        (marked if may_stay and _can_mark(io, item, useful) else plain).append(item)

    def zeroed(ref: Ref) -> Body:
        return (Linear(shadows.of(ref), (), at),)

    def each(listed: Iterable[Expr], action: Callable[[Ref], Body]) -> Body:
        return for_each(
            listed, lambda e: action(e) if type(e) is Ref and e.symbol in useful else (), at
        )

    before, after = _marking(lambda action: each(marked, action), zeroed, at)
    zeros = each(plain, zeroed)
    if status and zeros:
        zeros = (If(compare(status, ".EQ.", ZERO), zeros, (), at),)
    return (*before, io, *after, *zeros)


def unmarked_reads(found: Activity, storage: Storage) -> Iterator[Diagnostic]:
    """Where it cannot be told which elements of an active array a READ has left as they were."""
    warned: set[Position] = set()
    for variant in (found.head, *found.variants.values()):
        for io, useful in variant.assigned.items():
            if type(io) is not Io or io.position in warned or not (_status(io) or _has_nulls(io)):
                continue
            active = useful & variant.varied[io]
            arrays = [r.symbol for r in io_targets(io) if storage.location(r.symbol) in active]
            unmarked = (a for a in arrays for item in io.items if not _can_mark(io, item, [a]))
            if array := next(unmarked, None):
                warned.add(io.position)
                yield Diagnostic(
                    "warning",
                    "lost-derivative",
                    f"if this READ sets only some elements of the active {array.name}, as with "
                    "null values or too little data, their derivatives are wrong",
                    io.position,
                    f"Declare the size of {array.name}, and read its count beforehand.",
                )


def _status(io: Io) -> Expr | None:
    return io.result or dict(io.specifiers).get("IOSTAT")


def _has_nulls(io: Io) -> bool:
    return is_namelist(io) or dict(io.specifiers).get("FMT") == Format("*")


def _can_mark(io: Io, item: Expr, among: Collection[Symbol]) -> bool:
    """Whether its elements of these variables are known beforehand, and can be copied."""
    arrays = [r.symbol for r in io_items([item]) if type(r) is Ref and r.symbol in among]
    changed = {target.symbol for target in io_targets(io)}
    is_fixed = not arrays or changed.isdisjoint(_selectors(with_own_counters(item), among))
    return is_fixed and not any(map(has_assumed_size, arrays))


def _marking(
    each: Callable[[Callable[[Ref], Body]], Body], zeroed: Callable[[Ref], Body], at: Position
) -> tuple[Body, Body]:
    copies: dict[Symbol, Symbol] = {}

    def old(ref: Ref) -> Ref:
        copy = temporary(f"{ref.symbol.name}OLD", ref.type, ref.symbol.shape).symbol
        return Ref(copies.setdefault(ref.symbol, copy), ref.subscripts)

    def mark(ref: Ref) -> Expr:
        return number(_MARK, real_of(ref.type))

    def settled(ref: Ref) -> Body:
        return (If(compare(ref, ".EQ.", mark(ref)), (Assign(ref, old(ref), at),), zeroed(ref), at),)

    kept = each(lambda ref: (Assign(old(ref), ref, at),))
    return kept + each(lambda ref: (Assign(ref, mark(ref), at),)), each(settled)


def _selectors(item: Expr, among: Collection[Symbol]) -> Iterable[Symbol]:
    """What decides which elements of these variables an item stands for."""
    if type(item) is Ref:
        parts = operands(item) if item.symbol in among else ()
        return [symbol for part in parts for symbol in symbols(part)]
    assert type(item) is ImpliedDo
    bounds = [s for bound in (item.start, item.stop, item.step) for s in symbols(bound)]
    return bounds + [symbol for inner in item.items for symbol in _selectors(inner, among)]
