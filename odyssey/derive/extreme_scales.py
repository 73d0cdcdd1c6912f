"""The warning `extreme-scale`: a constant takes a variable so far from 1 that its derivative, which
may go as its square, can leave the range that is stored."""

from collections.abc import Iterable, Iterator
from math import log10

from odyssey.derive.task import Task
from odyssey.diagnostics import Diagnostic
from odyssey.ir import Assign, Expr, Op
from odyssey.ir.constants import constant_value

_SINGLE, _DOUBLE = 18, 150  # nearly half the range of decimal exponents


def extreme_scales(tasks: Iterable[Task]) -> Iterator[Diagnostic]:
    found = {}
    for index, task in enumerate(tasks):
        results = task.variant.routine.formals if index == 0 else ()  # the caller chose their type
        for statement, varied in task.variant.varied.items():
            if type(statement) is Assign and varied and statement.target.type.kind <= 8:
                target = statement.target.symbol
                limit = _SINGLE if target in task.precisions.narrow else _DOUBLE
                if target not in results and abs(scale := _scale(statement.value)) > limit:
                    found[statement.position.uncommented] = target.name, round(scale)
    for at, (name, scale) in found.items():
        yield Diagnostic(
            "warning",
            "extreme-scale",
            f"{name} is scaled by about 1E{scale}, so its derivative may underflow or overflow",
            at,
            "Compare the two modes with `odyssey check`. If they differ, give it a wider type or "
            "other units.",
        )


def _scale(expr: Expr) -> float:
    """The decimal exponent of its constant factors."""
    match expr:
        case Op("*", (left, right)):
            return _scale(left) + _scale(right)
        case Op("/", (left, right)):
            return _scale(left) - _scale(right)
        case Op("paren" | "neg" | "convert", (inner,)):
            return _scale(inner)
        case Op():
            return 0
    value = constant_value(expr, roughly=True)
    return log10(abs(value)) if type(value) is float and 0 < abs(value) < float("inf") else 0
