"""The loops whose derivative cannot be had from one step at the limit."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Set

from odyssey.analysis.accesses import accesses
from odyssey.analysis.differentiable import overwritten
from odyssey.analysis.liveness import live_on_entry, own_uses_and_kills
from odyssey.analysis.locals import Locals
from odyssey.derive.checkpoint.sites import CheckpointSite, site_of
from odyssey.diagnostics import Diagnostic
from odyssey.ir import Assign, Body, Do, If, Loop, Program, Ref, Routine, Statement, Symbol
from odyssey.ir.traverse import bindings, calls, symbols, walk


def unsteady_loops(program: Program, sites: Collection[CheckpointSite]) -> Iterator[Diagnostic]:
    for routine in program.values():
        for loop in walk(routine.body):
            if isinstance(loop, Do | Loop) and site_of(routine, loop) in sites:
                counter = {loop.counter.symbol} if type(loop) is Do else set()
                yield from _unsteady(program, loop.body, frozenset(counter), None, set())


def _unsteady(
    program: Program,
    body: Body,
    given: frozenset[Symbol],
    lasting: Set[Symbol] | None,
    seen: set[tuple[Routine, frozenset[Symbol]]],
) -> Iterator[Diagnostic]:
    """For the step or a callee of it. `given` move from trip to trip, and in a callee only
    the `lasting` variables carry values to the next trip."""
    carried = set(live_on_entry(body, (), own_uses_and_kills))
    carried &= carried if lasting is None else lasting
    moving = _moving_integers(body, carried, given)
    changing = {symbol for statement in walk(body) for symbol in accesses(statement).kills}
    counts = given | {s for s in changing & carried if not s.type.is_differentiable}
    yield from _skipped_assignments(body, counts, carried)
    yield from _moving_subscripts(body, moving)
    yield from _bisections(body, carried)
    for call in calls(body):
        if (callee := program.get(call.callee_name)) and not callee.rule:
            bound = bindings(call, callee).items()
            passed = frozenset(
                dummy
                for dummy, actual in bound
                if not (dummy.type.is_differentiable or dummy.shape)
                and not moving.isdisjoint(symbols(actual))
            )
            if (callee, passed) not in seen:
                seen.add((callee, passed))
                yield from _unsteady(program, callee.body, passed, Locals(callee).outlasting, seen)


def _warning(statement: Statement, message: str, advice: str) -> Diagnostic:
    return Diagnostic("warning", "lost-derivative", message, statement.position, advice)


def _skipped_assignments(
    body: Body, counts: Set[Symbol], carried: Set[Symbol]
) -> Iterator[Diagnostic]:
    """One step gives no derivative to what only some iterations assign, and all of them read."""
    tests = [s for s in walk(body) if type(s) is If and not counts.isdisjoint(accesses(s).uses)]
    skipped = set(walk(tests))
    steady = [s for s in walk(body) if s not in skipped]
    always = {r.symbol for s in steady for r in overwritten(s)}
    stale = {symbol for s in steady for symbol in accesses(s).uses if symbol in carried} - always
    found = {r.symbol: s for s in walk(tests) for r in overwritten(s) if r.symbol in stale}
    for symbol, statement in found.items():
        yield _warning(
            statement,
            f"{symbol.name} is assigned in only some iterations of a fixed-point loop",
            "The step at the limit may skip this, and lose its derivative. Unless it only "
            "speeds convergence, assign it before the loop or in every iteration.",
        )


def _moving_subscripts(body: Body, moving: Set[Symbol]) -> Iterator[Diagnostic]:
    """As with two buffers that swap, or red and black points in turn: one step does only a part.

    An array that the loop only fills, such as a history of residuals, does no harm.
    """

    read = {ref.symbol for s in walk(body) for ref in accesses(s).reads + accesses(s).passed}
    found = {
        ref.symbol: statement
        for statement in walk(body)
        for ref in (*overwritten(statement), *accesses(statement).passed)
        if ref.type.is_differentiable and ref.symbol in read and not moving.isdisjoint(symbols(ref))
    }
    for symbol, statement in found.items():
        yield _warning(
            statement,
            f"each iteration of a fixed-point loop works on another part of {symbol.name}",
            "The step at the limit covers one part, so the derivative may be wrong. Make each "
            "iteration a whole cycle, such as both colours or both buffers.",
        )


def _moving_integers(body: Body, carried: Set[Symbol], given: Set[Symbol]) -> set[Symbol]:
    """The given ones, those that come from their own last values, and those made of these."""
    made_of: dict[Symbol, set[Symbol]] = defaultdict(set)
    for statement in (s for s in walk(body) if isinstance(s, Assign | Do)):
        found = accesses(statement)
        for source in found.uses:
            made_of[source].update(s for s in found.kills if not s.type.is_differentiable)

    def reached(start: Symbol) -> set[Symbol]:
        seen: set[Symbol] = set()
        new = made_of[start]
        while new:
            seen |= new
            new = {made for source in new for made in made_of[source]} - seen
        return seen

    roots = {symbol for symbol in carried if symbol in reached(symbol)} | given
    return roots.union(*map(reached, roots))


def _bisections(step: Body, carried: Set[Symbol]) -> Iterator[Diagnostic]:
    """A test puts one point at either end of a bracket. The equation is only in that test."""

    def ends(body: Body) -> dict[Symbol, Symbol]:
        return {
            s.value.symbol: s.target.symbol
            for s in body
            if type(s) is Assign and type(s.value) is Ref and s.target.symbol in carried
            if s.target.type.is_differentiable and s.value.symbol not in carried
        }

    for test in (s for s in walk(step) if type(s) is If):
        one, other = ends(test.then), ends(test.otherwise)
        if any(other.get(point, end) is not end for point, end in one.items()):
            yield _warning(
                test,
                "this fixed-point loop narrows a bracket, and bisection carries no derivative",
                "Follow the loop with a step of Newton's method.",
            )
