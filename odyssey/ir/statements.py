"""Statements and routines. Statements are equal by identity, so they can key side tables."""

from __future__ import annotations

from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from odyssey.diagnostics import Position
from odyssey.immutable import immutable
from odyssey.ir.expressions import Expr, Range, Ref, Symbol
from odyssey.ir.names import GlobalName, root_of
from odyssey.ir.types import Type

if TYPE_CHECKING:
    from odyssey.ir.boundary import Boundary


@immutable(eq=False, slots=True)
class Assign:
    """Converts as Fortran does. Only generated code assigns to sections and whole arrays."""

    target: Ref
    value: Expr
    position: Position


@immutable(eq=False, slots=True)
class Call:
    """A call of a subroutine, or of a function whose value goes to the scalar `result`.

    With alternate returns, `alternates` holds the places of the labels in the argument list as
    written, `args` leaves them out, and `result` is set to the number of the one taken, or 0.

    In a linearized routine, an active call also names the linearized `variant` of its callee and
    passes it `derivatives`.
    """

    callee: Symbol
    args: tuple[Expr, ...]
    position: Position
    result: Ref | None = None
    alternates: tuple[int, ...] = ()
    variant: GlobalName = ""
    derivatives: tuple[Ref, ...] = ()
    is_passive: bool = False  # all that the callee assigns has the derivative zero
    keywords: tuple[str, ...] = ()  # for each argument, where the compiler knows the callee

    @property
    def callee_name(self) -> GlobalName:
        return self.callee.global_name

    @property
    def actuals(self) -> tuple[Expr, ...]:
        """What matches `Routine.formals`."""
        return (*self.args, self.result) if self.result else self.args


@immutable(eq=False, slots=True)
class Io:
    """An I/O statement in its long form: `PRINT` is a `WRITE`, and all specifiers have names.

    `branches` names the specifiers that took a label (`ERR`, `END`, `EOR`); `result` is then set
    to the number of the one taken, or 0. `PAUSE` is an `Io` with its code as the only item.
    """

    keyword: str
    specifiers: tuple[tuple[str, Expr], ...]
    items: tuple[Expr, ...]
    position: Position
    result: Ref | None = None
    branches: tuple[str, ...] = ()


@immutable(eq=False, slots=True)
class Stop:
    code: Expr | None
    position: Position


@immutable(eq=False, slots=True)
class If:
    condition: Expr
    then: Body
    otherwise: Body
    position: Position


@immutable(slots=True)
class Simd:
    """A promise that a loop's iterations are independent but for these scalars."""

    sums: tuple[Symbol, ...] = ()
    private: tuple[Symbol, ...] = ()


@immutable(slots=True)
class Dealt:
    """No two threads of the team run a loop for the same value of its counter."""

    reach: int = 0  # iterations so many trips apart may add to the same derivative, when reversed


@immutable(eq=False, slots=True)
class Do:
    """A counted loop over an integer. `label` is the user's, by which options name the loop."""

    counter: Ref
    start: Expr
    stop: Expr
    step: Expr
    body: Body
    position: Position
    label: int | None = None
    simd: Simd | None = None
    dealt: Dealt | None = None
    is_scalar: bool = False  # the compiler must not vectorise it


@immutable(eq=False, slots=True)
class Loop:
    """Repeats its body until an `Exit` leaves it."""

    body: Body
    position: Position
    label: int | None = None


def loop_name(loop: Do | Loop) -> str:
    """As options give it."""
    return str(loop.label or f"line{loop.position.line}")


class Tag:
    """The identity of a block, which outlasts rewrites of its body."""

    __slots__ = ()


class Underived(Tag):
    """Marks a block that changes values and leaves every derivative as it is.

    The statements after it put the derivatives right, as for a solver that has just been run.
    """

    __slots__ = ()


@immutable(eq=False, slots=True)
class Block:
    """What an `Exit` jumps to the end of.

    Around a loop it gives EXIT, around a loop's body CYCLE, around a routine's body RETURN.
    """

    tag: Tag
    body: Body
    position: Position


@immutable(eq=False, slots=True)
class Exit:
    tag: Tag
    position: Position


@immutable(slots=True)
class Term:
    """Residuals times a derivative, or times the derivative's complex conjugate."""

    factors: tuple[Expr, ...]  # the last meets the operand first
    operand: Ref
    conjugate: bool = False
    is_guarded: bool = False  # a zero among them outweighs an infinity or a NaN
    is_contended: bool = False  # other threads may read the operand at the same time


@immutable(eq=False, slots=True)
class Linear:
    """Assigns a sum of terms to a derivative. A real target takes the real part."""

    target: Ref
    terms: tuple[Term, ...]
    position: Position


@immutable(eq=False, slots=True)
class Push:
    """Puts scalars on the tape."""

    values: tuple[Expr, ...]
    position: Position


@immutable(eq=False, slots=True)
class Pop:
    """Undoes a `Push`, giving its values to `targets` in the same order."""

    targets: tuple[Ref, ...]
    position: Position


@immutable(eq=False, slots=True)
class Reserve:
    """Puts an unfilled array with these bounds on the tape, and points `view` at it."""

    view: Symbol
    bounds: tuple[Range, ...]
    position: Position


@immutable(eq=False, slots=True)
class Retrieve:
    """Undoes a `Reserve`, and points `view` at the array. It lasts until the tape next grows."""

    view: Symbol
    bounds: tuple[Range, ...]
    position: Position


@immutable(eq=False, slots=True)
class Point:
    """Points `view` at an array with these bounds that starts at an address."""

    view: Symbol
    bounds: tuple[Range, ...]
    address: Expr
    position: Position


Compound = If | Do | Loop | Block
Simple = Assign | Call | Io | Stop | Linear | Push | Pop | Reserve | Retrieve | Point
Statement = Simple | Compound | Exit
Body = tuple[Statement, ...]


@immutable(slots=True)
class Common:
    """A COMMON block as one routine declares it. Blank COMMON has the empty name."""

    name: GlobalName
    members: tuple[Symbol, ...]
    alignment: int | None = None  # the most bytes to which a member is aligned, if a flag says
    is_threadprivate: bool = False


@immutable(slots=True)
class Data:
    """One list of a DATA statement, with its values as (repeat count, constant)."""

    targets: tuple[Expr, ...]
    values: tuple[tuple[int, Expr], ...]


class Kinds(NamedTuple):
    """The types of the BLAS and LAPACK, as the sources' flags would spell them."""

    single: Type
    double: Type
    integer: Type


class Case(NamedTuple):
    """A routine of the BLAS or LAPACK, with the letters of its options and a few constants."""

    name: str
    fixed: tuple[tuple[str, str | int], ...]
    kinds: Kinds
    by_matrix: bool = False  # the shadow of its factors holds the derivative of their product


@immutable(slots=True)
class Message:
    """What the stub of an MPI call stands for. Arguments are given by their places."""

    call: str  # the name of its signature
    untouched: tuple[int, ...] = ()  # given MPI_IN_PLACE, MPI_STATUS_IGNORE or the like
    is_in_place: bool = False  # it reads its buffers, whatever the signature says
    only_reads: bool = False  # it writes none of them
    is_exact: bool = False  # a count is of the buffer's own elements
    is_aligned: bool = True  # it meets only itself on other ranks, so it needs no wire
    sends_on: tuple[int, ...] = ()  # wires
    receives_on: tuple[int, ...] = ()
    is_scattered: bool = False  # its datatype may reach into other variables, which are lent
    is_common: bool = False  # what is lent is named as COMMON
    # For the stub of a tangent: in each lane, the buffers that have one, with that; and whether it
    # sends them. The tangent of a tangent has three lanes.
    tangents: tuple[tuple[tuple[int, int], ...], ...] = ()
    carries: bool = False


@immutable(eq=False, slots=True)
class Rule:
    """What a description file says of a routine. The three names are empty where it gives none.

    A linear solver gets a rule too, whose routines are ours.
    """

    reads: tuple[Symbol, ...]
    writes: tuple[Symbol, ...]
    sections: dict[Symbol, Ref]  # the part of each variable that is used, where it is known
    depends: dict[Symbol, tuple[Symbol, ...]]  # for each real or complex variable that is written
    has_io: bool
    wrt: tuple[Symbol, ...]
    of: tuple[Symbol, ...]
    tangent: GlobalName = ""
    cotangent: GlobalName = ""
    backward: GlobalName = ""
    case: Case | None = None  # if the rule is built in; then it names no routines
    message: Message | None = None  # of an MPI call, whose derivatives `derive/mpi` writes


class Team(IntEnum):
    """What the threads of a parallel region do with their tapes. The run-time module's numbers."""

    PLAIN = 1
    RECORD = 2
    REVERSE = 3
    REREAD = 4  # in the order of the recording


@immutable(slots=True)
class Threads:
    """What a routine has to do with OpenMP."""

    team: Team | None = None  # it is a parallel region; its first dummy is the size that it wants
    is_nested: bool = False  # the region may be inside another, and then has one thread
    hands_over: bool = False  # its threads' tapes move to the caller's, which may be read again
    synchronises: bool = False  # other threads may change its dummies while it calls
    private: tuple[Symbol, ...] = ()  # its THREADPRIVATE saved variables
    is_exclusive: bool = False  # of the head: the user's threads must call it one at a time


@immutable(eq=False, slots=True)
class Routine:
    """A subroutine, function or main program. Each ENTRY is a routine, sharing its host's symbols.

    Declarations are implied: the emitter declares the symbols that are used. With alternate
    returns, `alternates` is as in `Call`, and `result` is set to the number of the one to take.
    """

    name: GlobalName
    dummies: tuple[Symbol, ...]
    body: Body
    position: Position
    result: Symbol | None = None
    alternates: tuple[int, ...] = ()
    commons: tuple[Common, ...] = ()
    equivalences: tuple[tuple[Ref, ...], ...] = ()
    data: tuple[Data, ...] = ()
    saved: tuple[Symbol, ...] = ()  # the locals that SAVE or DATA makes static
    recursive: bool = False
    is_main: bool = False
    copy_of: str = ""  # for a routine of ours, the user's routine that it was made from
    rule: Rule | None = None  # of a stub, whose body only mimics the routine's effects
    collapsed: tuple[Symbol, ...] = ()  # arrays whose subscripts may run into other columns
    threads: Threads = Threads()
    lent: tuple[Symbol, ...] = ()  # its variables that its internal procedures mention
    boundary: Boundary | None = None  # of a head that reaches modern Fortran

    @property
    def formals(self) -> tuple[Symbol, ...]:
        """The dummies and the result: what a call binds."""
        return (*self.dummies, self.result) if self.result else self.dummies

    @property
    def source_name(self) -> str:
        return self.copy_of or root_of(self.name)


@immutable(slots=True)
class BlockData:
    name: GlobalName
    commons: tuple[Common, ...]
    equivalences: tuple[tuple[Ref, ...], ...]
    data: tuple[Data, ...]


Program = dict[GlobalName, Routine]  # a callee that is absent has no source
