"""Which of the loops that array assignments become can be dealt to threads."""

from collections.abc import Callable

from odyssey.ir import Assign, Do, If, Statement, Symbol
from odyssey.ir.traverse import references, walk


def independent_loop(loop: Statement, is_shared: Callable[[Symbol], bool]) -> bool:
    """Whether each iteration has elements of its own, and no scalar carries a value in or out."""
    if type(loop) is not Do:
        return False
    inside = [*walk([loop])]
    if not all(isinstance(statement, Assign | Do | If) for statement in inside):
        return False
    counters = {statement.counter.symbol for statement in inside if type(statement) is Do}
    targets = {statement.target for statement in inside if type(statement) is Assign}
    written = {target.symbol for target in targets}
    refs = [ref for statement in inside for ref in references(statement)]
    return (
        len(written) == len(targets)
        and all(any(loop.counter in references(s) for s in t.subscripts) for t in targets)
        and all(ref in targets for ref in refs if ref.symbol in written)
        and all(ref.symbol in counters or is_shared(ref.symbol) for ref in refs)
    )
