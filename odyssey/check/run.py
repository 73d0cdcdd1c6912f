"""The tests in order, and the verdict on each."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from odyssey.check import place
from odyssey.check.agreement import (
    Difference,
    differences,
    dot_product_error,
    error,
    errors,
    is_finite,
    largest,
    plateau,
    taylor_order,
)
from odyssey.check.bench import Bench, Outcome, Vector, flat
from odyssey.check.child import Failure, Room
from odyssey.check.failures import explain, uses_files
from odyssey.check.inputs import choose_inputs, given_values
from odyssey.check.precision import absent_routines, is_single, quadruple_flags
from odyssey.check.results import Results, Test
from odyssey.check.trace import Trace
from odyssey.diagnostics import Diagnostic, SourceError
from odyssey.native.library import Library
from odyssey.native.modes import ORIGINAL
from odyssey.native.project import Project

MODES = (ORIGINAL, "tangent", "cotangent")
QUADRUPLE_EPSILON = 2.0**-106  # of a pair of doubles
QUADRUPLE_STEPS = (1e-9, 1e-11)
QUADRUPLE_TOLERANCE = 1e-11
FEWEST_DIGITS = 1e-2  # beyond this error, rounding is no excuse


@dataclass(frozen=True)
class Settings:
    values: Sequence[str] = ()  # each NAME=VALUE,...
    file: Path | None = None
    seed: int = 0
    seconds: float = 60  # for one run
    whole_sweep: bool = False  # in quadruple precision too, which is slow


def check(project: Project, settings: Settings) -> Results:
    interface = project.interface
    given = given_values(interface, settings.values, settings.file)
    results = Results(
        interface.head, [s.name for s in interface.wrt], [s.name for s in interface.of]
    )
    generator = np.random.default_rng(settings.seed)
    guessed: list[str] = []
    with tempfile.TemporaryDirectory() as scratch, np.errstate(all="ignore"):
        room = Room(Path(scratch), uses_files(project))
        try:
            library = Library(project.build(MODES), interface)
            inputs = choose_inputs(library, room, settings.seconds, given, generator)
            results.random = [symbol.name for symbol in inputs.random]
            guessed = [symbol.name for symbol in inputs.guessed]
            results.precision = "single" if is_single(project) else "double"
            epsilon = float(np.finfo(results.precision).eps)
            bench = Bench(library, inputs.point, inputs.layout, room, settings.seconds, epsilon)
            _Check(project, settings, bench, generator, results).run()
        except SourceError as fault:
            results.cause = results.cause or fault.diagnostic
        except Failure as failure:
            results.cause = results.cause or explain(failure, project, guessed)
    return results


@dataclass(frozen=True)
class _Runs:
    """Both modes, in one precision."""

    bench: Bench
    flags: list[str]
    tangent: Outcome
    cotangent: Outcome


class _Check:
    def __init__(
        self,
        project: Project,
        settings: Settings,
        bench: Bench,
        generator: np.random.Generator,
        results: Results,
    ) -> None:
        self.project, self.settings, self.results = project, settings, results
        self.bench, self.generator = bench, generator
        self.tight, self.loose = bench.epsilon ** (2 / 3), bench.epsilon ** (1 / 3)
        self.original = bench.run(ORIGINAL)
        self.outputs = {s: self.original.values[s] for s in project.interface.of}
        # A slope this small is lost beside the value, so it is not held to its own size.
        self.floors = {
            s: np.array(largest(y) * bench.epsilon**0.5) for s, y in self.outputs.items()
        }
        sizes = {s: abs(flat(bench.point[s])) for s in project.interface.wrt}
        self.direction = self._random({s: np.where(x, x, 1) for s, x in sizes.items()})
        self.weights: Vector = {}

    def _random(self, sizes: Vector) -> Vector:
        """Rounded to single precision, so that every precision gets the same numbers."""
        found = {}
        for symbol, size in sizes.items():
            signs = self.generator.choice([-1, 1], len(size))
            fraction, exponent = np.frexp(size * signs * self.generator.uniform(0.5, 1, len(size)))
            found[symbol] = np.ldexp(fraction.astype(np.float32).astype(float), exponent)
        return found

    def run(self) -> None:
        if not is_finite(self.outputs):
            return self._fail_on_nan("values", in_values=True)
        tangent = self.bench.run("tangent", self.direction)
        if not is_finite(tangent.derivatives):
            return self._fail_on_nan("tangent", in_values=False)
        sizes = {
            s: np.full(len(t), 1 / (largest(t, self.floors[s]) or 1))
            for s, t in tangent.derivatives.items()
        }
        self.weights = self._random(sizes)
        native = _Runs(self.bench, [], tangent, self.bench.run("cotangent", self.weights))
        if not any(map(np.any, tangent.derivatives.values())):
            self.results.notes.append("The derivative is zero here, so this check says little.")
        self._values(native)
        quadruple = self._in_quadruple(native)
        self._tangent(native, quadruple)
        self._dot_product(native, quadruple)
        self._second_call(native)

    def _record(
        self,
        test: Test,
        code: str,
        message: str,
        search: Callable[[], Diagnostic | None] | None = None,
    ) -> None:
        """The first test to fail gives the cause: what the search finds, or else the message."""
        self.results.tests.append(test)
        if not test.passed and self.results.cause is None:
            self.results.cause = (search and self._try(search)) or Diagnostic(
                "error", code, message
            )

    def _try(self, search: Callable[[], Diagnostic | None]) -> Diagnostic | None:
        with suppress(SourceError, Failure):
            return search()
        return None

    def _trace(self, runs: _Runs) -> Trace:
        return Trace(self.project, runs.bench, runs.flags)

    def _fail_on_nan(self, name: str, in_values: bool) -> None:
        self._record(
            Test(name, False, np.inf, "not finite"),
            "nan" if in_values else "nan-derivative",
            f"there is a NaN or an infinity in the {name}",
            lambda: place.first_nan(Trace(self.project, self.bench, []), self.direction, in_values),
        )

    def _value_error(self, original: Outcome, *derived: Outcome) -> tuple[float, str]:
        """The largest, and the variable that has it. Work arrays may well hold NaNs."""
        wanted, *found = (
            {symbol: np.nan_to_num(array) for symbol, array in outcome.values.items()}
            for outcome in (original, *derived)
        )
        return max((e, s.name) for values in found for s, e in errors(values, wanted).items())

    def _values(self, native: _Runs) -> None:
        gap, name = self._value_error(self.original, native.tangent, native.cotangent)
        message = f"the generated code leaves {name} with another value than the original does"
        self._record(Test("values", gap <= self.tight, gap), "values-differ", message)

    def _in_quadruple(self, native: _Runs) -> _Runs | None:
        """None if the code does not allow it: it may read its own bits, as D1MACH does."""
        flags = quadruple_flags(self.results.precision == "single")
        why = "".join(f"{name} has no source" for name in absent_routines(self.project)[:1])
        try:
            if not why:
                library = Library(self.project.build(MODES, *flags), self.project.interface)
                bench = replace(self.bench, library=library, epsilon=QUADRUPLE_EPSILON)
                tangent = bench.run("tangent", self.direction)
                runs = _Runs(bench, flags, tangent, bench.run("cotangent", self.weights))
                lost = error(self.outputs, tangent.values)
                if lost <= FEWEST_DIGITS:
                    self.results.rounding = {
                        "values": lost,
                        "tangent": error(
                            native.tangent.derivatives, tangent.derivatives, self.floors
                        ),
                        "cotangent": error(
                            native.cotangent.derivatives, runs.cotangent.derivatives
                        ),
                    }
                    return runs
                why = "it gives other values"
        except (SourceError, Failure) as fault:
            why = str(fault)
        self.results.notes.append(f"Quadruple precision could not be used: {why}.")
        return None

    def _sweep(self, name: str, runs: _Runs, steps: Sequence[float]) -> list[Difference]:
        found = differences(runs.bench, steps, self.direction, runs.tangent, self.floors)
        self.results.sweeps[name] = [(difference.step, difference.error) for difference in found]
        return found

    def _tangent(self, native: _Runs, quadruple: _Runs | None) -> None:
        steps = [10.0**-k for k in range(1, 12) if 10.0**-k > 10 * self.bench.epsilon]
        found = swept = self._sweep(self.results.precision, native, steps)
        runs, tolerance = native, self.loose
        if quadruple:
            steps = (
                [10.0**-k for k in range(1, 12)]
                if self.settings.whole_sweep
                else [*QUADRUPLE_STEPS]
            )
            finer = self._sweep("quadruple", quadruple, steps)
            # Steps so small vanish where a value goes through a FORMAT, say.
            if finer and (
                finer[-1].error < FEWEST_DIGITS or all(d.error > tolerance for d in swept)
            ):
                found, runs, tolerance = finer, quadruple, QUADRUPLE_TOLERANCE
        if not found:
            message = "the original fails, or gives a NaN, however small a step from the point"
            return self._record(Test("tangent", False, np.inf), "no-differences", message)
        best = (
            found[-1]
            if runs is quadruple
            else min(found, key=lambda d: d.error + d.spread * d.step)
        )
        order = self.results.taylor_order = taylor_order(found)
        gap = error(best.central, native.tangent.derivatives, self.floors)
        is_right = best.error <= tolerance or (order or 0) > 1.5
        precision = "quadruple" if runs is quadruple else self.results.precision
        test = Test("tangent", is_right, gap, f"differences in {precision} precision")
        message = "the tangent and the differences disagree"
        if not is_right:
            return self._record(
                test, "wrong-tangent", message, lambda: self._departure(runs, found)
            )
        if other := plateau(swept, 10 * self.loose, self.floors):
            cause = self._try(
                lambda: place.first_departure(
                    self._trace(native), self.direction, other.step, np.inf, True
                )
            )
            if cause and cause.code == "skipped-steps":
                test = Test("tangent", False, other.error, f"differences at step {other.step:g}")
                return self._record(test, cause.code, message, lambda: cause)
        self._allow_rounding(test)

    def _departure(self, runs: _Runs, found: list[Difference]) -> Diagnostic | None:
        at = min(found, key=lambda d: abs(np.log(d.step / runs.bench.epsilon ** (1 / 3))))
        is_smooth = at.spread < at.error / 10
        least = min(at.error, 1) / 1000
        return place.first_departure(self._trace(runs), self.direction, at.step, least, is_smooth)

    def _allow_rounding(self, test: Test) -> None:
        """Record a test that the mathematics passes, unless rounding leaves no digit of it."""
        lost = self.results.rounding.get("tangent", 0), self.results.rounding.get("cotangent", 0)
        mode = test.name == "dot product"
        if test.error > self.tight and max(lost) > self.tight:
            test = replace(test, detail="rounding: it holds in quadruple precision")
        message = "the derivative is right in quadruple precision, but rounding leaves no digits"
        self._record(replace(test, passed=lost[mode] <= FEWEST_DIGITS), "rounding", message)

    def _dot(self, tangent: Outcome, cotangent: Outcome) -> float:
        return dot_product_error(
            self.direction, tangent.derivatives, self.weights, cotangent.derivatives
        )

    def _dot_product(self, native: _Runs, quadruple: _Runs | None) -> None:
        runs, tolerance = (quadruple, QUADRUPLE_TOLERANCE) if quadruple else (native, self.tight)
        test = Test("dot product", False, self._dot(native.tangent, native.cotangent))
        if self._dot(runs.tangent, runs.cotangent) <= tolerance:
            return self._allow_rounding(test)
        self._record(
            test,
            "wrong-cotangent",
            "the tangent and the cotangent disagree",
            lambda: place.first_break(self._trace(runs), self.direction, tolerance),
        )

    def _second_call(self, native: _Runs) -> None:
        try:
            original = self.bench.run(ORIGINAL, calls=2)
        except Failure as failure:
            return self.results.notes.append(f"The original cannot be called twice: {failure}.")
        tangent = self.bench.run("tangent", self.direction, calls=2)
        cotangent = self.bench.run("cotangent", self.weights, calls=2)
        gap, detail = self._value_error(original, tangent, cotangent)[0], ""
        if error(self.outputs, original.values) <= self.tight:
            pairs = (tangent, native.tangent), (cotangent, native.cotangent)
            gap = max(gap, *(error(a.derivatives, b.derivatives, self.floors) for a, b in pairs))
        else:
            gap, detail = max(gap, self._dot(tangent, cotangent)), "the original keeps state"
        self._record(
            Test("second call", gap <= self.loose, gap, detail),
            "second-call",
            "a second call gives other derivatives or values. A solver that starts from the last "
            "call's answer does this: it takes no step, and only its steps depend on the inputs",
        )
