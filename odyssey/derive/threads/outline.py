"""Move each parallel region into a routine. Its shared variables become dummies."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from odyssey.analysis.callgraph import call_graph, reached_from
from odyssey.analysis.effects import Effects
from odyssey.derive.checkpoint.outline import Outliner, with_sharing_moved
from odyssey.diagnostics import SourceError
from odyssey.ir import (
    LONG,
    Body,
    Call,
    Expr,
    GlobalName,
    If,
    Program,
    Purpose,
    Ref,
    Routine,
    Statement,
    Symbol,
    Sync,
    Team,
    Threads,
)
from odyssey.ir.boundary import ALLOCATOR
from odyssey.ir.build import procedure, temporary
from odyssey.ir.edit import copied
from odyssey.ir.threads import exclusive, sync_of, teams
from odyssey.ir.traverse import bodies, calls_in, map_bodies, rewrite, symbols, transform, walk
from odyssey.normalise.data_lists import part_of_data


def with_teams(effects: Effects, sizes: Mapping[Symbol, Expr]) -> Program:
    result: Program = {}
    for host in (pending := [*effects.program.values()]):
        if regions := dict(_regions(host.body)):
            count = sum(routine.source_name == host.source_name for routine in pending)
            host, *made = _outlined(
                with_sharing_moved(host, regions.values()), regions, effects, sizes, count
            )
            pending += made
        result[host.name] = host
    graph = call_graph(result)
    inner = set(reached_from(graph, [name for team in teams(result) for name in graph[team.name]]))
    nested = (team for team in teams(result) if team.name in inner)
    return result | {t.name: replace(t, threads=replace(t.threads, is_nested=True)) for t in nested}


def with_locked_allocation(program: Program) -> Program:
    """Threads call the allocator one at a time."""

    def locked(call: Statement) -> Body:
        if type(call) is not Call or call.callee_name not in ALLOCATOR:
            return (call,)
        return exclusive("ODYSSEY_ALLOCATOR", (call,), call.position.uncommented)

    run = reached_from(call_graph(program), [team.name for team in teams(program)])
    routines = (program[name] for name in run if name in program)
    return program | {r.name: replace(r, body=transform(r.body, locked)) for r in routines}


def declaring_threadprivate(program: Program, head: GlobalName) -> Program:
    """In each team, whose threads have to clear the derivatives there. The head has all blocks."""
    blocks = [common for common in program[head].commons if common.is_threadprivate]

    def declaring(team: Routine) -> Routine:
        own = {common.name for common in team.commons}
        return replace(team, commons=(*team.commons, *(c for c in blocks if c.name not in own)))

    return program | {team.name: declaring(team) for team in teams(program) if blocks}


def _regions(body: Body) -> Iterator[tuple[Call, If]]:
    """The outermost ones."""
    statements = iter(body)
    for statement in statements:
        if type(statement) is Call and sync_of(statement) is Sync.PARALLEL:
            yield statement, enclosed(statement, next(statements, None))
        else:
            yield from (region for inner in bodies(statement) for region in _regions(inner))


def enclosed(opening: Call, following: Statement | None) -> If:
    """The IF that the frontend puts around the statements of a construct."""
    if type(following) is not If or following.condition != opening.result or following.otherwise:
        raise SourceError("syntax", "a jump leads into this OpenMP construct", opening.position)
    return following


def _outlined(
    host: Routine,
    regions: Mapping[Call, If],
    effects: Effects,
    sizes: Mapping[Symbol, Expr],
    first: int,
) -> list[Routine]:
    """The host, and then its teams, which are numbered from `first`."""
    entry: list[Statement] = []
    made: list[Routine] = []
    new: dict[Statement, Body] = {}
    for count, (fork, region) in enumerate(regions.items(), first):
        team, call = _TeamOutliner(host, region, effects, sizes, entry).team(fork, count)
        new |= {fork: (call,), region: ()}
        made.append(team)

    def moved(body: Body) -> Body:
        return tuple(
            s for old in body for s in (new[old] if old in new else (map_bodies(old, moved),))
        )

    return [replace(host, body=(*entry, *moved(host.body))), *made]


class _TeamOutliner(Outliner):
    def team(self, fork: Call, count: int) -> tuple[Routine, Call]:
        """A THREADPRIVATE saved variable stays the host's own symbol, as in an ENTRY."""
        host, (size, *listed) = self.host, fork.args
        self.shared.update(static := host.threads.private)
        body = copied(transform(bodies(self.statement)[0], lambda s: [rewrite(s, self.renamed)]))
        private = {ref.symbol for ref in listed if type(ref) is Ref}
        passed = {outer: inner for outer, inner in self.inner.items() if outer not in private}
        used = (s for t in walk(body) for s in (*symbols(t), *(c.callee for c in calls_in(t))))
        passed |= {symbol: symbol for symbol in used if symbol in self.procedures()}
        dummies = temporary("WANTED", LONG).symbol, *passed.values()
        data = (part_of_data(one, static, host.position) for one in host.data if static)
        team = replace(
            self.routine(Purpose.TEAM, count, dummies, body),
            saved=static,
            data=tuple(one for one in data if one.targets),
            threads=Threads(Team.PLAIN, private=static),
        )
        return team, Call(procedure(team.name), (size, *map(Ref, passed)), fork.position)
