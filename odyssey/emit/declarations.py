"""The specification part of a unit: what the symbols that were printed need, and no more."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from graphlib import TopologicalSorter
from itertools import groupby

from odyssey.emit.expressions import ExpressionPrinter, spelt_string
from odyssey.emit.fillers import with_fillers
from odyssey.emit.fixed_form import quoted
from odyssey.emit.tokens import Text, estimated_width, separated
from odyssey.ir import (
    TYPELESS,
    Base,
    BlockData,
    Common,
    Const,
    Data,
    Expr,
    ImpliedDo,
    Maker,
    Range,
    Ref,
    Role,
    Routine,
    Symbol,
)
from odyssey.ir.arrays import in_declaration
from odyssey.ir.build import is_number
from odyssey.ir.expressions import Outer, Used
from odyssey.ir.traverse import map_operands, symbols
from odyssey.ir.types import character
from odyssey.runtime import stored_type

Storage = Common | tuple[Ref, ...] | Data  # the tuple is an EQUIVALENCE

_LEAST_REPETITION = 60  # columns of bounds; a DIMENSION statement costs about a line
_LONGEST_LIST = 80  # entities of up to three lines each fit in the standard's 255 continuations


def declarations(
    unit: Routine | BlockData, show: ExpressionPrinter, pointers: list[Symbol]
) -> list[Text]:
    """All but the USE statement. `pointers` are the symbols that stand for procedure pointers."""
    names = show.names
    storage = _storage(unit, show)
    routine = unit if isinstance(unit, Routine) else None
    used = [symbol for symbol in names.symbols if type(symbol.origin) is not Used]
    typed = [s for s in used if _has_type(s) and s.role is not Role.INTRINSIC]
    typed = [s for s in typed if s not in pointers and not _is_self(s, unit)]
    formals = set(routine.formals if routine else ())
    texts: list[Text] = ["IMPLICIT NONE", *_types(typed, formals, show)]

    static = set(routine.saved) - _in_common(routine) if routine and routine.saved else set()
    for keyword, listed in {
        "EXTERNAL": [s for s in used if s.role is Role.PROCEDURE and not _is_self(s, unit)],
        "INTRINSIC": [s for s in used if s.role is Role.INTRINSIC],
        "SAVE": [s for s in used if s in static],
    }.items():
        texts += _listing(f"{keyword} ", map(names, listed))
    texts += [("PROCEDURE(", show.type_name(p.type), "), POINTER :: ", names(p)) for p in pointers]
    for group, items in show.namelists.values():
        texts += _listing(("NAMELIST /", group, "/ "), items)
    return texts + storage


def _listing(opening: Text, entities: Iterable[Text]) -> list[Text]:
    """As many statements with this opening as the entities need."""
    listed = list(entities)
    starts = range(0, len(listed), _LONGEST_LIST)
    return [(opening, separated(listed[start : start + _LONGEST_LIST])) for start in starts]


def _has_type(symbol: Symbol) -> bool:
    return symbol.type != TYPELESS or (type(symbol.origin) is Outer and bool(symbol.origin.record))


def _is_self(symbol: Symbol, unit: Routine | BlockData) -> bool:
    return symbol.role is Role.PROCEDURE and symbol.name == unit.name


@lru_cache(1 << 12)  # each symbol of a unit is asked about three times
def _needs(symbol: Symbol) -> tuple[Symbol, ...]:
    """The symbols in a symbol's declaration."""
    in_value = symbols(symbol.value) if symbol.value else ()
    return *(() if symbol.role is Role.VIEW else in_declaration(symbol)), *in_value


def _storage(unit: Routine | BlockData, show: ExpressionPrinter) -> list[Text]:
    """The COMMON, EQUIVALENCE and DATA statements that concern a printed symbol.

    Their other symbols, and those in bounds and values, then count as printed too.
    """
    data = unit.data if isinstance(unit, BlockData) else _local_data(unit)
    items: list[Storage] = [*unit.commons, *unit.equivalences, *data]
    concerning: dict[Symbol, list[int]] = defaultdict(list)
    for k, item in enumerate(items):
        for symbol in _subjects(item):
            concerning[symbol].append(k)
    # A member that is in an EQUIVALENCE can change its block's padding and size, so it stays.
    kept = {symbol for item in (*unit.equivalences, *data) for symbol in _subjects(item)}
    kept.update(show.names.symbols, *map(_needs, show.names.symbols))
    texts = {}
    if isinstance(unit, BlockData):
        texts = {k: _storage_texts(item, kept, show) for k, item in enumerate(items)}
    for symbol in show.names.symbols:  # the list grows as we go
        for needed in _needs(symbol):
            show.names(needed)
        for k in concerning.get(symbol, ()):
            if k not in texts:
                texts[k] = _storage_texts(items[k], kept, show)
    return [text for k in sorted(texts) for text in texts[k]]


def _subjects(item: Storage) -> Iterable[Symbol]:
    if isinstance(item, Common):
        return item.members
    return _variables(item.targets if isinstance(item, Data) else item)


def _variables(targets: Iterable[Expr]) -> Iterator[Symbol]:
    for target in targets:
        if isinstance(target, ImpliedDo):
            yield from _variables(target.items)
        elif isinstance(target, Ref):
            yield target.symbol


def _in_common(unit: Routine | BlockData) -> set[Symbol]:
    found = {member for common in unit.commons for member in common.members}
    groups = [set(_variables(group)) for group in unit.equivalences]
    while joined := [group for group in groups if group & found and group - found]:
        found.update(*joined)
    return found


def _local_data(routine: Routine) -> list[Data]:
    """DATA without its effect on COMMON, which the user's object file initialises.

    Unused local variables take those values, so that the list of values need not be split.
    """
    shared = _in_common(routine) if routine.data else set()

    def redirected(target: Expr) -> Expr:
        if isinstance(target, Ref) and target.symbol in shared:
            return replace(
                target, symbol=replace(target.symbol, name="SPARE", origin=Maker.ODYSSEY)
            )
        return map_operands(target, redirected) if isinstance(target, ImpliedDo) else target

    return [replace(data, targets=tuple(map(redirected, data.targets))) for data in routine.data]


def _storage_texts(item: Storage, kept: set[Symbol], show: ExpressionPrinter) -> list[Text]:
    match item:
        case Common(name):
            return _listing(f"COMMON /{name}/ ", map(show.names, with_fillers(item, kept).members))
        case Data(targets, values):
            shown = [(f"{n}*" if n != 1 else "", show(_datum(value))) for n, value in values]
            return [("DATA ", show.joined(targets), " /", separated(shown), "/")]
    return [("EQUIVALENCE (", show.joined(item), ")")]


def _datum(value: Expr) -> Expr:
    """DATA takes no concatenation, so a string too long for a line becomes a PARAMETER."""
    if (
        type(value) is Const
        and value.type.base is Base.CHARACTER
        and quoted(spelt_string(value))[1:]
    ):
        return Ref(Symbol("TEXT", value.type, role=Role.CONSTANT, value=value))
    return value


def _types(typed: list[Symbol], formals: set[Symbol], show: ExpressionPrinter) -> list[Text]:
    """PARAMETERs, formals, then the rest, grouped by type.

    A declaration that needs a variable's comes in a later round of the same order.
    """
    representative = show.names.parameters.representative
    needs = {symbol: {*map(representative, _needs(symbol))} for symbol in typed if _needs(symbol)}
    rounds = Counter[Symbol]()
    depths = Counter[Symbol]()  # orders the PARAMETERs: each follows those in its value
    for symbol in TopologicalSorter(needs).static_order():
        needed = needs.get(symbol, ())
        rounds[symbol] = max((rounds[s] + (s.value is None) for s in needed), default=0)
        depths[symbol] = max((depths[s] + 1 for s in needed), default=0) if symbol.value else 0
    ranks = {s: (rounds[s], s.value is None, s not in formals) for s in typed}
    specs = {s: _type_and_attributes(s, s in formals, show) for s in typed}
    ordered = sorted(typed, key=lambda s: (ranks[s], depths[s], _sort_key(s)))
    return [
        statement
        for (_, spec), group in groupby(ordered, lambda s: (ranks[s], specs[s]))
        for statement in _type_statements(spec, list(group), show)
    ]


def _sort_key(symbol: Symbol) -> tuple[str, bool, int]:
    """Brings together the symbols that one statement can declare."""
    return symbol.type.spelling, symbol.role is Role.VIEW, symbol.type.length or 0


def _type_statements(
    spec: tuple[Text, str], group: list[Symbol], show: ExpressionPrinter
) -> Iterator[Text]:
    """One statement, and another for each shape that is long enough to be worth stating once."""
    shapes = {symbol: _shape(symbol, show) for symbol in group}
    arrays: dict[Text, list[Symbol]] = defaultdict(list)
    for symbol in group:
        if symbol.shape and not (symbol.value or symbol.length):  # PARAMETERs keep their order
            arrays[shapes[symbol]].append(symbol)
    factored = {
        shape: alike
        for shape, alike in arrays.items()
        if (len(alike) - 1) * estimated_width(shape) >= _LEAST_REPETITION
    }
    entities = [
        (show.names(s), shapes[s], _length_or_value(s, show))
        for s in group
        if s.length or shapes[s] not in factored
    ]
    yield from _listing((spec, " :: " if spec[1] else " "), entities)
    for shape, alike in factored.items():
        yield from _listing((spec, ", DIMENSION", shape, " :: "), map(show.names, alike))


def _length_or_value(symbol: Symbol, show: ExpressionPrinter) -> Text:
    if symbol.length:
        return "*(", show(symbol.length, tight=True), ")"
    return ("=", show(symbol.value)) if symbol.value else ""


def _type_and_attributes(
    symbol: Symbol, is_formal: bool, show: ExpressionPrinter
) -> tuple[Text, str]:
    if isinstance(outer := symbol.origin, Outer):
        return _outer_type(symbol, outer, show), "".join(f", {word}" for word in outer.attributes)
    is_taped = symbol.role is Role.VIEW and not symbol.is_derivative
    type = stored_type(symbol.type) if is_taped else symbol.type
    if symbol.length:  # which follows its name
        return "CHARACTER", ""
    has_no_length = type.base is Base.CHARACTER and type.length is None
    if has_no_length and not is_formal and symbol.role is not Role.CONSTANT:
        return "CHARACTER(:)", ", ALLOCATABLE"
    attributes = {Role.CONSTANT: ", PARAMETER", Role.VIEW: ", POINTER, CONTIGUOUS"}
    return show.type_name(type), attributes.get(symbol.role, ", SAVE" * bool(symbol.value))


def _outer_type(symbol: Symbol, outer: Outer, show: ExpressionPrinter) -> Text:
    if outer.record:
        return "CLASS(" if outer.is_class else "TYPE(", show.names(outer.record), ")"
    is_deferred = symbol.type == character(None) and "ALLOCATABLE" in outer.attributes
    return "CHARACTER(:)" if is_deferred else show.type_name(symbol.type)


def _shape(symbol: Symbol, show: ExpressionPrinter) -> Text:
    def dimension(bounds: Range) -> Text:
        if symbol.role is Role.VIEW or (type(symbol.origin) is Outer and symbol.origin.is_open):
            return ":"
        upper = show(bounds.upper, tight=True) if bounds.upper else "*"
        return upper if is_number(bounds.lower, 1) else (show(bounds.lower, tight=True), ":", upper)

    return ("(", separated(map(dimension, symbol.shape), ","), ")") if symbol.shape else ""
