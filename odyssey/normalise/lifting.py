"""Planes, and the variables of a host that its internal procedures use, become arguments."""

from collections.abc import Mapping
from dataclasses import replace

from odyssey.analysis.callgraph import call_graph, solve_bottom_up
from odyssey.diagnostics import SourceError
from odyssey.ir import (
    INTEGER,
    Assign,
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
from odyssey.ir.arrays import in_declaration
from odyssey.ir.build import temporary
from odyssey.ir.edit import edit_calls, redeclared
from odyssey.ir.expressions import plane_of
from odyssey.ir.traverse import all_calls, rewrite, symbols, walk


def lifted(program: Program, head: GlobalName, with_planes: bool = True) -> Program:
    """The head's planes follow its own dummies, and keep their symbols."""
    if not any(routine.copy_of for routine in program.values()):  # all is Fortran 77
        return program
    lent = {symbol for routine in program.values() for symbol in routine.lent}
    mentioned = {name: _mentioned(routine) for name, routine in program.items()}
    shapes = {symbol: _bounds_to_pass(symbol) for symbol in lent}
    needs: dict[GlobalName, tuple[Symbol, ...]] = dict.fromkeys(program, ())
    graph = call_graph(program)

    def needed(name: GlobalName) -> tuple[Symbol, ...]:
        own = (s for s in mentioned[name] if s in lent or (with_planes and plane_of(s)))
        found = [*needs[name], *own, *(s for callee in graph[name] for s in needs.get(callee, ()))]
        kept = [s for s in dict.fromkeys(found) if s not in program[name].lent]
        owned = {b for s in program[name].lent for b in shapes[s].values()}
        bounds = (bound for s in kept for bound in shapes.get(s, {}).values())
        return tuple(s for s in dict.fromkeys((*kept, *bounds)) if s not in owned)

    solve_bottom_up(graph, needs, needed)
    _refuse_escapes(program, needs)
    return {
        name: _with_arguments(routine, needs, shapes, mentioned[name], name == head)
        for name, routine in program.items()
    }


def _mentioned(routine: Routine) -> list[Symbol]:
    found = [*routine.formals, *(s for each in walk(routine.body) for s in symbols(each))]
    found = list(dict.fromkeys(found))
    return list(dict.fromkeys([*found, *(s for a in found for b in a.extents for s in symbols(b))]))


def _bounds_to_pass(array: Symbol) -> dict[Expr, Symbol]:
    """A variable for each bound that is no constant, since the host may change what is in it."""
    bounds = (bound for each in array.shape for bound in (each.lower, each.upper) if bound)
    varying = (b for b in bounds if any(s.role is not Role.CONSTANT for s in symbols(b)))
    return {bound: temporary(f"{array.name}_BOUND", bound.type).symbol for bound in varying}


def _refuse_escapes(program: Program, needs: Mapping[GlobalName, tuple[Symbol, ...]]) -> None:
    for call in (call for routine in program.values() for call in all_calls(routine)):
        passed = (a.symbol for a in call.args if type(a) is Ref and a.symbol.role is Role.PROCEDURE)
        for name in (symbol.name for symbol in passed if symbol.name in program):
            if program[name].copy_of:
                message = f"{program[name].source_name} is passed to a routine without source"
                advice = f"Add the source of {call.callee_name}."
                raise SourceError("missing-source", message, call.position, advice)


def _with_arguments(
    routine: Routine,
    needs: Mapping[GlobalName, tuple[Symbol, ...]],
    shapes: Mapping[Symbol, dict[Expr, Symbol]],
    mentioned: list[Symbol],
    is_head: bool,
) -> Routine:
    def extended(call: Call) -> Call:
        more = () if call.callee in routine.dummies else needs.get(call.callee_name, ())
        return replace(call, args=(*call.args, *map(Ref, more))) if more else call

    own, at = needs[routine.name], routine.position.uncommented
    if not (own or routine.lent):
        return routine
    start = [Assign(Ref(s), bound, at) for a in routine.lent for bound, s in shapes[a].items()]
    changed = edit_calls(routine, extended)
    changed = replace(changed, dummies=(*routine.dummies, *own), body=(*start, *changed.body))
    changed = replace(changed, copy_of=routine.source_name, lent=())
    if not is_head:
        return redeclared(changed, _own_symbols(own, shapes, mentioned))
    tops = {plane.top: None for plane in map(plane_of, own) if plane}
    lacking = (top for top in tops if all(common.name != top for common in routine.commons))
    blocks = (Common(top, (temporary("TOP", INTEGER).symbol,)) for top in lacking)
    return replace(changed, commons=(*routine.commons, *blocks))  # which snapshots need


def _own_symbols(
    given: tuple[Symbol, ...], shapes: Mapping[Symbol, dict[Expr, Symbol]], mentioned: list[Symbol]
) -> dict[Symbol, Symbol]:
    """No two routines share a dummy. Other arrays are declared in terms of the new ones."""
    new = {symbol: replace(symbol, length=None) for symbol in given if not shapes.get(symbol)}

    def renamed(expr: Expr) -> Expr:
        return (
            replace(expr, symbol=new[expr.symbol])
            if type(expr) is Ref and expr.symbol in new
            else expr
        )

    for array in (symbol for symbol in given if symbol not in new):
        passed: dict[Expr | None, Expr] = {b: Ref(new[s]) for b, s in shapes[array].items()}
        shape = (
            Range(passed.get(b.lower, b.lower), passed.get(b.upper, b.upper)) for b in array.shape
        )
        new[array] = replace(array, shape=tuple(shape), length=None)
    for array in mentioned:
        if array not in new and any(s in new for s in in_declaration(array)):
            length = array.length and renamed(rewrite(array.length, renamed))
            shape = (rewrite(bounds, renamed) for bounds in array.shape)
            new[array] = replace(array, shape=tuple(shape), length=length)
    return new
