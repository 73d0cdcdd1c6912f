"""Bounds on a model's values and derivatives over a box."""

import math
import warnings
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, cast

import numpy as np

from odyssey.api.builds import SourceWarning
from odyssey.api.model import Model
from odyssey.api.recipe import Recipe, read_unchanged
from odyssey.api.sources import on_deep_stack
from odyssey.bounding.enclosure import Enclosure
from odyssey.bounding.interval import Array
from odyssey.bounding.problem import Problem, pose
from odyssey.bounding.solve import enclose
from odyssey.diagnostics import Diagnostic
from odyssey.driver import Request
from odyssey.frontend import Sources
from odyssey.ir import Symbol
from odyssey.native.arguments import checked
from odyssey.native.describe import interface_for
from odyssey.native.interface import Interface
from odyssey.report.text import format_diagnostic


class Bounds:
    """What `bounds` returns. Each bound is a pair, (low, high).

    Each of the two has the output's shape, followed by the input's once for each order. Several
    `of` or `wrt` variables give a tuple, nested in the same order.
    """

    def __init__(self, problem: Problem, enclosure: Enclosure) -> None:
        self._problem, self._enclosure = problem, enclosure

    @property
    def value(self) -> tuple[Any, Any]:
        return self.derivative(0)

    @property
    def jacobian(self) -> tuple[Any, Any]:
        return self.derivative(1)

    @property
    def hessian(self) -> tuple[Any, Any]:
        return self.derivative(2)

    def derivative(self, order: int) -> tuple[Any, Any]:
        """Bounds on the derivatives of any order up to the one that was asked for."""
        found = self._enclosure.of_order(order)
        return self._shaped(found.low), self._shaped(found.high)

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """Where the box may hold a kink, a jump or a singularity."""
        return self._enclosure.diagnostics

    def lipschitz(self, norm: float = math.inf) -> float:
        """A Lipschitz constant in the norm 1, 2 or infinity; infinite if there may be a jump."""
        return self._enclosure.lipschitz(norm)

    def monotone(self) -> tuple[Any, Any]:
        """Where an output surely never falls as an input rises, and where it never rises."""
        rising, falling = self._enclosure.monotone()
        return self._shaped(rising), self._shaped(falling)

    def convex(self) -> tuple[Any, Any]:
        """Which outputs are surely convex, and which concave."""
        convex, concave = self._enclosure.convex()
        return self._shaped(np.array(convex)), self._shaped(np.array(concave))

    def _shaped(self, array: Array, shapes: tuple[tuple[int, ...], ...] = ()) -> Any:
        problem, axis = self._problem, len(shapes)
        if axis == array.ndim:
            return array.reshape(sum(shapes, ()), order="F").copy()[()]
        variables = problem.interface.wrt if axis else problem.interface.of
        parts = tuple(
            self._shaped(array[(slice(None),) * axis + (part,)], (*shapes, problem.shapes[symbol]))
            for symbol, part in problem.parts(variables).items()
        )
        return parts if len(parts) > 1 else parts[0]


def bounds(
    model: Model,
    box: Sequence[Any],
    *,
    at: Mapping[str, Any] | None = None,
    order: int = 1,
    domain: str = "zonotope",
    split: int = 1,
) -> Bounds:
    """Bounds that hold at every point between the two of `box`, up to an order of derivative.

    `at` gives other arguments and COMMON variables by name. `split` cuts the box into that many
    pieces, which takes as many times longer and gives tighter bounds.
    """
    if not isinstance(model, Model):
        raise TypeError(f"Bounds are of a model, as odyssey.load returns it, not of {model!r}.")
    instance = model._instance
    recipe = cast(Recipe, instance.builds.supplier)  # a packaged model is of another class
    with instance.lock:
        blocks = instance.blocks()

    def work() -> Bounds:
        sources, interface = _read(recipe)
        named = ((interface.variable(name), value) for name, value in (at or {}).items())
        values = {symbol: checked(symbol, value) for symbol, value in named}
        if twice := [symbol.name for symbol in interface.wrt if symbol in values]:
            raise TypeError(f"{twice[0]} is given twice.")
        ranges = _ranges(interface.wrt, box)
        problem = pose(sources, interface, recipe.setup, values, ranges, blocks)
        return Bounds(problem, enclose(problem, order, domain, split))

    found = on_deep_stack(work)
    for diagnostic in found.diagnostics:
        if diagnostic.severity == "warning":
            warnings.warn(format_diagnostic(diagnostic), SourceWarning, stacklevel=2)
    return found


@lru_cache(maxsize=8)
def _read(recipe: Recipe) -> tuple[Sources, Interface]:
    sources = read_unchanged(recipe)
    request = Request(recipe.head, recipe.wrt, recipe.of, sizes=recipe.sizes)
    return sources, interface_for(sources.program, request)


def _ranges(inputs: Sequence[Symbol], box: Sequence[Any]) -> dict[Symbol, tuple[Array, Array]]:
    ends = [[end] if len(inputs) == 1 else end for end in box]
    if len(ends) != 2 or any(np.isscalar(end) or len(end) != len(inputs) for end in ends):
        names = ", ".join(symbol.name for symbol in inputs)
        raise TypeError(f"The box is a pair of points, (low, high), each with a value for {names}.")
    return {s: (checked(s, a), checked(s, b)) for s, a, b in zip(inputs, *ends, strict=True)}
