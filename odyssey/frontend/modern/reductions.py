"""The intrinsics that reduce an array, whole or along one dimension."""

from collections.abc import Callable
from functools import partial, reduce

from odyssey.frontend.lower.expressions import binary
from odyssey.frontend.modern.assignment import in_memory
from odyssey.frontend.modern.calls import Argument
from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.lifetimes import scratch
from odyssey.frontend.modern.operations import elementwise
from odyssey.frontend.modern.records import has_base
from odyssey.frontend.modern.storage import Subscripts
from odyssey.frontend.modern.values import Computed, Value, extents, rank, type_of
from odyssey.frontend.resolve.kinds import of_kind
from odyssey.frontend.syntax.nodes import invalid
from odyssey.ir import Base, Const, Expr, Op, Type
from odyssey.ir.build import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    both,
    compare,
    either,
    function,
    negation,
    number,
    select,
)

Reduction = Callable[[Value, Value | None], Value]  # of a whole array, under a mask


def integer_type(code: Code, kind: Value | None) -> Type:
    if kind is None:
        return code.world.default_integer
    return of_kind(Base.INTEGER, code.constant(kind, "a kind"), code.world.dialect)


def intrinsic_type(value: Value) -> Type:
    if not isinstance(type := type_of(value), Type) or not rank(value):
        raise invalid("this intrinsic takes an array of intrinsic type")
    return type


def with_mask_named(name: str, arguments: list[Argument]) -> list[Argument]:
    """DIM may be left out before MASK, without a keyword."""
    keywords = FUNCTIONS[name][0].split()
    place = keywords.index("DIM?") if "MASK?" in keywords else len(arguments)
    keyword, value = arguments[place] if place < len(arguments) else ("DIM", ZERO)
    if keyword or not has_base(type_of(value), Base.LOGICAL):
        return arguments
    later = zip(keywords[place + 1 :], arguments[place:], strict=False)
    return arguments[:place] + [Argument(a.keyword or k.rstrip("?"), a.value) for k, a in later]


def along(
    code: Code, array: Value, dim: Value | None, mask: Value | None, type: Type, whole: Reduction
) -> Value:
    if dim is None or rank(array) == 1:
        return whole(array, mask)
    lengths = extents(array)

    def fill(place: int) -> None:
        def element(outer: Subscripts) -> None:
            def line(value: Value) -> Value:
                def at(inner: Subscripts) -> Value:
                    return code.at(value, (*outer[:place], *inner, *outer[place:]))

                return Computed(type_of(value), lengths[place : place + 1], at)

            found = whole(line(array), mask and line(mask))
            code.set(code.place(code.at(made, outer)), code.scalar(found))

        code.loops(extents(made), element)

    which, places = code.scalar(dim), range(len(lengths))
    before = (compare(which, ".GT.", number(k + 1)) for k in places)
    others = map(select, before, lengths, lengths[1:])
    made = scratch(code, type, tuple(others), "REDUCED")
    *cases, (_, last) = [(place + 1, partial(fill, place)) for place in places]
    code.choose(which, cases, last)
    return made


def folded(
    code: Code, array: Value, mask: Value | None, first: Expr, step: Callable[[Expr, Expr], Expr]
) -> Expr:
    """A few elements make one expression."""
    if (few := code.few(extents(array))) and not mask:
        items = [code.item_at(array, indices) for indices in few]
        total = reduce(step, items) if items[0].type == first.type else reduce(step, items, first)
        return Op("paren", (total,), total.type)
    total = code.variable("TOTAL", first)

    def element(indices: Subscripts) -> None:
        def take() -> None:
            code.set(total, code.bounded(step(total, code.item_at(array, indices))))

        code.when(code.item_at(mask, indices) if mask else TRUE, take)

    code.loops(extents(array), element)
    return total


def _by_operator(name: str, first: int) -> Callable[..., Value]:
    def reduction(code: Code, array: Value, dim: Value | None, mask: Value | None = None) -> Value:
        type = intrinsic_type(array)
        start = Const(bool(first), type) if type.base is Base.LOGICAL else number(first, type)

        def step(total: Expr, item: Expr) -> Expr:
            is_function = name[0] == "I"
            return function(name, total, item) if is_function else binary(name, total, item, type)

        return along(code, array, dim, mask, type, lambda a, m: folded(code, a, m, start, step))

    return reduction


_sum = _by_operator("+", 0)


def _count(code: Code, mask: Value, dim: Value | None, kind: Value | None) -> Value:
    type = integer_type(code, kind)
    ones = elementwise(code, lambda x: select(x, number(1, type), number(0, type)), [mask])
    return _sum(code, ones, dim)


def _extreme(name: str) -> Callable[..., Value]:
    def reduction(code: Code, array: Value, dim: Value | None, mask: Value | None) -> Value:
        type = intrinsic_type(array)
        start = function("HUGE", number(0, type))
        if name == "MAX":
            start = Op("neg", (start,), type)
            start = Op("-", (start, ONE), type) if type.base is Base.INTEGER else start

        def whole(values: Value, where: Value | None) -> Value:
            return folded(code, values, where, start, partial(function, name))

        return along(code, array, dim, mask, type, whole)

    return reduction


def _located(
    code: Code,
    array: Value,
    options: tuple[Value | None, Value | None, Value | None],
    is_better: Callable[[Expr, Expr, Expr], Expr],
) -> Value:
    """`is_better` takes an element, the best so far, and whether there is one."""
    dim, mask, kind = options
    type, array = integer_type(code, kind), in_memory(code, array)

    def whole(values: Value, where: Value | None) -> Value:
        places = [code.variable("PLACE", number(0, type)) for _ in extents(values)]
        best = code.variable("BEST", code.zero(intrinsic_type(values)))

        def element(indices: Subscripts) -> None:
            def take() -> None:
                for place, index in zip((best, *places), (item, *indices), strict=True):
                    code.set(place, index)

            item = code.item_at(values, indices)
            is_taken = is_better(item, best, compare(places[0], ".GT.", ZERO))
            allowed = code.item_at(where, indices) if where else TRUE
            code.when(allowed, lambda: code.when(is_taken, take))

        code.loops(extents(values), element)
        if dim is not None:
            return places[0]
        made = scratch(code, type, (number(len(places)),), "PLACES")
        for index, place in enumerate(places, 1):
            code.set(code.place(code.at(made, (number(index),))), place)
        return made

    return along(code, array, dim, mask, type, whole)


def _extreme_location(relation: str) -> Callable[..., Value]:
    def location(code: Code, array: Value, *options: Value | None) -> Value:
        dim, mask, kind, back = options
        is_last = code.scalar(back) if back else FALSE

        def is_better(item: Expr, best: Expr, has_one: Expr) -> Expr:
            wins = either(negation(has_one), compare(item, relation, best))
            return either(wins, both(is_last, compare(item, ".EQ.", best))) if back else wins

        return _located(code, array, (dim, mask, kind), is_better)

    return location


def _findloc(code: Code, array: Value, value: Value, *options: Value | None) -> Value:
    dim, mask, kind, back = options
    wanted, is_last = code.scalar(code.broadcast(value)), code.scalar(back) if back else FALSE
    relation = ".EQV." if wanted.type.base is Base.LOGICAL else ".EQ."

    def is_better(item: Expr, _: Expr, has_one: Expr) -> Expr:
        return both(compare(item, relation, wanted), either(negation(has_one), is_last))

    return _located(code, array, (dim, mask, kind), is_better)


def _norm2(code: Code, array: Value, dim: Value | None) -> Value:
    squares = elementwise(code, lambda x: Op("**", (x, number(2)), x.type), [array])
    return elementwise(code, lambda x: function("SQRT", x), [_sum(code, squares, dim)])


def _dot_product(code: Code, left: Value, right: Value) -> Value:
    if intrinsic_type(left).base is Base.LOGICAL:
        return _by_operator(".OR.", 0)(code, elementwise(code, both, [left, right]), None)

    def term(x: Expr, y: Expr) -> Expr:
        x = function("CONJG", x) if x.type.base is Base.COMPLEX else x
        return binary("*", x, y, code.logical)

    return _sum(code, elementwise(code, term, [left, right]), None)


FUNCTIONS: dict[str, tuple[str, Callable[..., Value]]] = {
    "SUM": ("ARRAY DIM? MASK?", _sum),
    "PRODUCT": ("ARRAY DIM? MASK?", _by_operator("*", 1)),
    "IALL": ("ARRAY DIM? MASK?", _by_operator("IAND", -1)),
    "IANY": ("ARRAY DIM? MASK?", _by_operator("IOR", 0)),
    "IPARITY": ("ARRAY DIM? MASK?", _by_operator("IEOR", 0)),
    "ALL": ("MASK DIM?", _by_operator(".AND.", 1)),
    "ANY": ("MASK DIM?", _by_operator(".OR.", 0)),
    "PARITY": ("MASK DIM?", _by_operator(".NEQV.", 0)),
    "COUNT": ("MASK DIM? KIND?", _count),
    "MAXVAL": ("ARRAY DIM? MASK?", _extreme("MAX")),
    "MINVAL": ("ARRAY DIM? MASK?", _extreme("MIN")),
    "MAXLOC": ("ARRAY DIM? MASK? KIND? BACK?", _extreme_location(".GT.")),
    "MINLOC": ("ARRAY DIM? MASK? KIND? BACK?", _extreme_location(".LT.")),
    "FINDLOC": ("ARRAY VALUE DIM? MASK? KIND? BACK?", _findloc),
    "NORM2": ("X DIM?", _norm2),
    "DOT_PRODUCT": ("VECTOR_A VECTOR_B", _dot_product),
}
