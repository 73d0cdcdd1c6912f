"""Constructors for expressions of ours. They work out the type and leave out `*1` and `+0`.

They reorder and fold, so they are never applied to the user's own real arithmetic.
"""

from dataclasses import replace

from odyssey.diagnostics import Position
from odyssey.ir.constants import constant_value
from odyssey.ir.expressions import Const, Expr, Maker, Op, Range, Ref, Role, Symbol
from odyssey.ir.names import GlobalName, OwnName, root_of
from odyssey.ir.statements import Call
from odyssey.ir.types import INTEGER, LOGICAL, TYPELESS, Base, Type, character, promoted

ZERO = Const(0, INTEGER)
ONE = Const(1, INTEGER)
TRUE = Const(True, LOGICAL)
FALSE = Const(False, LOGICAL)

_OPPOSITE = {".LT.": ".GE.", ".LE.": ".GT.", ".EQ.": ".NE."}
_OPPOSITE |= {second: first for first, second in _OPPOSITE.items()}


def number(value: float, type: Type = INTEGER) -> Const:
    """A constant that `type` holds exactly."""
    return Const(int(value) if type.base is Base.INTEGER else float(value), type)


def string(text: str) -> Const:
    return Const(text, character(len(text)))


def temporary(name: str, type: Type, shape: tuple[Range, ...] = ()) -> Ref:
    return Ref(Symbol(name, type, shape, origin=Maker.ODYSSEY))


def procedure(name: GlobalName, type: Type = TYPELESS) -> Symbol:
    """The symbol by which a routine is called."""
    origin = name if isinstance(name, OwnName) else Maker.USER
    return Symbol(root_of(name), type, role=Role.PROCEDURE, origin=origin)


def intrinsic_call(
    name: str, args: tuple[Expr, ...], at: Position, result: Ref | None = None
) -> Call:
    callee = Symbol(name, result.type if result else TYPELESS, role=Role.INTRINSIC)
    return Call(callee, args, at, result)


def runtime_call(
    name: str,
    args: tuple[Expr, ...],
    at: Position,
    result: Ref | None = None,
    module: Maker = Maker.RUNTIME,
) -> Call:
    call = intrinsic_call(name, args, at, result)
    return replace(call, callee=replace(call.callee, origin=module))


def is_number(expr: Expr, value: float) -> bool:
    return type(expr) is Const and expr.value == value


def bare(expr: Expr) -> Expr:
    """Without the parentheses around it."""
    while type(expr) is Op and expr.name == "paren":
        expr = expr.args[0]
    return expr


def negated(expr: Expr) -> Expr | None:
    """X, if the expression is -X."""
    if type(expr) is Op and expr.name == "neg":
        return expr.args[0]
    if type(expr) is Const and isinstance(expr.value, int | float) and expr.value < 0:
        return neg(expr)
    return None


def _exact(expr: Expr) -> float | None:
    """The value of a literal that every type holds, and can add and multiply, exactly."""
    if type(expr) is Const and isinstance(expr.value, int | float):
        is_short = abs(expr.value) <= 256 and (expr.value * 16) % 1 == 0
        if is_short or expr.type.base is Base.INTEGER:
            return expr.value
    return None


def convert(expr: Expr, to: Type) -> Expr:
    if expr.type == to:
        return expr
    value = _exact(expr)
    if value is not None and abs(value) < 2**24:
        return number(value, to)
    if (positive := negated(expr)) is not None:
        return neg(convert(positive, to))
    return Op("convert", (bare(expr),), to)


def neg(expr: Expr) -> Expr:
    if type(expr) is Const and isinstance(expr.value, int | float):
        text = expr.text[1:] if expr.text.startswith("-") else expr.text and f"-{expr.text}"
        return Const(-expr.value, expr.type, text) if expr.value else expr
    return negated(expr) or Op("neg", (expr,), expr.type)


def offset(expr: Expr) -> tuple[Expr, int]:
    """An integer expression as a part that varies and a constant to add."""
    match expr:
        case Op("+" | "-" as sign, (rest, Const(int(constant)))):
            return rest, constant if sign == "+" else -constant
        case Const(int(constant)):
            return ZERO, constant
    return expr, 0


def add(left: Expr, right: Expr) -> Expr:
    result = promoted(left.type, right.type)
    a, b = _exact(left), _exact(right)
    if a is not None and b is not None:
        return number(a + b, result)
    if a == 0 or b == 0:
        return convert(right if a == 0 else left, result)
    if result.base is Base.INTEGER and (a is not None or b is not None):
        (first, i), (second, j) = offset(left), offset(right)
        left, right = add(first, second), number(i + j, result)
        if i + j == 0:
            return convert(left, result)
    if (positive := negated(right)) is not None:
        if result.base is Base.INTEGER and positive == left:
            return number(0, result)
        return Op("-", (left, positive), result)
    if (positive := negated(left)) is not None:
        return Op("-", (right, positive), result)
    return Op("+", (left, right), result)


def sub(left: Expr, right: Expr) -> Expr:
    return add(left, neg(right))


def mul(left: Expr, right: Expr) -> Expr:
    result = promoted(left.type, right.type)
    a, b = _exact(left), _exact(right)
    if a == 0 or b == 0:
        return number(0, result)
    if a is not None and b is not None:
        return number(a * b, result)
    if (positive := negated(left)) is not None:
        return neg(mul(positive, right))
    if (positive := negated(right)) is not None:
        return neg(mul(left, positive))
    if a == 1 or b == 1:
        return convert(right if a == 1 else left, result)
    if b is not None:
        return mul(right, left)
    match right:
        case Op("*", (factor, rest)) if right.type == result and _exact(factor) is not None:
            return mul(mul(convert(factor, result), left), rest)
        case Op("/", (factor, rest)) if a is not None and result.is_differentiable:
            if right.type == result and _exact(factor) is not None:
                return div(mul(convert(left, result), factor), rest)
    return Op("*", (left, right), result)


def div(left: Expr, right: Expr) -> Expr:
    result = promoted(left.type, right.type)
    if (positive := negated(left)) is not None:
        return neg(div(positive, right))
    if (positive := negated(right)) is not None:
        return neg(div(left, positive))
    if is_number(left, 0) or is_number(right, 1):
        return convert(left, result)
    return Op("/", (left, right), result)


def power(base: Expr, exponent: Expr) -> Expr:
    result = promoted(base.type, exponent.type)
    if is_number(exponent, 0):
        return number(1, result)
    return convert(base, result) if is_number(exponent, 1) else Op("**", (base, exponent), result)


def function(name: str, *args: Expr) -> Expr:
    """An intrinsic whose result has the type of its first argument."""
    return Op(name, tuple(map(bare, args)), args[0].type)


def compare(left: Expr, relation: str, right: Expr) -> Expr:
    return Op(relation, (left, right), LOGICAL)


def both(left: Expr, right: Expr) -> Expr:
    if TRUE in (left, right):
        return right if left == TRUE else left
    return Op(".AND.", (left, right), LOGICAL)


def either(left: Expr, right: Expr) -> Expr:
    return Op(".OR.", (left, right), LOGICAL)


def negation(condition: Expr) -> Expr:
    match bare(condition):
        case Const(value):
            return Const(not value, LOGICAL)
        case Op(".NOT.", (operand,)):
            return bare(operand)
        # A NaN fails both X.LT.Y and X.GE.Y.
        case Op(name, (left, right)) if name in (".EQ.", ".NE.") or (
            name in _OPPOSITE and left.type.base is right.type.base is Base.INTEGER
        ):
            return compare(left, _OPPOSITE[name], right)
    return Op(".NOT.", (condition,), LOGICAL)


def select(condition: Expr, chosen: Expr, otherwise: Expr) -> Expr:
    result = promoted(chosen.type, otherwise.type)
    chosen, otherwise = convert(chosen, result), convert(otherwise, result)
    if (known := constant_value(condition)) is not None:
        return chosen if known else otherwise
    return Op("MERGE", (bare(chosen), bare(otherwise), bare(condition)), result)


def extent(bounds: Range) -> Expr:
    """How many elements the bounds hold, if they are in order."""
    assert bounds.upper is not None
    (low, i), (high, j) = offset(bounds.lower), offset(bounds.upper)
    return add(sub(high, low), number(j - i + 1))


def trip_count(start: Expr, stop: Expr, step: Expr) -> Expr:
    """Zero or less for a loop that is not entered."""
    if is_number(step, 1) or is_number(step, -1):
        return extent(Range(start, stop) if is_number(step, 1) else Range(stop, start))
    return div(add(sub(stop, start), step), step)
