"""Lowers what is reached, gives each call its arguments, and makes routines of the frames."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from typing import cast

from odyssey.diagnostics import Diagnostic, SourceError
from odyssey.frontend.directives import for_the_routine
from odyssey.frontend.lower.first_values import with_first_values
from odyssey.frontend.lower.statics import initialised_by
from odyssey.frontend.modern.frames import Actual, Formal, Frame
from odyssey.frontend.modern.procedures import lower_body
from odyssey.frontend.modern.storage import Cell, InPlane, Named, Outside
from odyssey.frontend.modern.threads import with_private_lists
from odyssey.frontend.modern.world import World
from odyssey.frontend.syntax.nodes import located, unsupported
from odyssey.graphs import Graph
from odyssey.ir import (
    Body,
    Call,
    Common,
    Expr,
    Program,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
    Threads,
)
from odyssey.ir.arrays import in_declaration
from odyssey.ir.edit import with_symbols
from odyssey.ir.traverse import calls, calls_in, symbols, transform, walk


class Linker:
    """For one round."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.reached: dict[Frame, None] = {}
        self.errors: list[Diagnostic] = []
        self.used: set[Symbol] = set()
        self._endings: dict[Frame, Body] = {}
        self._on_cycles: set[Frame] = set()

    def lower(self, roots: Iterable[Frame]) -> None:
        """An internal procedure may add to its host's prologue and epilogue."""
        self.reached |= dict.fromkeys(roots)
        count = -1
        while count != len(self.reached):
            count = len(self.reached)
            for frame in list(self.reached):
                try:
                    self._lower(frame)
                except SourceError as error:
                    self.errors += located(error, frame.position).diagnostics
                except RecursionError:
                    too_deep = unsupported("a statement this long or this deep")
                    self.errors += located(too_deep, frame.position).diagnostics
            for frame in list(self.reached):
                self._end(frame)
                self.reached |= dict.fromkeys(self.callees(frame))
        self._find_cycles()

    def _find_cycles(self) -> None:
        graph = Graph((frame, callee) for frame in self.reached for callee in self.callees(frame))
        self._on_cycles = graph.on_cycles()
        self.world.note_cycles(self._on_cycles)

    def _lower(self, frame: Frame) -> None:
        if (executable := self.world.unlowered.pop(frame, None)) is not None:
            lower_body(frame, executable, self.errors)

    def _end(self, frame: Frame) -> None:
        while frame.scope and frame.lifetime.epilogue:
            code = self.world.code_in(frame.scope, frame.scope.unit.lines[-1].position)
            pending, frame.lifetime.epilogue = frame.lifetime.epilogue, []
            for action in reversed(pending):
                action(code)
            code.clean_up()
            self._endings[frame] = (*code.hoisted, *self._endings.get(frame, ()))

    def body(self, frame: Frame) -> Body:
        return (*frame.lifetime.prologue, *frame.body, *self._endings.get(frame, ()))

    def callees(self, frame: Frame) -> Iterator[Frame]:
        """And the procedures that it passes."""
        for call in (call for each in walk(self.body(frame)) for call in calls_in(each)):
            passed = (a.symbol for a in call.args if type(a) is Ref)
            for symbol in (call.callee, *(s for s in passed if s.role is Role.PROCEDURE)):
                if (
                    callee := self.world.named_frames.get(symbol.name)
                ) and symbol not in self.world.dummy_procedures:
                    yield callee

    def settle_arguments(self) -> None:
        """A component that a callee uses is one that its caller uses."""
        sites = []
        for frame in self.reached:
            self.use(s for statement in walk(self.body(frame)) for s in symbols(statement))
            sites += [c for c in calls(self.body(frame)) if self.world.is_site(c)]
        count = -1
        while count != len(self.used):
            count = len(self.used)
            for call in reversed(sites):
                self.use(s for arg in self._arguments(call) for s in symbols(arg))
            self.use(s for frame in self.reached for s in self.dummies(frame))

    def use(self, found: Iterable[Symbol]) -> None:
        pending = [symbol for symbol in found if symbol not in self.used]
        while pending:
            if (symbol := pending.pop()) not in self.used:
                self.used.add(symbol)
                pending += in_declaration(symbol)

    def _own(self, formal: Formal) -> Iterator[tuple[Symbol, object]]:
        """Its dummies, each with its path or its hidden field. A plain variable has its one."""
        if formal.procedure:
            yield formal.procedure, ()
        for path, symbol in list(formal.root.symbols.items()) if formal.root else ():
            if symbol in self.used or not path:
                yield symbol, path
        yield from ((s, field) for field, s in formal.hidden.items() if s in self.used)

    def dummies(self, frame: Frame) -> tuple[Symbol, ...]:
        own = (symbol for formal in frame.formals.values() for symbol, _ in self._own(formal))
        return (*own, *frame.addresses)

    def actuals(self, callee: Frame, given: dict[str, Actual]) -> tuple[Expr, ...]:
        return tuple(
            _actual(given[name], symbol, key)
            for name, formal in callee.formals.items()
            for symbol, key in self._own(formal)
        )

    def _arguments(self, call: Call) -> tuple[Expr, ...]:
        site = self.world.sites[call.callee]
        call = replace(call, args=self.actuals(site.callee, site.actuals))
        return cast(Call, reduce(with_symbols, site.privates, cast(Body, (call,)))[0]).args

    def program(self) -> Program:
        bodies = {frame: transform(self.body(frame), self._complete) for frame in self.reached}
        bodies = {f: with_private_lists(f, body, self.dummies(f)) for f, body in bodies.items()}
        mentions = {frame: self._mentioned(frame, body) for frame, body in bodies.items()}
        program: Program = {}
        for frame, body in bodies.items():
            routine = self._routine(frame, body, mentions[frame])
            inner = (s for other in self.reached if other.host is frame for s in mentions[other])
            lent = tuple(dict.fromkeys(s for s in inner if self._is_lent(frame, s)))
            is_recursive = frame.is_recursive or frame in self._on_cycles
            program[frame.name] = replace(routine, lent=lent, recursive=is_recursive)
        return program

    def _is_lent(self, host: Frame, symbol: Symbol) -> bool:
        if any(symbol is formal.procedure for formal in host.formals.values()):
            refusal = unsupported(f"a use of the dummy procedure {symbol.name} in an internal one")
            self.errors += located(refusal, host.position).diagnostics
        is_common = bool(host.scope and "COMMON" in host.scope.declaration(symbol.name).attributes)
        return symbol in host.own and not is_common

    def _complete(self, statement: Statement) -> Body:
        if type(statement) is Call and self.world.is_site(statement):
            return (replace(statement, args=self._arguments(statement)),)
        return (statement,)

    def _mentioned(self, frame: Frame, body: Body) -> list[Symbol]:
        found = dict.fromkeys(s for statement in walk(body) for s in symbols(statement))
        found |= dict.fromkeys(call.callee for call in calls(body))
        return with_bounds([*self.dummies(frame), *found])

    def commons(self, mentioned: Iterable[Symbol]) -> tuple[Common, ...]:
        """Of module variables."""
        wanted = dict.fromkeys(mentioned)
        found = [self.world.commons[symbol] for symbol in wanted if symbol in self.world.commons]
        for scope in filter(None, list(self.world.modules.values())):
            if any(name in scope.meanings for names in scope.blocks.values() for name in names):
                found += [c for c in scope.commons() if any(m in wanted for m in c.members)]
        return tuple(found)

    def _routine(self, frame: Frame, body: Body, mentioned: list[Symbol]) -> Routine:
        world, scope, wanted = self.world, frame.scope, set(mentioned)
        wanted.update(ref.symbol for group in frame.equivalences for ref in group)
        data = tuple(d for d in world.data.values() if wanted & {*initialised_by(d.targets)})
        given = (symbol for each in data for symbol in initialised_by(each.targets))
        saved = tuple(s for s in dict.fromkeys((*mentioned, *given)) if s in world.saved)
        scopes = [each for each in (frame.host and frame.host.scope, scope) if each]
        commons = {c.name: c for each in scopes for c in each.commons()}
        commons = {c.name: c for c in self.commons(mentioned)} | commons
        lines = (line.position for line in scope.unit.lines) if scope else ()
        position = replace(frame.position, directives=for_the_routine((frame.position, *lines)))
        routine = Routine(
            frame.name,
            self.dummies(frame),
            body,
            position,
            frame.result,
            frame.alternates,
            (*commons.values(), *frame.broadcasts),
            tuple(frame.equivalences),
            data,
            saved,
            copy_of=frame.source_name,
            threads=Threads(private=tuple(s for s in saved if s in world.threadprivate)),
        )
        return routine if frame.host else with_first_values(routine, world.dialect)


def with_bounds(mentioned: Iterable[Symbol]) -> list[Symbol]:
    """And the symbols in their declarations."""
    found = list(dict.fromkeys(mentioned))
    seen = set(found)
    for symbol in found:  # which grows
        for needed in (s for s in in_declaration(symbol) if s not in seen):
            seen.add(needed)
            found.append(needed)
    return found


def _actual(actual: Actual, dummy: Symbol, key: object) -> Expr:
    if not isinstance(key, tuple):
        return actual.hidden[key]  # type: ignore[index]
    given = actual.given
    assert given is not None
    if not isinstance(given, Named | InPlane | Outside):
        return given
    cell: Cell = given
    for field in key:
        cell = cell.part(field, tuple(bounds.lower for bounds in field.bounds))
    return cell.start(dummy.type) if dummy.shape else cell.ref(dummy.type)
