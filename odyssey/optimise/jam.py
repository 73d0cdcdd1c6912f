"""Unroll and jam: four trips of an outer loop share each pass of the inner one, and its loads.

DO J = 1, N                           DO J = 1, N-3, 4
   DO I = 1, M               to          DO I = 1, M
      Y(I,J) = A(I)*X(I,J)                  Y(I,J) = A(I)*X(I,J)
                                            Y(I,J+1) = A(I)*X(I,J+1)
                                            ...

The transpose of dense algebra reads twice the matrices that the original does, so memory limits it.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from odyssey.analysis.accesses import mentioned
from odyssey.analysis.dependence import Iterations, examine, increment, inside, limits
from odyssey.analysis.liveness import Needs
from odyssey.ir import Assign, Body, Do, Routine, Statement, Symbol, build
from odyssey.ir.affine import affine
from odyssey.ir.arrays import is_scalar
from odyssey.ir.constants import integer_value
from odyssey.ir.edit import copied, with_symbols
from odyssey.ir.traverse import bodies, map_bodies, operands, references, symbols, walk
from odyssey.normalise.folding import known_trips
from odyssey.optimise.gather import has_plain_limits, is_cheap, moved

_TRIPS = 4
_MOST_STATEMENTS = 12  # in the nest
_MOST_INNERMOST = 5
_SHORT = 8  # trips, which the compiler writes out by itself


def jam(routine: Routine) -> Routine:
    """In each nest, the outermost loop that allows it."""
    if not any(map(_shares_loads, walk(routine.body))):
        return routine
    needs = Needs(routine)

    def visit(body: Body, nest: tuple[Do, ...]) -> Iterator[Statement]:
        for statement in body:
            inner = inside(statement, nest, needs)
            if type(statement) is Do and _shares_loads(statement):
                found = examine(routine, statement, inner, needs)
                if found and _can_jam(found):
                    yield from _jammed(found)
                    continue
            yield map_bodies(statement, partial(changed, nest=inner))

    def changed(body: Body, nest: tuple[Do, ...]) -> Body:
        return tuple(visit(body, nest))

    return replace(routine, body=changed(routine.body, ()))


def _shares_loads(loop: Statement) -> bool:
    """Whether it is a small nest, in which half of the vectors are the same in every trip."""
    if type(loop) is not Do or integer_value(loop.step) not in (1, -1):
        return False
    statements = [*islice(walk(loop.body), _MOST_STATEMENTS + 1)]
    loops = [s for s in statements if type(s) is Do]
    if len(statements) > _MOST_STATEMENTS or any(map(_is_short, (loop, *loops))):
        return False
    return any(_reads_again(inner, loop.counter.symbol) for inner in loops)


def _is_short(loop: Do) -> bool:
    trips = known_trips(loop)
    return trips is not None and not trips[_SHORT:]


def _reads_again(inner: Do, counter: Symbol) -> bool:
    if len(inner.body) > _MOST_INNERMOST or any(bodies(s) or not is_cheap(s) for s in inner.body):
        return False
    elements = {ref for s in inner.body for ref in references(s) if ref.subscripts}
    vectors = [ref for ref in elements if affine(ref.subscripts[0]).multiple(inner.counter) == 1]
    shared = [ref for ref in vectors if counter not in symbols(ref)]
    # One sum makes each trip of the inner loop wait for the last. Four keep the processor busy.
    has_sum = any(type(s) is Assign and is_scalar(s.target) and increment(s) for s in inner.body)
    return len(shared) < len(vectors) <= (3 if has_sum else 2) * len(shared)


def _can_jam(found: Iterations) -> bool:
    """Whether the trips are independent, and all take the same path."""
    loop = found.loop
    statements = [*walk(loop.body)]
    counters = {s.counter.symbol for s in statements if type(s) is Do}
    assigned = {s.target.symbol for s in statements if type(s) is Assign}
    differing = found.varying - counters
    heads = (e for s in (loop, *statements) if bodies(s) for e in operands(s)[type(s) is Do :])
    return (
        found.may_run_in_any_order
        and counters.isdisjoint(assigned)
        and has_plain_limits(found)
        and differing.isdisjoint(mentioned(heads))
    )


def _jammed(found: Iterations) -> Body:
    """And a loop for the trips that are left over."""
    loop, ends = found.loop, limits(found.loop)
    assert ends is not None
    (first, last), counter = ends, loop.counter
    targets = {s.target.symbol for s in walk(loop.body) if type(s) is Assign}
    private = [symbol for symbol in found.private if symbol in targets]
    names = [{s: s.as_temporary() for s in private} for _ in range(_TRIPS)]

    def trips(statement: Statement) -> Iterator[Statement]:
        if bodies(statement):
            yield map_bodies(statement, joined)
            return
        for trip, own in enumerate(names):
            position = statement.position.uncommented if trip else statement.position
            one = moved(statement, counter, build.add(counter, build.number(trip, counter.type)))
            yield from with_symbols((replace(one, position=position),), own)

    def joined(body: Body) -> Body:
        return tuple(new for statement in body for new in trips(statement))

    step = build.number(_TRIPS, counter.type)
    count = build.add(build.sub(last, first), build.ONE)
    rest = build.add(build.sub(last, build.function("MOD", count, step)), build.ONE)
    stop = build.sub(last, build.number(_TRIPS - 1))
    return (
        replace(loop, start=first, stop=stop, step=step, body=joined(loop.body)),
        replace(loop, start=rest, stop=last, step=build.ONE, body=copied(loop.body), label=None),
    )
