"""The reals of a variable that --wrt and --of can name, and loops over them on both sides."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from odyssey.frontend.modern import outside
from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.names import Meaning
from odyssey.frontend.modern.records import Declared, Field, Record
from odyssey.frontend.modern.storage import Outside, Subscripts, length_of
from odyssey.frontend.modern.values import Descriptor, Variable, extents, shifted, tag_of
from odyssey.ir import Type
from odyssey.ir.boundary import VISIT
from odyssey.ir.build import TRUE, compare, intrinsic_call, number

Step = tuple[Record, Field]  # the record is an extension where only that has the field
Route = tuple[Step, ...]


def routes(declared: Declared, above: tuple[Declared, ...] = ()) -> Iterator[Route]:
    """To each component that is real or complex."""
    if declared.is_procedure or declared in above:
        return
    if isinstance(declared.type, Type):
        yield from [()] * declared.type.is_differentiable
        return
    own = declared.type
    others = [each for each in own.concrete() if each is not own] if declared.is_polymorphic else []
    for record in (own, *others):
        for field, part in record.components():
            if record is own or field.name not in own.fields:
                for rest in routes(part, (*above, declared)):
                    yield ((record, field), *rest)


def along(declared: Declared, route: Route) -> list[Declared]:
    return [declared, *(field.declared for _, field in route if field.declared)]


def rank_of(declared: Declared, route: Route) -> int | None:
    """None unless a designator can name all the reals."""
    steps = along(declared, route)
    arrays = [k for k, each in enumerate(steps) if each.rank]
    is_typed = all(record is parent.type for (record, _), parent in zip(route, steps, strict=False))
    is_ragged = bool(arrays) and (
        len(arrays) > 1 or any(s.is_dynamic for s in steps[arrays[0] + 1 :])
    )
    return sum(each.rank for each in steps) if is_typed and not is_ragged else None


def visit_inner(code: Code, inner: Meaning, route: Route) -> None:
    if isinstance(inner, Descriptor):
        code.when(
            inner.is_set,
            lambda: visit_inner(code, replace(code.target_of(inner), descriptor=None), route),
        )
        return
    assert isinstance(inner, Variable)
    if inner.descriptor:
        visit_inner(code, inner.descriptor, route)
        return

    def element(indices: Subscripts) -> None:
        own = code.element(inner, indices)
        if not route:
            code.emit(intrinsic_call(VISIT, (code.place(own),), code.here))
            return
        record, field = route[0]
        is_it = TRUE if record is own.type else compare(tag_of(own), ".EQ.", number(record.tag))
        typed = replace(own, type=record)
        code.when(is_it, lambda: visit_inner(code, code.component(typed, field.name), route[1:]))

    code.loops(extents(inner), element)


def visit_outer(
    code: Code,
    outer: Outside,
    declared: Declared,
    route: Route,
    shaped: tuple[Subscripts, Callable[[Subscripts], Outside]] | None = None,
) -> None:
    """`shaped` has the extents and the elements of a dummy that is declared without them."""
    bounds = outside.bounds_of(outer, declared.rank)
    lengths, locate = shaped or (
        tuple(map(length_of, bounds)),
        lambda indices: outer.element(shifted(indices, bounds)) if indices else outer,
    )

    def inside(parent: Outside) -> None:
        record, field = route[0]
        assert field.declared
        visit_outer(code, outside.part(parent, record, field), field.declared, route[1:])

    def element(indices: Subscripts) -> None:
        if not route:
            code.emit(intrinsic_call(VISIT, (locate(indices).designator,), code.here))
        elif route[0][0] is declared.type:
            inside(locate(indices))
        else:
            outside.as_type(code, locate(indices), route[0][0], inside)

    is_there = outside.is_set(outer, declared) if declared.is_dynamic else TRUE
    code.when(is_there, lambda: code.loops(lengths, element))
