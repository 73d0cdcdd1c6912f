"""Setting derivative storage to zero: only the part that is used (Faure 5.5)."""

from collections.abc import Iterable
from dataclasses import replace

from odyssey.analysis.effects import Effects
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Location, Storage
from odyssey.derive.shadows import Shadows
from odyssey.immutable import immutable
from odyssey.ir import Assign, Base, Body, Expr, Linear, Range, Ref, Routine, Statement, Symbol
from odyssey.ir.arrays import has_assumed_size, whole
from odyssey.ir.build import temporary
from odyssey.ir.constants import element_count
from odyssey.ir.storage_layout import layout
from odyssey.ir.traverse import map_operands, symbols, transform, walk

_SMALL = 64  # elements: an array this short is cleared whole


@immutable()
class Used:
    """The section of a variable that a routine uses, known from its statement `first` on."""

    section: Ref
    first: int = 0


def is_short(array: Symbol, most: int) -> bool:
    return (count := element_count(array)) is not None and count <= most


def used_part(routine: Routine, symbol: Symbol, analyses: Analyses, cheap: int = 0) -> Used:
    if symbol in routine.formals and has_assumed_size(symbol):
        return Used(Ref(symbol))  # its shadow is declared with the size that is used
    if is_short(symbol, max(_SMALL, cheap)):
        return Used(whole(symbol))
    effects, sections = analyses.effects, analyses.sections
    place = effects.storage.location(symbol)
    body = routine.body
    first = next((i for i, s in enumerate(body) if place in effects.of(s).touches), len(body))
    while first and type(body[first - 1]) is Linear:  # a statement's derivative comes before it
        first -= 1
    if sections.is_mostly_used(routine, body[first:], symbol):
        return Used(whole(symbol))
    hull = sections.hull(routine, body[first:], symbol)
    if hull.is_whole and hull.bounds:
        return Used(Ref(symbol, hull.bounds), first)
    return Used(whole(symbol))


def variables_in(routine: Routine, places: Iterable[Location], storage: Storage) -> list[Symbol]:
    """The routine's variables that make up the locations, in a repeatable order."""
    wanted = set(places)
    mentioned = (s for statement in walk(routine.body) for s in symbols(statement))
    declared = dict.fromkeys([*routine.formals, *layout(routine), *mentioned]) if wanted else ()
    return [
        s for s in declared if storage.location(s) in wanted and s.type.base is not Base.CHARACTER
    ]


def cleared_on_entry(routine: Routine, parts: Iterable[Used], shadows: Shadows) -> Routine:
    """Each derivative is zero before it is first touched."""
    added: dict[int, list[Statement]] = {}
    for part in parts:
        zero = Linear(shadows.of(part.section), (), routine.position)
        added.setdefault(part.first, []).append(zero)
    return replace(routine, body=_inserted(routine.body, added))


def without_first_zeros(routine: Routine, cleared: Symbol) -> Routine:
    """For a derivative that is cleared on entry: drop the zeros given it before anything else."""

    def is_zero(statement: Statement) -> bool:
        return (
            type(statement) is Linear and statement.target.symbol is cleared and not statement.terms
        )

    def sets_it(statement: Statement) -> bool:
        return any(cleared in symbols(s) and not is_zero(s) for s in walk([statement]))

    count = next((i for i, s in enumerate(routine.body) if sets_it(s)), len(routine.body))
    start = transform(routine.body[:count], lambda s: [] if is_zero(s) else [s])
    return replace(routine, body=start + routine.body[count:])


def cleared_on_return(
    routine: Routine, parts: Iterable[Used], shadows: Shadows, effects: Effects
) -> Routine:
    """Each derivative is dropped at the end. Transposed, this starts its adjoint from zero."""
    body = routine.body
    added: dict[int, list[Statement]] = {len(body): []}
    last_write = {place: i for i, s in enumerate(body) for place in effects.of(s).writes}
    for part in parts:

        def frozen(bound: Expr, first: int = part.first) -> Expr:
            if type(bound) is Range:
                return map_operands(bound, frozen)
            if all(last_write.get(place, -1) < first for place in effects.locations([bound])):
                return bound
            name = temporary("BOUND", bound.type)
            added.setdefault(first, []).append(Assign(name, bound, routine.position))
            return name

        section = shadows.of(map_operands(part.section, frozen))
        added[len(body)].append(Linear(section, (), routine.position))
    return replace(routine, body=_inserted(body, added))


def _inserted(body: Body, added: dict[int, list[Statement]]) -> Body:
    pieces = ((*added.get(i, ()), *body[i : i + 1]) for i in range(len(body) + 1))
    return tuple([statement for piece in pieces for statement in piece])
