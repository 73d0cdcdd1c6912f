"""The routines for what a program reaches of modern Fortran, and the boundaries of its heads."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from odyssey.diagnostics import Diagnostic, SourceError, UsageError
from odyssey.frontend.modern import built_in
from odyssey.frontend.modern.boundary import Crossing
from odyssey.frontend.modern.dispatch import is_plain
from odyssey.frontend.modern.first_values import first_values
from odyssey.frontend.modern.frames import Frame, Passing
from odyssey.frontend.modern.linking import Linker, with_bounds
from odyssey.frontend.modern.replacement import replacements
from odyssey.frontend.modern.values import Procedure
from odyssey.frontend.modern.world import World
from odyssey.frontend.source.program_units import ProgramUnit, UnitKind
from odyssey.frontend.source.tree import SourceTree
from odyssey.frontend.syntax.nodes import located
from odyssey.immutable import immutable
from odyssey.ir import BlockData, Program, Ref, Routine, Symbol
from odyssey.ir.boundary import ALLOCATOR, Boundary, hidden_modules
from odyssey.ir.expressions import Outer
from odyssey.ir.traverse import symbols, walk

_MOST_ROUNDS = 50


@immutable()
class _Root:
    """A procedure that is called from outside."""

    path: Path
    unit: ProgramUnit
    name: str
    spelling: str = ""  # as a head


class ModernProgram:
    def __init__(self, tree: SourceTree) -> None:
        self.world = World(tree)
        self.errors: list[Diagnostic] = []
        self._unread: list[Diagnostic] = []
        self._roots: list[_Root] = []
        self._frames: dict[_Root, Frame] = {}
        self._linker = Linker(self.world)

    def add(self, path: Path, unit: ProgramUnit, name: str, spelling: str = "") -> None:
        """An external procedure, or one in a module; with no name, all of the module's."""
        try:
            names = [name] if name else [*self.world.parsed(path, unit).contained]
        except SourceError as error:
            self._unread += error.diagnostics
            return
        self._roots += (_Root(path, unit, each, spelling) for each in names)

    def defines(self, name: str) -> bool:
        """Whether it is the name of a routine that only the lowering knows."""
        frame = self.world.named_frames.get(name)
        return name in ALLOCATOR or bool(frame and not frame.is_external)

    def routines(self) -> Program:
        """All that is reached so far."""
        for _ in range(_MOST_ROUNDS):
            self._lower()
            if not self.world.has_learnt:
                break
            self.world.start_round()
            self._linker = Linker(self.world)
        self._linker.settle_arguments()
        program = self._linker.program()
        self.errors = list(dict.fromkeys(self._unread + self._linker.errors))
        return program

    def _lower(self) -> None:
        self._frames = {}
        for root in self._roots:
            try:
                self._frames[root] = self._frame(root)
            except SourceError as error:
                self._linker.errors += located(error, root.unit.position).diagnostics
        self._linker.lower(self._frames.values())

    def _frame(self, root: _Root) -> Frame:
        world = self.world
        if root.unit.kind is UnitKind.MODULE:
            scope = world.module(root.unit.names[0])
            if not scope or root.name not in scope.unit.contained:
                raise UsageError(
                    f"{root.name} is not a procedure of a module, so cannot be the head."
                )
            callee = Procedure(root.name, scope.unit.contained[root.name], scope)
        else:
            callee = Procedure(root.name, world.parsed(root.path, root.unit).entry(root.name))
        interface = world.interface_of(callee)
        assert interface
        is_free = not callee.host or not world.is_defined(root.name)
        name = root.name if is_free and root.name not in self._other_heads(root) else ""
        dummies = [each for each in interface.unit.header.dummies if each != "*"]
        optional = (each for each in dummies if "OPTIONAL" in interface.entity(each).attributes)
        passings = dict.fromkeys(optional, Passing(is_present=None))
        role = "plain" if is_plain(interface) and not callee.host else "head"
        frame = world.frame_for(callee, passings, role, name)
        frame.is_external = not callee.host
        return frame

    def _other_heads(self, root: _Root) -> set[str]:
        return {each.name for each in self._roots[: self._roots.index(root)]}

    def finished(self, others: Program, heads: Sequence[str]) -> Program:
        """With a boundary for each head, whichever Fortran that is in."""
        for _ in range(_MOST_ROUNDS):
            program = self.routines()
            if self.errors:
                return program | built_in.allocator(self.world.dialect)
            crossings = {head: self._crossing(others | program, head) for head in heads}
            if not self.world.has_learnt:
                break
        program = self.routines()  # a head may have gained dummies
        for spelling, crossing in crossings.items():
            head = (others | program)[crossing.head.name]
            program[head.name] = replace(head, boundary=self._boundary(spelling, crossing, head))
        return program | built_in.allocator(self.world.dialect)

    def first_values(self) -> tuple[BlockData, frozenset[Symbol]]:
        return first_values(self.world, self._linker.used)

    def _crossing(self, program: Program, spelling: str) -> Crossing:
        frame = next((f for r, f in self._frames.items() if r.spelling == spelling), None)
        crossing = Crossing(self._linker, program[frame.name if frame else spelling], frame)
        crossing.module_variables(program)
        if frame:
            crossing.arguments()
        crossing.join_regions()
        inner = (s for part in crossing.parts for each in walk(part.inner) for s in symbols(each))
        own = frame.own if frame else set()
        self._linker.use(symbol for symbol in inner if symbol in own)
        return crossing

    def _boundary(self, spelling: str, crossing: Crossing, head: Routine) -> Boundary:
        frame, result = crossing.frame, [head.result] if head.result and not head.alternates else []
        dummies = (*crossing.dummies.values(), *result) if frame else (*head.dummies, *result)
        actuals = self._linker.actuals(frame, crossing.actuals) if frame else map(Ref, head.dummies)
        transfers = [each for _, each in sorted(crossing.transfers, key=lambda pair: pair[0])]
        bodies = [body for each in transfers for body in (each.before, each.after)]
        bodies += (body for part in crossing.parts for body in (part.outer, part.inner))
        statements = [statement for body in bodies for statement in walk(body)]
        mentioned = with_bounds(symbol for each in statements for symbol in symbols(each))
        host = frame.scope.host if frame and frame.scope else None
        module = host.unit.header.name if host else ""
        hidden = hidden_modules(statements, dummies)
        return Boundary(
            (spelling,),
            module,
            bool(module) or any(map(_needs_interface, dummies)) or _is_special(frame),
            bool(
                result or (frame and frame.scope and frame.scope.unit.header.keyword == "FUNCTION")
            ),
            dummies,
            (*actuals, *map(Ref, result)),
            tuple(transfers),
            tuple(crossing.parts),
            tuple(crossing.leaves),
            self._linker.commons(mentioned),
            replacements(self.world, hidden),
        )


def _needs_interface(dummy: Symbol) -> bool:
    origin = dummy.origin
    return isinstance(origin, Outer) and bool(
        origin.attributes or origin.is_class or origin.is_open
    )


def _is_special(frame: Frame | None) -> bool:
    """Whether it is elemental, or a function whose result is an array."""
    header = frame.scope.unit.header if frame and frame.scope else None
    result = frame.formals.get(header.result) if frame and header else None
    return bool(header and "ELEMENTAL" in header.prefixes) or bool(result and result.declared.rank)
