"""Integer expressions as a constant plus multiples of parts that are not taken further apart."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import reduce
from typing import Generic, TypeVar

from odyssey.ir import Base, Expr, Op
from odyssey.ir.build import add, mul, number
from odyssey.ir.constants import integer_value

Atom = TypeVar("Atom", bound=Hashable)
_LINEAR = ("+", "-", "*", "neg", "paren")


class Affine(Generic[Atom]):
    """Never changed once made. Terms stay in the order in which they came, which `==` ignores."""

    __slots__ = ("_hash", "offset", "terms")

    def __init__(self, terms: Mapping[Atom, int], offset: int = 0) -> None:
        self.terms, self.offset = terms, offset  # no multiple is zero
        self._hash = 0

    @property
    def constant(self) -> int | None:
        return None if self.terms else self.offset

    @property
    def varying(self) -> Affine[Atom]:
        """Without the offset."""
        return Affine(self.terms)

    def multiple(self, atom: Atom) -> int:
        return self.terms.get(atom, 0)

    def substituted(self, atom: Atom, value: Affine[Atom]) -> Affine[Atom]:
        times = self.multiple(atom)
        return self._plus(value - Affine({atom: 1}), times) if times else self

    def __add__(self, other: Affine[Atom] | int) -> Affine[Atom]:
        return self._plus(other, 1)

    def __sub__(self, other: Affine[Atom] | int) -> Affine[Atom]:
        return self._plus(other, -1)

    def _plus(self, other: Affine[Atom] | int, factor: int) -> Affine[Atom]:
        if isinstance(other, int):
            return Affine(self.terms, self.offset + other * factor)
        if not other.terms:
            return Affine(self.terms, self.offset + other.offset * factor)
        terms = dict(self.terms)
        for atom, times in other.terms.items():
            if total := terms.get(atom, 0) + times * factor:
                terms[atom] = total
            else:
                del terms[atom]
        return Affine(terms, self.offset + other.offset * factor)

    def __mul__(self, factor: int) -> Affine[Atom]:
        terms = {atom: times * factor for atom, times in self.terms.items() if factor}
        return Affine(terms, self.offset * factor)

    def __eq__(self, other: object) -> bool:
        return type(other) is Affine and (self.offset, self.terms) == (other.offset, other.terms)

    def __hash__(self) -> int:
        self._hash = self._hash or hash((self.offset, frozenset(self.terms.items())))
        return self._hash

    def __reduce__(self) -> tuple[object, ...]:
        return Affine, (self.terms, self.offset)  # a hash does not outlive its process

    def __str__(self) -> str:
        return " + ".join([*(f"{n}*{atom}" for atom, n in self.terms.items()), str(self.offset)])


def affine_over(expr: Expr, part: Callable[[Expr], Affine[Atom]]) -> Affine[Atom]:
    """`part` gives the form of what is not a constant, a sum or a constant multiple."""
    if type(expr) is Op and expr.name in _LINEAR and expr.type.base is Base.INTEGER:
        first, *rest = [affine_over(arg, part) for arg in expr.args]
        if not rest:
            return first * -1 if expr.name == "neg" else first
        if expr.name != "*":
            return first + rest[0] if expr.name == "+" else first - rest[0]
        if not (first.terms and rest[0].terms):
            return first * rest[0].offset if first.terms else rest[0] * first.offset
    return part(expr) if (value := integer_value(expr)) is None else Affine({}, value)


def affine(expr: Expr) -> Affine[Expr]:
    """Over the expression's own parts."""
    return affine_over(expr, lambda part: Affine({part: 1}))


def as_expression(form: Affine[Expr]) -> Expr:
    products = [mul(number(times), part) for part, times in form.terms.items()]
    return reduce(add, [*products, number(form.offset)])
