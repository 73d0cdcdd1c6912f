"""Which routines of a program are those of the BLAS and LAPACK, and have built-in rules."""

from collections.abc import Collection, Iterator, Mapping

from odyssey.diagnostics import Diagnostic, Position
from odyssey.frontend.options import Dialect
from odyssey.frontend.resolve.kinds import default_type, of_kind
from odyssey.ir import Base, Call, Kinds, Program, Ref, Role, Type
from odyssey.ir.traverse import subexpressions, walk
from odyssey.rules.linalg import TABLE
from odyssey.rules.linalg.auxiliaries import inquiry
from odyssey.rules.linalg.stubs import general_routine, with_library


def has_rule(name: str) -> bool:
    return name in TABLE


def with_rules(program: Program, names: Collection[str], dialect: Dialect) -> Program:
    """With stubs for these routines of the library."""
    if not names:
        return program
    kinds = Kinds(
        _real("REAL", 4, dialect),
        _real("DOUBLE PRECISION", 8, dialect),
        default_type("INTEGER", dialect),
    )
    dummies = {dummy for routine in program.values() for dummy in routine.dummies}

    def is_meant(call: Call) -> bool:
        return call.callee_name in names and call.callee not in dummies

    passed = {
        expr.symbol.name: statement.position.uncommented
        for routine in program.values()
        for statement in walk(routine.body)
        for expr in subexpressions(statement)
        if type(expr) is Ref and expr.symbol.role is Role.PROCEDURE and expr.symbol not in dummies
    }
    for name in filter(names.__contains__, passed):
        program = general_routine(name, kinds, passed[name]) | program
    return with_library(program, kinds, is_meant)


def _real(keyword: str, kind: int, dialect: Dialect) -> Type:
    """The library was not compiled with the user's flags."""
    default = default_type(keyword, dialect)
    return default if default.kind == kind else of_kind(Base.REAL, kind, dialect)


def unused_rules(first_uses: Mapping[str, Position], program: Program) -> Iterator[Diagnostic]:
    """One note, if routines that have rules are derived from their sources."""
    names = [
        name
        for name in first_uses
        if name in TABLE and name in program and not program[name].rule
        if TABLE[name].rule is not inquiry
        and len(program[name].dummies) == len(TABLE[name].dummies)
    ]
    if names:
        others = f", and so are {len(names) - 1} more of the BLAS and LAPACK" * (len(names) > 1)
        message = f"{names[0]} is derived from its source{others}"
        advice = "--rules uses the built-in rules instead, which are faster and keep far less."
        yield Diagnostic("note", "library-source", message, first_uses[names[0]], advice)
