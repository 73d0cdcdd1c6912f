"""Which derivatives of single-precision variables can be double.

A variable that is in range can have a derivative that is not: that of 1/D in D is 1E-50 where D is
1E25, and it comes back into range only where D was computed. Variables that share storage, or are
bound by a call, are widened together or not at all.
"""

from collections.abc import Hashable, Iterator, Sequence

from odyssey.activity.variants import Variant
from odyssey.derive.checkpoint.outline import is_limit
from odyssey.graphs import Partition
from odyssey.immutable import immutable
from odyssey.ir import GlobalName, Ref, Routine, Symbol, Type
from odyssey.ir.traverse import bindings, symbols, walk
from odyssey.ir.types import real_of
from odyssey.rules.products import wide_type

_FIXED = object()  # bound to what must keep its type


@immutable()
class Precisions:
    """Of one variant's variables, and its callees' dummies. Other singles are widened."""

    narrow: frozenset[Symbol] = frozenset()
    doubled: tuple[tuple[Symbol, Type], ...] = ()  # integers that share storage with such singles


def precisions(variants: Sequence[Variant]) -> dict[GlobalName, Precisions]:
    """The head comes first."""
    bound = Partition[Hashable]([(_FIXED, *variants[0].routine.formals)])
    met: dict[GlobalName, list[Symbol]] = {}
    for variant in variants:
        met[variant.name] = [*variant.routine.formals]
        for group in _groups(variant):
            bound.join(*group)
            met[variant.name] += (s for s in group if type(s) is Symbol)
    singles = {name: [s for s in own if _is_single(s.type)] for name, own in met.items()}
    wide = {bound.leader(s): wide_type(real_of(s.type)) for own in singles.values() for s in own}
    wide.pop(bound.leader(_FIXED), None)
    found = {}
    for name, own in met.items():
        integers = (s for s in dict.fromkeys(own) if not s.type.is_differentiable)
        found[name] = Precisions(
            frozenset(s for s in singles[name] if bound.leader(s) not in wide),
            tuple((s, wide[bound.leader(s)]) for s in integers if bound.leader(s) in wide),
        )
    return found


def _groups(variant: Variant) -> Iterator[Sequence[Hashable]]:
    routine = variant.routine
    if routine.rule or is_limit(routine):  # its derivatives go to code that expects their types
        yield _FIXED, *routine.formals, *(s for each in walk(routine.body) for s in symbols(each))
    for name, members in _areas(routine):
        words = [member for member in members if member.type.kind == 4]
        is_fixed = len(words) < len(members) or routine.rule or is_limit(routine)
        yield name, *words, *[_FIXED] * bool(is_fixed)
    for call, name in variant.calls.items():
        callee = variant.callees[name]
        for formal, actual in bindings(call, callee.routine).items():
            if formal in callee.active and 4 in (formal.type.kind, actual.type.kind):
                is_fixed = actual.type != formal.type or not _is_single(formal.type)
                yield (
                    formal,
                    *([actual.symbol] if type(actual) is Ref else []),
                    *[_FIXED] * is_fixed,
                )


def _areas(routine: Routine) -> Iterator[tuple[Hashable, Sequence[Symbol]]]:
    """Each COMMON block and EQUIVALENCE, under a name that is the same wherever it is declared."""
    yield from ((common.name, common.members) for common in routine.commons)
    yield from ((group, [ref.symbol for ref in group]) for group in routine.equivalences)


def _is_single(type: Type) -> bool:
    return type.is_differentiable and type.kind == 4
