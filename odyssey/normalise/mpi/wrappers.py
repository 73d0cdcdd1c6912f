"""Routines that hand a buffer of any type on to MPI, whatever they declare it to be.

Each gets a copy for each type that it is given, so that derivatives can follow the buffer.
"""

from dataclasses import replace
from functools import cache

from odyssey.analysis.accesses import accesses
from odyssey.ir import Call, GlobalName, Program, Ref, Routine, Symbol
from odyssey.ir.edit import edit_calls, redeclared, redirected
from odyssey.ir.traverse import bindings, symbols, walk
from odyssey.normalise.cloning import Clones
from odyssey.rules.mpi.signatures import ROUTINES


def with_typed_wrappers(program: Program, head: GlobalName, taken: set[str]) -> Program:
    clones, visiting = Clones(program, taken), set[Symbol]()

    def is_buffer(call: Call, place: int) -> bool:
        if callee := program.get(call.callee_name):
            return place < len(callee.dummies) and is_handed_on(callee, callee.dummies[place])
        signature = ROUTINES.get(call.callee.name)
        return (
            any(each.is_buffer for each in signature.arguments[place:][:1]) if signature else False
        )

    @cache
    def is_handed_on(routine: Routine, dummy: Symbol) -> bool:
        """Whether it is used, and only as a whole buffer."""
        if dummy in visiting:
            return False
        visiting.add(dummy)
        users = [s for s in walk(routine.body) if dummy in symbols(s)]
        return bool(users) and all(
            type(user) is Call
            and all(ref.symbol is not dummy for ref in accesses(user).reads)
            and all(
                actual == Ref(dummy) and is_buffer(user, place)
                for place, actual in enumerate(user.args)
                if dummy in symbols(actual)
            )
            for user in users
        )

    def typed(call: Call) -> Call:
        if (callee := program.get(call.callee_name)) is None:
            return call
        types = {
            dummy: actual.type
            for dummy, actual in bindings(call, callee).items()
            if actual.type.is_differentiable and actual.type != dummy.type
            if dummy in callee.dummies and is_handed_on(callee, dummy)
        }
        new = {dummy: replace(dummy, type=type_, length=None) for dummy, type_ in types.items()}
        if not new:
            return call
        return redirected(
            call, clones.name(callee, (*types.items(),), lambda: redeclared(callee, new))
        )

    return program | clones.descend(head, lambda routine: edit_calls(routine, typed))
