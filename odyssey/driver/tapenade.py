"""Tapenade's calling convention, as a routine around the head in ours."""

from collections.abc import Iterator
from dataclasses import replace

from odyssey.analysis.selection import Selection, select
from odyssey.diagnostics import Diagnostic, SourceError, UsageError
from odyssey.driver.generation import Output, derived_name, generate
from odyssey.driver.linearization import Linearization, linearize_head
from odyssey.driver.request import Request
from odyssey.emit import emit_units, tapenade_directions
from odyssey.ir import (
    INTEGER,
    Assign,
    Call,
    Maker,
    Program,
    Range,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.arrays import whole
from odyssey.ir.build import ONE, number, procedure, temporary
from odyssey.normalise.cloning import names_in


def as_tapenade(program: Program, request: Request) -> Output:
    chosen = select(program, request.head, request.wrt, request.of)
    head, is_tangent = program[chosen.head], request.mode == "tangent"
    if request.order > 1 or request.split or request.reuse or (request.vector and not is_tangent):
        raise UsageError("--convention tapenade gives tangent, tangent --vector and cotangent.")
    if head.alternates or not set(chosen.named) <= set(head.formals):
        raise UsageError("--convention tapenade takes no alternate returns or COMMON variables.")
    suffix = "_DV" if request.vector else "_D" if is_tangent else "_B"
    name = derived_name(head, request.name.upper() or head.source_name + suffix, names_in(program))
    # An overwritten input has the tangent of its new value; an output the cotangent of its old.
    arguments = tuple(symbol.name for symbol in chosen.named if symbol is not head.result)
    wrt, of = (tuple(symbol.name for symbol in side) for side in (chosen.wrt, chosen.of))
    wrt, of = (wrt, of + arguments) if is_tangent else (arguments, of)
    output = generate(program, replace(request, name=f"{name}_CORE", wrt=wrt, of=of))
    linearization = linearize_head(program, replace(request, without=frozenset(["inline"])))
    *support, (_, text) = output.files.items()
    text += "\n" + emit_units([_around(name, output.routine, head, chosen, request, linearization)])
    if request.vector:
        text += "\n" + tapenade_directions(f"{name}_ROWS")
    found = (*linearization.diagnostics, *_other_arguments(name, head, chosen, linearization))
    found += tuple(d for d in output.diagnostics if d.code == "unknown-size")
    return Output({**dict(support), f"{name.lower()}.f": text}, name, chosen, found, (name,))


def _around(
    name: str,
    core: str,
    head: Routine,
    chosen: Selection,
    request: Request,
    linearization: Linearization,
) -> Routine:
    position, result = head.position.uncommented, head.result
    is_tangent, shadows = request.mode == "tangent", linearization.derivation.shadows
    derivative = {}
    for symbol in chosen.named:
        shape = (Range(ONE, None),) if request.vector else shadows.apart(symbol).shape
        letter = "D" if is_tangent else "B"
        derivative[symbol] = Symbol(symbol.name + letter, symbol.type, shape, origin=Maker.ODYSSEY)
    dummies = [s for formal in head.formals for s in (formal, derivative.get(formal)) if s]
    body: list[Statement] = []
    returned, rows = None, []
    if request.vector:
        dummies.append(temporary("NBDIRS", INTEGER).symbol)
        rows.append(temporary("NBDIRSMAX", INTEGER))
        body.append(
            Call(Symbol(f"{name}_ROWS", INTEGER, role=Role.PROCEDURE), (), position, rows[0])
        )
    elif is_tangent and result in derivative:
        returned = dummies.pop()
    elif not is_tangent:
        for symbol in (s for s in chosen.wrt if s not in chosen.of):
            if any(bounds.upper is None for bounds in derivative[symbol].shape):
                message = f"the cotangent of {symbol.name} is set, and its size is not known"
                advice = f"Give its last upper bound with --size {symbol.name}=EXPR."
                raise SourceError("unknown-size", message, position, advice)
            body.append(Assign(whole(derivative[symbol]), number(0, symbol.type), position))
        dummies = [dummy for dummy in dummies if dummy is not result]
        if result and result in derivative:  # only read, so a driver may pass a constant
            seed = temporary("SEED", result.type)
            body.append(Assign(seed, Ref(derivative[result]), position))
            derivative[result] = seed.symbol
    args = (*map(Ref, (*head.formals, *derivative.values())), *rows)
    body.append(Call(procedure(core), args, position))
    commons = tuple(c for c in linearization.activity.head.routine.commons if type(c.name) is str)
    return Routine(name, tuple(dummies), tuple(body), position, returned, commons=commons)


def _other_arguments(
    name: str, head: Routine, chosen: Selection, linearization: Linearization
) -> Iterator[Diagnostic]:
    """Tapenade passes derivatives for the active arguments, whichever are named."""
    for dummy in head.dummies:
        is_active = dummy in linearization.activity.head.active and (
            dummy in chosen.wrt or dummy in linearization.activity.varied_on_return
        )
        if is_active != (dummy in chosen.named):
            ours, theirs = ("no", "one") if is_active else ("a", "none")
            yield Diagnostic(
                "warning",
                "other-arguments",
                f"{name} takes {ours} derivative for {dummy.name}; Tapenade's would take {theirs}",
                head.position,
                f"If your driver passes {theirs}, "
                + ("add it to --wrt." if is_active else "leave it out of --wrt and --of."),
            )
