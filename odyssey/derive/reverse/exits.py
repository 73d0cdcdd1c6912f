"""Replace with flags the exits that cut a body's linear part short.

Afterwards each body runs either all of its active statements or none, so its backward sweep needs
no record of where it was left.
"""

from dataclasses import replace

from odyssey.derive.linear import active_statements
from odyssey.diagnostics import Position
from odyssey.ir import Assign, Block, Body, Do, Exit, Expr, If, Loop, Op, Ref, Statement, Tag
from odyssey.ir.build import FALSE, TRUE, negation, temporary
from odyssey.ir.traverse import map_bodies, walk
from odyssey.ir.types import LOGICAL

Flags = dict[Ref, None]  # those that a statement may leave set, in a repeatable order


def without_early_exits(body: Body) -> Body:
    return _Flagging(body).body(body)[0]


def active_span(body: Body, active: set[Statement]) -> range:
    """From the first active statement to the last."""
    places = [index for index, statement in enumerate(body) if statement in active]
    return range(places[0], places[-1] + 1) if places else range(0)


class _Flagging:
    def __init__(self, body: Body) -> None:
        self.active = active_statements(body)
        self.flags: dict[Tag, Ref] = {}
        self.harmless: set[Statement] = set()

    def body(self, body: Body) -> tuple[Body, Flags]:
        """Statements after a possible exit are guarded, in runs that stay flat."""
        span = active_span(body, self.active)
        done: list[Statement] = []
        run: list[Statement] = []
        pending: Flags = {}
        for index, statement in enumerate(body):
            new, raised = self._statement(statement)
            run += new
            if raised or index + 1 in (span.start, span.stop, len(body)):
                guard = pending and negation(_any(pending))
                done += [If(guard, tuple(run), (), run[0].position)] if guard and run else run
                run, pending = [], pending | raised
        return tuple(done), pending

    def _statement(self, statement: Statement) -> tuple[Body, Flags]:
        match statement:
            case Exit(tag) if self._is_flagged(statement):
                return (Assign(self.flags[tag], TRUE, statement.position),), {self.flags[tag]: None}
            case If(condition, (Exit(tag) as exit,), ()) if self._is_flagged(exit):
                raised = Assign(self.flags[tag], condition, statement.position)
                return (raised,), {self.flags[tag]: None}
            case Block() if statement in self.active:
                return self._block(statement)
        pending: Flags = {}

        def inner(body: Body) -> Body:
            new, raised = self.body(body)
            pending.update(raised)
            return new

        new = map_bodies(statement, inner)
        if pending and isinstance(new, Do | Loop):
            return (_leaving(new, _any(pending), new.position),), pending
        return (new,), pending

    def _is_flagged(self, exit: Exit) -> bool:
        return exit.tag in self.flags and exit not in self.harmless

    def _block(self, block: Block) -> tuple[Body, Flags]:
        """Exits may stay that follow all its active statements, or fall between iterations."""
        end = active_span(block.body, self.active).stop
        passive, last = block.body[end:], block.body[end - 1]
        if isinstance(last, Do | Loop):
            span = active_span(last.body, self.active)
            passive += last.body[: span.start] + last.body[span.stop :]
        staying = {s for s in walk(passive) if type(s) is Exit and s.tag is block.tag}
        self.harmless |= staying
        flag = self.flags[block.tag] = temporary("LEFT", LOGICAL)
        body, pending = self.body(block.body)
        if flag in pending:
            body = (Assign(flag, FALSE, block.position), *body)
            del pending[flag]
        return ((replace(block, body=body),) if staying else body), pending


def _any(flags: Flags) -> Expr:
    first, *rest = flags
    found: Expr = first
    for flag in rest:
        found = Op(".OR.", (found, flag), LOGICAL)
    return found


def _leaving(loop: Do | Loop, condition: Expr, position: Position) -> Block:
    tag = Tag()
    test = If(condition, (Exit(tag, position),), (), position)
    return Block(tag, (replace(loop, body=(*loop.body, test)),), position)
