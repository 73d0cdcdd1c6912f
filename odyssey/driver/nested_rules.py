"""The routines that a tangent's rules call, so that the tangent can be differentiated in turn."""

from dataclasses import replace

from odyssey.analysis.callgraph import call_graph, reached_from
from odyssey.analysis.selection import Selection
from odyssey.derive.described import refuse_higher_orders
from odyssey.driver.passes import NORMALISING, run_passes
from odyssey.driver.preparation import Preparation, preparation
from odyssey.driver.request import Request
from odyssey.driver.schedule import Derivation
from odyssey.ir import DOUBLE, INTEGER, REAL, Call, Kinds, Program, Purpose, Routine
from odyssey.ir.edit import edit_calls, redirected
from odyssey.ir.names import has_purpose, stub_of
from odyssey.rules.linalg.stubs import with_library
from odyssey.rules.stubs import mimicked_effects


def rule_routines(state: Preparation, derived: Derivation) -> set[str]:
    """The `tangent` of each description in use. Raises SourceError if its source is lacking."""
    names = set[str]()
    for task in derived.tasks.values():
        if (rule := task.variant.routine.rule) and not rule.case:
            if rule.tangent in state.original and isinstance(rule.tangent, str):
                names.add(rule.tangent)
            else:
                refuse_higher_orders(task.linearized(state.analyses))
    return names


def with_rule_routines(tangent: Program, state: Preparation, names: set[str]) -> Program:
    """All that the tangent's head reaches, with these routines and with stubs for the library."""
    program = state.program | tangent
    for name in sorted(names):
        program = _normalised(name, state) | program

    def with_source(call: Call) -> Call:
        is_rule = call.callee.name in names and call.callee_name == stub_of(call.callee.name)
        return redirected(call, call.callee.name) if is_rule else call

    def is_for_library(call: Call) -> bool:
        return has_purpose(call.callee_name, Purpose.STUB) and call.callee_name not in program

    program = {name: _candid(edit_calls(r, with_source)) for name, r in program.items()}
    cases = (r.rule.case for r in state.original.values() if r.rule and r.rule.case)
    kinds = next((case.kinds for case in cases), Kinds(REAL, DOUBLE, INTEGER))
    program = with_library(program, kinds, is_for_library)
    reached = set(reached_from(call_graph(program), [state.head]))
    return {name: routine for name, routine in program.items() if name in reached}


def _normalised(name: str, outer: Preparation) -> Program:
    state = preparation(outer.original, Selection(name, (), (), ()), Request(name))
    state.taken = outer.taken
    run_passes(NORMALISING, state)
    outer.block_data += tuple(data for data in state.block_data if data not in outer.block_data)
    return state.program


def _candid(stub: Routine) -> Routine:
    """Without `depends.A = []` for what is overwritten in place: a rule does use such factors."""
    if not (rule := stub.rule) or rule.case or not has_purpose(stub.name, Purpose.STUB):
        return stub
    hidden = {s: (s,) for s, sources in rule.depends.items() if s in rule.wrt and not sources}
    if not hidden:
        return stub
    stub = replace(stub, rule=replace(rule, depends=rule.depends | hidden))
    return replace(stub, body=mimicked_effects(stub))
