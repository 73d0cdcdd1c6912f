"""The statements that only the first thread of a team runs."""

from odyssey.analysis.effects import Effects
from odyssey.analysis.locals import Locals
from odyssey.analysis.storage import is_global, members
from odyssey.ir import Assign, Body, Call, Expr, If, Maker, Ref, Routine, Statement, Symbol
from odyssey.ir.build import ZERO, compare
from odyssey.ir.threads import asks_if_first
from odyssey.ir.traverse import calls, walk


def solitary(routine: Routine, run: Body, effects: Effects, with_calls: bool) -> set[Statement]:
    """`with_calls` adds the calls in which no other thread reads a real."""
    tests: set[Expr | None] = {call.result for call in calls(routine.body) if asks_if_first(call)}
    tests |= {compare(number, ".EQ.", ZERO) for number in _thread_numbers(routine, effects)}
    branches = (s for s in walk(run) if type(s) is If and s.condition in tests)
    found = {statement for branch in branches for statement in walk(branch.then)}
    others = (call for call in calls(run) if with_calls and call not in found)
    return found | {call for call in others if _leaves_others_idle(effects.callee(call), effects)}


def _leaves_others_idle(callee: Routine | None, effects: Effects) -> bool:
    if not callee or callee.rule or callee.recursive or callee.threads.team:
        return False
    others = {*walk(callee.body)} - solitary(callee, callee.body, effects, with_calls=True)
    places = {place for statement in others for place in effects.own(statement).reads}
    variables = (s for place in places for s in (members(place) if is_global(place) else [place]))
    return not any(type(s) is Symbol and s.type.is_differentiable for s in variables)


def _thread_numbers(routine: Routine, effects: Effects) -> set[Ref]:
    """The local variables that get no value but OMP_GET_THREAD_NUM's."""
    sources: dict[Statement, Ref] = {
        call: call.result for call in calls(routine.body) if call.result and _is_thread_number(call)
    }
    if not sources:
        return set()
    variables, statements = Locals(routine), [*walk(routine.body)]

    def sure() -> set[Ref]:
        changed = {place for s in statements if s not in sources for place in effects.own(s).writes}
        scalars = (ref for ref in sources.values() if not ref.subscripts)
        return {r for r in scalars if variables.is_local(r.symbol) and r.symbol not in changed}

    results = sure()
    sources |= {s: s.target for s in statements if type(s) is Assign and s.value in results}
    return sure()


def _is_thread_number(call: Call) -> bool:
    return call.callee.origin is Maker.OPENMP and call.callee.name == "OMP_GET_THREAD_NUM"
