"""A head with a boundary, as a core whose selected variables are all plain dummies.

Reals that the outer routine copies get a *tap*: a vector that the core copies them from on entry
and to on return. Its derivative then follows the calling convention like any other's.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from odyssey.diagnostics import Position, UsageError, nearest
from odyssey.driver.request import Request
from odyssey.frontend import head_in
from odyssey.immutable import immutable
from odyssey.ir import (
    INTEGER,
    Assign,
    Body,
    Call,
    If,
    Program,
    Range,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.boundary import VISIT, Boundary, Part
from odyssey.ir.build import ONE, ZERO, add, compare, runtime_call, string, temporary
from odyssey.ir.edit import copied
from odyssey.ir.traverse import symbols, transform, walk


@immutable()
class Tap:
    part: Part
    vector: Symbol
    count: Symbol
    is_input: bool
    is_output: bool


@immutable()
class Opening:
    """Without a `boundary`, nothing has changed."""

    program: Program
    request: Request
    boundary: Boundary | None = None
    taps: tuple[Tap, ...] = ()
    chosen: tuple[tuple[str, tuple[Tap, ...]], ...] = ()  # each name that was given, and its taps


def opened(program: Program, request: Request) -> Opening:
    heads = [routine for routine in program.values() if routine.boundary]
    head = head_in(program, request.head)
    program = program | {routine.name: replace(routine, boundary=None) for routine in heads}
    if not head or not (boundary := head.boundary):
        return Opening(program, request)
    request = without_aliases(request, boundary)
    wrt = _selected(boundary, head, request.wrt, "--wrt")
    of = _selected(boundary, head, request.of, "--of")
    inputs, outputs = ({part: None for parts in s.values() for part in parts} for s in (wrt, of))
    taps = {part: _tap(part, part in inputs, part in outputs) for part in inputs | outputs}

    def names(selected: dict[str, list[Part]]) -> tuple[str, ...]:
        found = ([taps[p].vector.name for p in parts] or [name] for name, parts in selected.items())
        return tuple(name for each in found for name in each)

    core = _with_taps(program[head.name], boundary, list(taps.values()))
    request = replace(request, head=str(head.name), wrt=names(wrt), of=names(of))
    chosen = tuple((name, tuple(map(taps.__getitem__, own))) for name, own in (wrt | of).items())
    return Opening(program | {head.name: core}, request, boundary, tuple(taps.values()), chosen)


def refuse_modern(program: Program, request: Request, what: str) -> None:
    if (head := head_in(program, request.head)) and head.boundary:
        raise UsageError(f"{what} takes only Fortran 77, and {head.source_name} reaches more.")


def without_aliases(request: Request, boundary: Boundary) -> Request:
    """A name stands for the real dummies whose aliases are it or its components."""

    def dummies(text: str) -> list[str]:
        name = "".join(text.split()).upper().rpartition(":")[2]
        aliases = boundary.aliases.items()
        found = [s for alias, s in aliases if f"{alias}%".startswith(f"{name}%")]
        return [s.name for s in found if s.type.is_differentiable or len(found) == 1] or [text]

    wrt, of = ((n for text in texts for n in dummies(text)) for texts in (request.wrt, request.of))
    return replace(request, wrt=tuple(wrt), of=tuple(of))


def _selected(
    boundary: Boundary, head: Routine, given: Sequence[str], option: str
) -> dict[str, list[Part]]:
    """A name without parts is left to `select`: it is a plain dummy, or in COMMON."""
    found: dict[str, list[Part]] = {}
    for text in given or _default(boundary, head, option):
        module, _, name = "".join(text.split()).upper().rpartition("::")
        variable, mark, rest = name.partition("%")
        if variable == head.source_name and boundary.is_function and not (head.result or module):
            variable = boundary.dummies[-1].name
        name = variable + mark + rest
        is_dummy = not module and any(dummy.name == variable for dummy in boundary.dummies)
        parts = [
            part
            for part in boundary.parts
            if f"{part.name}%".startswith(f"{name}%")
            and (not part.module if is_dummy else part.module and module in ("", part.module))
        ]
        _check(option, f"{module}::{name}" if module else name, parts, boundary)
        found[f"{parts[0].module}::{name}" if parts and parts[0].module else name] = parts
    return found


def _default(boundary: Boundary, head: Routine, option: str) -> list[str]:
    """The arguments that hold reals, and for --of the result."""
    owners = {part.variable for part in boundary.parts}
    dummies = boundary.dummies[: -1 if boundary.is_function and option == "--wrt" else None]
    return [
        head.source_name if dummy is head.result else dummy.name
        for dummy in dummies
        if dummy in owners or (dummy.type.is_differentiable and dummy.role is Role.VARIABLE)
    ]


def _check(option: str, name: str, parts: list[Part], boundary: Boundary) -> None:
    if len(modules := sorted({part.module for part in parts})) > 1:
        choices = " or ".join(f"{module}::{name}" for module in modules)
        raise UsageError(f"{option} {name}: several modules have one; say {choices}.")
    if not parts and ("%" in name or "::" in name):
        known = [part.name for part in boundary.parts]
        hint = nearest(name.rpartition("::")[2], known)
        raise UsageError(f"{option} {name}: the head reaches no such real variable.{hint}")
    if "%" in name and (parts[0].rank is None or not name.endswith(parts[0].name)):
        raise UsageError(
            f"{option} {name}: this is not an array or a scalar of real type. Name its real "
            f"components, or the whole of {name.partition('%')[0]}."
        )


def _tap(part: Part, is_input: bool, is_output: bool) -> Tap:
    count = temporary(f"N_{part.name.replace('%', '_')}", INTEGER)
    name = f"{part.module}::{part.name}" if part.module else part.name
    return Tap(
        part, Symbol(name, part.type, (Range(ONE, count),)), count.symbol, is_input, is_output
    )


def each_visited(body: Body, counter: Ref, action: Callable[[Ref], Body], at: Position) -> Body:
    """The loops of a `Part`, with the counter at each element's number."""

    def change(statement: Statement) -> Body:
        if type(statement) is not Call or statement.callee.name != VISIT:
            return (statement,)
        element = statement.args[0]
        assert type(element) is Ref
        return (Assign(counter, add(counter, ONE), at), *action(element))

    return (Assign(counter, ZERO, at), *transform(copied(body), change))


def _with_taps(head: Routine, boundary: Boundary, taps: list[Tap]) -> Routine:
    at, counter = head.position.uncommented, temporary("K", INTEGER)

    def copy(tap: Tap, is_inward: bool) -> Body:
        entry = Ref(tap.vector, (counter,))
        message = f"{tap.part.name} has more elements on return than its derivative has"
        stop = runtime_call("ODYSSEY_STOP", (string(message),), at)

        def action(element: Ref) -> Body:
            if is_inward:
                return (Assign(element, entry, at),)
            guard = If(compare(counter, ".GT.", Ref(tap.count)), (replace(stop),), (), at)
            return (*[guard] * tap.part.is_dynamic, Assign(entry, element, at))

        return each_visited(tap.part.inner, counter, action, at) if tap.part.inner else ()

    before = [statement for tap in taps if tap.is_input for statement in copy(tap, True)]
    after = [statement for tap in taps if tap.is_output for statement in copy(tap, False)]
    mentioned = {symbol for statement in walk(before + after) for symbol in symbols(statement)}
    more = (c for c in boundary.commons if c not in head.commons and mentioned & {*c.members})
    dummies = (*head.dummies, *(symbol for tap in taps for symbol in (tap.count, tap.vector)))
    body, commons = (*before, *head.body, *after), (*head.commons, *more)
    return replace(head, dummies=dummies, body=body, commons=commons)
