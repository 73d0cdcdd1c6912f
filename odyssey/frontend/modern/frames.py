"""A routine that is being written: a procedure, for one way of passing its arguments."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from odyssey.diagnostics import Position
from odyssey.frontend.modern.records import DataType, Declared, Field
from odyssey.frontend.modern.storage import Cell, Named, Path, Region, Root
from odyssey.frontend.modern.values import Procedure, Table, Variable
from odyssey.ir import Body, Common, Expr, Range, Ref, Role, Statement, Symbol
from odyssey.ir.traverse import references, substitute

if TYPE_CHECKING:
    from odyssey.frontend.modern.code import Code
    from odyssey.frontend.modern.names import Names
    from odyssey.frontend.modern.world import World

PRESENT = Field("PRESENT", 0)
BY_NUMBER = Procedure("")  # stands for a dummy procedure whose actual argument is a pointer


class Passing(NamedTuple):
    """How a dummy is given. By default it is a variable for each component that is used."""

    is_present: bool | None = True  # None where only the run can tell
    procedure: Procedure | None = None
    home: Region | None = None  # where it lies, if it is passed by address
    target: Region | None = None  # where its target lies, if it is allocatable or a pointer
    type: DataType | None = None  # that of the actual argument, if it is CLASS(*)


@dataclass(eq=False)
class Formal:
    """`hidden` are the further dummies that give its address, bounds, type and presence."""

    declared: Declared
    passing: Passing
    root: Root | None = None
    hidden: dict[Field, Symbol] = field(default_factory=dict)
    procedure: Symbol | None = None  # of a dummy procedure that is not bound


@dataclass
class Actual:
    """What a caller has for a `Formal`: an expression, or else the cell where a variable starts."""

    given: Cell | Expr | None = None
    hidden: dict[Field, Expr] = field(default_factory=dict)


@dataclass
class Lifetime:
    """What happens when control enters a scope, and when it leaves."""

    prologue: list[Statement] = field(default_factory=list)
    epilogue: list[Callable[[Code], object]] = field(default_factory=list)


@dataclass(eq=False)
class Frame:
    world: World
    name: str
    source_name: str
    position: Position
    is_recursive: bool = False
    is_plain: bool = False  # called by name, as Fortran 77 would
    is_external: bool = False  # it has the user's global name
    host: Frame | None = None
    scope: Names | None = None
    formals: dict[str, Formal] = field(default_factory=dict)
    addresses: tuple[Symbol, ...] = ()  # the dummies of one that stands for no procedure
    result: Symbol | None = None
    alternates: tuple[int, ...] = ()
    body: Body = ()
    lifetime: Lifetime = field(default_factory=Lifetime)
    own: set[Symbol] = field(default_factory=set)  # which its internal procedures may inherit
    on_entry: dict[Symbol, Expr] = field(default_factory=dict)  # of scalars that never change
    equivalences: list[tuple[Ref, ...]] = field(default_factory=list)
    scratches: int = 0
    roots: list[Root] = field(default_factory=list)
    broadcasts: tuple[Common, ...] = ()  # for COPYPRIVATE
    # For the result of each fork: whether a symbol that only its region mentions is a thread's own.
    regions: dict[Ref | None, Callable[[Symbol], bool]] = field(default_factory=dict)

    def root(self, name: str, shape: tuple[Range, ...] = ()) -> Root:
        def note(symbol: Symbol, path: Path) -> None:
            self.own.add(symbol)
            self.world.note(symbol, path)

        self.roots.append(Root(name, shape, note, lowers=tuple(bounds.lower for bounds in shape)))
        return self.roots[-1]

    def declarable(self, expr: Expr) -> Expr | None:
        """The expression as a declaration can have it, if it has one value throughout."""
        host = self.host.on_entry if self.host else {}
        for ref in references(expr):
            is_known = ref.symbol in self.on_entry or ref.symbol in host
            if not is_known and ref.symbol.role is not Role.CONSTANT:
                return None
        return substitute(expr, self.on_entry)

    def table(self, table: Table) -> Symbol:
        return self.world.table(table)

    def scratch_region(self, name: str) -> Region:
        self.scratches += 1
        key = self.scope.unit if self.scope else self.name, self.scratches
        return self.world.region(key, name)


def named(type: DataType, bounds: tuple[Range, ...], root: Root) -> Variable:
    root.lowers = tuple(each.lower for each in bounds)
    return Variable(type, bounds, lambda subscripts: Named(root, subscripts))
