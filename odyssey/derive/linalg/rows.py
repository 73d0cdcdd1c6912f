"""What a vector mode must do to the code of a built-in rule, beside its assignments."""

from dataclasses import replace

from odyssey.ir import Call, Expr, Purpose, Ref
from odyssey.ir.build import mul
from odyssey.ir.names import has_purpose
from odyssey.rules.linalg import TABLE


def is_linear_call(call: Call) -> bool:
    """Whether it gives derivatives to the library."""
    is_library = has_purpose(call.callee_name, Purpose.STUB) and call.callee.name in TABLE
    return is_library and any(map(_is_derivative, call.args))


def for_all_rows(call: Call, count: Expr) -> Call:
    """`lowering.py` has made the rows of each derivative the M of the call."""
    args = dict(zip(TABLE[call.callee.name].dummies, call.args, strict=True))
    wide = [name for name, actual in args.items() if _is_derivative(actual)]
    for size in ("M", *("LWORK" if name == "WORK" else f"LD{name}" for name in wide)):
        args[size] = mul(count, args[size])
    return replace(call, args=tuple(args.values()))


def _is_derivative(expr: Expr) -> bool:
    return type(expr) is Ref and expr.symbol.is_derivative
