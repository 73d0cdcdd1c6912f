"""`Linear` statements: their transposes, and the assignments that carry them out."""

from collections.abc import Callable, Iterable
from functools import reduce

from odyssey.ir import (
    Assign,
    Base,
    Body,
    Call,
    Derivative,
    Expr,
    Linear,
    Push,
    Ref,
    Statement,
    Symbol,
    Term,
)
from odyssey.ir.build import ZERO, add, convert, function, neg, number
from odyssey.ir.threads import sync_of
from odyssey.ir.traverse import bodies, walk
from odyssey.ir.types import promoted, real_of
from odyssey.rules.products import product, unsigned, widened


def active_statements(body: Body) -> set[Statement]:
    """Those that are, or hold, anything of the linear part, or a Push that stands for some.

    Where threads meet, so do their linear parts.
    """
    found: set[Statement] = set()
    for statement in reversed([*walk(body)]):
        is_linear = type(statement) in (Linear, Push) or (
            type(statement) is Call and (statement.variant or sync_of(statement))
        )
        if is_linear or any(not found.isdisjoint(inner) for inner in bodies(statement)):
            found.add(statement)
    return found


def is_increment(linear: Linear) -> bool:
    """Whether it only adds other variables to its target."""
    own = [term for term in linear.terms if term.operand.symbol is linear.target.symbol]
    return len(own) == 1 and _keeps(own[0], linear.target)


def _keeps(term: Term, target: Ref) -> bool:
    return term.operand == target and not term.factors and not term.conjugate


def _conjugate(expr: Expr) -> Expr:
    return function("CONJG", expr) if expr.type.base is Base.COMPLEX else expr


def transposed(linear: Linear, may_coincide: Callable[[Ref, Ref], bool]) -> list[Linear]:
    target, position = linear.target, linear.position

    def flipped(term: Term, source: Ref) -> Term:
        factors = term.factors if term.conjugate else tuple(map(_conjugate, term.factors))
        return Term(factors[::-1], source, term.conjugate, term.is_guarded)

    def kept(term: Term) -> Term:
        return Term((), term.operand, is_contended=term.is_contended)

    def increments(terms: list[Term], source: Ref) -> list[Linear]:
        return [
            Linear(term.operand, (kept(term), flipped(term, source)), position) for term in terms
        ]

    own = [term for term in linear.terms if term.operand == target]
    others = [term for term in linear.terms if term.operand != target]
    is_kept = len(own) == 1 and _keeps(own[0], target)
    may_be_operand = any(may_coincide(term.operand, target) for term in others)
    # An element is fetched once, as the compiler cannot tell that the stores leave it alone.
    is_reread = bool(target.subscripts) and len(others) > 1
    if not (may_be_operand or is_reread):
        reset = Linear(target, tuple(flipped(term, target) for term in own), position)
        return increments(others, target) + ([] if is_kept else [reset])
    seed = Ref(Symbol("SEED", target.type, origin=Derivative()))
    reset = Linear(target, tuple(flipped(term, seed) for term in own), position)
    fetch = Linear(seed, (Term((), target),), position)
    return [fetch, *([] if is_kept else [reset]), *increments(others, seed)]


def assignment(linear: Linear) -> Assign:
    products = []
    for term in linear.terms:
        operand = _conjugate(term.operand) if term.conjugate else term.operand
        is_negative, factors = unsigned(term.factors)
        if operand.type.kind < linear.target.type.kind:
            operand = convert(operand, promoted(operand.type, real_of(linear.target.type)))
        if len(factors) > 1:
            operand = widened(operand)
        products.append((factors, neg(operand) if is_negative else operand))
    is_guarded = any(term.is_guarded for term in linear.terms)
    value = _factored(products, is_guarded, number(0, linear.target.type))
    return Assign(linear.target, value, linear.position)


_Product = tuple[tuple[Expr, ...], Expr]  # factors, and what they multiply


def _factored(products: Iterable[_Product], is_guarded: bool, total: Expr) -> Expr:
    """Those that have a first factor in common are summed before they are multiplied by it."""
    groups: dict[tuple[Expr, ...], list[_Product]] = {}
    for factors, operand in products:
        common = factors if is_guarded else factors[:1]  # a guard tests all its factors at once
        groups.setdefault(common, []).append((factors[len(common) :], operand))
    for common, group in groups.items():
        if any(rest for rest, _ in group):
            inner = _factored(group, is_guarded, ZERO)
        else:
            inner = reduce(add, (operand for _, operand in group))
        total = add(total, product(common, inner, is_guarded))
    return total
