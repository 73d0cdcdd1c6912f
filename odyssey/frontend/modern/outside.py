"""The user's own variables, as the outer routine names them and asks about them."""

from collections.abc import Callable
from dataclasses import replace

from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.names import Names
from odyssey.frontend.modern.records import Declared, Field, Record
from odyssey.frontend.modern.storage import Outside
from odyssey.ir import (
    INTEGER,
    LOGICAL,
    LONG,
    TYPELESS,
    Apply,
    Call,
    Component,
    Expr,
    If,
    Maker,
    Op,
    Range,
    Ref,
    Symbol,
    Type,
)
from odyssey.ir.boundary import of_heap
from odyssey.ir.build import intrinsic_call, number
from odyssey.ir.expressions import Used


def used(scope: Names, name: str, type: Type = TYPELESS, is_written: bool = False) -> Symbol:
    """An entity of a module."""
    is_protected = is_written and "PROTECTED" in scope.declaration(name).attributes
    origin = Used(scope.unit.header.name, name, is_protected or not scope.exports(name))
    return Symbol(name, type, origin=origin)


def type_name(record: Record) -> Symbol:
    return used(record.scope, record.name)


def intrinsic(declared: Declared) -> Type:
    return declared.type if isinstance(declared.type, Type) else TYPELESS


def part(outer: Outside, record: Record, field: Field) -> Outside:
    assert field.declared
    owner = [each for each in record.lineage() if field.name in each.fields][-1]
    attributes = field.declared.attributes
    is_hidden = "PRIVATE" in attributes or (
        owner.definition.hides_components and "PUBLIC" not in attributes
    )
    origin = Used(owner.scope.unit.header.name, field.name, True) if is_hidden else Maker.USER
    step = Component(Symbol(field.name, intrinsic(field.declared), origin=origin))
    return Outside(replace(outer.designator, path=(*outer.designator.path, step)))


def ask(name: str, *args: Outside | Expr, type: Type = LOGICAL) -> Expr:
    return Op(name, tuple(a.designator if isinstance(a, Outside) else a for a in args), type)


def is_set(outer: Outside, declared: Declared) -> Expr:
    return ask("ASSOCIATED" if declared.is_pointer else "ALLOCATED", outer)


def bounds_of(outer: Outside, rank: int) -> tuple[Range, ...]:
    def bound(name: str, axis: int) -> Expr:
        return ask(name, outer, number(axis), type=INTEGER)

    return tuple(Range(bound("LBOUND", k + 1), bound("UBOUND", k + 1)) for k in range(rank))


def address(outer: Outside, subscripts: tuple[Expr, ...]) -> Expr:
    return ask("LOC", outer.element(subscripts), type=LONG)


def do(code: Code, statement: str, *args: Outside | Expr) -> None:
    exprs = tuple(a.designator if isinstance(a, Outside) else a for a in args)
    code.emit(intrinsic_call(statement, exprs, code.here))


def heap_call(code: Code, name: str, *args: Expr) -> None:
    code.emit(Call(of_heap(name), args, code.here))


def heap_function(name: str, type: Type, *args: Expr) -> Expr:
    return Apply(of_heap(name, type), args)


def as_type(
    code: Code, outer: Outside, record: Record, action: Callable[[Outside], object]
) -> None:
    """If that is its dynamic type."""
    name = Ref(Symbol("AS_" + record.name, TYPELESS, origin=Maker.ODYSSEY))
    if body := code.captured(lambda: action(Outside(name))):
        code.emit(If(ask("TYPE IS", outer, name, Ref(type_name(record))), body, (), code.here))
