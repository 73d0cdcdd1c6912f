"""Data-sharing clauses: a private variable is a new symbol, set and read by plain statements."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from odyssey.diagnostics import Position
from odyssey.frontend.lower.actions import Draft
from odyssey.frontend.resolve.scope import Scope
from odyssey.frontend.syntax.nodes import invalid, unsupported
from odyssey.frontend.syntax.openmp import Directive
from odyssey.frontend.syntax.operands import split
from odyssey.ir import (
    Assign,
    Base,
    Body,
    Const,
    Expr,
    If,
    Op,
    Ref,
    Statement,
    Symbol,
    Sync,
    Type,
)
from odyssey.ir.arrays import loop_nest
from odyssey.ir.build import FALSE, neg, number
from odyssey.ir.edit import with_symbols
from odyssey.ir.threads import atomic, exclusive, sync

_LOGICAL = {".AND.": True, ".OR.": False, ".EQV.": True, ".NEQV.": False}
_NUMERIC = {"+": 0, "-": 0, "*": 1, "IAND": -1, "IOR": 0, "IEOR": 0}


def variables(scope: Scope, items: Iterable[str]) -> list[Symbol]:
    """An item is a name, or a COMMON block between slashes."""
    names: list[str] = []
    for item in items:
        if item.startswith("/") and item.strip("/") not in scope.blocks:
            raise invalid(f"there is no COMMON block {item}")
        names += scope.blocks[item.strip("/")] if item.startswith("/") else [item]
    if odd := [name for name in names if "(" in name or "%" in name or ":" in name]:
        raise unsupported(f"{odd[0]}, which is not a whole variable, in a clause,")
    return [scope.variable(name).symbol for name in names]


def reductions(directive: Directive) -> Iterator[tuple[str, str]]:
    """Each item with its operator."""
    for text in directive.texts("REDUCTION"):
        operator, _, listed = text.partition(":")
        if operator not in (*_LOGICAL, *_NUMERIC, "MAX", "MIN"):
            raise unsupported(f"the reduction {operator}")
        yield from ((item, operator.replace("-", "+")) for item in split(listed, ","))


def for_each(symbol: Symbol, action: Callable[[Ref], Statement], at: Position) -> Body:
    if symbol.shape and symbol.shape[-1].upper is None:
        raise invalid(f"{symbol.name} has an assumed size, so a thread cannot have a copy of it")
    return loop_nest(Ref(symbol), lambda element: (action(element),), at)


def copy(source: Symbol, target: Symbol, at: Position) -> Body:
    return for_each(source, lambda e: Assign(replace(e, symbol=target), e, at), at)


class Privates:
    """The copies that one construct gives each thread."""

    def __init__(self, scope: Scope, directive: Directive, at: Position) -> None:
        self.at = at
        self.first, self.last, plain = (
            variables(scope, directive.items(word))
            for word in ("FIRSTPRIVATE", "LASTPRIVATE", "PRIVATE")
        )
        self.reduced = {
            s: op for item, op in reductions(directive) for s in variables(scope, [item])
        }
        self.starts = {
            symbol: neutral(op, symbol.name, symbol.type) for symbol, op in self.reduced.items()
        }
        self.copies: dict[Symbol, Symbol] = {}
        self.add([*plain, *self.first, *self.last, *self.reduced])

    def add(self, symbols: Iterable[Symbol]) -> None:
        self.copies |= {s: replace(s) for s in symbols if s not in self.copies}

    def within(self, body: Draft) -> Draft:
        return [*with_symbols(tuple(body), self.copies)]

    def opening(self) -> Draft:
        body: Draft = [s for old in self.first for s in copy(old, self.copies[old], self.at)]
        for symbol, value in self.starts.items():
            start = partial(Assign, value=value, position=self.at)
            body += for_each(self.copies[symbol], start, self.at)
        if not set(self.first).isdisjoint(self.last):  # all must have read it before one sets it
            body.append(sync(Sync.BARRIER, self.at))
        return body

    def closing(self, ran_last: Expr = FALSE) -> Draft:
        kept = [s for old in self.last for s in copy(self.copies[old], old, self.at)]
        body: Draft = [If(ran_last, tuple(kept), (), self.at)] if kept else []
        return body + [s for symbol in self.reduced for s in self._combined(symbol)]

    def _combined(self, symbol: Symbol) -> Draft | Body:
        operator = self.reduced[symbol]

        def update(element: Ref) -> Assign:
            own = replace(element, symbol=self.copies[symbol])
            return Assign(element, Op(operator, (element, own), symbol.type), self.at)

        body = for_each(symbol, update, self.at)
        is_atomic = not symbol.shape and (operator == "+" or not symbol.type.is_differentiable)
        return atomic(body, self.at) if is_atomic else combining(operator, body, self.at)


def combining(operator: str, body: Body, at: Position) -> Body:
    """Sums have a section to themselves, as their order does not matter."""
    return exclusive("ODYSSEY_SUM" if operator == "+" else "ODYSSEY_REDUCTION", body, at)


def neutral(operator: str, name: str, type_: Type) -> Expr:
    if (operator in _LOGICAL) != (type_.base is Base.LOGICAL) or type_.base > Base.LOGICAL:
        raise invalid(f"{name} is {type_.base.name}, and has no reduction by {operator}")
    if operator in _LOGICAL:
        return Const(_LOGICAL[operator], type_)
    if operator in _NUMERIC:
        return number(_NUMERIC[operator], type_)
    largest = Op("HUGE", (number(0, type_),), type_)
    return neg(largest) if operator == "MAX" else largest
