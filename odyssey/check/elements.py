"""The tests again, with each output judged by its own size, and each input apart from larger ones.

Among many elements some are sure to be mostly rounding, or to lie near a kink. So these tests
report only firm evidence: a gap far above every doubt that they can measure. They screen with few
runs, and measure the doubts only where the screening finds a gap.
"""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from odyssey import progress
from odyssey.check.agreement import STEPS, Difference, differences, scaled
from odyssey.check.bench import Outcome, Vector
from odyssey.check.child import RunFailure
from odyssey.check.groups import in_groups, joined, name_of
from odyssey.check.noise import noise
from odyssey.check.trial import MODEL_TOLERANCE, Trial, random_like
from odyssey.native.loading import Array

MARGIN = 10  # by which a gap must exceed its doubt
_WIDE_STEPS = STEPS[:3]
# Parts of a step at which the tangent is taken again: so many that no ripple matches at them all.
_NEARBY = np.sqrt(np.linspace(1, 0.07, 10))
_OF_A_MODEL = 0.1  # a solver's tolerance is for its largest element, and leaves others rough

# The differences, at small steps, leave the tangent. Or at wide steps they have a slope that the
# tangent lacks, either all around the point or only at it. Or the two modes disagree.
Kind = Literal["wrong", "lost", "singular", "transposed"]


@dataclass(frozen=True)
class Mismatch:
    kind: Kind
    error: float  # relative to the element
    entry: str  # which derivative it is, in words
    direction: Vector
    step: float = 0


class _Column(NamedTuple):
    """The tangent for one group of inputs."""

    direction: Vector
    tangent: Outcome
    slopes: Array


class Elements:
    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self.runs = trial.declared if trial.is_of_model else trial.quadruple or trial.declared
        self.is_complete = True  # until time runs out
        self._bench, self._columns = self.runs.bench, list[_Column]()
        self._step = math.cbrt(self._bench.epsilon)  # the best for a central difference
        self._values = abs(joined(trial.outputs))
        is_quadruple = self.runs is trial.quadruple
        self._tolerance = self.runs.tolerance if is_quadruple else trial.loose
        self._floor: Array | float = 0
        if trial.is_of_model:
            self._tolerance, self._floor = _OF_A_MODEL, MODEL_TOLERANCE * self._values
        underflow = np.finfo("double" if is_quadruple else self.runs.precision).tiny
        self._last_place = self._bench.epsilon * self._values + float(underflow)
        # What cancels may be left with this much of the largest element. Only a higher precision
        # is sure to show it.
        self._residue = 0 if is_quadruple else MARGIN * self._bench.epsilon

    def of_tangent(self) -> Mismatch | None:
        found = None
        for column in self._each_column():
            for mismatch in filter(None, [self._wrong(column) or self._lost(column)]):
                if mismatch.kind != "singular":
                    return mismatch
                found = mismatch
        return found

    def of_cotangent(self) -> Mismatch | None:
        """The dot product for each group of inputs with each group of outputs."""
        columns, outputs = self._columns or list(self._each_column()), self._trial.outputs
        ones = {symbol: np.ones_like(array) for symbol, array in outputs.items()}
        weights = random_like(ones, np.random.default_rng(0))
        sizes = abs(joined(self.runs.tangent.derivatives))
        for row in self._in_time("Testing each output", [*in_groups(weights, sizes)]):
            if mismatch := self._transposed(row, columns):
                return mismatch
        return None

    def _in_time(self, stage: str, groups: Sequence[Vector]) -> Iterator[Vector]:
        deadline = time.monotonic() + self.runs.bench.seconds
        for done, group in enumerate(groups):
            if time.monotonic() > deadline:
                self.is_complete = False
                return
            progress.report(stage, done, len(groups))
            yield group

    def _each_column(self) -> Iterator[_Column]:
        direction = self._trial.direction
        sizes = abs(joined(direction) * joined(self.runs.cotangent.derivatives))
        for group in self._in_time("Testing each input", [*in_groups(direction, sizes)]):
            started = time.monotonic()
            tangent = self.runs.bench.run("tangent", group)
            self._bench = self.runs.bench.for_steps(time.monotonic() - started)
            self._columns.append(_Column(group, tangent, joined(tangent.derivatives)))
            yield self._columns[-1]

    def _differences(self, column: _Column, steps: Sequence[float]) -> list[Difference]:
        floors = self._trial.floors
        return differences(self._bench, steps, column.direction, column.tangent, floors)

    def _allowed(self, column: _Column, difference: Difference, tolerance: float) -> Array:
        """The gap that means nothing, whatever the doubts."""
        size = np.maximum(abs(joined(difference.central)), abs(column.slopes))
        residue = self._residue * abs(column.slopes).max(initial=0)
        allowed: Array = tolerance * size + MARGIN * self._last_place / difference.step
        allowed += self._floor + residue * (joined(difference.central) == 0)
        return allowed

    def _rounding(self, mode: str, seeds: Vector, exact: Array) -> Array:
        """Of each derivative in the program's own precision. A smaller error cannot matter."""
        bench = self._trial.declared.bench
        rough = joined(noise(bench, mode, seeds, self._trial.direction).derivatives)
        rounding: Array = rough + abs(joined(bench.run(mode, seeds).derivatives) - exact)
        return rounding

    def _noise(self, column: _Column, step: float) -> Array:
        """Of the gap between the tangent and a difference."""
        spacing = self._step / 3
        values = noise(self._bench, "tangent", column.direction, column.direction, spacing).values
        return joined(values) / step + self._rounding("tangent", column.direction, column.slopes)

    def _wrong(self, column: _Column) -> Mismatch | None:
        step = self._step
        if not (found := self._differences(column, [step])):
            return None
        central = joined(found[0].central)
        gap = abs(central - column.slopes)
        room = gap - self._allowed(column, found[0], self._tolerance) - joined(found[0].bend)
        if not (room > 0).any():
            return None
        for nearest in self._differences(column, [3 * step]):
            room -= MARGIN * abs(joined(nearest.central) - central)
        if (room > 0).any():
            room -= MARGIN * self._noise(column, step)
        if (room > 0).any():
            room[self._agrees_at_another_step(column, gap)] = 0
        return self._mismatch("wrong", column, found[0], room > 0)

    def _agrees_at_another_step(self, column: _Column, gap: Array) -> Array:
        """A step may be too long for a ripple, or too short for a value that a FORMAT rounds."""
        agrees = np.zeros(len(gap), bool)
        for finer in self._differences(column, [self._step / 8]):
            agrees |= 2 * abs(joined(finer.central) - column.slopes) < gap
        wider = self._differences(column, [step for step in STEPS if step > 10 * self._step])
        gaps = [abs(joined(difference.central) - column.slopes) for difference in wider]
        for first, second in pairwise(gaps):
            agrees |= MARGIN * np.maximum(first, second) < gap
        for other in gaps:
            agrees |= other <= self._tolerance * abs(column.slopes) + self._floor
        return agrees

    def _lost(self, column: _Column) -> Mismatch | None:
        """A value that goes through an integer or through text moves in stairs.

        Wide steps then agree on a slope that the tangent has nowhere. After a warning that a
        derivative may be lost, one such step is enough.
        """
        found = self._differences(column, _WIDE_STEPS)
        tolerance = max(self._tolerance, MARGIN * self._trial.loose)
        for k, difference in enumerate(found):
            central = joined(difference.central)
            gap = abs(central - column.slopes)
            is_off = (gap > self._allowed(column, difference, tolerance)) & (central != 0)
            for wider in found[:k]:
                is_off &= MARGIN * abs(joined(wider.central) - column.slopes) > gap
            if not self._trial.lost_derivatives:
                is_off &= k > 0 and MARGIN * abs(joined(found[k - 1].central) - central) < gap
            if is_off.any() and (mismatch := self._unlike_nearby(column, difference, is_off)):
                return mismatch
        return None

    def _unlike_nearby(
        self, column: _Column, difference: Difference, is_off: Array
    ) -> Mismatch | None:
        """Tangents along the step explain its slope, if the function bends or ripples there."""
        central = joined(difference.central)
        near = abs(central - column.slopes) / MARGIN
        is_lost, is_singular = is_off, is_off & (joined(difference.bend) < near)
        for part in _NEARBY:
            slopes = self._mean_tangent(column.direction, part * difference.step)
            is_lost = is_lost & (abs(slopes - column.slopes) < near)
            is_singular &= abs(slopes - central) < near
            if not (is_lost | is_singular).any():
                return None
        is_firm = near > self._noise(column, difference.step)
        # Where small steps cannot show the gap, nothing says that they agree with the tangent.
        is_stairs = (is_lost & is_firm & (near > self._last_place / self._step)).any()
        kind: Kind = "lost" if is_stairs or self._trial.lost_derivatives else "wrong"
        lost = self._mismatch(kind, column, difference, is_lost & is_firm)
        return lost or self._mismatch("singular", column, difference, is_singular & is_firm)

    def _mean_tangent(self, direction: Vector, step: float) -> Array:
        """Of those a step to either side. NaN if a run fails."""
        try:
            runs = [
                self._bench.run("tangent", direction, scaled(h, direction)) for h in (step, -step)
            ]
        except RunFailure:
            return np.array(math.nan)
        mean: Array = (joined(runs[0].derivatives) + joined(runs[1].derivatives)) / 2
        return mean

    def _mismatch(
        self, kind: Kind, column: _Column, difference: Difference, is_wrong: Array
    ) -> Mismatch | None:
        if not is_wrong.any():
            return None
        central = joined(difference.central)
        errors = abs(central - column.slopes) / np.maximum(abs(central), abs(column.slopes))
        worst = np.where(is_wrong, errors, 0).argmax()
        entry = self._entry(np.array([worst]), column.direction)
        return Mismatch(kind, float(errors[worst]), entry, column.direction, difference.step)

    def _entry(self, outputs: Array, direction: Vector) -> str:
        inputs = name_of(direction, np.flatnonzero(joined(direction)))
        return f"{name_of(self._trial.outputs, outputs)} with respect to {inputs}"

    def _transposed(self, row: Vector, columns: Sequence[_Column]) -> Mismatch | None:
        gradient, weights = joined(self.runs.bench.run("cotangent", row).derivatives), joined(row)
        whole = abs(joined(self._trial.direction) * gradient).max(initial=0)
        rounding = None
        for column in columns:
            direction = joined(column.direction)
            left, right = weights * column.slopes, direction * gradient
            gap, size = abs(left.sum() - right.sum()), max(abs(left).sum(), abs(right).sum())
            residue = self._residue * max(whole, abs(column.slopes).max(initial=0))
            if not gap > self.runs.tolerance * size + residue:
                continue
            rounding = self._rounding("cotangent", row, gradient) if rounding is None else rounding
            doubt = abs(weights) @ self._rounding("tangent", column.direction, column.slopes)
            if gap > MARGIN * (doubt + abs(direction) @ rounding):
                entry = self._entry(np.flatnonzero(weights), column.direction)
                return Mismatch("transposed", float(gap / size), entry, column.direction)
        return None
