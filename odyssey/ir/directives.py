"""What comments in the source ask of Odyssey. A statement's position holds those above it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """Run the loop or call again in the backward sweep, in place of keeping its whole tape.

    `snapshots` is an integer expression, or empty. It stays text until a cotangent needs it,
    because passes replace the symbols that it names, and a mistake in it must not stop a tangent.
    """

    snapshots: str


Directive = Checkpoint
