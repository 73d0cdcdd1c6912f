"""Calls that a rule makes of the library."""

from odyssey.ir import Call, Expr, Ref
from odyssey.ir.build import convert, procedure, string, temporary
from odyssey.ir.names import stub_of
from odyssey.ir.types import INTEGER, real_of
from odyssey.rules.linalg.entries import TABLE
from odyssey.rules.linalg.matrices import Matrix
from odyssey.rules.linalg.recording import position, record
from odyssey.rules.linalg.scalars import Operand, scalar

Actuals = dict[str, Matrix | Operand | str]


def call(stems: str, **given: Matrix | Operand | str) -> None:
    """`stems` is a name without its precision or, as in "SYEV HEEV", a real and a complex one.

    The first matrix gives the precision. Leading dimensions, increments and LWORK follow from the
    arrays, and what the routine has no argument for is left out.
    """
    like = next(value for value in given.values() if isinstance(value, Matrix))
    letter = ("CZ" if like.is_complex else "SD")[like.type.kind > 4]
    entry = TABLE[letter + stems.split()[-like.is_complex]]
    args: dict[str, Expr] = {"INFO": temporary("INFO", INTEGER)}
    kinds = {parameter.name: parameter.kind for parameter in entry.parameters}
    for name, value in given.items():
        if isinstance(value, Matrix):
            leading = value.store.leading_dimension.expr
            is_column = value.width.is_always(1)
            args |= {name: _start(value), f"LD{name}": leading, f"L{name}": value.height.expr}
            args[f"INC{name}"] = scalar(1).expr if is_column else leading
        elif isinstance(value, str):
            args[name] = string(value)
        else:
            wanted = {"": like.type, "r": real_of(like.type)}.get(kinds.get(name, "i"))
            args[name] = convert(scalar(value).expr, wanted) if wanted else scalar(value).expr
    actuals = tuple(args[name] for name in entry.dummies)
    record(Call(procedure(stub_of(entry.name)), actuals, position()))


def _start(matrix: Matrix) -> Ref:
    is_whole = all(offset.is_always(0) for offset in matrix.corner)
    return Ref(matrix.store.symbol) if is_whole else matrix.element(1, 1)
