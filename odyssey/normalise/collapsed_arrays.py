"""Matrices in which a subscript may run on into another column, judged with their callers.

An array is marked as collapsed, which every analysis allows for, unless that would cost much speed
and a test before the loop can show that it is not.
"""

from collections.abc import Iterator
from functools import cache

from odyssey.analysis.owner import Analyses
from odyssey.analysis.sections import Positive
from odyssey.analysis.sections.columns import Excess, is_tested
from odyssey.analysis.sections.integers import Occurrence
from odyssey.diagnostics import Diagnostic, Position
from odyssey.ir import Do, Expr, GlobalName, Loop, Ref, Routine, Statement, Symbol
from odyssey.ir.arrays import is_small
from odyssey.ir.build import sub
from odyssey.normalise.guards import Excesses, Guards
from odyssey.normalise.pieces import Pieces

_Sweep = tuple[Statement, Symbol, Expr]  # what is positive where it leaves a column of the array


def find_collapsed(
    analyses: Analyses, head: GlobalName
) -> tuple[dict[GlobalName, tuple[Symbol, ...]], Excesses, list[Diagnostic]]:
    """The arrays to mark in each routine that has any, and the excesses to be tested."""
    survey = _Survey(analyses, head)
    marks = {name: own for name, r in analyses.program.items() if (own := survey.collapsed(r))}
    return marks, survey.excesses, _note(survey.trusted)


def _note(trusted: dict[Symbol, Position]) -> list[Diagnostic]:
    """One stands for all, since the remedy is the same."""
    if not trusted:
        return []
    (array, at), *others = trusted.items()
    message = f"{array.name} is taken to be indexed within each column, and nothing here shows that"
    more = f"; so it is with {len(others)} more" if others else ""
    advice = "Run the original once with -fcheck=bounds. If it names a matrix, make that a vector."
    return [Diagnostic("note", "unchecked-subscript", message + more, at, advice)]


class _Survey:
    def __init__(self, analyses: Analyses, head: GlobalName) -> None:
        self.effects, self.sections = analyses.effects, analyses.sections
        self.pieces = Pieces(analyses.effects, head)
        self.excesses: Excesses = {}
        self.trusted: dict[Symbol, Position] = {}  # neither marked nor tested, and written
        self.is_small = cache(self._is_small)

    def collapsed(self, routine: Routine) -> tuple[Symbol, ...]:
        found: dict[Symbol, None] = {}
        swept, unproved = [], dict[Symbol, Position]()
        for site, ref, excess, verdict in self._unproved(routine):
            is_swept = self._is_swept_alone(site, ref, excess.axis)
            is_likely = verdict >= (Positive.PLAUSIBLE if is_swept else Positive.LIKELY)
            is_open = not is_tested(site, ref.subscripts[excess.axis])
            if (is_likely and is_open) or self.is_small(routine, ref.symbol):
                found[ref.symbol] = None
            elif is_swept:
                swept.append((site.statement, ref.symbol, _as_written(ref, excess)))
            elif ref.type.is_differentiable and not (routine.rule and routine.rule.case):
                unproved.setdefault(ref.symbol, site.statement.position)
        found |= dict.fromkeys(self._untested(routine, [s for s in swept if s[1] not in found]))
        written = self.effects.of_routine(routine).writes if unproved else frozenset()
        for array, at in unproved.items():
            if array not in found and self.effects.storage.location(array) in written:
                self.trusted.setdefault(array, at)
        return tuple(found)

    def _unproved(self, routine: Routine) -> Iterator[tuple[Occurrence, Ref, Excess, Positive]]:
        """But for subscripts that the routine itself shows to run on."""
        if not (columns := self.sections.columns(routine)):
            return
        for site, ref in columns.elements:
            for excess in columns.excesses(site, ref):
                verdict = self.sections.constants.positive(routine, excess.value)
                if verdict is not Positive.NEVER and excess.axis not in columns.running_on(
                    site, ref
                ):
                    yield site, ref, excess, verdict

    def _is_small(self, routine: Routine, array: Symbol) -> bool:
        """For a dummy, whether some variable that it may lie in is."""
        owners = self.pieces.owners((routine.name, array)) if array in routine.dummies else []
        return any(map(is_small, owners or [array]))

    def _is_swept_alone(self, site: Occurrence, ref: Ref, axis: int) -> bool:
        """Whether loops change this subscript and not the next, as a collapsed loop does."""
        loops = [s.statement for s in site.outwards() if isinstance(s.statement, Do | Loop)]
        changing = self.effects.of(loops[-1]).writes if loops else frozenset()
        this, following = (self.effects.locations([s]) for s in ref.subscripts[axis : axis + 2])
        return bool(this & changing) and not following & changing

    def _untested(self, routine: Routine, swept: list[_Sweep]) -> list[Symbol]:
        """Note the tests that can stand before their loops. The other arrays are returned."""
        excesses: Excesses = {}
        for statement, array, excess in swept:
            what = f"a subscript of {array.name} runs into another column: declare it as a vector"
            excesses.setdefault(statement, {})[excess] = what
        guards = Guards(self.effects, excesses)
        guards.place(routine.body if excesses else (), [])
        written = self.effects.of_routine(routine).writes if swept else frozenset()
        untested = [
            array
            for statement, array, excess in swept
            if (statement, excess) not in guards.hoisted
            or written & self.effects.locations(array.shape)
        ]
        for statement, array, excess in swept:
            if array not in untested:
                self.excesses.setdefault(statement, {})[excess] = excesses[statement][excess]
        return untested


def _as_written(ref: Ref, excess: Excess) -> Expr:
    subscript, bounds = ref.subscripts[excess.axis], ref.symbol.shape[excess.axis]
    assert bounds.upper
    return sub(subscript, bounds.upper) if excess.sign > 0 else sub(bounds.lower, subscript)
