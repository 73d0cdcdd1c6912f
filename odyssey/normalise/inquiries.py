"""SIZE, LBOUND and UBOUND become arithmetic on the declared bounds.

Later passes may then put another array in a dummy's place, or declare it otherwise.
"""

from odyssey.analysis.accesses import accesses
from odyssey.analysis.effects import Effects
from odyssey.ir import Expr, Program, Routine
from odyssey.ir.arrays import inquiry_answered, is_bound_inquiry
from odyssey.ir.edit import edit
from odyssey.ir.traverse import rewrite, subexpressions, walk
from odyssey.normalise.flat_views import Prologue


def answer_inquiries(effects: Effects) -> Program:
    return {name: _answered(routine, effects) for name, routine in effects.program.items()}


def _answered(routine: Routine, effects: Effects) -> Routine:
    lazy = (statement for statement in walk(routine.body) if accesses(statement).is_lazy)
    if not any(is_bound_inquiry(e) for statement in lazy for e in subexpressions(statement)):
        return routine
    written = effects.of_routine(routine).writes
    prologue = Prologue(routine, lambda symbol: effects.storage.location(symbol) in written)

    def answered(expr: Expr) -> Expr:
        return inquiry_answered(expr, prologue.on_entry)

    return prologue.finish(edit(routine, lambda statement: [rewrite(statement, answered)]))
