"""How a head's arguments and module variables get into the form in which they are derived.

The *outer routine* is what the user calls. It copies in, calls the derived *core*, and copies out.
Its statements are only printed, so they may use what the rest of the IR lacks: components, the
operations ALLOCATED, ASSOCIATED, PRESENT, LOC and TYPE IS, and calls that stand for STATEMENTS.
"""

from collections.abc import Iterable, Mapping
from dataclasses import field
from pathlib import Path

from odyssey.immutable import immutable
from odyssey.ir.expressions import Component, Expr, Outer, Ref, Role, Symbol, Used
from odyssey.ir.statements import Body, Common, Statement
from odyssey.ir.traverse import references
from odyssey.ir.types import TYPELESS, Type

TAKE, GIVE = "ODYSSEY_TAKE", "ODYSSEY_GIVE"
ALLOCATOR = {TAKE, GIVE}  # the routines behind ALLOCATE and DEALLOCATE
HEAP_MODULE = "ODYSSEY_HEAP"
STATEMENTS = frozenset({"ALLOCATE", "DEALLOCATE", "NULLIFY", "=>"})
VISIT = "VISIT"  # a call that stands for whatever is to be done with its argument


def opened_name(module: str) -> str:
    """Of the module that holds everything of this one, in the replacement for its file."""
    return f"{module[:55]}_ODYSSEY"


def of_heap(name: str, type: Type = TYPELESS) -> Symbol:
    """A procedure of the run-time module for planes."""
    return Symbol(name, type, role=Role.PROCEDURE, origin=Used(HEAP_MODULE, name))


def hidden_modules(statements: Iterable[Statement], dummies: Iterable[Symbol]) -> list[str]:
    """Those that hide a name or a component that these need."""
    refs = [ref for statement in statements for ref in references(statement)]
    found = [ref.symbol for ref in refs]
    found += (step.field for ref in refs for step in ref.path if type(step) is Component)
    found += (d.origin.record for d in dummies if type(d.origin) is Outer and d.origin.record)
    origins = (symbol.origin for symbol in found)
    return sorted({each.module for each in origins if type(each) is Used and each.is_hidden})


@immutable(eq=False, slots=True)
class Transfer:
    """Of one variable. `after` is needed only if the core writes what `before` does."""

    before: Body
    after: Body
    is_argument: bool = False


@immutable(eq=False, slots=True)
class Part:
    """Reals that --wrt and --of can name. Both bodies VISIT each of them, in the same order."""

    name: str  # as F%H
    module: str  # empty for an argument
    variable: Symbol  # the outer routine's, of which it is a part
    record: Symbol | None  # the name of that one's type
    type: Type
    rank: int | None  # None where Fortran has no designator for it
    is_dynamic: bool
    outer: Body
    inner: Body  # in the core; empty if that never touches them


@immutable(eq=False, slots=True)
class Leaf:
    """A scalar or an array of intrinsic type, which is a variable or a component of a scalar."""

    name: str
    module: str  # empty for an argument
    designator: Ref
    type: Type | None  # None for a part that is no such thing, or is out of reach
    rank: int
    symbol: Symbol | None  # the core's for it, unless it is allocatable


@immutable(eq=False, slots=True)
class Replacement:
    """A user's file, with nothing PRIVATE out of reach."""

    path: Path
    text: str


@immutable(eq=False, slots=True)
class Boundary:
    names: tuple[str, ...]  # by which --head knows it
    module: str  # that holds the head
    needs_interface: bool
    is_function: bool
    dummies: tuple[Symbol, ...]  # of the outer routine; a function's result is the last
    actuals: tuple[Expr, ...]  # for the formals of the core
    transfers: tuple[Transfer, ...]
    parts: tuple[Part, ...]
    leaves: tuple[Leaf, ...]
    commons: tuple[Common, ...]  # for all that these mention
    replacements: dict[str, Replacement]  # by module; these need some, and other heads the rest
    aliases: Mapping[str, Symbol] = field(default_factory=dict)  # other names for plain dummies
