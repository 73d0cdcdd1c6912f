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
from odyssey.driver.opening import without_aliases
from odyssey.frontend import head_in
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
from odyssey.ir.boundary import Boundary
from odyssey.ir.build import ONE, number
from odyssey.ir.traverse import bindings, symbols, walk
from odyssey.ir.types import BYTE
from odyssey.native.interface import Interface
from odyssey.normalise.cloning import names_in
from odyssey.normalise.procedures import resolve_procedures
from odyssey.normalise.saved import changing_state


def interface_for(program: Program, request: driver.Request) -> Interface:
    given = head_in(program, request.head)
    assert given
    asked = [*request.wrt, *request.of]
    boundary, request = given.boundary, replace(request, head=str(given.name))
    if boundary:
        request = without_aliases(request, boundary)
        request = replace(
            request, wrt=_in_blocks(request.wrt, boundary), of=_in_blocks(request.of, boundary)
        )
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
    shared = {leaf.symbol: leaf for leaf in boundary.leaves if leaf.module} if boundary else {}
    modules = {c.name: shared[c.members[0]] for c in commons if c.members[0] in shared}
    commons = tuple(c for c in commons if isinstance(c.name, str) or c.name in modules)
    names = {name: s for name, s in names.items() if any(s in c.members for c in commons)}
    names |= {
        f"{leaf.module}::{leaf.name}": leaf.symbol for leaf in modules.values() if leaf.symbol
    }
    names |= boundary.aliases if boundary else {}
    for symbol in (s for s in selection.named if s not in arguments and s not in names.values()):
        raise UsageError(f"{symbol.name} is PRIVATE or PROTECTED, so cannot be set from here.")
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
    places = _places(names, asked)
    return Interface(
        head.source_name, arguments, result, commons, changing, names,
        selection.wrt, selection.of, selection.named,
        frozenset(inputs), bounds, reach, tuple(dict.fromkeys(integers)),
        bool(changing_state(effects, program)),
        {block: leaf.designator for block, leaf in modules.items()}, bool(boundary), places,
    )  # fmt: skip


def _places(names: dict[str, Symbol], asked: Sequence[str]) -> dict[Symbol, tuple[str, ...]]:
    """For each component of a variable that is asked for whole: that name, and the way down."""
    wholes = ["".join(text.split()).lower().rpartition(":")[2] for text in asked]
    spelt = ((name.lower().rpartition(":")[2], symbol) for name, symbol in names.items())
    return {
        symbol: (whole, *name[len(whole) + 1 :].split("%"))
        for name, symbol in spelt
        for whole in wholes
        if name.startswith(f"{whole}%") and not name.startswith("/")
    }


def _in_blocks(names: Sequence[str], boundary: Boundary) -> tuple[str, ...]:
    """Module variables by the names that the core has for their real components."""

    def components(text: str) -> list[str]:
        module, _, name = "".join(text.split()).upper().rpartition("::")
        if not module and any(dummy.name == name for dummy in boundary.dummies):
            return [text]
        parts = (p for p in boundary.parts if p.module and module in ("", p.module))
        found = {(p.module, p.name) for p in parts if f"{p.name}%".startswith(f"{name}%")}
        members = {m: c.name for c in boundary.commons for m in c.members}
        leaves = (leaf for leaf in boundary.leaves if (leaf.module, leaf.name) in found)
        return [
            f"/{members[s]}/{s.name}".upper() for leaf in leaves if (s := leaf.symbol) in members
        ] or [text]

    return tuple(name for text in names for name in components(text))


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
