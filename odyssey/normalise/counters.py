"""DO loops whose variable a callee may change, as an argument or through shared storage.

Fortran forbids that, and every later pass relies on it. Such a loop gets a variable that is stepped
by assignment, as gfortran does it.
"""

from dataclasses import replace

from odyssey.analysis.owner import Analyses
from odyssey.ir import Assign, Block, Body, Do, Exit, If, Loop, Program, Routine, Statement, Tag
from odyssey.ir.build import ONE, add, compare, temporary, trip_count
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import calls, map_bodies, walk


def free_counters(analyses: Analyses) -> Program:
    effects = analyses.effects

    def is_changed(loop: Do) -> bool:
        counter = loop.counter.symbol
        is_exposed = counter in effects.storage.places or any(
            given == loop.counter and analyses.aliasing.writes(callee, dummy)
            for call in calls(loop.body)
            if (callee := effects.callee(call))
            for dummy, given in zip(callee.dummies, call.args, strict=False)
        )
        return is_exposed and effects.storage.location(counter) in effects.of_body(loop.body).writes

    def freed(routine: Routine) -> Routine:
        loops = {s for s in walk(routine.body) if type(s) is Do and is_changed(s)}

        def in_body(body: Body) -> Body:
            return tuple(new for old in body for new in in_statement(old))

        def in_statement(old: Statement) -> Body:
            new = map_bodies(old, in_body)
            return _stepped(new) if old in loops and type(new) is Do else (new,)

        return replace(routine, body=in_body(routine.body)) if loops else routine

    return {name: freed(routine) for name, routine in effects.program.items()}


def _stepped(loop: Do) -> Body:
    """With a step of 1 or -1 the variable is tested; with any other the trips are counted first."""
    counter, at = loop.counter, loop.position.uncommented
    last, step = temporary("LAST", counter.type), temporary("STEP", counter.type)
    firsts = (last, loop.stop), (step, loop.step), (counter, loop.start)
    start = [Assign(variable, value, at) for variable, value in firsts]
    body = (*loop.body, Assign(counter, add(counter, step), at))
    if (known := integer_value(loop.step)) not in (1, -1):
        trip, trips = temporary("TRIP", counter.type), temporary("TRIPS", counter.type)
        counting = Assign(trips, trip_count(counter, last, step), at)
        return (*start, counting, Do(trip, ONE, trips, ONE, body, loop.position, loop.label))
    done = Tag()
    test = If(compare(counter, ".GT." if known == 1 else ".LT.", last), (Exit(done, at),), (), at)
    return (*start, Block(done, (Loop((test, *body), loop.position, loop.label),), at))
