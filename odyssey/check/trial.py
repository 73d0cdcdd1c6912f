"""The runs that the tests judge: both modes in a random direction, in two precisions."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from odyssey.check.agreement import dot_product_error, error, largest, ratio
from odyssey.check.bench import Bench, Outcome, Vector, flat
from odyssey.check.child import RunFailure
from odyssey.check.noise import noise
from odyssey.check.precision import absent_routines
from odyssey.diagnostics import SourceError
from odyssey.ir.directives import FixedPoint, LinearSolve, Passive
from odyssey.ir.traverse import directives_in
from odyssey.native.builder import Builder
from odyssey.native.compiled_modes import ORIGINAL
from odyssey.native.loading import Library

CHECKED_MODES = (ORIGINAL, "tangent", "cotangent")
QUADRUPLE_EPSILON = 2.0**-106  # of a pair of doubles
NO_DIGITS = 1e-2  # a relative error so large that the result is useless, whatever the cause
MODEL_TOLERANCE = 1e-3  # a program is only as near to its model as its solvers' tolerances
_NOISIEST = 1e4  # a derivative this much noisier than its value is unstable, and not just small


@dataclass(frozen=True)
class Runs:
    """The tangent and the cotangent in one precision."""

    bench: Bench
    precision: str
    widened: tuple[int, ...]  # the kinds of real that were made quadruple
    tolerance: float  # for results that differ only by rounding
    tangent: Outcome
    cotangent: Outcome


class Trial:
    """`declared` has the runs in the program's own precision; `widen` adds `quadruple`."""

    def __init__(
        self,
        builder: Builder,
        bench: Bench,
        precision: str,
        generator: np.random.Generator,
    ) -> None:
        self.builder = builder
        request, routines = builder.request, builder.sources.program.values()
        marks = {type(mark) for routine in routines for mark, _ in directives_in(routine)}
        # Whether the derivatives come from iterations of their own, which stop at a tolerance.
        self.is_iterative = bool(
            request.fixed_point or request.linear_solve or marks & {FixedPoint, LinearSolve}
        )
        # Whether they are of what the program approximates, and not of its statements.
        self.is_of_model = self.is_iterative or bool(request.passive) or Passive in marks
        self.lost_derivatives = [d for d in builder.diagnostics if d.code == "lost-derivative"]
        self.loose = math.cbrt(bench.epsilon)  # the tolerance for differences in this precision
        started = time.monotonic()
        self.original = bench.run(ORIGINAL)
        self.seconds = time.monotonic() - started
        self.outputs = {symbol: self.original.values[symbol] for symbol in builder.interface.of}
        # A slope far smaller than its value is mostly rounding, so it is judged against a floor.
        share = bench.epsilon**0.5
        self.floors = {symbol: np.array(share * largest(y)) for symbol, y in self.outputs.items()}

        sizes = {symbol: abs(flat(bench.point[symbol])) for symbol in builder.interface.wrt}
        self.direction = random_like({s: np.where(x, x, 1) for s, x in sizes.items()}, generator)
        tangent = bench.run("tangent", self.direction)
        slopes = tangent.derivatives.items()
        shares = {s: np.ones_like(t) / (largest(t, self.floors[s]) or 1) for s, t in slopes}
        self.weights = random_like(shares, generator)
        self._floor = max(largest(w * self.floors[s]) for s, w in self.weights.items())
        self._slack: float | None = None  # of the dot product, once rounding is measured
        cotangent = bench.run("cotangent", self.weights)
        self.declared = Runs(bench, precision, (), bench.epsilon ** (2 / 3), tangent, cotangent)
        self.quadruple: Runs | None = None

    def widen(self) -> str:
        """Run in quadruple precision too, or say why the code does not allow it."""
        if not (family := self.builder.compiler.family).widens_reals:
            return f"{family.name} has no flag for it"
        if absent := absent_routines(self.builder):
            return f"{absent[0]} has no source"
        # Widening single precision changes its literals' values, so it is done only if needed.
        widened = (4, 8) if self.declared.precision == "single" else (8,)
        try:
            library = Library(self.builder.build(CHECKED_MODES, widened), self.builder.interface)
            bench = replace(self.declared.bench, library=library, epsilon=QUADRUPLE_EPSILON)
            tangent = bench.run("tangent", self.direction)
            if error(self.outputs, tangent.values) > NO_DIGITS:
                return "it gives other values"
            cotangent = bench.run("cotangent", self.weights)
        except (SourceError, RunFailure) as fault:
            return str(fault)
        self.quadruple = Runs(bench, "quadruple", widened, 1e-11, tangent, cotangent)
        return ""

    def allow_for_rounding(self) -> bool:
        """Raise the floors to the rounding that is measured. False if that was done before.

        A value that cancels is no guide to the rounding in its terms.
        """
        if self._slack is not None:
            return False
        bench, direction = self.declared.bench, self.direction
        forward = noise(bench, "tangent", direction, direction)
        backward = noise(bench, "cotangent", self.weights, direction).derivatives
        # The best difference is off by some hundreds of times the noise in the values.
        to_floor, slack, most = 300 / self.loose, 0.0, 0.0
        for symbol, value in self.outputs.items():
            of_value = largest(forward.values[symbol], bench.epsilon * value)
            limit = _NOISIEST * of_value or math.inf
            of_slope = np.minimum(forward.derivatives[symbol], limit)
            floor = to_floor * largest(of_slope, forward.values[symbol])
            self.floors[symbol] = np.maximum(self.floors[symbol], floor)
            slack += abs(self.weights[symbol]) @ of_slope
            most += abs(self.weights[symbol]).sum() * limit
        slack += min(most, sum(abs(v) @ backward[symbol] for symbol, v in direction.items()))
        self._floor, self._slack = max(self._floor, to_floor * slack), 10 * slack
        return True

    def rounding(self) -> dict[str, float]:
        """The relative errors that quadruple precision shows."""
        if self.quadruple is None:
            return {}
        found, exact = self.declared, self.quadruple
        return {
            "values": error(self.outputs, exact.tangent.values),
            "tangent": error(found.tangent.derivatives, exact.tangent.derivatives, self.floors),
            "cotangent": self.gradient_error(found.cotangent, exact.cotangent),
        }

    def dot_product(self, tangent: Outcome, cotangent: Outcome) -> float:
        slopes, gradient = tangent.derivatives, cotangent.derivatives
        return dot_product_error(
            self.direction, slopes, self.weights, gradient, self._floor, self._slack or 0
        )

    def gradient_error(self, first: Outcome, second: Outcome) -> float:
        """The relative gap between two gradients, each element weighted as in the dot product."""
        a, b = (
            np.concatenate([v * outcome.derivatives[s] for s, v in self.direction.items()])
            for outcome in (first, second)
        )
        return ratio(largest(a - b), max(self._floor, largest(a, b)))


def random_like(sizes: Vector, generator: np.random.Generator) -> Vector:
    """Random numbers of about these sizes, with few enough digits to be exact in any precision."""
    found = {}
    for symbol, size in sizes.items():
        factors = generator.choice([-1, 1], len(size)) * generator.uniform(0.5, 1, len(size))
        fraction, exponent = np.frexp(size * factors)
        found[symbol] = np.ldexp(fraction.astype(np.float32).astype(float), exponent)
    return found
