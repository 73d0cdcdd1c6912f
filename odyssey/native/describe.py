"""Works out a head's interface from the program."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from odyssey import driver
from odyssey.analysis.accesses import accesses
from odyssey.analysis.callgraph import with_callbacks
from odyssey.analysis.effects import Effects
from odyssey.analysis.owner import Analyses
from odyssey.analysis.selection import select
from odyssey.analysis.storage import Cell
from odyssey.analysis.used_sizes import last_used
from odyssey.diagnostics import UsageError
from odyssey.ir import (
    Base,
    Call,
    Common,
    Expr,
    GlobalName,
    Program,
    Range,
    Ref,
    Role,
    Routine,
    Symbol,
)
from odyssey.ir.arrays import has_assumed_size, with_last_upper
from odyssey.ir.build import ONE, number
from odyssey.ir.traverse import bindings, symbols, walk
from odyssey.ir.types import BYTE
from odyssey.native.interface import Interface
from odyssey.normalise.cloning import names_in
from odyssey.normalise.procedures import resolve_procedures
from odyssey.normalise.saved import changing_state


def interface_for(program: Program, request: driver.Request) -> Interface:
    selection = select(program, request.head, request.wrt, request.of)
    sizes = driver.given_sizes(program, program[selection.head], request.sizes)
    analyses = Analyses(program | resolve_procedures(program, selection.head, names_in(program)))
    head, effects = analyses.program[selection.head], analyses.effects
    for dummy in head.dummies:
        if dummy.role is Role.PROCEDURE:
            raise UsageError(
                f"{head.name} takes the procedure {dummy.name} as an argument. Write a routine "
                f"that calls {head.name} with the one that you mean, and make that the head."
            )
    result = None if head.alternates else head.result
    arguments = (*head.dummies, result) if result else head.dummies
    commons, names = _commons(with_callbacks(program, head.name), effects)
    names |= {argument.name: argument for argument in head.dummies}
    names |= {head.source_name: result} if result else {}

    bounds = {
        dummy: _believed_shape(dummy, sizes.get(dummy)) for dummy in head.dummies if dummy.shape
    }
    reach = _reach(head, analyses, [a for a, shape in bounds.items() if shape[-1].upper is None])
    used = [*(part for shape in bounds.values() for part in shape), *reach.values()]
    used += [dummy.length for dummy in head.dummies if dummy.length]
    variables = (s for expr in used for s in symbols(expr) if s.role is not Role.CONSTANT)
    integers = (s for s in variables if s.type.base is not Base.CHARACTER)

    summary = effects.summaries[head.name]
    read_only = summary.reads - summary.writes
    inputs = {dummy for dummy in head.dummies if dummy in read_only}
    for cell in read_only:
        if isinstance(cell, Cell) and len({member.type for member in cell.members}) == 1:
            inputs.update(cell.members)
    inputs |= {d for d in head.dummies if not d.shape and _is_read_first(head, d, effects, ())}
    written = {cell.place.area for cell in summary.writes if isinstance(cell, Cell)}
    changing = frozenset(c.name for c in commons if c.name in written or summary.is_opaque)
    return Interface(
        head.source_name, arguments, result, commons, changing, names,
        selection.wrt, selection.of, selection.named,
        frozenset(inputs), bounds, reach, tuple(dict.fromkeys(integers)),
        bool(changing_state(effects, program)),
    )  # fmt: skip


def check_setup(routine: Routine) -> None:
    if routine.formals or routine.is_main:
        raise UsageError(f"The setup, {routine.name}, must be a subroutine of no arguments.")


def _commons(
    reached: Sequence[Routine], effects: Effects
) -> tuple[tuple[Common, ...], dict[str, Symbol]]:
    """The COMMON blocks that the head reaches, and their variables by NAME and by /BLOCK/NAME.

    As for --wrt, a name means the head's variable, or else that of the nearest routine with one.
    """
    commons: list[Common] = []
    qualified: dict[str, Symbol] = {}
    for routine in reached:
        for common in routine.commons:
            members = {f"/{common.name}/{member.name}": member for member in common.members}
            if not members.keys() <= qualified.keys():
                commons.append(common)
                qualified = members | qualified
    counts = Counter(symbol.name for symbol in qualified.values())
    names = {symbol.name: symbol for symbol in qualified.values() if counts[symbol.name] == 1}
    names |= {member.name: member for common in reached[0].commons for member in common.members}

    # One more declaration of each block, as bytes, gives its full length.
    ends = dict.fromkeys((common.name for common in commons), 1)
    for place in effects.storage.places.values():
        if place.is_common and place.area in ends:
            ends[place.area] = max(ends[place.area], place.end)
    own = {common.name for common in commons if common.is_threadprivate}
    commons += (replace(as_bytes(b, end), is_threadprivate=b in own) for b, end in ends.items())
    return tuple(commons), qualified | names


def as_bytes(block: GlobalName, count: int) -> Common:
    return Common(block, (Symbol("", BYTE, (Range(ONE, number(count)),)),))


def _believed_shape(array: Symbol, upper: Expr | None) -> tuple[Range, ...]:
    """The declared shape, with the given last bound, or with none if the size is assumed."""
    if upper is None and not has_assumed_size(array):
        return array.shape
    return with_last_upper(array.shape, upper)


def _reach(head: Routine, analyses: Analyses, arrays: Sequence[Symbol]) -> dict[Symbol, Expr]:
    """The largest last subscript used of each array, where the head's inputs determine it."""
    reach = {}
    for array in arrays:
        hull = analyses.sections.hull(head, head.body, array)
        last = hull.bounds[-1].upper if hull.bounds else array.shape[-1].lower
        known = {*head.dummies, *(member for common in head.commons for member in common.members)}
        if hull.is_whole and last and all(s in known or s.value for s in symbols(last)):
            reach[array] = last
        elif last := last_used(head, array, analyses.effects):
            reach |= {} if any(s.shape for s in symbols(last)) else {array: last}
    return reach


def _is_read_first(
    routine: Routine, formal: Symbol, effects: Effects, callers: tuple[Routine, ...]
) -> bool:
    """Whether the first statement that mentions a scalar reads it."""
    for statement in walk(routine.body):
        mentions = sum(symbol is formal for symbol in symbols(statement))
        callee = effects.callee(statement) if mentions and type(statement) is Call else None
        if callee and type(statement) is Call:
            bound = [
                d for d, actual in bindings(statement, callee).items() if actual == Ref(formal)
            ]
            return len(bound) < mentions or any(
                callee not in callers and _is_read_first(callee, d, effects, (*callers, callee))
                for d in bound
            )
        if mentions:
            return mentions > sum(ref.symbol is formal for ref in accesses(statement).writes)
    return False
