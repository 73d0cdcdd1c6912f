"""Running a rule records its *steps*: loops and tests here, whole matrices in `algebra.py`.

A step is *linear* if it changes a derivative. The others work out the coefficients, in variables of
the rule's own. For a transpose, each body runs those first and then its linear steps backwards. So
a coefficient must not change once a linear step has read it, nor outlast a nest that has one.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from odyssey.diagnostics import Position
from odyssey.immutable import immutable
from odyssey.ir import (
    INTEGER,
    Assign,
    Call,
    Derivative,
    Do,
    Expr,
    If,
    Linear,
    Maker,
    Range,
    Ref,
    Symbol,
    Type,
)
from odyssey.ir.build import TRUE, temporary
from odyssey.rules.linalg.scalars import Operand, Scalar, scalar, terms

if TYPE_CHECKING:
    from odyssey.rules.linalg.matrices import Matrix


@immutable()
class Fresh:
    """A variable of the rule's own starts from zero, in the transpose too."""

    section: Ref


@immutable()
class Product:
    """`target += alpha left right`, for the library to do. At most one factor is a derivative."""

    target: Matrix
    alpha: Scalar
    left: Matrix
    right: Matrix


@immutable()
class Apply:
    """`target = operator target`, or with the inverse, for the library to do.

    The operator is triangular or, if it has a `tau`, a product of Householder reflectors.
    """

    target: Matrix
    operator: Matrix
    is_inverse: bool = False
    tau: Matrix | None = None


@immutable()
class Undefined:
    """A value has no derivative. Its tangent is a NaN, and an adjoint of it is an error."""

    derivative: Ref
    value: Expr
    reason: str
    sources: tuple[Symbol, ...] = ()  # derivatives on which it depends, if no other step says so
    is_fatal: bool = False  # even an adjoint of zero is an error


@immutable()
class Skippable:
    """Costly steps that change only these derivatives. If their adjoints are zero, so is all."""

    outputs: tuple[Matrix, ...]


@immutable()
class Nest:
    head: Do | If | Skippable  # without a body
    steps: tuple[Step, ...]
    keeps_order: bool = False  # in the transpose too, since its linear steps commute


Step = Assign | Call | Linear | Fresh | Product | Apply | Undefined | Nest


@dataclass
class Recorder:
    position: Position
    steps: list[Step] = field(default_factory=list)
    depth: int = 0  # of loops
    counters: dict[int, Ref] = field(default_factory=dict)


_current = ContextVar[Recorder]("recorder")


@contextmanager
def recording(position: Position, counters: dict[int, Ref] | None = None) -> Iterator[list[Step]]:
    """Recordings whose loops do not nest may share their `counters`."""
    recorder = Recorder(position, counters={} if counters is None else counters)
    token = _current.set(recorder)
    try:
        yield recorder.steps
    finally:
        _current.reset(token)


def position() -> Position:
    return _current.get().position


def record(*steps: Step) -> None:
    _current.get().steps += steps


@contextmanager
def nested(head: Do | If | Skippable, keeps_order: bool = False) -> Iterator[None]:
    recorder = _current.get()
    around, recorder.steps = recorder.steps, []
    yield
    around.append(Nest(head, tuple(recorder.steps), keeps_order))
    recorder.steps = around


def do(
    first: Operand, last: Operand, step: Operand = 1, keeps_order: bool = False
) -> Iterator[Scalar]:
    """`for i in do(1, n)` records a DO loop."""
    if scalar(first) == scalar(last):
        yield scalar(first)
        return
    recorder = _current.get()
    counter = recorder.counters.setdefault(
        recorder.depth, temporary("JIKL"[recorder.depth % 4], INTEGER)
    )
    limits = (scalar(limit).expr for limit in (first, last, step))
    recorder.depth += 1
    with nested(Do(counter, next(limits), next(limits), next(limits), (), position()), keeps_order):
        yield Scalar(counter)
    recorder.depth -= 1


@contextmanager
def when(condition: Scalar) -> Iterator[None]:
    """`with when(test)` records an IF."""
    if condition.expr == TRUE:
        yield
        return
    with nested(If(condition.expr, (), (), position())):
        yield


def assign(target: Ref | Scalar, value: Operand, is_guarded: bool = False) -> None:
    """A real target takes the real part. In a guarded term, a zero outweighs a NaN."""
    ref, expr = target.expr if isinstance(target, Scalar) else target, scalar(value).expr
    assert type(ref) is Ref
    if not ref.symbol.is_derivative:
        record(Assign(ref, expr, position()))
        return
    record(Linear(ref, tuple(replace(t, is_guarded=is_guarded) for t in terms(expr)), position()))


def new_symbol(name: str, type: Type, shape: tuple[Range, ...], is_linear: bool) -> Symbol:
    origin = Derivative() if is_linear else Maker.ODYSSEY
    return Symbol(name + "_D" * is_linear, type, shape, origin=origin)


def let(value: Operand, name: str = "T", type: Type | None = None) -> Scalar:
    """A variable that holds the value, and one that holds its tangent as that is now."""
    value = scalar(value)
    held = Ref(new_symbol(name, type or value.type, (), value.is_linear))
    if value.is_linear:
        record(Fresh(held))
    assign(held, value)
    return Scalar(held, let(value.d, name, held.type).expr) if value.is_varied else Scalar(held)


def undefined(value: Scalar, reason: str, *sources: Matrix, is_fatal: bool = False) -> None:
    assert type(value.tangent) is Ref
    given = tuple(source.d.store.symbol for source in sources)
    record(Undefined(value.tangent, value.expr, reason, given, is_fatal))
