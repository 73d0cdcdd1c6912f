"""Which derivatives of single-precision variables must have single precision themselves.

All others are double. A variable that is in range can have a derivative that is not: that of 1/D
in D is 1E-50 where D is 1E25, and it comes back into range only where D was computed.
"""

from collections.abc import Collection, Iterator

from networkx.utils import UnionFind

from odyssey.activity.variants import Variant
from odyssey.derive.checkpoint.outline import is_limit
from odyssey.ir import GlobalName, Ref, Routine, Symbol
from odyssey.ir.traverse import bindings, symbols, walk
from odyssey.rules.products import wide_type


def fixed_types(routine: Routine) -> set[Symbol]:
    """The variables whose shadows share storage, or are handed to code that expects their type."""
    found = [member for common in routine.commons for member in common.members]
    found += (ref.symbol for group in routine.equivalences for ref in group)
    if routine.rule or is_limit(routine):
        found += (*routine.formals, *(s for each in walk(routine.body) for s in symbols(each)))
    return set(filter(_is_single, found))


def narrow_arguments(
    head: Variant, others: Collection[Variant]
) -> dict[GlobalName, frozenset[Symbol]]:
    """For each variant, the dummies and actual arguments that are bound to such a variable."""
    bound, narrow = UnionFind(), set(filter(_is_single, head.routine.formals))
    arguments: dict[GlobalName, set[Symbol]] = {}
    for variant in (head, *others):
        pairs = [pair for pair in _bindings(variant) if any(map(_is_single, pair))]
        for actual, formal in pairs:
            bound.union(actual, formal)
            narrow.update([formal] if actual.type != formal.type else [])
        own = {*filter(_is_single, variant.routine.formals), *(s for pair in pairs for s in pair)}
        narrow |= own and own & fixed_types(variant.routine)
        arguments[variant.name] = own
    roots = {bound[symbol] for symbol in narrow}
    return {
        name: frozenset(symbol for symbol in own if bound[symbol] in roots)
        for name, own in arguments.items()
    }


def _bindings(variant: Variant) -> Iterator[tuple[Symbol, Symbol]]:
    """Each actual argument with its dummy. An expression is bound to nothing else."""
    for call, name in variant.calls.items():
        callee = variant.callees[name]
        actuals = bindings(call, callee.routine)
        for formal in callee.formals:
            actual = actuals.get(formal)
            if type(actual) is Ref:
                yield actual.symbol, formal
            elif actual is not None:
                yield formal if actual.type == formal.type else Symbol("", actual.type), formal


def _is_single(symbol: Symbol) -> bool:
    return symbol.type.is_differentiable and wide_type(symbol.type) != symbol.type
