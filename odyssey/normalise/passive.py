"""--passive: the routines and variables that no derivative leaves."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from typing import cast

from odyssey.analysis.effects import Effects
from odyssey.analysis.locals import Locals
from odyssey.analysis.owner import Analyses
from odyssey.diagnostics import Complaint, SourceError, nearest, of_directive, of_option
from odyssey.ir import (
    Assign,
    Body,
    Call,
    Expr,
    GlobalName,
    Op,
    Program,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.arrays import has_assumed_size, is_element, loop_nest
from odyssey.ir.build import bare
from odyssey.ir.directives import Passive
from odyssey.ir.edit import edit, edit_calls, with_symbols
from odyssey.ir.names import root_of
from odyssey.ir.traverse import directives_in, rewrite, symbols, walk


def with_passive(analyses: Analyses, head: GlobalName, options: Iterable[str]) -> Program:
    """Each option is ROUTINE or ROUTINE:VARIABLE. Comments in the source count too."""
    program = analyses.program
    routines: set[str] = set()
    variables: dict[Routine, set[Symbol]] = defaultdict(set)
    for name, wanted, wrong in _marks(program, options):
        hosts = [routine for routine in program.values() if routine.source_name == name]
        known = {root_of(callee) for callee in analyses.graph}
        known |= {dummy.name for dummy in program[head].dummies if dummy.role is Role.PROCEDURE}
        if not hosts and (wanted or name not in known):
            has = "has no source for" if name in known else "reaches no routine"
            raise wrong(f"the head {has} {name}.{nearest(name, known - {name})}")
        if not wanted and name == root_of(head):
            raise wrong("that is the head, so every derivative would be zero.")
        routines.update([name] * (not wanted))
        for variable in wanted:
            for host, found in _named(hosts, variable, wrong).items():
                variables[host] |= found

    def marked(call: Call) -> Call:
        callee = analyses.effects.callee(call)
        name = callee.source_name if callee else call.callee.name
        return replace(call, is_passive=True) if name in routines else call

    if not (routines or variables):
        return program
    return {
        name: edit_calls(_stopped(routine, variables[routine], analyses.effects), marked)
        for name, routine in program.items()
    }


def _marks(
    program: Program, options: Iterable[str]
) -> Iterator[tuple[str, tuple[str, ...], Complaint]]:
    for text in options:
        name, *wanted = text.upper().split(":")
        yield name, tuple(wanted), of_option("--passive", text)
    for routine in program.values():
        for directive, at in directives_in(routine):
            if type(directive) is Passive:
                yield routine.source_name, directive.names, of_directive(at)


def _named(hosts: list[Routine], name: str, wrong: Complaint) -> dict[Routine, set[Symbol]]:
    """The hosts are a routine's copies and its parallel regions."""
    reals = {host: _reals(host) for host in hosts}
    found = {
        host: {s for s in own if s.name == name or (s is host.result and name == host.source_name)}
        for host, own in reals.items()
    }
    if not any(found.values()):
        hint = nearest(name, (symbol.name for own in reals.values() for symbol in own))
        raise wrong(f"{hosts[0].source_name} uses no real or complex variable {name}.{hint}")
    return found


def _reals(routine: Routine) -> set[Symbol]:
    used = (symbol for statement in walk(routine.body) for symbol in symbols(statement))
    return {s for s in used if s.type.is_differentiable and s.role is Role.VARIABLE}


def _stopped(routine: Routine, variables: Set[Symbol], effects: Effects) -> Routine:
    """The variables give no derivative where they are read, and get none where assigned."""

    def read(expr: Expr) -> Expr:
        is_stopped = type(expr) is Ref and expr.symbol in variables and is_element(expr)
        return _passive(expr) if is_stopped else expr

    def change(statement: Statement) -> Body:
        if type(statement) is Assign and statement.target.symbol in variables:
            return (replace(statement, value=_passive(statement.value)),)
        if type(statement) is Assign and not variables.isdisjoint(symbols(statement.value)):
            return (replace(statement, value=read(rewrite(statement.value, read))),)
        if type(statement) is not Call or variables.isdisjoint(symbols(statement)):
            return (statement,)
        call = replace(
            statement, args=tuple(a if type(a) is Ref else rewrite(a, read) for a in statement.args)
        )
        return _around(call, routine, variables, effects)

    return edit(routine, change) if variables else routine


def _around(call: Call, routine: Routine, variables: Set[Symbol], effects: Effects) -> Body:
    """A callee reaches the variable itself. It is given a copy of one that it only reads."""
    at, written = call.position.uncommented, effects.of(call).writes
    outside = Locals(routine).outlasting

    def cleared(target: Symbol, source: Symbol) -> Body:
        if source in routine.dummies and has_assumed_size(source):
            message = f"{source.name} is passive and is passed on, and its size is not known"
            advice = f"Declare its size, or make it passive in {call.callee.name} instead."
            raise SourceError("unknown-size", message, at, advice)
        return loop_nest(
            Ref(source), lambda e: (Assign(replace(e, symbol=target), _passive(e), at),), at
        )

    before: Body = ()
    after: Body = ()
    for symbol in dict.fromkeys(a.symbol for a in call.actuals if type(a) is Ref):
        if symbol in variables and effects.storage.location(symbol) in written:
            is_input = symbol in outside and Ref(symbol) != call.result
            before += cleared(symbol, symbol) if is_input else ()
            after += cleared(symbol, symbol)
        elif symbol in variables and symbol in outside:
            before += cleared(copy := symbol.as_temporary(), symbol)
            call = cast(Call, with_symbols((call,), {symbol: copy})[0])
    return (*before, call, *after)


def _passive(expr: Expr) -> Expr:
    return Op("passive", (bare(expr),), expr.type) if expr.type.is_differentiable else expr
