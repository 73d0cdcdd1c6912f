"""The intrinsics that move elements about, and MATMUL."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from odyssey.frontend.lower.expressions import binary
from odyssey.frontend.modern import reductions
from odyssey.frontend.modern.assignment import in_memory, store
from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.constructors import in_a_row, position
from odyssey.frontend.modern.lifetimes import scratch
from odyssey.frontend.modern.storage import Subscripts, product, simplified
from odyssey.frontend.modern.values import (
    Computed,
    Value,
    Variable,
    extents,
    rank,
    size,
    type_of,
)
from odyssey.frontend.syntax.nodes import invalid, unsupported
from odyssey.ir import Base, Expr
from odyssey.ir.build import ONE, ZERO, add, both, compare, function, number, select, sub
from odyssey.ir.constants import integer_value
from odyssey.ir.types import promoted


def _integers(code: Code, vector: Value) -> Subscripts:
    if rank(vector) != 1 or (every := code.few(extents(vector), 15)) is None:
        raise invalid("a shape or an order must be a vector of constant size")
    return tuple(code.stable(simplified(code.item_at(vector, at)), "N") for at in every)


def _transpose(code: Code, matrix: Value) -> Value:
    return Computed(type_of(matrix), extents(matrix)[::-1], lambda at: code.at(matrix, at[::-1]))


def _by_dimension(code: Code, dim: Value | None, count: int, make: Callable[[int], Value]) -> Value:
    """The array that `make` gives for the index of the dimension, which only the run may know."""
    which = code.scalar(dim) if dim else ONE
    if (known := integer_value(which)) is not None or count == 1:
        return make((known or 1) - 1)
    choices = [make(place) for place in range(count)]
    lengths = extents(choices[-1])
    for place, choice in enumerate(choices[:-1], 1):
        chosen = partial(select, compare(which, ".EQ.", number(place)))
        lengths = tuple(map(chosen, extents(choice), lengths))
    made = scratch(code, type_of(choices[0]), lengths)
    *cases, (_, last) = [(k, partial(store, code, made, c)) for k, c in enumerate(choices, 1)]
    code.choose(which, cases, last)
    return made


def _spread(code: Code, source: Value, dim: Value, copies: Value) -> Value:
    source, count = code.broadcast(in_memory(code, source)), code.scalar(code.broadcast(copies))

    def make(k: int) -> Value:
        lengths = (*extents(source)[:k], count, *extents(source)[k:])
        return Computed(type_of(source), lengths, lambda at: code.at(source, at[:k] + at[k + 1 :]))

    return _by_dimension(code, dim, rank(source) + 1, make)


def _cshift(code: Code, array: Value, shift: Value, dim: Value | None) -> Value:
    shift = code.broadcast(shift)

    def make(k: int) -> Value:
        def element(at: Subscripts) -> Value:
            moved = add(sub(at[k], ONE), code.item_at(shift, at[:k] + at[k + 1 :]))
            index = simplified(add(function("MODULO", moved, extents(array)[k]), ONE))
            return code.at(array, (*at[:k], index, *at[k + 1 :]))

        return Computed(type_of(array), extents(array), element)

    return _by_dimension(code, dim, rank(array), make)


def _eoshift(
    code: Code, array: Value, shift: Value, boundary: Value | None, dim: Value | None
) -> Value:
    edge = boundary or code.zero(reductions.intrinsic_type(array))

    def make(k: int) -> Value:
        made = scratch(code, type_of(array), extents(array), "SHIFTED")

        def element(at: Subscripts) -> None:
            others, target = at[:k] + at[k + 1 :], code.at(made, at)
            assert isinstance(target, Variable)
            index = simplified(add(at[k], code.item_at(shift, others)))
            code.when(
                both(compare(index, ".GE.", ONE), compare(index, ".LE.", extents(array)[k])),
                lambda: store(code, target, code.at(array, (*at[:k], index, *at[k + 1 :]))),
                lambda: store(code, target, code.at(edge, others)),
            )

        code.loops(extents(array), element)
        return made

    return _by_dimension(code, dim, rank(array), make)


def flat(code: Code, array: Value) -> Value:
    """Its elements as a vector."""
    if rank(array) == 1:
        return array
    if not code.position:
        every = code.few(extents(array)) or []
        return Computed(
            type_of(array),
            (size(array),),
            lambda at: code.at(array, every[code.constant(at[0], "a subscript") - 1]),
        )
    made = scratch(code, type_of(array), (size(array),), "FLAT")
    store(code, in_a_row(made, extents(array), ZERO), array)
    return made


def _reshape(
    code: Code, source: Value, shape: Value, pad: Value | None, order: Value | None
) -> Value:
    lengths, row = _integers(code, shape), flat(code, source)
    axes = range(len(lengths))
    axes = [code.constant(k, "an ORDER") - 1 for k in _integers(code, order)] if order else axes  # type: ignore[assignment]
    if pad:
        row = _padded(code, row, flat(code, pad), product(lengths))

    def element(at: Subscripts) -> Value:
        index = position(tuple(at[k] for k in axes), tuple(lengths[k] for k in axes))
        return code.at(row, (index,))

    return Computed(type_of(source), lengths, element)


def _padded(code: Code, row: Value, pad: Value, count: Expr) -> Value:
    def from_pad(index: Expr) -> Value:
        beyond = sub(sub(index, size(row)), ONE)
        return code.at(pad, (simplified(add(function("MODULO", beyond, size(pad)), ONE)),))

    def constant(at: Subscripts) -> Value:
        is_own = code.constant(sub(at[0], size(row)), "a subscript") <= 0
        return code.at(row, at) if is_own else from_pad(at[0])

    if not code.position:
        return Computed(type_of(row), (count,), constant)
    made = scratch(code, type_of(row), (count,), "PADDED")

    def element(at: Subscripts) -> None:
        target = code.element(made, at)
        code.when(
            compare(at[0], ".LE.", size(row)),
            lambda: store(code, target, code.at(row, at)),
            lambda: store(code, target, from_pad(at[0])),
        )

    code.loops((count,), element)
    return made


def _each_true(
    code: Code, lengths: Subscripts, mask: Value, action: Callable[[Subscripts, Expr], object]
) -> Expr:
    """The action also gets the element's number among those that are true. Returns their count."""
    count = code.variable("COUNT", ZERO)

    def element(at: Subscripts) -> None:
        def take() -> None:
            code.set(count, add(count, ONE))
            action(at, count)

        code.when(code.item_at(mask, at), take)

    code.loops(lengths, element)
    return count


def _move(code: Code, target: Variable, to: Subscripts, source: Value, at: Subscripts) -> None:
    element = code.element(target, to)
    store(code, element, code.at(source, at))


def _pack(code: Code, array: Value, mask: Value, vector: Value | None) -> Value:
    made = scratch(code, type_of(array), (size(vector or array),), "PACKED")
    if vector:
        store(code, made, vector)
    count = _each_true(code, extents(array), mask, lambda at, k: _move(code, made, (k,), array, at))
    return made if vector else replace(in_a_row(made, (count,), ZERO), has_ordered_bounds=True)


def _unpack(code: Code, vector: Value, mask: Value, field: Value) -> Value:
    made = scratch(code, type_of(vector), extents(mask), "UNPACKED")
    store(code, made, field)
    _each_true(code, extents(mask), mask, lambda at, k: _move(code, made, at, vector, (k,)))
    return made


def _matmul(code: Code, left: Value, right: Value) -> Value:
    """Each column of the result is a sum of multiples of the left side's columns."""
    one, other = map(reductions.intrinsic_type, (left, right))
    type, (left, right) = promoted(one, other), (in_memory(code, v) for v in (left, right))
    plus, times = (".OR.", ".AND.") if type.base is Base.LOGICAL else "+*"
    rows, inner, columns = extents(left)[:-1], extents(left)[-1:], extents(right)[1:]
    if not code.position:
        raise unsupported("MATMUL in a constant")
    made = scratch(code, type, rows + columns, "PRODUCT")
    store(code, made, code.zero(type))

    def term(i: Subscripts, k: Subscripts, j: Subscripts) -> None:
        total = code.place(code.at(made, i + j))
        factors = code.item_at(left, i + k), code.item_at(right, k + j)
        code.set(total, binary(plus, total, binary(times, *factors, type), type))

    def column(j: Subscripts) -> None:
        code.loops(inner, lambda k: code.loops(rows, lambda i: term(i, k, j)))

    code.loops(columns, column)
    return made


FUNCTIONS: dict[str, tuple[str, Callable[..., Value]]] = {
    "TRANSPOSE": ("MATRIX", _transpose),
    "SPREAD": ("SOURCE DIM NCOPIES", _spread),
    "CSHIFT": ("ARRAY SHIFT DIM?", _cshift),
    "EOSHIFT": ("ARRAY SHIFT BOUNDARY? DIM?", _eoshift),
    "RESHAPE": ("SOURCE SHAPE PAD? ORDER?", _reshape),
    "PACK": ("ARRAY MASK VECTOR?", _pack),
    "UNPACK": ("VECTOR MASK FIELD", _unpack),
    "MATMUL": ("MATRIX_A MATRIX_B", _matmul),
}
