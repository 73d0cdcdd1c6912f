"""The [[solver]] tables of description files: linear solvers, and their companions."""

import re
import tomllib
from dataclasses import replace
from typing import NamedTuple

from odyssey.diagnostics import Position, SourceError, nearest
from odyssey.frontend.source.files import load
from odyssey.frontend.source.program_units import NAME
from odyssey.frontend.source.tree import SourceTree
from odyssey.ir import Call, Expr, If, Ref, Routine, Statement
from odyssey.ir.build import FALSE, number, procedure, string
from odyssey.ir.directives import Companion, LinearSolve

_REQUIRED = ("routine", "rhs", "solution")
_COMPANIONS = {"transposed": Companion.TRANSPOSED, "apply": Companion.APPLY}


class SolverDescription(NamedTuple):
    position: Position
    directive: LinearSolve
    calls: dict[Companion, tuple[str, list[str] | None]]  # None for the solver's own arguments

    @property
    def callees(self) -> dict[str, Position]:
        return {name: self.position for name, _ in self.calls.values()}


def solvers_in(tree: SourceTree) -> dict[str, SolverDescription]:
    """The files must have passed `described_in`."""
    found = {}
    for path in tree.descriptions:
        text = load(path)
        starts = (n for n, line in enumerate(text.split("\n"), 1) if line.startswith("[[solver"))
        for table in tomllib.loads(text).get("solver", []):
            position = Position(str(path), next(starts, 1), 1)
            _check_keys(table, position)
            name, *variables = (table[key].upper() for key in _REQUIRED)
            calls = {
                role: _call(table[key], position)
                for key, role in _COMPANIONS.items()
                if key in table
            }
            found[name] = SolverDescription(position, LinearSolve(tuple(variables)), calls)
    return found


def _check_keys(table: dict[str, object], position: Position) -> None:
    known = (*_REQUIRED, *_COMPANIONS)
    for key in (*table, *_REQUIRED):
        if key not in known:
            raise SourceError(
                "bad-description", f"there is no key `{key}`.{nearest(key, known)}", position
            )
        if type(table.get(key)) is not str:
            raise SourceError("bad-description", f"`{key}` must be given, as a string", position)


def _call(text: str, position: Position) -> tuple[str, list[str] | None]:
    if not (found := re.fullmatch(rf"({NAME})(?:\((.*)\))?", text.upper().replace(" ", ""))):
        raise SourceError("bad-description", f"{text} is not a name or a call", position)
    return found[1], None if found[2] is None else [*filter(None, found[2].split(","))]


def with_companions(solver: Routine, description: SolverDescription) -> Routine:
    """The routine with its directive, and a call of each companion that is never made."""
    at = description.position
    shared = (member for common in solver.commons for member in common.members)
    known = {symbol.name: symbol for symbol in (*shared, *solver.dummies)}

    def argument(text: str) -> Expr:
        if re.fullmatch(r"\d{1,9}", text):
            return number(int(text))
        if re.fullmatch(r"'\w*'", text):
            return string(text[1:-1])
        if text not in known:
            message = (
                f"{solver.name} has no argument or COMMON variable {text}.{nearest(text, known)}"
            )
            raise SourceError("bad-description", message.removesuffix("."), at)
        return Ref(known[text])

    body: list[Statement] = [If(FALSE, (), (), replace(at, directives=(description.directive,)))]
    for role, (name, texts) in description.calls.items():
        args = map(Ref, solver.dummies) if texts is None else map(argument, texts)
        body.append(
            If(
                FALSE,
                (Call(procedure(name), tuple(args), at),),
                (),
                replace(at, directives=(role,)),
            )
        )
    return replace(solver, body=(*body, *solver.body))
