"""Move each marked loop into a routine LOOP, and its body into a routine STEP.

    LOOP(SNAPSHOTS, MEMORY, SHARE, LEFT, ...)     STEP(LEFT, ...)

LEFT tells which exit a step took, and is 0 for none. The first three are for LOOP's sweeps.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from odyssey.analysis.accesses import accesses
from odyssey.analysis.callgraph import reaching
from odyssey.analysis.effects import Effects
from odyssey.analysis.liveness import Live, UsesAndKills, live_on_entry
from odyssey.analysis.owner import Analyses
from odyssey.analysis.selection import Selection
from odyssey.analysis.storage import NOTHING, Cell, Location, Locations, members
from odyssey.derive.checkpoint.sites import Allowance, CheckpointSite, site_of
from odyssey.derive.mpi.agreement import communicates
from odyssey.diagnostics import Position, SourceError
from odyssey.ir import (
    INTEGER,
    LONG,
    Assign,
    Block,
    Body,
    Call,
    Common,
    Do,
    Exit,
    Expr,
    GlobalName,
    If,
    Loop,
    OwnName,
    Program,
    Purpose,
    Range,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
    Tag,
)
from odyssey.ir.arrays import in_declaration, with_last_upper
from odyssey.ir.build import ONE, ZERO, compare, convert, number, procedure, temporary
from odyssey.ir.names import has_purpose, root_of
from odyssey.ir.storage_layout import Place, layout
from odyssey.ir.traverse import (
    bodies,
    calls,
    calls_in,
    map_bodies,
    operands,
    rewrite,
    symbols,
    transform,
    walk,
)
from odyssey.normalise.head_common import declaring_all_common


def is_loop(routine: Routine) -> bool:
    return has_purpose(routine.name, Purpose.LOOP)


def is_limit(routine: Routine) -> bool:
    return has_purpose(routine.name, Purpose.LIMIT)


def replaying(effects: Effects) -> frozenset[GlobalName]:
    """The routines that are or reach an outlined loop."""
    loops = [name for name, routine in effects.program.items() if is_loop(routine)]
    return frozenset(reaching(effects.graph, loops))


def outline(
    analyses: Analyses,
    sites: Mapping[CheckpointSite, Allowance],
    memory: int,
    sizes: Mapping[Symbol, Expr],
    purpose: Purpose = Purpose.LOOP,
) -> Program:
    """A fixed point's loop has the purpose LIMIT, and lacks the first three dummies."""
    result = {
        name: with_sharing_moved(r, [s for s in walk(r.body) if site_of(r, s) in sites])
        for name, r in analyses.program.items()
    }
    effects = analyses.after(result.copy()).effects

    def visit(host: Routine, sites: Mapping[CheckpointSite, Allowance]) -> None:
        entry: list[Statement] = []

        def moved(body: Body) -> Body:
            return tuple(new for statement in body for new in replaced(statement))

        def replaced(statement: Statement) -> Body:
            if (site := site_of(host, statement)) is None or site not in sites:
                return (map_bodies(statement, moved),)
            steps = (name for name in result if has_purpose(name, Purpose.STEP))
            count = sum(root_of(name) == host.source_name for name in steps) + 1
            outliner = Outliner(host, statement, effects, sizes, entry)
            nested = (site_of(host, s) for s in walk([statement]) if s is not statement)
            inside = {s: outliner.passed_on(sites[s]) for s in nested if s and s in sites}
            loop, step, call = outliner.parts(purpose, count, sites[site], memory)
            result.update({loop.name: loop, step.name: step})
            result.update(declaring_all_common(result, Selection(step.name, (), (), ()))[0])
            step = result[step.name]
            result[loop.name] = replace(loop, commons=step.commons, equivalences=step.equivalences)
            visit(step, {other: inside[other] for other in inside if other != site})
            return call

        if any(site_of(host, statement) in sites for statement in walk(host.body)):
            body = moved(host.body)
            result[host.name] = replace(host, body=(*entry, *body))

    for routine in effects.program.values():
        visit(routine, sites)
    return result


def live_scalars(
    effects: Effects,
    body: Body,
    end: Locations = NOTHING,
    skips: Callable[[Statement, Live[Location]], bool] = lambda _, __: False,
) -> Locations:
    """What may be read before it is assigned. `skips` picks statements to leave out."""

    def step(statement: Statement, live: Live[Location]) -> UsesAndKills[Location]:
        if skips(statement, live):
            return (), ()
        return effects.own(statement).reads, accesses(statement).kills

    return frozenset(live_on_entry(body, end, step))


def _mentioned(body: Iterable[Statement]) -> list[Symbol]:
    found: list[Symbol] = []
    for statement in walk(body):
        found += (*symbols(statement), *(call.callee for call in calls_in(statement)))
    return list(dict.fromkeys(found))


def with_sharing_moved(routine: Routine, outlined: Iterable[Statement]) -> Routine:
    """Locals that share storage cannot be separate arguments, so they go in a private COMMON."""
    for loop in outlined:
        places = layout(routine)
        areas = [places[symbol].area for symbol in _mentioned([loop]) if symbol in places]
        for area in dict.fromkeys(a for a in areas if type(a) is Symbol and areas.count(a) > 1):
            sharing = {symbol: place for symbol, place in places.items() if place.area is area}
            routine = _in_common(routine, sharing, loop.position)
    return routine


def _in_common(routine: Routine, sharing: dict[Symbol, Place], at: Position) -> Routine:
    first = min(sharing, key=lambda member: (sharing[member].start, -sharing[member].end))
    if routine.recursive or not sharing.keys().isdisjoint(routine.saved):
        message = f"{first.name} is in an EQUIVALENCE and is saved, or its routine is recursive"
        raise SourceError("not-replayable", f"this cannot be checkpointed: {message}", at)
    size = max(place.end for place in sharing.values()) - sharing[first].start
    count = number(-(-size // first.type.size))
    flat = temporary(f"{first.name}_ALL", first.type, (Range(ONE, count),))
    return replace(
        routine,
        commons=(
            *routine.commons,
            Common(OwnName(routine.name, Purpose.EQUIVALENCE, first.name), (flat.symbol,)),
        ),
        equivalences=(*routine.equivalences, (Ref(first), flat)),
    )


class Outliner:
    def __init__(
        self,
        host: Routine,
        statement: Statement,
        effects: Effects,
        sizes: Mapping[Symbol, Expr],
        entry: list[Statement],
    ) -> None:
        """`entry` gains what the host has to do first."""
        self.host, self.statement, self.effects = host, statement, effects
        self.sizes, self.entry = sizes, entry
        self.at = statement.position.uncommented
        self.left = temporary("LEFT", INTEGER)
        self.shared = {s for s, place in layout(host).items() if place.is_common}
        self.changing = effects.of_routine(host).writes
        self.inner: dict[Symbol, Symbol] = {}  # for each variable of the host's

    def parts(
        self, purpose: Purpose, count: int, allowance: Allowance, memory: int
    ) -> tuple[Routine, Routine, Body]:
        """LOOP, STEP, and what takes the statement's place."""
        at, left, statement = self.at, self.left, self.statement
        codes, body = self._step_body()
        header = rewrite(map_bodies(statement, lambda _: ()), self.renamed)
        private = self._private()
        passed = {outer: inner for outer, inner in self.inner.items() if outer not in private}
        passed |= {s: s for s in _mentioned([statement]) if s in self.procedures()}
        dummies = (left.symbol, *passed.values())
        step = self.routine(Purpose.STEP, count, dummies, body)

        done = Tag()
        trip: Body = (_call(step, map(Ref, dummies), at),)
        if codes or type(header) is not Do:
            trip += (If(compare(left, ".NE.", ZERO), (Exit(done, at),), (), at),)
        around = replace(header, body=trip, position=at) if type(header) is Do else Loop(trip, at)
        settings = (
            {
                temporary("SNAPSHOTS", LONG).symbol: convert(allowance.snapshots, LONG),
                temporary("MEMORY", LONG).symbol: number(memory, LONG),
                temporary("SHARE", LONG).symbol: number(allowance.share, LONG),
            }
            if purpose is Purpose.LOOP
            else {}
        )
        body = (Assign(left, ZERO, at), Block(done, (around,), at))
        loop = self.routine(purpose, count, (*settings, *dummies), body)

        taken = temporary("LEFT", INTEGER)
        actuals = (*settings.values(), taken, *map(Ref, passed))
        jumps: list[Statement] = [
            If(compare(taken, ".EQ.", number(code)), (Exit(tag, at),), (), at)
            for (tag, _), code in codes.items()
        ]
        if jumps and type(statement) is Loop:  # control never passes its end
            jumps[-1:] = bodies(jumps[-1])[0]
        return loop, step, (_call(loop, actuals, statement.position), *jumps)

    def passed_on(self, allowance: Allowance) -> Allowance:
        """For a loop inside the step, which has to be given what counts its snapshots."""
        snapshots = self.renamed(rewrite(allowance.snapshots, self.renamed))
        return replace(allowance, snapshots=snapshots)

    def procedures(self) -> set[Symbol]:
        return {dummy for dummy in self.host.dummies if dummy.role is Role.PROCEDURE}

    def routine(
        self, purpose: Purpose, count: int, dummies: tuple[Symbol, ...], body: Body
    ) -> Routine:
        host = self.host
        return Routine(
            OwnName(host.source_name, purpose, count),
            dummies,
            body,
            self.at,
            commons=host.commons,
            equivalences=tuple(g for g in host.equivalences if g[0].symbol in self.shared),
            recursive=host.recursive,
            copy_of=host.source_name,
            collapsed=tuple(self.inner.get(array, array) for array in host.collapsed),
        )

    def _step_body(self) -> tuple[dict[tuple[Tag, bool], int], Body]:
        """An exit's code is negative if it is taken before any real variable is assigned."""
        at, left, returned = self.at, self.left, Tag()
        original = (bodies(self.statement) or [(self.statement,)])[0]
        tags = {s.tag: type(s.tag)() for s in walk(original) if type(s) is Block}
        codes: dict[tuple[Tag, bool], int] = {}
        is_idle = True

        def moved(statement: Statement) -> Body:
            if type(statement) is Exit and statement.tag not in tags:
                code = (len(codes) + 1) * (-1 if is_idle else 1)
                code = codes.setdefault((statement.tag, is_idle), code)
                return Assign(left, number(code), statement.position), Exit(returned, at)
            if isinstance(statement, Block | Exit):
                return (replace(statement, tag=tags[statement.tag]),)
            return (replace(rewrite(statement, self.renamed)),)

        body: list[Statement] = []
        for statement in original:
            written = self.effects.of(statement).writes
            variables = (variable for place in written for variable in members(place))
            is_idle = is_idle and not any(variable.type.is_differentiable for variable in variables)
            body += transform((statement,), moved)
        start = Assign(left, ONE if type(self.statement) is Call else ZERO, at)
        return codes, (start, Block(returned, tuple(body), at))

    def _private(self) -> set[Symbol]:
        """The scalars that no step hands on, to the next or to the host."""
        host, loop, effects = self.host, self.statement, self.effects
        if any(communicates(c, effects) for c in map(effects.callee, calls([loop])) if c):
            return set()  # a request may hold the address of any
        inside = set(walk([loop]))
        live = set(live_scalars(effects, (bodies(loop) or [(loop,)])[0]))
        live |= effects.locations(operands(loop) if type(loop) is Do else ())
        live.update(s for array in self.inner for s in in_declaration(array))

        def skips(statement: Statement, after: Live[Location]) -> bool:
            live.update(after if statement in inside else ())
            return statement in inside

        live_scalars(effects, host.body, frozenset([*host.formals, *host.saved]), skips)
        written = effects.of(loop).writes - live - set(host.formals)
        return {s for s in self.inner if s in written and not (s.shape or s.length)}

    def renamed(self, expr: Expr) -> Expr:
        if type(expr) is not Ref or expr.symbol in self.shared:
            return expr
        if (old := expr.symbol).role is not Role.VARIABLE:
            return expr
        if old not in self.inner:
            shape = old.shape
            if old in self.sizes:
                shape = with_last_upper(shape, self.sizes[old])
            shape = tuple(
                Range(self._bound(b.lower), b.upper and self._bound(b.upper)) for b in shape
            )
            length = old.length and self._bound(old.length)
            self.inner[old] = replace(old, shape=shape, length=length)
        return replace(expr, symbol=self.inner[old])

    def _bound(self, bound: Expr) -> Expr:
        """With the value that it had when the host was entered."""
        places = self.effects.locations([bound])
        if any(isinstance(p, Cell) or p.shape or p in self.changing for p in places):
            frozen = temporary("BOUND", bound.type)
            self.entry.append(Assign(frozen, bound, self.host.position.uncommented))
            bound = frozen
        return self.renamed(rewrite(bound, self.renamed))


def _call(routine: Routine, args: Iterable[Expr], at: Position) -> Call:
    return Call(procedure(routine.name), tuple(args), at)
