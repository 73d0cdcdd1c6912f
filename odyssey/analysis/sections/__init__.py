"""Which elements of an array are touched. "Unknown" is always a legal answer."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto

from odyssey.analysis.effects import Effects
from odyssey.ir import Body, Call, Do, Expr, Range, Ref, Routine, Statement, Symbol

Access = tuple[Statement, Ref]  # an element that a statement mentions, or an argument of a call


class Overlap(Enum):
    NEVER = auto()
    MAY = auto()
    DOES = auto()


@dataclass(frozen=True)
class Hull:
    """A box, in terms of variables as they are just before the statements that it is about."""

    bounds: tuple[Range, ...] | None  # None if no access is understood
    is_whole: bool  # every access is understood, and so lies inside


@dataclass(frozen=True)
class Overrun:
    """Whether a callee touches storage past the end of the variable that it is given."""

    verdict: Overlap
    # The last element touched, counting the variable's first as 1, in terms of variables as they
    # are just before the call (a `Const` where it can be). None if it is not known.
    last: Expr | None


class Sections:
    """Answers for any routine that calls into the program, a rewritten one too.

    `Linear` statements and the `derivatives` of calls are not accesses.
    """

    def __init__(self, effects: Effects) -> None:
        self.effects = effects

    def may_overlap(self, routine: Routine, call: Call, first: int, second: int) -> Overlap:
        """Whether what the callee touches through two of its actual arguments can meet."""
        return Overlap.MAY

    def may_overlap_common(
        self, routine: Routine, call: Call, index: int, variable: Symbol
    ) -> Overlap:
        """The same for an actual argument, and what the callee touches of a variable in COMMON.

        The variable may be any routine's symbol for that storage.
        """
        return Overlap.MAY

    def overrun(self, routine: Routine, call: Call, index: int) -> Overrun:
        """How far the callee goes through an actual argument. Indices are into `call.actuals`."""
        return Overrun(Overlap.MAY, None)

    def hull(
        self, routine: Routine, run: Body, array: Symbol, only: Collection[Access] | None = None
    ) -> Hull:
        """What consecutive statements of one body touch of an array, in callees too.

        The box is safe to copy or zero: it is empty, or it lies in storage that exists.
        """
        return Hull(None, False)

    def must_cover(self, routine: Routine, statement: Statement, array: Symbol) -> bool:
        """Whether the statement assigns every element, and reads none before assigning it."""
        return False

    def reads_entry_value(self, routine: Routine, array: Symbol) -> bool:
        """Whether some element may be read before the routine has assigned it."""
        return True

    def survives(self, routine: Routine, access: Access, within: Body) -> bool:
        """Whether what a statement reads stays as it is, from then to the end of `within`.

        `within` is the routine's body, or the body of a loop around the statement.
        """
        return False

    def is_private(self, routine: Routine, loop: Do, array: Symbol) -> bool:
        """Whether each iteration reads only elements that it has assigned itself."""
        return False
