"""The clone of a routine in which dummies that share storage are one variable."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from odyssey.analysis.effects import Effects
from odyssey.diagnostics import Position, SourceError
from odyssey.immutable import immutable
from odyssey.ir import (
    LONG,
    Assign,
    Do,
    Expr,
    ImpliedDo,
    Io,
    Namelist,
    Range,
    Ref,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.arrays import in_declaration
from odyssey.ir.build import ONE, ZERO, add, temporary
from odyssey.ir.edit import edit, without_dummies
from odyssey.ir.storage_layout import Place
from odyssey.ir.traverse import map_operands, rewrite, subexpressions
from odyssey.normalise.flat_views import Prologue, View


@immutable()
class Merge:
    """Dummies of one type that share storage.

    The base is the `common` storage if there is any, and otherwise takes the first member's place
    among the dummies. With `has_offsets`, a new last dummy for each member says how far into the
    base it starts; without, all start where the base does, and are alike unless it is in COMMON.
    """

    members: tuple[int, ...]
    has_offsets: bool
    common: Place | None = None


Pattern = tuple[Merge, ...]


def arrays_of(routine: Routine, effects: Effects) -> list[Symbol]:
    """Its dummies and used locals that have bounds or a varying length, in a repeatable order."""
    used = effects.of_routine(routine).touches.difference(routine.dummies)
    local = sorted((s for s in used if type(s) is Symbol and s.extents), key=lambda s: s.name)
    return [*(dummy for dummy in routine.dummies if dummy.extents), *local]


def bound_copies(routine: Routine, pattern: Pattern, effects: Effects) -> list[int]:
    """The merged scalars that declarations mention. The clone also gets their values, last."""
    members = {routine.dummies[index]: index for merge in pattern for index in merge.members}
    if all(member.type.is_differentiable for member in members):
        return []
    arrays = arrays_of(routine, effects)
    mentioned = {s for array in arrays for s in in_declaration(array)}
    for member in members:
        if member.shape and member in mentioned:
            raise _unsupported(member, "in the bounds of an array", routine.position)
    return [index for member, index in members.items() if member in mentioned]


def dropped(pattern: Pattern) -> list[int]:
    return [index for merge in pattern for index in merge.members[0 if merge.common else 1 :]]


def merged(
    routine: Routine, pattern: Pattern, caller: Routine, effects: Effects
) -> tuple[Routine, dict[Symbol, Place]]:
    """The clone, and the arrays that it lays over COMMON."""
    written = effects.summaries[routine.name].writes
    copies = [routine.dummies[index] for index in bound_copies(routine, pattern, effects)]
    prologue = Prologue(
        routine, lambda s: s not in copies and effects.storage.location(s) in written
    )
    dummies = list(routine.dummies)
    same: dict[Symbol, Symbol] = {}
    flat: dict[Symbol, tuple[View, Expr]] = {}
    for merge in pattern:
        members = [routine.dummies[index] for index in merge.members]
        first, name = members[0], "_".join(member.name for member in members[:3])
        if merge.common:
            base = prologue.view(merge.common, first.type, caller)
        elif merge.has_offsets:
            base = View(temporary(name, first.type, (Range(ONE, None),)).symbol)
            dummies[merge.members[0]] = base.symbol
        else:
            dummies[merge.members[0]] = replace(first) if first in copies else first
            same |= dict.fromkeys(members, dummies[merge.members[0]])
            continue
        for member in members:
            offset = temporary(f"{member.name}_OFF", LONG)
            dummies += [offset.symbol] if merge.has_offsets else []
            flat[member] = base, offset if merge.has_offsets else ZERO

    def element(ref: Ref, index: Expr | None = None) -> Ref:
        base, offset = flat[ref.symbol]
        return base.at(add(offset, index or prologue.index(ref)))

    def in_expression(expr: Expr) -> Expr:
        if type(expr) is Ref and expr.symbol in same:
            return replace(expr, symbol=same[expr.symbol])
        return element(expr) if type(expr) is Ref and expr.symbol in flat else expr

    def in_statement(statement: Statement) -> list[Statement]:
        _refuse_whole_uses(statement, flat, same)
        if type(statement) is Io:
            items = tuple(_spelt_out(item, flat, prologue, element) for item in statement.items)
            statement = replace(statement, items=items)
        return list(_with_scalar_counter(rewrite(statement, in_expression)))

    clone = replace(
        prologue.finish(edit(routine, in_statement)),
        dummies=(*dummies, *copies),
        collapsed=tuple(same.get(array, array) for array in routine.collapsed),
    )
    return without_dummies(clone, dropped(pattern)), prologue.made


def _spelt_out(
    item: Expr,
    flat: dict[Symbol, tuple[View, Expr]],
    prologue: Prologue,
    element: Callable[..., Ref],
) -> Expr:
    """An item of an I/O list, with a loop over the elements of each whole array that has gone."""
    if type(item) is ImpliedDo:
        return map_operands(item, lambda inner: _spelt_out(inner, flat, prologue, element))
    if type(item) is Ref and item.symbol in flat and item.symbol.shape and not item.subscripts:
        counter = temporary("K", LONG)
        count = prologue.count(item.symbol.shape)
        return ImpliedDo((element(item, counter),), counter, ONE, count, ONE)
    return item


def _with_scalar_counter(statement: Statement) -> Iterator[Statement]:
    """A loop cannot count in an array element, so it counts in a variable that is copied there."""
    if type(statement) is Do and statement.counter.subscripts:
        counter, position = temporary("I", statement.counter.type), statement.position
        update = Assign(statement.counter, counter, position.uncommented)
        yield replace(statement, counter=counter, body=(update, *statement.body))
        yield replace(update)
    else:
        yield statement


def _refuse_whole_uses(
    statement: Statement, flat: dict[Symbol, tuple[View, Expr]], same: dict[Symbol, Symbol]
) -> None:
    for expr in subexpressions(statement):
        match expr:
            case ImpliedDo(counter=Ref(symbol)) if symbol in flat:
                raise _unsupported(symbol, "as the counter of an implied DO", statement.position)
            case Namelist(_, members):
                for symbol in (ref.symbol for ref in members):
                    if symbol in flat or same.get(symbol, symbol) is not symbol:
                        raise _unsupported(symbol, "in a NAMELIST", statement.position)


def _unsupported(symbol: Symbol, use: str, position: Position) -> SourceError:
    message = f"{symbol.name} may share storage with another variable, and is used {use}"
    return SourceError("unsupported", message, position, "Pass it storage of its own.")
