"""Rows for programs that use one storage as complex and as real.

The rows of a complex number do not lie as those of two reals do. So in such a program each complex
shadow becomes real, with a dimension for the two parts after that for the rows.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from odyssey.derive.linalg.rows import is_linear_call
from odyssey.diagnostics import SourceError
from odyssey.ir import (
    Assign,
    Base,
    Call,
    Do,
    Expr,
    Op,
    Point,
    Range,
    Ref,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.arrays import has_assumed_size
from odyssey.ir.build import ONE, convert, number, temporary
from odyssey.ir.storage_layout import Place
from odyssey.ir.traverse import calls, map_operands, rewrite, transform
from odyssey.ir.types import real_of

_PARTS = ONE, number(2)


def has_puns(routines: Sequence[Routine], places: Sequence[Mapping[Symbol, Place]]) -> bool:
    """`places` has those of each routine's shared shadows."""
    shared = {(symbol.type.base, place) for own in places for symbol, place in own.items()}
    complexes = [place for base, place in shared if base is Base.COMPLEX]
    if any(base is Base.REAL and any(map(place.overlaps, complexes)) for base, place in shared):
        return True
    dummies = {routine.name: routine.dummies for routine in routines}
    return any(
        dummy.is_derivative and {actual.type.base, dummy.type.base} == {Base.REAL, Base.COMPLEX}
        for routine in routines
        for call in calls(routine.body)
        for actual, dummy in zip(call.args, dummies.get(call.callee_name, ()), strict=False)
    )


def as_pairs(routine: Routine, wide: Sequence[Symbol], is_head: bool) -> Routine:
    """The head's dummies stay complex for its caller, and are copied."""
    at = routine.position.uncommented
    library = filter(is_linear_call, calls(routine.body))  # it is given copies, which stay complex
    copies = {arg.symbol for call in library for arg in call.args if type(arg) is Ref}
    pairs = {
        s: replace(s, type=real_of(s.type), shape=(s.shape[0], Range(*_PARTS), *s.shape[1:]))
        for s in wide
        if s.type.base is Base.COMPLEX and s not in copies
    }

    def part(ref: Ref, which: Expr) -> Ref:
        row, *rest = ref.subscripts or (Range(bounds.lower, None) for bounds in ref.symbol.shape)
        return Ref(pairs[ref.symbol], (row, which, *rest))

    def joined(expr: Expr) -> Expr:
        if type(expr) is Ref and expr.symbol in pairs:
            return Op("CMPLX", tuple(part(expr, which) for which in _PARTS), expr.type)
        return expr

    def passed(expr: Expr) -> Expr:
        if type(expr) is Ref and expr.symbol in pairs:
            return part(expr, ONE) if expr.subscripts else Ref(pairs[expr.symbol])
        return expr

    def stores(target: Ref, value: Expr) -> Iterator[Assign]:
        for which, name in zip(_PARTS, ("convert", "AIMAG"), strict=True):
            yield Assign(part(target, which), Op(name, (value,), real_of(target.type)), at)

    def change(statement: Statement) -> list[Statement]:
        match statement:
            case Call():
                return [map_operands(statement, passed)]
            case Point(view) if view in pairs:
                return [replace(statement, view=pairs[view], bounds=pairs[view].shape)]
            case Do():  # the temporaries below are not in its list of private variables
                return [replace(statement, simd=None)]
            case Assign(target, value) if target.symbol in pairs:
                value = convert(joined(rewrite(value, joined)), target.type)
                if not target.subscripts or Range in map(type, target.subscripts):
                    return [*stores(target, value)]
                both = temporary("BOTH", target.type)
                return [replace(statement, target=both, value=value), *stores(target, both)]
            case Assign():
                return [rewrite(statement, joined)]
        return [statement]

    body = transform(routine.body, change)
    if not is_head:
        return replace(routine, dummies=tuple(pairs.get(s, s) for s in routine.dummies), body=body)
    for dummy in filter(pairs.__contains__, routine.dummies):
        if dummy.shape[1:] and has_assumed_size(dummy):
            message = f"{dummy.name} needs a copy, as complex storage is used as real too"
            raise SourceError("unknown-size", message, at, "Give its variable's size with --size.")
        body = (*stores(Ref(dummy), Ref(dummy)), *body, Assign(Ref(dummy), joined(Ref(dummy)), at))
    return replace(routine, body=body)
