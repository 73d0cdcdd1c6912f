"""The Fortran in a description file: a routine's interface, and sections of its arrays."""

from collections.abc import Iterable, Mapping

from odyssey.emit.expressions import fortran
from odyssey.ir import Base, Expr, Range, Ref, Routine, Symbol
from odyssey.ir.build import is_number


def interface(routine: Routine, variables: Iterable[Ref], names: Mapping[Symbol, str]) -> list[str]:
    """Free-form lines. The subscripts of each variable are the bounds that it is declared with."""
    kind = "FUNCTION" if routine.result else "SUBROUTINE"
    lines = [f"{kind} {routine.name}({', '.join(names[dummy] for dummy in routine.dummies)})"]
    for variable in variables:
        type = variable.type
        length = f"*({type.length or '*'})" if type.base is Base.CHARACTER else ""
        shape = _parenthesised(map(_dimension, variable.subscripts))
        lines.append(f"{type.spelling}{length} {names[variable.symbol]}{shape}")
    for common in routine.commons:
        lines.append(f"COMMON /{common.name}/ {', '.join(names[m] for m in common.members)}")
    return lines


def section(ref: Ref, names: Mapping[Symbol, str]) -> str:
    return names[ref.symbol] + _parenthesised(map(_bounds, ref.subscripts))


def _parenthesised(texts: Iterable[str]) -> str:
    joined = ",".join(texts)
    return f"({joined})" if joined else ""


def _dimension(bounds: Expr) -> str:
    return (
        _upper(bounds) if type(bounds) is Range and is_number(bounds.lower, 1) else _bounds(bounds)
    )


def _bounds(bounds: Expr) -> str:
    return f"{fortran(bounds.lower)}:{_upper(bounds)}" if type(bounds) is Range else fortran(bounds)


def _upper(bounds: Range) -> str:
    return fortran(bounds.upper) if bounds.upper else "*"
