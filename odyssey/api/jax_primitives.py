"""The two operations as JAX's primitives, as its guide "JAX Internals: primitives" adds them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import JaxprEqn, Primitive
from jax.interpreters import ad, batching, mlir
from jax.interpreters import partial_eval as pe

from odyssey.api.operations import (
    Derivative,
    Evaluation,
    Function,
    Group,
    Operands,
    Operation,
    derivative,
    tangent_of,
)
from odyssey.native.loading import Array

evaluation_p, derivative_p = Primitive("odyssey_evaluation"), Primitive("odyssey_derivative")


def call(function: Function, *arguments: Any) -> Any:
    point = map(_inexact, function.point_from(arguments), function.complex_inputs)
    *value, _ = _bind(Evaluation(function, ()), *point)
    return value[0] if len(value) == 1 else tuple(value)


def _inexact(value: Any, is_complex: bool) -> Any:
    array = jnp.asarray(value)
    dtype = array.dtype if jnp.issubdtype(array.dtype, jnp.inexact) else jnp.result_type(float)
    return array.astype(jnp.promote_types(dtype, jnp.complex64 if is_complex else jnp.float32))


def _bind(operation: Operation, *operands: Any) -> Group:
    primitive = derivative_p if isinstance(operation, Derivative) else evaluation_p
    results: Group = primitive.bind(*operands, operation=operation)
    return results


def _conjugate(group: Group) -> Group:
    """JAX's cotangent of a complex number is the conjugate of ours."""
    return [jnp.conj(array) if jnp.iscomplexobj(array) else array for array in group]


def _records(operation: Operation) -> bool:
    return isinstance(operation, Evaluation) and operation.records


def _run_eagerly(*operands: Any, operation: Operation) -> list[Any]:
    arrays = [*map(np.asarray, operands)]
    found = operation.run(arrays, operation.result_types(arrays))
    results = [*map(jax.device_put, found)]
    if _records(operation):
        operation.function.shelf.keep_with(results[-1], found[-1].ravel().tolist())
    return results


def _abstract(*operands: Any, operation: Operation) -> list[Any]:
    return [jax.core.ShapedArray(*type) for type in operation.result_types(operands)]


def _lower(context: Any, *operands: Any, operation: Operation) -> Any:
    """`jax.pure_callback` would copy the operands to a device, in several times as long."""
    shelf, records = operation.function.shelf, _records(operation)

    def callback(*arrays: Array) -> list[Array]:
        if records:
            shelf.tidy()
        results = operation.run(arrays, context.avals_out)
        if records:
            shelf.keep_awhile(results[-1].ravel().tolist())
        return results

    types = context.avals_in, context.avals_out
    return mlir.emit_python_callback(
        context, callback, None, operands, *types, has_side_effect=False, returns_token=False
    )[0]


def _batch(operands: Group, axes: Sequence[int | None], *, operation: Operation) -> Any:
    size = next(a.shape[axis] for a, axis in zip(operands, axes, strict=True) if axis is not None)
    in_front = (
        jnp.broadcast_to(array, (size, *jnp.shape(array)))
        if axis is None
        else jnp.moveaxis(array, axis, 0)
        for array, axis in zip(operands, axes, strict=True)
    )
    results = _bind(operation.batched(size), *in_front)
    return results, [0] * len(results)


def _evaluation_jvp(point: Group, direction: Group, *, operation: Evaluation) -> Any:
    # Reverse mode leaves the direction unknown, and transposes what depends on it.
    if any(isinstance(part, pe.JaxprTracer) for part in direction):
        operation = replace(operation, records=True)
    *value, token = _bind(operation, *point)
    tangent = derivative(
        operation, Operands(point, value, token, [_instantiated(direction)]), _bind
    )
    return [*value, token], [*tangent, ad.Zero(jax.typeof(token).to_tangent_aval())]


def _derivative_jvp(operands: Group, tangents: Group, *, operation: Derivative) -> Any:
    results = _bind(operation, *operands)
    moves = operation.operands([None if type(part) is ad.Zero else part for part in tangents])
    tangent = tangent_of(operation, operation.operands(operands), moves, _bind, jnp.zeros_like)
    return results, tangent or [ad.Zero(jax.typeof(a).to_tangent_aval()) for a in results]


def _derivative_transpose(cotangent: Group, *operands: Any, operation: Derivative) -> list[Any]:
    at = operation.operands(operands)
    [slot] = (k for k, group in enumerate(at.slots) if any(map(ad.is_undefined_primal, group)))
    transposed = at.transposed(slot, _conjugate(_instantiated(cotangent)))
    found = _conjugate(derivative(operation, transposed, _bind))
    places = operation.operands(range(len(operands))).slots[slot]
    results = dict(zip(places, found, strict=True))
    return [results[k] if ad.is_undefined_primal(a) else None for k, a in enumerate(operands)]


def _instantiated(group: Group) -> Group:
    return [*map(ad.instantiate_zeros, group)]


def _without_unread_tape(used: list[bool], equation: JaxprEqn) -> Any:
    if not used[-1]:
        operation = replace(equation.params["operation"], records=False)
        equation = equation.replace(params={"operation": operation})
    return [any(used)] * len(equation.invars), equation if any(used) else None


for _primitive in evaluation_p, derivative_p:
    _primitive.multiple_results = True
    _primitive.def_impl(_run_eagerly)
    _primitive.def_abstract_eval(_abstract)
    mlir.register_lowering(_primitive, _lower, cacheable=False)
    batching.primitive_batchers[_primitive] = _batch
ad.primitive_jvps[evaluation_p] = _evaluation_jvp
ad.primitive_jvps[derivative_p] = _derivative_jvp
ad.primitive_transposes[derivative_p] = _derivative_transpose
pe.dce_rules[evaluation_p] = _without_unread_tape
