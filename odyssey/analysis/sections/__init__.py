"""Which elements of an array are touched. "Unknown" is always a legal answer."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import takewhile

from odyssey.analysis.effects import Effects
from odyssey.analysis.sections import answers
from odyssey.analysis.sections.answers import Access, Overlap, Overrun
from odyssey.analysis.sections.boxes import Hull
from odyssey.analysis.sections.columns import Columns
from odyssey.analysis.sections.first_use import First
from odyssey.analysis.sections.known_values import Constants, Positive
from odyssey.analysis.sections.references import Use
from odyssey.analysis.sections.starts import Starts, compare_starts
from odyssey.analysis.sections.summaries import Answer, Recall, Session, Summaries
from odyssey.analysis.sections.workspace import GiveUpError
from odyssey.analysis.storage import Location
from odyssey.ir import Body, Call, Do, Expr, Ref, Routine, Statement, Symbol
from odyssey.ir.storage_layout import byte_offset
from odyssey.ir.threads import MIRRORED
from odyssey.ir.traverse import bodies, symbols, walk

__all__ = ["Access", "Hull", "Overlap", "Overrun", "Positive", "Sections", "Starts"]

_UNKNOWN = Hull(None, False)
_FEW_TILES = 16  # a dimension so short is taken to be read whole if its subscript is not understood


class Sections:
    """Answers for any routine that calls into the program, a rewritten one too.

    `Linear` statements and the `derivatives` of calls are not accesses.
    """

    def __init__(self, effects: Effects, summaries: Summaries) -> None:
        self._effects = effects
        self._summaries, self._walks = summaries, summaries.walks_for(effects)
        self._ask = Session(self._walks, partial(summaries.of, None)).ask
        self._hulls: dict[object, Hull] = {}
        self.constants = Constants(effects, self._walks.of)

    def recall_summaries_by(self, recall: Recall) -> None:
        self._summaries.recall = recall

    def apart(self, effects: Effects) -> "Sections":
        """With a session of its own."""
        return Sections(effects, self._summaries)

    def _cheaply(
        self, test: Callable[..., Answer], routine: Routine, *args: object
    ) -> Answer | None:
        """For a question that needs no isl. None for "unknown"."""
        try:
            return test(self._walks.of(routine), *args)
        except GiveUpError:
            return None

    def _first_use(self, run: Body, array: Symbol) -> First:
        return self._summaries.first_uses.of(
            self._effects, run, self._effects.storage.location(array)
        )

    def is_read_first(self, run: Body, array: Symbol) -> bool:
        """A quick guess that some of it is read before any is assigned."""
        return self._first_use(run, array) is First.READ

    def columns(self, routine: Routine) -> Columns | None:
        try:
            return self._walks.columns(routine)
        except GiveUpError:
            return None

    def collapsed(self, routine: Routine) -> tuple[Symbol, ...]:
        """The arrays whose first subscript may be meant to run on into the next columns."""
        used = (symbol for s in walk(routine.body) for symbol in symbols(s))
        matrices = tuple(dict.fromkeys(symbol for symbol in used if len(symbol.shape) > 1))
        columns = self.columns(routine) if matrices else None
        return columns.collapsed() if columns else matrices

    def last_touched(self, routine: Routine, array: Symbol, at_most: int) -> int | None:
        """The number of the last element that it may touch, if that is a constant and small."""
        if self._cheaply(self._summaries.spans.may_be_within, routine, array, at_most) is False:
            return None
        hull = self.hull(routine, routine.body, array)
        corner = tuple(bounds.upper for bounds in hull.bounds or () if bounds.upper)
        is_inside = hull.is_proved and not hull.is_below
        last = byte_offset(Ref(array, corner)) if is_inside and corner else None
        count = None if last is None else last // array.type.size + 1
        return count if count is None or count <= at_most else None

    def is_mostly_used(
        self, routine: Routine, run: Body, array: Symbol, unknown: float = math.inf
    ) -> bool:
        """A quick guess that the `hull` would not be much smaller than the array."""
        test = self._summaries.spans.is_mostly_used
        return bool(run) and bool(self._cheaply(test, routine, run, array, unknown))

    def is_mostly_read_first(self, routine: Routine, array: Symbol) -> bool:
        """A quick guess that most of an array in COMMON is read before any of it is assigned."""
        effects, body = self._effects, routine.body
        place, seen = effects.storage.location(array), {routine}
        while True:
            before = tuple(takewhile(lambda s: place not in effects.of(s).writes, body))
            if self.is_mostly_used(routine, before, array, _FEW_TILES):
                return True
            writer = body[len(before)] if body[len(before) :] else None
            if type(writer) is Call and (callee := effects.callee(writer)) and callee not in seen:
                routine, body = callee, callee.body
                seen.add(callee)
            elif writer and bodies(writer):
                body = bodies(writer)[0]
            else:
                return False

    def may_overlap(self, routine: Routine, call: Call, first: int, second: int) -> Overlap:
        """Whether what the callee touches through two of its actual arguments can meet.

        `DOES` means whenever both are touched at all. Variables that share no storage never meet:
        running from one into the other is an `overrun`.
        """
        one, other = call.actuals[first], call.actuals[second]
        if type(one) is not Ref or type(other) is not Ref:
            return Overlap.MAY
        return self._ask(answers.overlap, routine, one.symbol, call, first, second) or Overlap.MAY

    def may_overlap_common(
        self, routine: Routine, call: Call, index: int, variable: Symbol
    ) -> Overlap:
        """The same for an actual argument, and what the callee touches of a variable in COMMON.

        The variable may be any routine's symbol for that storage.
        """
        return self._ask(answers.overlap, routine, variable, call, index, None) or Overlap.MAY

    def meeting(
        self, routine: Routine, call: Call, pairs: Sequence[tuple[int, int]]
    ) -> Expr | None:
        """A test that holds whenever what is touched through a pair of arguments can meet.

        They are all pieces of one array. None if it would always hold.
        """
        piece = call.args[pairs[0][0]]
        assert type(piece) is Ref
        return self._ask(answers.meeting, routine, piece.symbol, call, pairs)

    def below_start(self, routine: Routine, call: Call, array: Symbol) -> Expr | None:
        """The condition that `Overlap.IF_BELOW` stands for, if it can be spelt at the call."""
        return self._ask(answers.below_start, routine, array, call)

    def starts(self, routine: Routine, call: Call, first: int, second: int) -> Starts:
        """A quick guess about two actual arguments that are in one variable."""
        one, other = call.actuals[first], call.actuals[second]
        assert type(one) is Ref and type(other) is Ref
        return self._cheaply(compare_starts, routine, call, one, other) or Starts.UNRELATED

    def overrun(self, routine: Routine, call: Call, index: int) -> Overrun:
        """How far the callee goes through an actual argument. Indices are into `call.actuals`.

        An array of assumed size has no end of its own to run past.
        """
        if type(actual := call.actuals[index]) is not Ref:
            return Overrun(Overlap.NEVER, None)
        found = self._ask(answers.overrun, routine, actual.symbol, call, index)
        return found or Overrun(Overlap.MAY, None)

    def hull(
        self, routine: Routine, run: Body, array: Symbol, only: Collection[Access] | None = None
    ) -> Hull:
        """What consecutive statements of one body touch of an array, in callees too.

        The box is safe to copy or zero: it is empty, or it lies in storage that exists.
        """
        if not run or not array.shape:
            return Hull(answers.empty_box(len(array.shape)), True)
        if (touched := self._ask(answers.possibly_touched, routine, array, run, only)) is None:
            return _UNKNOWN
        certain = self._ask(answers.certainly_touched, routine, array, run, touched)
        # Arrays that are declared alike are often used alike.
        layout = self._walks.of(routine).layout(array)
        key = routine, run, layout, array in routine.dummies, str(touched), str(certain)
        if key not in self._hulls:
            found = self._ask(answers.hull, routine, array, run, touched, certain)
            self._hulls[key] = found or _UNKNOWN
        return self._hulls[key]

    def entry_hull(self, routine: Routine, array: Symbol) -> Hull:
        """A box around what may be read before it is assigned. It may pass the array's end."""
        body = routine.body
        read = self._ask(answers.possibly_touched, routine, array, body, None, Use.EXPOSED)
        if read is None:
            return _UNKNOWN
        return self._ask(answers.hull, routine, array, body, read, None) or _UNKNOWN

    def corners(self, routine: Routine, array: Symbol) -> tuple[Ref, Ref] | None:
        """Two elements between which lies all that the routine touches. They may not exist."""
        return self._ask(answers.corners, routine, array) if routine.body else None

    def reach(self, routine: Routine, array: Symbol) -> Expr | None:
        """A last subscript that the routine never passes. The array may end before it."""
        return self._ask(answers.reach, routine, array)

    def _may_fill(self, routine: Routine, run: Body, array: Symbol) -> bool:
        return self._cheaply(self._summaries.spans.may_fill, routine, run, array) is not False

    def must_cover(self, routine: Routine, statement: Statement, array: Symbol) -> bool:
        """Whether the statement assigns every element, and reads none before assigning it."""
        run = (statement,)
        is_possible = self._first_use(run, array) is First.WRITE and self._may_fill(
            routine, run, array
        )
        return is_possible and bool(self._ask(answers.must_cover, routine, array, run))

    def is_overwritten(self, routine: Routine, array: Symbol) -> bool:
        """The same for the routine's statements together. Reads past the end do not count."""
        body = routine.body
        return bool(body and self._ask(answers.must_cover, routine, array, body, True))

    def assigns_all_touched(self, routine: Routine, statement: Statement, array: Symbol) -> bool:
        """Whether the statement, if it is reached, assigns all that its routine touches."""
        return bool(self._ask(answers.assigns_all_touched, routine, array, statement))

    def reads_entry_value(self, routine: Routine, array: Symbol) -> bool:
        """Whether some element may be read before the routine has assigned it."""
        if self.is_read_first(routine.body, array):
            return True
        return self._ask(answers.reads_entry_value, routine, array) is not False

    def survives(self, routine: Routine, access: Access, within: Body) -> bool:
        """Whether what a statement reads stays as it is, from then to the end of `within`.

        `within` is a whole body around the statement, or one statement of such a body.
        """
        if routine.threads.synchronises and self._effects.of_body(within).syncs & MIRRORED:
            return False  # the same statements touch other elements in other threads
        return bool(self._ask(answers.survives, routine, access[1].symbol, access, within))

    def read_distance(
        self, routine: Routine, loop: Do, array: Symbol, is_fixed: Callable[[Location], bool]
    ) -> int | None:
        """How far apart the counters of two iterations that read one element can be, if not far.

        Only the variables that are fixed are taken to be the same in both.
        """
        return self._ask(answers.read_distance, routine, array, loop, is_fixed)

    def is_private(self, routine: Routine, loop: Do, array: Symbol) -> bool:
        """Whether each iteration reads only elements that it has assigned itself."""
        return bool(self._ask(answers.is_private, routine, array, loop))
