"""The solvers that the user marks, by an option, a comment or a description."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from odyssey.diagnostics import Complaint, nearest, of_directive, of_option
from odyssey.ir import Base, Body, Program, Range, Routine, Symbol
from odyssey.ir.affine import affine
from odyssey.ir.directives import Companion, LinearSolve
from odyssey.ir.traverse import bodies, directives_in


class System(NamedTuple):
    solver: Routine
    rhs: Symbol
    solution: Symbol
    companions: dict[Companion, Body]  # in terms of the solver's own variables


def marked_systems(program: Program, options: Iterable[str]) -> list[System]:
    """Each option is ROUTINE:RHS:SOLUTION. Comments in the source count too."""
    marks = [(text.upper().split(":"), of_option("--linear-solve", text)) for text in options]
    for routine in program.values():
        for directive, at in directives_in(routine):
            if type(directive) is LinearSolve:
                marks.append(([routine.source_name, *directive.names], of_directive(at)))
    found = {}
    for (name, *variables), wrong in marks:
        solvers = [r for r in program.values() if r.source_name == name and not r.rule]
        if len(variables) != 2:
            raise wrong("name the routine's right-hand side and its solution.")
        if not solvers:
            known = (routine.source_name for routine in program.values())
            raise wrong(
                f"the head reaches no source or description of {name}.{nearest(name, known)}"
            )
        for solver in solvers:
            rhs, solution = (_variable(solver, variable, wrong) for variable in variables)
            if rhs.type != solution.type or len(rhs.shape) != len(solution.shape):
                raise wrong(f"{rhs.name} and {solution.name} differ in type or rank.")
            if any(map(_is_shifted, rhs.shape, solution.shape)):
                raise wrong(f"{rhs.name} and {solution.name} must be indexed alike.")
            if solver.alternates or solver.recursive:
                raise wrong(f"{name} has alternate returns or is recursive.")
            found[solver] = _system(solver, rhs, solution)
    return list(found.values())


def _system(solver: Routine, rhs: Symbol, solution: Symbol) -> System:
    roles = {
        s: role for s in solver.body for role in s.position.directives if type(role) is Companion
    }
    rest = tuple(statement for statement in solver.body if statement not in roles)
    companions = {role: bodies(statement)[0] for statement, role in roles.items()}
    return System(replace(solver, body=rest) if roles else solver, rhs, solution, companions)


def _is_shifted(one: Range, other: Range) -> bool:
    """As 0:N-1 against 1:N. Ghost cells, as in 0:N+1, are no shift."""
    if not (lower := (affine(one.lower) - affine(other.lower)).constant):
        return False
    return (
        not (one.upper and other.upper)
        or (affine(one.upper) - affine(other.upper)).constant == lower
    )


def _variable(solver: Routine, name: str, wrong: Complaint) -> Symbol:
    shared = (member for common in solver.commons for member in common.members)
    known = {s.name: s for s in (*shared, *solver.dummies) if s.type.base is Base.REAL}
    if name not in known:
        fault = f"{solver.source_name} has no real argument or COMMON variable {name}."
        if solver.copy_of:  # `separate_arguments` may have merged it with another
            fault += " If a call passes it storage that another argument shares, pass a copy."
        raise wrong(fault + nearest(name, known))
    return known[name]
