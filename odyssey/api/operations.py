"""A model and its derivatives as operations on arrays, from which JAX and PyTorch take theirs.

There are two. `Evaluation` gives the value. `Derivative` is linear in each of its directions and in
its weights, and its tangent and its transposes are again of that kind. So three short rules give
every nesting of the two modes.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from odyssey.api.instance import Instance, Seeds
from odyssey.api.isolated import Isolated
from odyssey.api.recording import Values, is_same
from odyssey.api.shelf import NO_TAPE, Shelf
from odyssey.diagnostics import UsageError
from odyssey.ir import Base, Symbol
from odyssey.native.arguments import checked
from odyssey.native.compiled_modes import COPY
from odyssey.native.interface import Shape
from odyssey.native.loading import Array, FortranError

Group = Sequence[Any]  # an array for each input, or for each output; NumPy's or a framework's
TOKEN = np.dtype(np.int32)


class ArrayType(NamedTuple):
    shape: Shape
    dtype: np.dtype[Any]


class Function:
    """A model with all but its point fixed, on groups of NumPy's arrays."""

    def __init__(self, instance: Instance | Isolated, others: Values) -> None:
        self._instance, self._others = instance, others
        self.wrt, self.of = instance.interface.wrt, instance.interface.of
        self.shelf = Shelf()

    def __repr__(self) -> str:
        return self._instance.interface.head

    def point_from(self, arguments: Sequence[Any]) -> Group:
        """Several inputs come as one tuple, or one after another."""
        count = len(self.wrt)
        if count > 1 and len(arguments) == 1 and isinstance(arguments[0], tuple | list):
            arguments = arguments[0]
        if len(arguments) != count:
            raise TypeError(f"The point is ({', '.join(symbol.name for symbol in self.wrt)}).")
        return arguments

    @property
    def complex_inputs(self) -> list[bool]:
        return [symbol.type.base is Base.COMPLEX for symbol in self.wrt]

    def value_dtypes(self, point: Sequence[ArrayType]) -> list[np.dtype[Any]]:
        """The value is as precise as the point, whatever the Fortran code computes in."""
        real = np.result_type(*(np.finfo(part.dtype).dtype for part in point))
        return [np.result_type(real, 1j) if s.type.base is Base.COMPLEX else real for s in self.of]

    def value_shapes(self, point: Sequence[ArrayType]) -> list[Shape]:
        zeros = [np.broadcast_to(np.zeros((), dtype), shape) for shape, dtype in point]
        shapes = self._instance.shapes(self._given(zeros))
        return [shapes[symbol] for symbol in self.of]

    def _given(self, point: Group) -> Values:
        given = dict(self._others)
        for symbol, part in zip(self.wrt, point, strict=True):
            given[symbol] = checked(symbol, part)
        return given

    def value(self, point: Group) -> list[Array]:
        """From the program that is differentiated, which unlawful sources may not agree with."""
        return self._instance.call(COPY, self._given(point), {}, {})[0]

    def recorded(self, point: Group) -> list[Array]:
        """The value, and then the token of its tape."""
        outputs, sweep, nbytes = self._instance.record("split", self._given(point))
        return [*outputs, np.array(self.shelf.put(sweep, nbytes), TOKEN)]

    def derivative(self, at: Operands) -> list[Array]:
        if at.weights is None:
            return self._along(at)
        weights = _named(self.of, at.weights)
        if at.directions:
            seeds = {"TTL": _named(self.wrt, at.directions[0]), "CCL": weights}
            return self._run_again("hessian", at, seeds, "CTL")
        if sweep := self.shelf.take(int(at.token)):
            return sweep(weights, self.wrt)
        return self._run_again("cotangent", at, {"CCL": weights}, "CCL")

    def _along(self, at: Operands) -> list[Array]:
        if len(at.directions) == 1:
            return self._run_again("tangent", at, {"TTL": _named(self.wrt, *at.directions)}, "TTL")
        rows = (np.stack([u, v, np.zeros_like(u)]) for u, v in zip(*at.directions, strict=True))
        found = self._run_again("curvature", at, {"TTL": _named(self.wrt, rows)}, "TTL", 3)
        return [part[-1] for part in found]

    def _run_again(
        self, mode: str, at: Operands, seeds: Seeds, kind: str, rows: int = 0
    ) -> list[Array]:
        wanted = {kind: self.of if at.weights is None else self.wrt}
        value, found = self._instance.call(mode, self._given(at.point), seeds, wanted, rows)
        if not all(map(is_same, at.value, value)):
            raise FortranError(
                f"{self} gives another value when it is run again for a derivative: it keeps "
                "state in COMMON, a SAVE variable or a file. Load it with fresh=True."
            )
        return found


def _named(symbols: Sequence[Symbol], arrays: Any) -> Values:
    return dict(zip(symbols, arrays, strict=True))


class Operands(NamedTuple):
    """Of a `Derivative`. The value and the token are what the evaluation at this point gave."""

    point: Group
    value: Group
    token: Any
    directions: Sequence[Group] = ()
    weights: Group | None = None

    def flat(self) -> list[Any]:
        directions = (array for group in self.directions for array in group)
        return [*self.point, *self.value, self.token, *directions, *(self.weights or ())]

    def along(self, direction: Group) -> Operands:
        """The derivative's tangent, as the point moves in this direction."""
        return self._replace(directions=(*self.directions, direction))

    @property
    def slots(self) -> list[Group]:
        """The groups in which the derivative is linear."""
        return [*self.directions, *([] if self.weights is None else [self.weights])]

    def with_slot(self, slot: int, group: Group) -> Operands:
        """The derivative's tangent, as one of those moves."""
        if slot == len(self.directions):
            return self._replace(weights=group)
        return self._replace(directions=(*self._others(slot), group))

    def transposed(self, slot: int, cotangent: Group) -> Operands:
        """The cotangent takes the result's place, and the slot becomes the result."""
        if self.weights is None:
            return self._replace(directions=self._others(slot), weights=cotangent)
        if slot == len(self.directions):
            return self.along(cotangent)._replace(weights=None)
        return self.with_slot(slot, cotangent)  # a Hessian is symmetric

    def _others(self, slot: int) -> tuple[Group, ...]:
        return (*self.directions[:slot], *self.directions[slot + 1 :])


@dataclass(frozen=True)
class Operation:
    function: Function
    batch: Shape  # the leading dimensions of every operand and result

    def batched(self, size: int) -> Operation:
        return replace(self, batch=(size, *self.batch))

    def result_types(self, operands: Sequence[Any]) -> list[ArrayType]:
        """From anything with a shape and a dtype."""
        raise NotImplementedError

    def _run_one(self, operands: Sequence[Array]) -> list[Array]:
        raise NotImplementedError

    def run(self, operands: Sequence[Array], types: Sequence[ArrayType]) -> list[Array]:
        if not self.batch:
            return [*map(np.asarray, self._run_one(operands), [type.dtype for type in types])]
        results = [np.empty(type.shape, type.dtype) for type in types]
        for index in np.ndindex(self.batch):
            found = self._run_one([operand[(*index, ...)] for operand in operands])
            for result, part in zip(results, found, strict=True):
                result[index] = part
        return results


@dataclass(frozen=True)
class Evaluation(Operation):
    """From the point to the value and a token, which is NO_TAPE unless it `records`."""

    records: bool = False

    def result_types(self, operands: Sequence[Any]) -> list[ArrayType]:
        point = [ArrayType(part.shape[len(self.batch) :], part.dtype) for part in operands]
        shapes, dtypes = self.function.value_shapes(point), self.function.value_dtypes(point)
        types = (ArrayType(self.batch + s, dtype) for s, dtype in zip(shapes, dtypes, strict=True))
        return [*types, ArrayType(self.batch, TOKEN)]

    def _run_one(self, operands: Sequence[Array]) -> list[Array]:
        if self.records:
            return self.function.recorded(operands)
        return [*self.function.value(operands), np.array(NO_TAPE)]


@dataclass(frozen=True)
class Derivative(Operation):
    """The value's derivative along the directions; with weights, the gradient of that."""

    directions: int
    is_weighted: bool

    def operands(self, flat: Sequence[Any]) -> Operands:
        n, m = len(self.function.wrt), len(self.function.of)
        linear = flat[n + m + 1 :]
        directions = [linear[k * n : k * n + n] for k in range(self.directions)]
        weights = linear[-m:] if self.is_weighted else None
        return Operands(flat[:n], flat[n : n + m], flat[n + m], directions, weights)

    def result_types(self, operands: Sequence[Any]) -> list[ArrayType]:
        at = self.operands(operands)
        return [ArrayType(a.shape, a.dtype) for a in (at.point if self.is_weighted else at.value)]

    def _run_one(self, operands: Sequence[Array]) -> list[Array]:
        return self.function.derivative(self.operands(operands))


def derivative(of: Operation, at: Operands, apply: Callable[..., Group]) -> Group:
    """`apply` is the framework's way to call an operation on its own arrays."""
    if len(at.slots) > 2:
        raise UsageError(f"{of.function} has first and second derivatives here, and no higher.")
    operation = Derivative(of.function, of.batch, len(at.directions), at.weights is not None)
    return apply(operation, *at.flat())


def tangent_of(
    operation: Derivative,
    at: Operands,
    moves: Operands,
    apply: Callable[..., Group],
    zeros_like: Callable[[Any], Any],
) -> Group:
    """The product rule. A move that is zero is None, and if all are, the result is empty."""
    changes: list[Callable[[Group], Operands]] = [at.along]
    changes += (partial(at.with_slot, slot) for slot in range(len(at.slots)))
    groups = zip(changes, [moves.point, *moves.slots], [at.point, *at.slots], strict=True)
    terms = [
        derivative(operation, moved(filled(move, like, zeros_like)), apply)
        for moved, move, like in groups
        if any(part is not None for part in move)
    ]
    return [reduce(operator.add, parts) for parts in zip(*terms, strict=True)]


def filled(group: Group, like: Group, zeros_like: Callable[[Any], Any]) -> Group:
    pairs = zip(group, like, strict=True)
    return [zeros_like(other) if part is None else part for part, other in pairs]
