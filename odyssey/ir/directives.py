"""What comments in the source ask of Odyssey. A statement's position holds those above it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """Run the loop or call again in the backward sweep, in place of keeping its whole tape.

    `snapshots` is an integer expression, or empty. It stays text until a cotangent needs it,
    because passes replace the symbols that it names, and a mistake in it must not stop a tangent.
    """

    snapshots: str


@dataclass(frozen=True, slots=True)
class FixedPoint:
    """The loop converges, and the derivative wanted is that of its limit."""


@dataclass(frozen=True, slots=True)
class LinearSolve:
    """The routine solves a linear system. `names` should be its right-hand side and solution."""

    names: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Passive:
    """No derivative leaves these variables of the routine or, with no names, the routine."""

    names: tuple[str, ...]


Directive = Checkpoint | FixedPoint | LinearSolve | Passive
