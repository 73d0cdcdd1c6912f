"""The values of integers, as affine forms over parameters, their products, minima and quotients.

`str` gives each in isl's syntax.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum, auto
from itertools import product
from typing import NamedTuple, cast

from odyssey.analysis.sections import workspace
from odyssey.analysis.storage import Location
from odyssey.immutable import immutable
from odyssey.ir import Base, Expr, Op
from odyssey.ir.affine import Affine, affine_over

_LARGEST = 18  # parts of a value: isl multiplies out every MIN and MAX


class Parameter(NamedTuple):
    """What something became at a tick of the walk through a routine. Tick 0 is the entry.

    So it varies from one iteration of a loop to the next exactly if its tick is inside the loop.
    """

    tick: int
    thing: Location | Expr | Product | InCallee | Iteration

    @property
    def factors(self) -> tuple[Parameter, ...]:
        return self.thing.factors if type(self.thing) is Product else (self,)

    def __str__(self) -> str:
        return workspace.current().identifier(self)


class Iteration(IntEnum):  # which is quicker to hash than other enumerations
    THIS = auto()  # the counter of a loop
    OTHER = auto()


@immutable(slots=True)
class Product:
    """isl takes it for one more unknown."""

    factors: tuple[Parameter, ...]


@immutable(slots=True)
class InCallee:
    """One of a callee's parameters, whose value the caller cannot tell."""

    parameter: Parameter


@immutable(slots=True)
class Extremum:
    function: str  # min or max
    operands: tuple[Polynomial, ...]

    def __str__(self) -> str:
        return f"{self.function}({', '.join(map(str, self.operands))})"


@immutable(slots=True)
class Quotient:
    """Rounded towards zero, as in Fortran."""

    dividend: Polynomial
    divisor: int

    def __str__(self) -> str:
        exact = f"({self.dividend})/{self.divisor}"
        return f"max(floor({exact}), min(ceil({exact}), 0))"


@immutable(slots=True)
class Subscript:
    """One of those of the elements in a set."""

    letter: str
    axis: int

    def __str__(self) -> str:
        return f"{self.letter}{self.axis}"


Atom = Parameter | Extremum | Quotient | Subscript
Polynomial = Affine[Atom]


def value_of(atom: Atom | int) -> Polynomial:
    return Affine({}, atom) if type(atom) is int else Affine({cast(Atom, atom): 1})


def parameters_in(value: Polynomial) -> set[Parameter]:
    """At any depth, with the factors of a product in its place."""
    found: set[Parameter] = set()
    for atom in value.terms:
        found.update(
            atom.factors if type(atom) is Parameter else (), *map(parameters_in, _parts(atom))
        )
    return found


def is_opaque(value: Polynomial) -> bool:
    """Whether it varies in a way that is not understood."""
    varying = (atom for atom in value.terms if type(atom) is Parameter and atom.tick)
    return any(parameter.thing is not Iteration.THIS for parameter in varying)


def is_never_positive(value: Polynomial) -> bool:
    """A quick proof, which sees through MIN and MAX."""
    for atom, multiple in value.terms.items():
        if type(atom) is Extremum:
            join = any if (atom.function == "min") == (multiple > 0) else all
            return join(is_never_positive(value.substituted(atom, v)) for v in atom.operands)
    return not value.terms and value.offset <= 0


def seems_positive(value: Polynomial) -> bool:
    """If its parameters are sizes: it grows with their product, or all its terms are positive."""
    if not value.terms:
        return value.offset > 0
    if any(
        n > 0 and type(a) is Parameter and type(a.thing) is Product for a, n in value.terms.items()
    ):
        return True
    return not is_opaque(value) and value.offset >= 0 and min(value.terms.values()) > 0


def times(left: Polynomial, right: Polynomial) -> Polynomial | None:
    """None if a minimum or a quotient would be a factor of a product."""
    total = left * right.offset + right.varying * left.offset
    for (first, m), (second, n) in product(left.terms.items(), right.terms.items()):
        if type(first) is not Parameter or type(second) is not Parameter:
            return None
        factors = sorted(first.factors + second.factors, key=lambda f: (f.tick, repr(f.thing)))
        total += value_of(Parameter(factors[-1].tick, Product(tuple(factors)))) * (m * n)
    return total


def evaluate(expr: Expr, look_up: Callable[[Expr], Polynomial]) -> Polynomial:
    """`look_up` gives the values of variables, and a parameter for what is not understood."""

    def part(inner: Expr) -> Polynomial:
        value = None
        if type(inner) is Op and all(e.type.base is Base.INTEGER for e in (inner, *inner.args)):
            value = _nonlinear(inner.name, [evaluate(arg, look_up) for arg in inner.args])
        return look_up(inner) if value is None or _size(value) > _LARGEST else value

    value = affine_over(expr, part)
    return value if _size(value) <= _LARGEST else look_up(expr)


def _nonlinear(name: str, args: list[Polynomial]) -> Polynomial | None:
    match name, args:
        case "*", [left, right]:
            return times(left, right)
        case "**", [base, exponent] if exponent.constant == 2:
            return times(base, base)
        case "MIN" | "MAX", _:
            return value_of(Extremum(name.lower(), tuple(args)))
        case "/" | "MOD", [left, right] if (divisor := right.constant or 0) > 0:
            quotient = value_of(Quotient(left, divisor))
            if left.constant is not None:
                quotient = value_of(abs(left.offset) // divisor) * (-1 if left.offset < 0 else 1)
            return quotient if name == "/" else left - quotient * divisor
    return None


def _parts(atom: Atom) -> tuple[Polynomial, ...]:
    if type(atom) is Quotient:
        return atom.dividend, atom.dividend  # isl is given it twice
    return atom.operands if type(atom) is Extremum else ()


def _size(value: Polynomial) -> int:
    return sum(1 + sum(map(_size, _parts(atom))) for atom in value.terms)
