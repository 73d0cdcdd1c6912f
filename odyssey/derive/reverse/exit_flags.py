"""Replace with flags the exits that cut a body's linear part short.

Afterwards each body runs either all of its active statements or none, so its backward sweep needs
no record of where it was left.
"""

from dataclasses import replace

from odyssey.derive.transpose import active_statements
from odyssey.ir import Assign, Block, Body, Do, Exit, Expr, If, Loop, Op, Ref, Statement, Tag
from odyssey.ir.build import FALSE, TRUE, negation, temporary
from odyssey.ir.traverse import map_bodies, walk
from odyssey.ir.types import LOGICAL

Flags = dict[Ref, None]  # those that a statement may leave set, in a repeatable order


def without_early_exits(body: Body) -> Body:
    return _Flagging(body).body(body)[0]


def unsealed(statement: Statement) -> Statement:
    """A loop that an exit ends stands alone in that exit's block; here it is without the block."""
    match statement:
        case Block(_, (Do() | Loop() as loop,)):
            return loop
    return statement


def active_span(body: Body, active: set[Statement]) -> range:
    """From the first active statement to the last."""
    places = [index for index, statement in enumerate(body) if statement in active]
    return range(places[0], places[-1] + 1) if places else range(0)


class _Flagging:
    def __init__(self, body: Body) -> None:
        self.active = active_statements(body)
        self.flags: dict[Tag, Ref] = {}
        self.targets: dict[Statement, Tag] = {}  # of the exits that stay
        self.seals: dict[Statement, Tag] = {}  # of the loops that those end

    def body(self, body: Body) -> tuple[Body, Flags]:
        """Statements after a possible exit are guarded, in runs that stay flat."""
        span = active_span(body, self.active)
        # An exit that stays must not share a guard with active statements.
        cuts = {len(body), span.start * bool(_exits(body[: span.start]))}
        cuts.add(span.stop * bool(_exits(body[span.stop :])))
        done: list[Statement] = []
        run: list[Statement] = []
        pending: Flags = {}
        for index, statement in enumerate(body):
            new, raised = self._statement(statement)
            run += new
            if raised or index + 1 in cuts:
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
            case Exit() if statement in self.targets:
                return (replace(statement, tag=self.targets[statement]),), {}
            case Block() if statement in self.active:
                return self._block(statement)
        pending: Flags = {}

        def inner(body: Body) -> Body:
            new, raised = self.body(body)
            pending.update(raised)
            return new

        new = map_bodies(statement, inner)
        if isinstance(new, Do | Loop) and (pending or statement in self.seals):
            tag, position = self.seals.get(statement, Tag()), new.position.uncommented
            test = [If(_any(pending), (Exit(tag, position),), (), position)] if pending else []
            new = Block(tag, (replace(new, body=(*new.body, *test)),), position)
        return (new,), pending

    def _is_flagged(self, exit: Exit) -> bool:
        return exit.tag in self.flags and exit not in self.targets

    def _block(self, block: Block) -> tuple[Body, Flags]:
        """Exits may stay that follow all its active statements, or fall between iterations."""
        staying = _exits(block.body[active_span(block.body, self.active).stop :], block.tag)
        if isinstance(loop := block.body[-1], Do | Loop) and loop in self.active:
            span = active_span(loop.body, self.active)
            if ends := _exits(loop.body[: span.start] + loop.body[span.stop :], block.tag):
                self.seals[loop] = Tag()
                self.targets |= dict.fromkeys(ends, self.seals[loop])
        self.targets |= dict.fromkeys(staying, block.tag)
        flag = self.flags[block.tag] = temporary("LEFT", LOGICAL)
        body, pending = self.body(block.body)
        if flag in pending:
            body = (Assign(flag, FALSE, block.position), *body)
            del pending[flag]
        return ((replace(block, body=body),) if staying else body), pending


def _exits(body: Body, tag: Tag | None = None) -> list[Statement]:
    return [s for s in walk(body) if type(s) is Exit and tag in (s.tag, None)]


def _any(flags: Flags) -> Expr:
    first, *rest = flags
    found: Expr = first
    for flag in rest:
        found = Op(".OR.", (found, flag), LOGICAL)
    return found
