"""The ways out of a loop, and the step that would follow each if the loop went on."""

from dataclasses import replace

from odyssey.analysis.differentiable import overwritten
from odyssey.ir import Assign, Block, Body, Call, Do, Exit, If, Loop, Ref, Statement, Tag
from odyssey.ir.build import number
from odyssey.ir.edit import relabelled
from odyssey.ir.traverse import bodies, exit_tags, map_bodies, walk


class WaysOut:
    """The statements that are done only on the way out are moved to after the loop."""

    def __init__(self, loop: Do | Loop, code: Ref, end: Tag) -> None:
        """`code` tells which way was taken, and is 0 where a DO has run out."""
        self._code, self._end = code, end
        self._inner = {s.tag for s in walk(loop.body) if type(s) is Block}
        self.ways: list[Body] = []  # from the first statement that is sure to lead out
        self._marks: list[Statement] = []  # in `body`, what stands for each
        self.body = self._marked(loop.body)

    def _marked(self, body: Body) -> Body:
        if not (body and type(body[-1]) is Exit and body[-1].tag not in self._inner):
            return tuple(map_bodies(statement, self._marked) for statement in body)
        start = len(body)
        while start and self._inner.isdisjoint(exit_tags(body[start - 1 : start])):
            start -= 1
        self.ways.append(body[start:])
        at = body[start].position.uncommented
        self._marks.append(mark := Assign(self._code, number(len(self.ways)), at))
        return (*self._marked(body[:start]), mark, Exit(self._end, at))

    def steps(self, has_end: bool) -> list[tuple[list[int], Body]]:
        """For some codes: once round the loop, from where it was left to the same place.

        Places with no real arithmetic between them share a step.
        """
        whole = self._onward(self.body)
        found: dict[int, tuple[list[int], Body]] = {0: ([0] * has_end, whole)}
        for code, mark in enumerate(self._marks, 1):
            before, after = self._cut(self.body, mark)
            place = _work(before) % max(1, _work(whole))
            found.setdefault(place, ([], relabelled(after) + relabelled(before)))[0].append(code)
        return [(codes, relabelled(step)) for codes, step in found.values() if codes]

    def _cut(self, body: Body, mark: Statement) -> tuple[Body, Body]:
        index = next(k for k, statement in enumerate(body) if mark in walk([statement]))
        holder, before, after = (
            body[index],
            self._onward(body[:index]),
            self._onward(body[index + 1 :]),
        )
        if type(holder) is Block:
            first, second = self._cut(holder.body, mark)
            return (*before, replace(holder, body=first)), (replace(holder, body=second), *after)
        own = self._onward((holder,))
        return (before, own + after) if type(holder) is If else (before + own, after)

    def _onward(self, body: Body) -> Body:
        """As it runs when the loop is not left."""
        kept: list[Statement] = []
        for statement in body:
            if type(statement) is If and any(b and b[0] in self._marks for b in bodies(statement)):
                kept += self._onward(statement.then) + self._onward(statement.otherwise)
            elif statement not in self._marks and not (
                type(statement) is Exit and statement.tag is self._end
            ):
                kept.append(map_bodies(statement, self._onward))
        return tuple(kept)


def _work(body: Body) -> int:
    """How many of the statements may change a real."""
    return sum(type(s) is Call or bool(overwritten(s)) for s in walk(body))
