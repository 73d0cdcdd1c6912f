"""`Linear` statements: their transposes, and the assignments that carry them out."""

from collections.abc import Callable

from odyssey.ir import (
    Assign,
    Base,
    Body,
    Call,
    Derivative,
    Expr,
    Linear,
    Op,
    Push,
    Ref,
    Statement,
    Symbol,
    Term,
)
from odyssey.ir.build import (
    ONE,
    add,
    convert,
    div,
    function,
    is_number,
    mul,
    neg,
    negated,
    number,
)
from odyssey.ir.traverse import bodies, walk
from odyssey.ir.types import promoted, real_of


def active_statements(body: Body) -> set[Statement]:
    """Those that are, or hold, anything of the linear part, or a Push that stands for some."""
    found: set[Statement] = set()
    for statement in reversed([*walk(body)]):
        is_linear = type(statement) in (Linear, Push) or (
            type(statement) is Call and statement.variant
        )
        if is_linear or any(not found.isdisjoint(inner) for inner in bodies(statement)):
            found.add(statement)
    return found


def is_increment(linear: Linear) -> bool:
    """Whether it only adds other variables to its target."""
    own = [term for term in linear.terms if term.operand.symbol is linear.target.symbol]
    return len(own) == 1 and _keeps(own[0], linear.target)


def _keeps(term: Term, target: Ref) -> bool:
    return term.operand == target and is_number(term.coefficient, 1) and not term.conjugate


def _conjugate(expr: Expr) -> Expr:
    return function("CONJG", expr) if expr.type.base is Base.COMPLEX else expr


def transposed(linear: Linear, may_coincide: Callable[[Ref, Ref], bool]) -> list[Linear]:
    target, position = linear.target, linear.position

    def flipped(term: Term, source: Ref) -> Term:
        coefficient = term.coefficient if term.conjugate else _conjugate(term.coefficient)
        return Term(coefficient, source, term.conjugate)

    def increments(terms: list[Term], source: Ref) -> list[Linear]:
        return [
            Linear(term.operand, (Term(ONE, term.operand), flipped(term, source)), position)
            for term in terms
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
    fetch = Linear(seed, (Term(ONE, target),), position)
    return [fetch, *([] if is_kept else [reset]), *increments(others, seed)]


def assignment(linear: Linear) -> Assign:
    """Terms with one coefficient are summed before they are multiplied by it."""
    sums: dict[Expr, Expr] = {}
    for term in linear.terms:
        operand = _conjugate(term.operand) if term.conjugate else term.operand
        coefficient = term.coefficient
        if (positive := negated(coefficient)) is not None:
            coefficient, operand = positive, neg(operand)
        if is_number(coefficient, 1):
            coefficient = ONE
        if operand.type.kind < linear.target.type.kind:
            operand = convert(operand, promoted(operand.type, real_of(linear.target.type)))
        sums[coefficient] = add(sums[coefficient], operand) if coefficient in sums else operand
    value: Expr = number(0, linear.target.type)
    for coefficient, operand in sums.items():
        value = add(value, _product(coefficient, operand))
    return Assign(linear.target, value, linear.position)


def _product(coefficient: Expr, operand: Expr) -> Expr:
    match coefficient:
        case Op("/", (one, divisor)) if is_number(one, 1):
            return div(convert(operand, promoted(coefficient.type, operand.type)), divisor)
    return mul(coefficient, operand)
