"""The two operations as PyTorch's functions, as "Extending torch.func" adds them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from odyssey.api.operations import (
    Derivative,
    Evaluation,
    Function,
    Group,
    Operands,
    Operation,
    derivative,
    filled,
    tangent_of,
)


@torch.compiler.disable
def call(function: Function, *arguments: Any) -> Any:
    point = map(_inexact, function.point_from(arguments), function.complex_inputs)
    *value, _ = _apply(Evaluation(function, ()), *point)
    return value[0] if len(value) == 1 else tuple(value)


def _inexact(value: Any, is_complex: bool) -> Any:
    tensor = value if torch.is_tensor(value) else torch.as_tensor(np.asarray(value))
    least = torch.complex64 if is_complex else torch.float32
    return tensor.to(torch.promote_types(tensor.dtype, least))


def _apply(operation: Operation, *operands: Any) -> Group:
    kind = _Derivative if isinstance(operation, Derivative) else _Evaluation
    needs_tape = torch.is_grad_enabled() and any(operand.requires_grad for operand in operands)
    if isinstance(operation, Evaluation) and needs_tape:
        operation = replace(operation, records=True)
    results: Group = kind.apply(operation, *operands)
    return results


class _Operation(torch.autograd.Function):
    @staticmethod
    def forward(operation: Operation, *operands: Any) -> tuple[Any, ...]:
        arrays = [operand.numpy(force=True) for operand in operands]
        found = operation.run(arrays, operation.result_types(arrays))
        results = [torch.from_numpy(array).to(operands[0].device) for array in found]
        if isinstance(operation, Evaluation) and operation.records:
            # The tokens' tensor holds this array, and the backward pass frees that tensor.
            operation.function.shelf.keep_with(found[-1], found[-1].ravel().tolist())
            results[-1] = torch.from_numpy(found[-1])
        return tuple(results)

    @staticmethod
    def vmap(info: Any, axes: Sequence[int | None], operation: Operation, *operands: Any) -> Any:
        size = info.batch_size
        in_front = (
            tensor.expand(size, *tensor.shape) if axis is None else tensor.movedim(axis, 0)
            for tensor, axis in zip(operands, axes[1:], strict=True)
        )
        results = _apply(operation.batched(size), *in_front)
        return results, (0,) * len(results)


def _save(context: Any, operation: Operation, tensors: Group) -> None:
    context.operation = operation
    context.set_materialize_grads(False)
    context.save_for_backward(*tensors)
    context.save_for_forward(*tensors)


class _Evaluation(_Operation):
    @staticmethod
    def setup_context(context: Any, inputs: Group, output: Group) -> None:
        context.mark_non_differentiable(output[-1])
        # A copy of the value, since the caller may change it in place.
        value = (tensor.detach().clone() for tensor in output[:-1])
        _save(context, inputs[0], [*inputs[1:], *value, output[-1]])

    @staticmethod
    def jvp(context: Any, _: None, *direction: Any) -> tuple[Any, ...]:
        at = _evaluated(context)
        return *derivative(context.operation, at.along(_filled(direction, at.point)), _apply), None

    @staticmethod
    def backward(context: Any, *weights: Any) -> tuple[Any, ...]:
        at = _evaluated(context)
        weighted = at._replace(weights=_filled(weights[:-1], at.value))
        return None, *derivative(context.operation, weighted, _apply)


def _evaluated(context: Any) -> Operands:
    saved, count = context.saved_tensors, len(context.operation.function.wrt)
    return Operands(saved[:count], saved[count:-1], saved[-1])


class _Derivative(_Operation):
    @staticmethod
    def setup_context(context: Any, inputs: Group, output: Group) -> None:
        _save(context, inputs[0], inputs[1:])

    @staticmethod
    def jvp(context: Any, _: None, *tangents: Any) -> tuple[Any, ...]:
        operation = context.operation
        at, moves = operation.operands(context.saved_tensors), operation.operands(tangents)
        return tuple(tangent_of(operation, at, moves, _apply, torch.zeros_like))

    @staticmethod
    def backward(context: Any, *weights: Any) -> tuple[Any, ...]:
        operation, needed = context.operation, context.needs_input_grad[1:]
        at, places = (
            operation.operands(context.saved_tensors),
            operation.operands(range(len(needed))),
        )
        cotangent = _filled(weights, at.point if operation.is_weighted else at.value)
        # The point's cotangent is that of one more direction.
        wanted = [(places.point, at.along(at.point).transposed(len(at.directions), cotangent))]
        wanted += ((group, at.transposed(k, cotangent)) for k, group in enumerate(places.slots))
        found: dict[int, Any] = {}
        for group, transposed in wanted:
            if any(needed[place] for place in group):
                found |= zip(group, derivative(operation, transposed, _apply), strict=True)
        return None, *map(found.get, range(len(needed)))


def _filled(group: Group, like: Group) -> Group:
    return filled(group, like, torch.zeros_like)
