"""What comments in the source ask of Odyssey. A statement's position holds those above it."""

from enum import Enum, auto

from odyssey.immutable import immutable


@immutable(slots=True)
class Checkpoint:
    """Run the loop or call again in the backward sweep, in place of keeping its whole tape.

    `snapshots` is an integer expression, or empty. It stays text until a cotangent needs it,
    because passes replace the symbols that it names, and a mistake in it must not stop a tangent.
    """

    snapshots: str


@immutable(slots=True)
class FixedPoint:
    """The loop converges, and the derivative wanted is that of its limit."""


@immutable(slots=True)
class LinearSolve:
    """The routine solves a linear system. `names` should be its right-hand side and solution."""

    names: tuple[str, ...]


class Companion(Enum):
    """Marks a call that a description has put into a solver, under an IF that is never true.

    There it goes through the same rewrites as the solver's own statements, until it is taken out.
    """

    TRANSPOSED = auto()  # solves with the transposed matrix
    APPLY = auto()  # sets the right-hand side to the matrix times the solution


@immutable(slots=True)
class Passive:
    """No derivative leaves these variables of the routine or, with no names, the routine."""

    names: tuple[str, ...]


Directive = Checkpoint | FixedPoint | LinearSolve | Companion | Passive
