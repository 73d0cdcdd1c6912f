"""Intrinsic procedures on values of any rank. Those of `reductions` and `reshaping` join here."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

from odyssey.frontend.modern import reductions, reshaping
from odyssey.frontend.modern.assignment import move_allocation, store
from odyssey.frontend.modern.calls import Argument, plain_call
from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.dispatch import one_of
from odyssey.frontend.modern.lifetimes import scratch
from odyssey.frontend.modern.operations import elementwise
from odyssey.frontend.modern.records import Record, element_slots
from odyssey.frontend.modern.storage import InPlane, Subscripts, clamped, dense_strides, length_of
from odyssey.frontend.modern.values import (
    Computed,
    Null,
    Procedure,
    ProcedurePointer,
    Value,
    Variable,
    bounds_of,
    extents,
    rank,
    shape,
    size,
    strides_of,
    tag_of,
    type_of,
)
from odyssey.frontend.resolve import intrinsics as scalar
from odyssey.frontend.syntax.nodes import invalid, unsupported
from odyssey.ir import TYPELESS, Const, Expr, Op, Range, Role, Symbol, Type
from odyssey.ir.build import FALSE, ONE, TRUE, ZERO, both, compare, either, number, select
from odyssey.ir.constants import integer_value
from odyssey.ir.operations import INQUIRIES

IEEE_TESTS = ("IEEE_IS_NAN", "IEEE_IS_FINITE")
IEEE_QUESTIONS = ("IEEE_IS_", "IEEE_SUPPORT_")  # how the standard's logical functions are named
TAKING_TEXT = frozenset({"TRIM", "ADJUSTL", "ADJUSTR", "LEN_TRIM"})
_OF_THE_TYPE = INQUIRIES - {"LBOUND", "LEN", "SIZE", "UBOUND"}
# The keywords of the elemental functions that have several arguments, each in its place.
_KEYWORDS = (
    "A X I STRING STRING_A TSOURCE A1 P N L Z C",
    "B Y J SHIFT POS SUBSTRING SET STRING_B FSOURCE A2 NCOPIES R S",
    "MASK BACK LEN SIZE A3",
)
_PLACES = {name: place for place, names in enumerate(_KEYWORDS) for name in names.split()}
_OWN_ORDER = {"ATAN2": "Y X", "ATAN": "Y X", "MOD": "A P", "MODULO": "A P", "SCALE": "X I"}
_OWN_ORDER |= {"BESSEL_JN": "N X", "BESSEL_YN": "N X"}

# How many arguments come before the optional ones.
_REQUIRED = {"MAX": 2, "MIN": 2, "CMPLX": 1, "ISHFTC": 2, "INDEX": 2, "SCAN": 2, "VERIFY": 2}


def known(is_function: bool) -> frozenset[str]:
    return _FUNCTIONS if is_function else _SUBROUTINES


def call(code: Code, name: str, arguments: list[Argument], is_function: bool) -> Value:
    if name in reductions.FUNCTIONS:
        arguments = reductions.with_mask_named(name, arguments)
    for place, (keyword, value) in enumerate(arguments):
        if (
            isinstance(value, Variable)
            and value.present != TRUE
            and _is_optional(name, keyword, place)
        ):
            return _if_present(code, name, arguments, place)
    if name in _OWN:
        keywords, function = _OWN[name]
        return function(code, *_in_order(name, keywords.split(), arguments))
    if not is_function or name in scalar.IMPURE_FUNCTIONS:
        type = scalar.IMPURE_FUNCTIONS[name] if is_function else TYPELESS
        return plain_call(code, Symbol(name, type, role=Role.INTRINSIC), arguments, is_function)
    kind = next((code.scalar(value) for keyword, value in arguments if keyword == "KIND"), None)
    own = {keyword: place for place, keyword in enumerate(_OWN_ORDER.get(name, "").split())}
    given = [each for each in arguments if each.keyword != "KIND"]
    given.sort(key=lambda each: (own or _PLACES).get(each.keyword, 9) if each.keyword else -1)
    values = [value for _, value in given]
    if name == "SELECTED_REAL_KIND" and [keyword for keyword, _ in given] == ["R"]:
        values.insert(0, ZERO)
    if name in _OF_THE_TYPE and values and isinstance(model := type_of(values[0]), Type):
        values = [code.zero(model)]
    if name == "MERGE" and len(values) == 3 and isinstance(type_of(values[0]), Record):
        return _merged_records(code, *values)
    dialect = code.world.dialect
    return elementwise(code, lambda *xs: scalar.apply_intrinsic(name, xs, dialect, kind), values)


def _is_optional(name: str, keyword: str, place: int) -> bool:
    """Whether an absent dummy may stand there."""
    if name not in reductions.FUNCTIONS | reshaping.FUNCTIONS:
        return name in _REQUIRED and (place >= _REQUIRED[name] or keyword == "BACK")
    keywords = _OWN[name][0].split()
    own = f"{keyword}?" if keyword else (*keywords[place:], "")[0]
    return own in keywords and "?" in own and (own != "DIM?" or name.endswith("SHIFT"))


def _if_present(code: Code, name: str, arguments: list[Argument], place: int) -> Value:
    """With the argument at this place, or else without it."""
    keyword, value = arguments[place]
    assert isinstance(value, Variable)
    before, after = arguments[:place], arguments[place + 1 :]
    given = [*before, Argument(keyword, replace(value, present=TRUE)), *after]
    if name in _OWN:
        later = zip(_OWN[name][0].split()[place + 1 :], after, strict=False)
        after = (
            [Argument(each.keyword or own.rstrip("?"), each.value) for own, each in later]
            if not keyword
            else after
        )
    cases = enumerate(partial(call, code, name, each, True) for each in (before + after, given))
    selector = ZERO if value.present == FALSE else select(value.present, ONE, ZERO)
    return one_of(code, selector, [*cases])


def ieee_test(code: Code, name: str, value: Value) -> Value:
    """One of IEEE_TESTS."""

    def test(x: Expr) -> Expr:
        own = partial(scalar.apply_intrinsic, dialect=code.world.dialect)
        if name == "IEEE_IS_NAN":
            return own("ISNAN", [x])
        return compare(own("ABS", [x]), ".LE.", own("HUGE", [code.zero(x.type)]))

    return elementwise(code, test, [value])


def _in_order(name: str, keywords: list[str], arguments: list[Argument]) -> list[Value | None]:
    """A keyword that ends in `?` is optional."""
    given = dict(
        zip((k.rstrip("?") for k in keywords), (v for k, v in arguments if not k), strict=False)
    )
    given |= {keyword: value for keyword, value in arguments if keyword}
    found = [given.pop(keyword.rstrip("?"), None) for keyword in keywords]
    is_missing = any(v is None and "?" not in k for k, v in zip(keywords, found, strict=True))
    if given or is_missing or len(arguments) > len(keywords):
        raise invalid(f"these arguments do not fit the intrinsic {name}")
    return [
        None if isinstance(v, Variable) and v.present == FALSE and "?" in k else v
        for k, v in zip(keywords, found, strict=True)
    ]


def _merged_records(code: Code, chosen: Value, otherwise: Value, mask: Value) -> Value:
    made = scratch(code, type_of(chosen), max(map(extents, (chosen, otherwise, mask)), key=len))
    store(code, made, otherwise)
    store(code, made, chosen, mask)
    return made


def _listed(code: Code, items: Subscripts, dim: Value | None, kind: Value | None) -> Value:
    """One of the integers, or all as an array."""
    type = reductions.integer_type(code, kind)

    def item(index: Expr) -> Expr:
        if (known := integer_value(index)) is not None and 1 <= known <= len(items):
            found = items[known - 1]
        else:
            found = items[-1]
            for place, other in enumerate(items[:-1], 1):
                found = select(compare(index, ".EQ.", number(place)), other, found)
        found = found if found.type == type else Op("convert", (found,), type)
        return found if isinstance(found, Const | Op) else Op("paren", (found,), type)

    if dim is not None:
        return item(code.scalar(dim))
    return Computed(type, (number(len(items)),), lambda at: item(at[0]))


def _size(code: Code, array: Value, dim: Value | None, kind: Value | None) -> Value:
    return _listed(code, shape(array) if dim else (size(array),), dim or ONE, kind)


def _bound(is_upper: bool) -> Callable[..., Value]:
    """A dimension without elements has the bounds 1 and 0."""

    def one(bounds: Range) -> Expr:
        if bounds.upper is None or (bounds.lower == ONE and not is_upper):
            return bounds.lower
        if bounds.lower == ONE:
            return clamped(bounds.upper)
        has_some = compare(length_of(bounds), ".GT.", ZERO)
        return select(has_some, *((bounds.upper, ZERO) if is_upper else (bounds.lower, ONE)))

    def inquiry(code: Code, array: Value, dim: Value | None, kind: Value | None) -> Value:
        return _listed(code, tuple(map(one, bounds_of(array))), dim, kind)

    return inquiry


def _length(code: Code, text: Value, kind: Value | None) -> Value:
    element = code.item_at(text, (ONE,) * rank(text))
    if isinstance(text, Variable) and text.substring and text.substring.upper:
        return _listed(code, (clamped(length_of(text.substring)),), ONE, kind)
    return scalar.apply_intrinsic(
        "LEN", [element], code.world.dialect, code.scalar(kind) if kind else None
    )


def _present(code: Code, dummy: Value) -> Value:
    return dummy.present if isinstance(dummy, Variable | ProcedurePointer) else TRUE


def _allocated(code: Code, array: Value | None, other: Value | None) -> Value:
    variable = array or other
    if not isinstance(variable, Variable) or not variable.descriptor:
        raise invalid("this is neither allocatable nor a pointer")
    return variable.descriptor.is_set


def _associated(code: Code, pointer: Value, target: Value | None) -> Value:
    if isinstance(pointer, ProcedurePointer):
        is_set = compare(pointer.number, ".NE.", ZERO)
        if isinstance(target, Procedure):
            return compare(pointer.number, ".EQ.", number(code.world.procedure_number(target)))
        if isinstance(target, ProcedurePointer):
            return both(is_set, compare(pointer.number, ".EQ.", target.number))
        return is_set
    is_set = code.scalar(_allocated(code, pointer, None))
    if not isinstance(target, Variable) or not isinstance(pointer, Variable):
        return is_set
    here, there = pointer.first, target.first
    assert isinstance(here, InPlane)
    if not isinstance(there, InPlane):
        code.world.move_to_plane(there)
        return FALSE
    code.world.merge(here.region, there.region)
    tests = [is_set, compare(here.address, ".EQ.", there.address)]
    axes = zip(shape(pointer), shape(target), strides_of(pointer), strides_of(target), strict=True)
    for count, other, stride, other_stride in axes:
        is_alike = either(compare(count, ".EQ.", ONE), compare(stride, ".EQ.", other_stride))
        tests += compare(count, ".EQ.", other), compare(count, ".GT.", ZERO), is_alike
    return reduce(both, tests)


def _same_type(code: Code, one: Value, other: Value) -> Value:
    first, second = type_of(one), type_of(other)
    if isinstance(first, Type) and isinstance(second, Type):  # as CLASS(*) dummies may be
        return TRUE if (first.base, first.kind) == (second.base, second.kind) else FALSE
    return compare(tag_of(one), ".EQ.", tag_of(other))


def _is_contiguous(code: Code, array: Value) -> Value:
    """A dummy of assumed shape mostly is, as it gets a copy of what is not."""
    if not isinstance(array, Variable) or array.is_contiguous:
        return TRUE
    if not isinstance(array.first, InPlane):
        return FALSE
    dense = dense_strides(array.bounds, element_slots(array.type))
    pairs = zip(strides_of(array), dense, strict=True)
    return reduce(both, (compare(own, ".EQ.", wanted) for own, wanted in pairs))


def _extends(code: Code, value: Value, mold: Value) -> Value:
    record, tests = type_of(value), list[Expr]([FALSE])
    for each in record.family() if isinstance(record, Record) else ():
        is_below = (compare(tag_of(mold), ".EQ.", number(r.tag)) for r in each.lineage())
        is_it = compare(tag_of(value), ".EQ.", number(each.tag))
        tests.append(both(is_it, reduce(either, is_below)))
    return reduce(either, tests)


def _move_alloc(code: Code, source: Value, target: Value, status: Value | None) -> Value:
    if not (isinstance(source, Variable) and source.descriptor):
        raise invalid("MOVE_ALLOC takes allocatables")
    if not (isinstance(target, Variable) and target.descriptor):
        raise invalid("MOVE_ALLOC takes allocatables")
    move_allocation(code, source.descriptor, target.descriptor)
    if status:
        code.set(code.place(status), ZERO)
    return Null()


def _random_number(code: Code, harvest: Value) -> Value:
    callee = Symbol("RANDOM_NUMBER", TYPELESS, role=Role.INTRINSIC)

    def draw(indices: Subscripts) -> None:
        plain_call(code, callee, [Argument("", code.at(harvest, indices))], is_function=False)

    code.loops(extents(harvest), draw)
    return Null()


def _transfer(code: Code, source: Value, mold: Value, count: Value | None) -> Value:
    type = type_of(mold)
    is_same = type == type_of(source) and isinstance(type, Type) and type.size
    if is_same and rank(source) and (count or rank(mold)):
        row, length = reshaping.flat(code, source), code.scalar(count) if count else size(source)
        return Computed(type, (length,), partial(code.at, row))
    if count or rank(mold) or not isinstance(type, Type) or not type.size:
        raise unsupported("TRANSFER to an array of another type, or to a derived type,")
    arguments = [Argument("", source), Argument("", mold)]
    return plain_call(code, Symbol("TRANSFER", type, role=Role.INTRINSIC), arguments, True)


def _storage_size(code: Code, value: Value, kind: Value | None) -> Value:
    if not isinstance(type := type_of(value), Type) or not type.size:
        raise unsupported("the size of this type")
    return number(8 * type.size, reductions.integer_type(code, kind))


_OWN: dict[str, tuple[str, Callable[..., Value]]] = {
    "SIZE": ("ARRAY DIM? KIND?", _size),
    "SHAPE": ("SOURCE KIND?", lambda code, array, kind: _listed(code, shape(array), None, kind)),
    "LBOUND": ("ARRAY DIM? KIND?", _bound(is_upper=False)),
    "UBOUND": ("ARRAY DIM? KIND?", _bound(is_upper=True)),
    "RANK": ("A", lambda code, array: code.integer_constant(rank(array))),
    "LEN": ("STRING KIND?", _length),
    "NEW_LINE": ("A", lambda code, _: scalar.apply_intrinsic("ACHAR", [number(10)])),
    "STORAGE_SIZE": ("A KIND?", _storage_size),
    "IS_CONTIGUOUS": ("ARRAY", _is_contiguous),
    "PRESENT": ("A", _present),
    "ALLOCATED": ("ARRAY? SCALAR?", _allocated),
    "ASSOCIATED": ("POINTER TARGET?", _associated),
    "NULL": ("MOLD?", lambda code, _: Null()),
    "SAME_TYPE_AS": ("A B", _same_type),
    "EXTENDS_TYPE_OF": ("A MOLD", _extends),
    "TRANSFER": ("SOURCE MOLD SIZE?", _transfer),
    "MOVE_ALLOC": ("FROM TO STAT?", _move_alloc),
    "RANDOM_NUMBER": ("HARVEST", _random_number),
    **reductions.FUNCTIONS,
    **reshaping.FUNCTIONS,
}
_SUBROUTINES = scalar.SUBROUTINES | {"MOVE_ALLOC"}
_FUNCTIONS = scalar.FUNCTIONS | _OWN.keys() - _SUBROUTINES
