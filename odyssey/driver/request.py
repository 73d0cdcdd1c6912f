"""What is asked for."""

from __future__ import annotations

from typing import Literal

from odyssey.diagnostics import UsageError
from odyssey.immutable import immutable
from odyssey.sizes import byte_count

OPTIMISATIONS = {
    "cases": "derive a routine for the options and small sizes that a call passes as constants",
    "apart": "test at run time whether pieces of one array are apart, and then derive them so",
    "count": "make a DO of a GO TO or DO WHILE loop that only counts",
    "inline": "put small routines into the loops that call them",
    "unroll": "write out tiny loops, so that their operands are taped once",
    "indices": "compute a running index from the counter of its loop",
    "factors": "give no derivative to LAPACK's factors where only solves read them",
    "intact": "read a value where it still stands, and do not push it",
    "recompute": "compute a value again where that is cheaper than pushing it",
    "elements": "keep an element once, however many statements read it or what it was assigned",
    "blocks": "copy the section that a loop nest reads, in place of each element",
    "gathers": "copy the span of a vector that a loop gathers from, in place of each entry",
    "versions": "copy an array once for all the calls in a loop that read it",
    "slots": "reserve tape once for a counted loop",
    "fuse": "reverse independent iterations as they run",
    "rerun": "run an iteration again just before reversing it, where it cannot be fused",
    "replay": "run groups of steps again, where a loop's tape would leave the cache",
    "reciprocals": "multiply derivatives by a reciprocal where that saves divisions",
    "simplify": "drop zeros and dead statements, and name shared subexpressions",
    "masks": "clear the bits of what a branch on reals does not choose, in place of the branch",
    "jam": "let four trips of an outer loop share each pass of the inner one",
    "accumulate": "join the additions to one element of a derivative",
    "vectorise": "shape inner loops for the compiler's vectoriser",
}


@immutable()
class Request:
    head: str
    wrt: tuple[str, ...] = ()
    of: tuple[str, ...] = ()
    mode: Literal["tangent", "cotangent"] = "tangent"
    name: str = ""
    sizes: tuple[str, ...] = ()  # each NAME=EXPR
    values: bool = True
    without: frozenset[str] = frozenset()  # names from OPTIMISATIONS
    vector: bool = False
    order: int = 1
    split: bool = False
    reuse: bool = False
    owns_tape: bool = False  # of those two: other calls may come between the sweeps
    checkpoints: tuple[str, ...] = ()  # each ROUTINE:LOOP=SNAPSHOTS
    memory: int = 0  # the most bytes for a cotangent's tape; 0 for no limit
    file_per_routine: bool = False
    replaces_all: bool = False  # each file that some head could need replaced, if not this one
    fixed_point: tuple[str, ...] = ()  # each ROUTINE:LOOP
    linear_solve: tuple[str, ...] = ()  # each ROUTINE:RHS:SOLUTION
    passive: tuple[str, ...] = ()  # each ROUTINE or ROUTINE:VARIABLE
    fresh: bool = False
    strong_zeros: bool = False
    spreads_nans: bool = False  # no zero stops one, so that they show what depends on what
    guards_kinds: bool = True  # whether the output refuses flags that give types other kinds

    @property
    def tapes(self) -> bool:
        return self.mode == "cotangent" or self.reuse


def memory_limit(size: str | int | None) -> int:
    """For `Request.memory`, from a size such as 32M."""
    if size is None:
        return 0
    count = byte_count(size) or 0
    if not 0 < count < 2**60:
        raise UsageError(f"The memory, {size}, is not a size such as 32M or 1.5G.")
    return count
