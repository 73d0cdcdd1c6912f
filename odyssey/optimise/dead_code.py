"""Remove what nothing reads."""

from dataclasses import replace

from odyssey.analysis.liveness import Needs
from odyssey.ir import Body, If, Routine, Statement
from odyssey.ir.build import negation
from odyssey.ir.traverse import bodies, map_bodies


def remove_dead(routine: Routine) -> Routine:
    """I/O, STOP, calls and the tape's statements always stay."""
    needs = Needs(routine)

    def pruned(body: Body) -> Body:
        return tuple(
            _turned(map_bodies(statement, pruned)) if bodies(statement) else statement
            for statement in body
            if needs.is_needed(statement)
        )

    return replace(routine, body=pruned(routine.body))


def _turned(statement: Statement) -> Statement:
    if type(statement) is If and not statement.then:
        return If(negation(statement.condition), statement.otherwise, (), statement.position)
    return statement
