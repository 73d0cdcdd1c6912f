"""The head declares all of COMMON, since it is the one to clear the derivatives there."""

from collections.abc import Iterable
from dataclasses import replace

from odyssey.analysis.selection import Selection
from odyssey.diagnostics import SourceError
from odyssey.ir import Common, GlobalName, Program, Range, Symbol
from odyssey.ir.build import ONE, number
from odyssey.ir.storage_layout import Area, Place, layout, overlaid, padded


def declaring_all_common(program: Program, selection: Selection) -> tuple[Program, Selection]:
    """With the selection in terms of the head's own variables."""
    head = program[selection.head]
    places: dict[Symbol, Place] = {}
    longest: dict[GlobalName, Common] = {}
    for routine in (head, *program.values()):
        places |= layout(routine)
        if routine.equivalences and routine is not head:  # the head will not have them
            routine = replace(routine, commons=tuple(padded(c, places) for c in routine.commons))
            places |= layout(routine)
        for common in routine.commons:
            known = longest.setdefault(common.name, common)
            if places[common.members[-1]].end > places[known.members[-1]].end:
                longest[common.name] = common
    own = {common.name: common for common in head.commons}
    commons = [_extended(own.get(name, full), full, places) for name, full in longest.items()]
    head = replace(head, commons=tuple(commons))
    visible = layout(head)
    ends, seen_ends = _ends(places.values()), _ends(visible.values())
    for common in commons:  # an EQUIVALENCE can lengthen a block
        last, end = common.members[-1], ends[common.name]
        if end > seen_ends[common.name]:
            head = overlaid(head, last, last.type, end + last.type.size - 1)[0]
    by_place = {(place, symbol.type): symbol for symbol, place in reversed([*visible.items()])}

    def seen(symbol: Symbol) -> Symbol:
        if symbol in head.formals or symbol in visible:
            return symbol
        if symbol not in places:
            message = f"{symbol.name} is declared only in a callback, which no source calls"
            advice = "Add the source of the routine that it is passed to, which calls it back."
            raise SourceError("missing-source", message, symbol.position or head.position, advice)
        if (places[symbol], symbol.type) not in by_place:
            message = f"{head.name} cuts COMMON /{places[symbol].area}/ across {symbol.name}"
            advice = f"Name the variables that {head.name} has there."
            raise SourceError("unsupported", message, symbol.position or head.position, advice)
        return by_place[places[symbol], symbol.type]

    wrt, of, named = (tuple(map(seen, s)) for s in (selection.wrt, selection.of, selection.named))
    return program | {head.name: head}, Selection(head.name, wrt, of, named)


def _extended(common: Common, full: Common, places: dict[Symbol, Place]) -> Common:
    end = places[common.members[-1]].end
    rest = [member for member in full.members if places[member].end > end]
    if rest and places[rest[0]].start < end:
        count = -((end - places[rest[0]].end) // rest[0].type.size)
        rest[0] = replace(rest[0], shape=(Range(ONE, number(count)),))
    return replace(common, members=(*common.members, *rest))


def _ends(places: Iterable[Place]) -> dict[Area, int]:
    return {place.area: place.end for place in sorted(set(places), key=lambda place: place.end)}
