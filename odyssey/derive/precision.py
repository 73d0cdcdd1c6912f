"""Which derivatives of single-precision variables must have single precision themselves.

All others are double. A variable that is in range can have a derivative that is not: that of 1/D
in D is 1E-50 where D is 1E25, and it comes back into range only where D was computed.
"""

from collections.abc import Iterator, Sequence

from networkx.utils import UnionFind

from odyssey.activity.variants import Variant
from odyssey.derive.checkpoint.outline import is_limit
from odyssey.ir import Expr, GlobalName, Ref, Routine, Symbol
from odyssey.ir.traverse import bindings, symbols, walk
from odyssey.rules.products import wide_type


def fixed_types(routine: Routine) -> set[Symbol]:
    """The variables whose shadows share storage, or are handed to code that expects their type."""
    found = [member for common in routine.commons for member in common.members]
    found += (ref.symbol for group in routine.equivalences for ref in group)
    if routine.rule or is_limit(routine):
        found += (*routine.formals, *(s for each in walk(routine.body) for s in symbols(each)))
    return set(filter(_is_single, found))


def narrow_arguments(variants: Sequence[Variant]) -> dict[GlobalName, frozenset[Symbol]]:
    """For each variant, the arguments bound to such a variable, or to a dummy of the first."""
    bound, narrow = UnionFind(), set(filter(_is_single, variants[0].routine.formals))
    arguments: dict[GlobalName, set[Symbol]] = {}
    for variant in variants:
        own = set(filter(_is_single, variant.routine.formals))
        for actual, formal in _single_arguments(variant):
            ends = (formal, actual.symbol) if type(actual) is Ref else (formal,)
            bound.union(*ends)
            own.update(ends)
            narrow.update(ends if actual.type != formal.type else ())
        narrow |= own & fixed_types(variant.routine) if own else set()
        arguments[variant.name] = own
    roots = {bound[symbol] for symbol in narrow}
    return {
        name: frozenset(symbol for symbol in own if bound[symbol] in roots)
        for name, own in arguments.items()
    }


def _single_arguments(variant: Variant) -> Iterator[tuple[Expr, Symbol]]:
    """Actual arguments with their dummies, where either has single precision."""
    for call, name in variant.calls.items():
        callee = variant.callees[name]
        for formal, actual in bindings(call, callee.routine).items():
            if formal in callee.active and (_is_single(formal) or _is_single(actual)):
                yield actual, formal


def _is_single(value: Symbol | Expr) -> bool:
    return value.type.is_differentiable and wide_type(value.type) != value.type
