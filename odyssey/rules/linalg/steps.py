"""What recorded steps read and write, and which of them a pattern of activity needs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from odyssey.ir import Assign, Call, Do, Linear, Ref, Symbol
from odyssey.ir.build import ZERO
from odyssey.ir.traverse import symbols
from odyssey.rules.linalg.matrices import Matrix
from odyssey.rules.linalg.recording import Apply, Fresh, Nest, Product, Skippable, Step, Undefined


def leaves(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        yield from leaves(step.steps) if type(step) is Nest else (step,)


def _in_matrices(*matrices: Matrix | None) -> list[Symbol]:
    found = []
    for matrix in filter(None, matrices):
        sizes = matrix.height, matrix.width, *matrix.corner
        found += [matrix.store.symbol, *(s for size in sizes for s in symbols(size.expr))]
    return found


def mentions(step: Step) -> list[Symbol]:
    """Without the steps that are nested in it."""
    match step:
        case Product(target, alpha, left, right):
            return [*_in_matrices(target, left, right), *symbols(alpha.expr)]
        case Apply(target, operator, _, tau):
            return _in_matrices(target, operator, tau)
        case Undefined(derivative, value, _, sources):
            return [*symbols(derivative), *symbols(value), *sources]
        case Fresh():
            return []
        case Nest(head):
            return [] if isinstance(head, Skippable) else [*symbols(head)]
    return [*symbols(step)]


def targets(step: Step) -> list[Symbol]:
    """A call is given only variables of the rule's own to write."""
    match step:
        case Assign(ref) | Linear(ref) | Fresh(ref) | Undefined(ref):
            return [ref.symbol]
        case Product(matrix) | Apply(matrix):
            return [matrix.store.symbol]
        case Call(_, args):
            return [arg.symbol for arg in args if type(arg) is Ref and arg.symbol.is_temporary]
    return []


def is_linear(step: Step) -> bool:
    changed = (s for leaf in leaves([step]) if type(leaf) is not Fresh for s in targets(leaf))
    return any(symbol.is_derivative for symbol in changed)


def varied_by(steps: Sequence[Step], inputs: Iterable[Symbol]) -> set[Symbol]:
    """These derivatives, and all that may come to depend on them."""
    varied = set(inputs)
    flows = [(targets(step), mentions(step)) for step in leaves(steps) if is_linear(step)]
    while new := {s for to, of in flows if not varied.isdisjoint(of) for s in to} - varied:
        varied |= new
    return varied


def without_zeros(steps: Iterable[Step], varied: set[Symbol], is_derived_again: bool) -> list[Step]:
    """With no mention of the other derivatives. What is undefined needs its value only to be
    differentiated again."""
    kept: list[Step] = []
    for step in steps:
        if type(step) is Nest:
            step = replace(step, steps=tuple(without_zeros(step.steps, varied, is_derived_again)))
        elif type(step) is Linear:
            step = replace(step, terms=tuple(t for t in step.terms if t.operand.symbol in varied))
        elif type(step) is Undefined:
            step = replace(step, sources=(), value=step.value if is_derived_again else ZERO)
        if not _is_idle(step) and all(s in varied for s in mentions(step) if s.is_derivative):
            kept.append(step)
    return kept


def _is_idle(step: Step) -> bool:
    """Whether it sets a derivative to itself."""
    if type(step) is not Linear or len(step.terms) != 1:
        return False
    return step.terms[0].operand == step.target and not any(
        (step.terms[0].factors, step.terms[0].conjugate)
    )


def live(steps: Sequence[Step], needed: set[Symbol]) -> list[Step]:
    """Those that lead to the `needed` variables, which gain all that is read on the way."""
    kept: list[Step] = []
    for step in reversed(steps):
        if type(step) is Nest:
            step = _live_nest(step, needed)
        if step.steps if type(step) is Nest else not needed.isdisjoint(targets(step)):
            needed.update(mentions(step))
            kept.append(step)
    return kept[::-1]


def _live_nest(nest: Nest, needed: set[Symbol]) -> Nest:
    head = nest.head
    if isinstance(head, Skippable):
        head = Skippable(tuple(m for m in head.outputs if m.store.symbol in needed))
    count, steps = -1, list[Step]()
    while count != len(needed):  # a loop carries values back to its start
        count, steps = len(needed), live(nest.steps, needed)
        if type(head) is not Do:
            break
    return Nest(head, tuple(steps), nest.keeps_order)
