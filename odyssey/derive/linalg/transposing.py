"""The transpose of a rule's steps."""

from collections.abc import Sequence
from dataclasses import replace

from odyssey.derive.transpose import transposed
from odyssey.ir import Do, Linear, Ref
from odyssey.ir.build import FALSE, TRUE, neg, runtime_call, string
from odyssey.rules.linalg.recording import (
    Apply,
    Nest,
    Product,
    Skippable,
    Step,
    Undefined,
    assign,
    let,
    nested,
    position,
    record,
    when,
)
from odyssey.rules.linalg.scalars import Scalar
from odyssey.rules.linalg.steps import is_linear


def record_transpose(steps: Sequence[Step], caller: str, keeps_order: bool = False) -> None:
    """`caller` starts the message with which the adjoint of what is undefined stops."""
    linear = [*filter(is_linear, steps)]
    in_order = steps if keeps_order else [*(s for s in steps if not is_linear(s)), *linear[::-1]]
    for step in in_order:
        if is_linear(step):
            _record_step(step, caller)
        else:
            record(step)


def _record_step(step: Step, caller: str) -> None:
    match step:
        case Linear():
            record(*transposed(step, _may_coincide))
        case Product(target, alpha, left, right) if left.is_linear:
            record(Product(left, alpha.conj, target, right.H))
        case Product(target, alpha, left, right):
            record(Product(right, alpha.conj, left.H, target))
        case Apply():
            record(replace(step, operator=step.operator.H))
        case Undefined(derivative, _, reason):
            with when(Scalar(TRUE) if step.is_fatal else Scalar(derivative).ne(0)):
                message = string(f"{caller} has no derivative here: {reason}")
                record(runtime_call("ODYSSEY_STOP", (message,), position()))
        case Nest(Skippable(outputs), steps):
            is_needed = let(Scalar(FALSE), "IS_NEEDED")
            for adjoint in outputs:
                for i, j in adjoint.positions():
                    with when(Scalar(adjoint.element(i, j)).ne(0)):
                        assign(is_needed, Scalar(TRUE))
            with when(is_needed):
                record_transpose(steps, caller)
        case Nest(head, steps, keeps_order):
            if type(head) is Do and not keeps_order:  # a rule's loops go up or down by one
                head = replace(head, start=head.stop, stop=head.start, step=neg(head.step))
            with nested(head):
                record_transpose(steps, caller, keeps_order)


def _may_coincide(first: Ref, second: Ref) -> bool:
    return first.symbol is second.symbol
