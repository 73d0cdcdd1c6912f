"""OpenMP's constructs, where variables may have components or descriptors."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from odyssey.diagnostics import Position
from odyssey.frontend.lower.actions import Draft
from odyssey.frontend.lower.openmp.constructs import ThreadedConstructs
from odyssey.frontend.lower.openmp.data_sharing import Privates, combining, neutral, reductions
from odyssey.frontend.modern.code import Action
from odyssey.frontend.modern.evaluator import Evaluator
from odyssey.frontend.modern.frames import Frame, Lifetime
from odyssey.frontend.modern.lifetimes import allocate, holder, scratch, start
from odyssey.frontend.modern.names import Names
from odyssey.frontend.modern.statements import Statements
from odyssey.frontend.modern.storage import Named, Subscripts
from odyssey.frontend.modern.values import Descriptor, ProcedurePointer, Variable, extents, rebased
from odyssey.frontend.syntax.nodes import NAME, Node, NodeKind, Parsed, unsupported
from odyssey.frontend.syntax.openmp import Construct, Directive
from odyssey.ir import Body, Call, Expr, If, Op, Ref, Statement, Symbol, Sync, Type
from odyssey.ir.build import FALSE, TRUE
from odyssey.ir.expressions import plane_of
from odyssey.ir.threads import sync, sync_of
from odyssey.ir.traverse import calls, symbols, transform, walk


class ThreadedStatements(Statements, ThreadedConstructs):
    def _privates(self, opening: Directive, at: Position) -> Privates:
        return _Privates(self.code, self._inner_scope(), opening, at)

    def _parallel(self, opening: Directive, at: Position) -> Draft:
        frame, outer = self.code.frame, [*self.code.scope.lineage()]
        first, earlier = len(frame.roots), set(self._private)
        body = super()._parallel(opening, at)
        copies = self._private - earlier
        roots = [r for r in frame.roots[first:] if not r.declared or r.declared.scope not in outer]
        fork = body[-2]
        assert type(fork) is Call
        frame.regions[fork.result] = lambda symbol: (
            symbol in copies or any(symbol in root.symbols.values() for root in roots)
        )
        return body

    def _is_shared(self, symbol: Symbol) -> bool:
        is_fixed = symbol in self.code.frame.on_entry
        return is_fixed or bool(plane_of(symbol)) or super()._is_shared(symbol)

    def _named(self, opening: Directive) -> list[Symbol]:
        assert self.code.scope.host  # the construct's own scope has copies
        compound = _compound(self.code.scope.host, opening.variables)
        return super()._named(opening.without(compound))

    def _variables_in(self, opening: Directive, body: Draft, read: list[Parsed]) -> list[Symbol]:
        """By their names, since calls have no arguments yet."""
        scope = self.code.scope
        names = dict.fromkeys(name for parsed in read for name in _names_in(parsed))
        listed = opening.variables
        found = [n for n in names if n not in listed and _is_variable(scope, n)]
        found = [name for name in found if not scope.is_threadprivate(name)]
        for name in _compound(scope, found):
            what = f"this DEFAULT for {name}, which is allocated, pointed at or of a derived type,"
            raise unsupported(what, f"Name {name} in a clause.")
        return [*map(scope.symbol, found)]


class _Privates(Privates):
    """A compound variable gets its copy by name, in a scope that lasts until `closing`."""

    def __init__(self, code: Evaluator, inner: Names, opening: Directive, at: Position) -> None:
        self.code, self.outer, self.lifetime = code, code.scope, code.frame.lifetime
        compound = _compound(code.scope, opening.variables)
        super().__init__(code.scope, opening.without(compound), at)
        if opening.construct is Construct.PARALLEL:  # each thread frees its own temporaries
            code.frame.lifetime = Lifetime()
        self.inner, self.directive = inner, opening
        self.operators = dict(reductions(opening))
        self.names = [name for name in compound if name not in opening.items("SHARED")]
        hoisted, code.hoisted = code.hoisted, []
        for name in self.names:
            self._start(name)
        self.start, self.cleanup = code.hoisted, code.cleanup
        code.hoisted, code.cleanup, code.scope = hoisted, [], inner

    def _both(self, name: str) -> tuple[Variable, Variable]:
        """The thread's copy, and the original."""
        found = []
        for scope in (self.inner, self.outer):
            with self.code.within(scope):
                found.append(self.code.evaluate(Node(NodeKind.NAME, name)))
        own, shared = found
        assert isinstance(own, Variable) and isinstance(shared, Variable)
        return own, shared

    def _start(self, name: str) -> None:
        code, old = self.code, self.outer.meaning(name)
        if isinstance(old, Variable):
            made = rebased(scratch(code, old.type, extents(old), name, old.tag), old.bounds)
            start(code, made)
            self.inner.meanings[name] = made
        elif isinstance(old, Descriptor) and not old.declared.is_text:
            region = old.region if old.declared.is_pointer else code.frame.scratch_region(name)
            self.inner.meanings[name] = new = holder(code, old.declared, region)
            if not old.declared.is_pointer:
                code.when(old.is_set, partial(_allocate_like, code, new, old))
        else:
            raise unsupported(f"a thread's copy of {name}")
        if name in self.directive.items("FIRSTPRIVATE"):
            self._when_set(name, lambda: code.initialise(*self._both(name)))
        if name in self.operators:
            own = self._both(name)[0]
            if not isinstance(own.type, Type):
                raise unsupported(f"a reduction of {name}, which is of a derived type,")
            value = neutral(self.operators[name], name, own.type)
            code.loops(extents(own), lambda at: code.set(code.place(code.at(own, at)), value))

    def _when_set(self, name: str, action: Action) -> None:
        old = self.outer.meaning(name)
        self.code.when(old.is_set if isinstance(old, Descriptor) else TRUE, action)

    def within(self, body: Draft) -> Draft:
        sites = self.code.world.sites
        for callee in (call.callee for call in calls(tuple(body)) if call.callee in sites):
            sites[callee] = sites[callee]._replace(privates=(*sites[callee].privates, self.copies))
        return super().within(body)

    def opening(self) -> Draft:
        own = self.code.frame.lifetime
        body = [
            *(own.prologue if own is not self.lifetime else ()),
            *self.start,
            *super().opening(),
        ]
        is_both = (
            {*self.names}
            & {*self.directive.items("FIRSTPRIVATE")}
            & {*self.directive.items("LASTPRIVATE")}
        )
        return body + [sync(Sync.BARRIER, self.at)] * bool(is_both)

    def closing(self, ran_last: Expr = FALSE) -> Draft:
        code, body = self.code, super().closing(ran_last)
        for name in self.names:
            if name in self.directive.items("LASTPRIVATE"):
                kept = code.captured(partial(self._keep, name))
                body.append(If(ran_last, kept, (), self.at))
            if name in self.operators:
                combined = code.captured(partial(self._combine, name))
                body += combining(self.operators[name], combined, self.at)
        body += code.captured(self._end)
        code.scope, code.frame.lifetime = self.outer, self.lifetime
        return body

    def _keep(self, name: str) -> None:
        own, shared = self._both(name)
        self.code.initialise(shared, own)

    def _combine(self, name: str) -> None:
        code, (own, shared) = self.code, self._both(name)

        def update(indices: Subscripts) -> None:
            total, part = (code.place(code.at(each, indices)) for each in (shared, own))
            code.set(total, Op(self.operators[name], (total, part), total.type))

        code.loops(extents(own), update)

    def _end(self) -> None:
        code = self.code
        code.cleanup += self.cleanup
        for action in (
            code.frame.lifetime.epilogue if code.frame.lifetime is not self.lifetime else ()
        ):
            action(code)


def _allocate_like(code: Evaluator, new: Descriptor, old: Descriptor) -> None:
    model = code.target_of(old)
    start(code, allocate(code, new, model.bounds, model.tag))


def _compound(scope: Names, items: Iterable[str]) -> list[str]:
    """The variables that are more than a symbol."""

    def is_plain(name: str) -> bool:
        meaning = scope.meaning(name)
        if not isinstance(meaning, Variable):
            return not isinstance(meaning, Descriptor | ProcedurePointer)
        return isinstance(meaning.type, Type) and isinstance(meaning.first, Named)

    return [
        item for item in dict.fromkeys(items) if re.fullmatch(NAME, item) and not is_plain(item)
    ]


def _is_variable(scope: Names, name: str) -> bool:
    """Of a name that has been used."""
    owner, own = scope.owner(name) or (None, "")
    meaning = owner.meanings.get(own) if isinstance(owner, Names) else None
    return isinstance(meaning, Variable | Descriptor | ProcedurePointer)


def _names_in(parsed: Parsed) -> Iterator[str]:
    nodes = [*parsed.operands, *parsed.items]
    for node in nodes:  # which grows
        nodes += node.args
        if node.kind in (NodeKind.NAME, NodeKind.APPLY):
            yield node.text
    yield from _names_in(parsed.action) if parsed.action else ()


def with_private_lists(frame: Frame, body: Body, dummies: Iterable[Symbol]) -> Body:
    """Once calls have their arguments. A temporary is private if nothing else mentions it."""
    if not frame.regions:
        return body
    world = frame.world
    static = {*dummies, *world.saved, *world.commons, *(frame.host.own if frame.host else ())}
    regions: dict[Expr | None, If] = {s.condition: s for s in walk(body) if type(s) is If}

    def completed(fork: Statement) -> Body:
        if type(fork) is not Call or sync_of(fork) is not Sync.PARALLEL:
            return (fork,)
        inside = dict.fromkeys(walk(regions[fork.result].then))
        others = (s for s in walk(body) if s not in inside and sync_of(s) is not Sync.PARALLEL)
        shared = static.union(*map(symbols, others))
        found = dict.fromkeys(s for each in inside for s in symbols(each) if s not in shared)
        is_own = frame.regions[fork.result]
        own = (s for s in found if is_own(s) or (s.is_temporary and not plane_of(s)))
        return (replace(fork, args=(fork.args[0], *map(Ref, own))),)

    return transform(body, completed)
