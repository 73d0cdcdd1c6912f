"""Turns labels and jumps into loops, blocks and exits.

Each list of statements is done alone, innermost first. It is cut into pieces that end in exits;
each cycle among them becomes a loop, and the rest is ordered so that all jumps go forward.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from graphlib import TopologicalSorter
from heapq import heappop, heappush
from typing import Any, cast

from odyssey.diagnostics import Position, SourceError
from odyssey.frontend.directives import with_comments
from odyssey.frontend.lower.exit_blocks import Exits, with_plain_test
from odyssey.graphs import Graph
from odyssey.immutable import immutable
from odyssey.ir import INTEGER, Assign, Block, Body, Do, Exit, Expr, If, Loop, Ref, Statement, Tag
from odyssey.ir.build import add, compare, negation, number, temporary, trip_count
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import bodies, map_bodies

# Past these limits the pieces are run from one flat loop, which keeps depth and time in bounds.
_DEEPEST = 60  # levels of nesting that jumps may add
_MOST_OPEN = 250  # labels that have been jumped to and are still to come
_DEEPEST_MOVE = 8  # how deeply code that was moved to its jump may nest

_Path = tuple[tuple[Statement, int], ...]  # the enclosing statements, and which arm of each


@immutable(eq=False, slots=True)
class Label:
    name: Hashable
    position: Position


@immutable(eq=False, slots=True)
class Goto:
    name: Hashable
    position: Position


@immutable(slots=True)
class _Piece:
    """Entered only by exits with its tag, and never left through its end."""

    tag: Tag
    body: Body
    position: Position
    label: int | None = None


class _TooTangled(Exception):
    pass


def structure(body: Sequence[Statement | Label | Goto]) -> Body:
    return _Structurer(_entered(body)).body(body)


def _entered(body: Sequence[Any]) -> set[Statement]:
    """The statements into which some jump leads from outside."""
    around: dict[Hashable, _Path] = {}
    jumps: list[tuple[Goto, _Path]] = []

    def visit(items: Sequence[Any], path: _Path) -> None:
        for item in items:
            if type(item) is Label:
                if item.name in around:
                    raise SourceError("syntax", f"label {item.name} is used twice", item.position)
                around[item.name] = path
            elif type(item) is Goto:
                jumps.append((item, path))
            for arm, inner in enumerate(bodies(item)):
                visit(inner, (*path, (item, arm)))

    visit(body, ())
    entered: set[Statement] = set()
    for jump, path in jumps:
        if jump.name not in around:
            raise SourceError("syntax", f"no statement has the label {jump.name}", jump.position)
        entered |= {statement for statement, _ in set(around[jump.name]).difference(path)}
    return entered


class _Structurer:
    def __init__(self, entered: set[Statement]) -> None:
        self.entered = entered
        self.exits = Exits()
        self.tags: dict[Hashable, Tag] = defaultdict(Tag)

    def body(self, items: Sequence[Any]) -> Body:
        flat = list(_with_label_comments(self._flatten(items)))
        if not any(type(item) is Label for item in flat):
            ends = (i + 1 for i, item in enumerate(flat) if not self.exits.continues([item]))
            return tuple(flat[: next(ends, None)])
        end = Tag()
        pieces = self._pieces(flat, end)
        deepest = _DEEPEST + max(self.exits.depth(piece.body) for piece in pieces)
        try:
            result = self._sequence(self._order(pieces, 0), deepest, 0)
        except _TooTangled:
            result = self._flat_loop(pieces)
        return self.exits.close(end, result)

    def _flatten(self, items: Sequence[Any]) -> Iterator[Any]:
        """Structured statements and labels. Blocks, and what jumps enter, are taken apart."""
        for item in items:
            first, second, at = object(), object(), item.position
            match item:
                case Goto(name) | Exit(name):
                    yield Exit(self.tags[name], at)
                case Block(tag, inner):
                    yield from self._flatten([*inner, Label(tag, at.uncommented)])
                case If(condition, then, otherwise) if item in self.entered:
                    yield If(negation(condition), (Exit(self.tags[first], at),), (), at)
                    at = at.uncommented
                    yield from self._flatten([*then, Goto(second, at), Label(first, at)])
                    yield from self._flatten([*otherwise, Label(second, at)])
                case Loop(inner) if item in self.entered:
                    yield from self._flatten([Label(first, at), *inner, Goto(first, at)])
                case Do() if item in self.entered:
                    yield from self._flatten(_with_jumps(item, first, second))
                case _:
                    yield map_bodies(item, self.body)

    def _pieces(self, flat: list[Any], end: Tag) -> list[_Piece]:
        """The pieces that can be reached, in the order of the text."""
        local = {self.tags[item.name] for item in flat if type(item) is Label}
        pieces: dict[Tag, _Piece] = {}
        head, body = _Piece(Tag(), (), flat[0].position), list[Statement]()

        def cut(tag: Tag, at: Position, name: Hashable = None) -> None:
            nonlocal head, body
            onward = [Exit(tag, at.uncommented)] if self.exits.continues(body) else []
            pieces[head.tag] = replace(head, body=(*body, *onward))
            head, body = _Piece(tag, (), at, name if type(name) is int else None), []

        for item in flat:
            if type(item) is Label:
                cut(self.tags[item.name], item.position, item.name)
            elif self.exits.continues(body):
                body.append(item)
                if not local.isdisjoint(self.exits.targets([item])):
                    cut(Tag(), item.position)
        cut(end, flat[-1].position)

        reached, pending = set(), [next(iter(pieces))]
        while pending:
            if (tag := pending.pop()) in pieces and tag not in reached:
                reached.add(tag)
                pending += self.exits.targets(pieces[tag].body)
        return [piece for tag, piece in pieces.items() if tag in reached]

    def _jumps(self, pieces: list[_Piece]) -> list[tuple[int, int]]:
        """From which piece to which. Jumps to the first are a loop's, and are left out."""
        index = {piece.tag: i for i, piece in enumerate(pieces) if i}
        return [
            (i, index[tag])
            for i, piece in enumerate(pieces)
            for tag in self.exits.targets(piece.body)
            if tag in index
        ]

    def _order(self, pieces: list[_Piece], level: int) -> list[_Piece]:
        """Make each cycle one piece, and sort so that jumps go forward, keeping near the text."""
        jumps = self._jumps(pieces)
        if all(source < target for source, target in jumps):
            return pieces
        if 2 * level > _DEEPEST:  # a loop and its block
            raise _TooTangled
        graph, ordered = Graph(jumps), list[_Piece]()
        for part in _in_text_order(graph):
            if not graph.is_cycle(part):
                ordered.append(pieces[part[0]])
                continue
            inside = set(part)
            entries = [pieces[i] for i in part if not inside.issuperset(graph.predecessors(i))]
            cycle = [pieces[i] for i in part]
            if len(entries) == 1:
                cycle = [*entries, *(piece for piece in cycle if piece is not entries[0])]
            else:
                gates, cycle = self._with_one_entry(cycle, entries)
                ordered += gates
            ordered.append(self._loop(cycle, level + 1))
        return ordered

    def _with_one_entry(
        self, cycle: list[_Piece], entries: list[_Piece]
    ) -> tuple[list[_Piece], list[_Piece]]:
        """Make an irreducible cycle reducible: each entry sets a variable that a new head tests."""
        which, head, at = temporary("JUMP", INTEGER), Tag(), entries[0].position
        notes = _jumps_through(which, entries, head)
        tests = [
            If(_equals(which, k), (Exit(entry.tag, at),), (), at) for k, entry in enumerate(entries)
        ]
        dispatch = _Piece(head, (*tests[:-1], *tests[-1].then), at, entries[0].label)
        return (
            [replace(entry, body=notes[entry.tag]) for entry in entries],
            [dispatch, *(replace(p, body=self.exits.redirect(p.body, notes)) for p in cycle)],
        )

    def _loop(self, cycle: list[_Piece], level: int) -> _Piece:
        head, pieces = cycle[0], self._order(cycle, level)
        deepest = _DEEPEST + max(self.exits.depth(piece.body) for piece in pieces)
        body = self.exits.close(head.tag, self._sequence(pieces, deepest, 0))
        return replace(head, body=(with_plain_test(Loop(body, head.position, head.label)),))

    def _sequence(self, pieces: list[_Piece], deepest: int, level: int) -> Body:
        """Join pieces among which all jumps go forward."""
        earliest = {target: source for source, target in reversed(self._jumps(pieces))}
        done: list[Statement] = []
        start: dict[Tag, int] = {}  # no exit with the tag stands before this index of `done`

        def extend(body: Body) -> None:
            for statement in body:
                for tag in self.exits.targets([statement]):
                    start[tag] = min(start.get(tag, len(done)), len(done))
                done.append(statement)

        extend(pieces[0].body)
        i = 1
        while i < len(pieces):
            tag, after = pieces[i].tag, i + 1
            before = self.exits.absorb(tag, tuple(done[start[tag] :]))
            del done[start.pop(tag) :]
            is_only_way = not self.exits.continues(before) and self.exits.has_one_exit(tag, before)
            if is_only_way and level < _DEEPEST_MOVE:
                # The piece takes the place of its exit, along with what only it leads to.
                while after < len(pieces) and earliest[after] >= i:
                    after += 1
                moved = self._sequence(pieces[i:after], deepest, level + 1)
                joined = self.exits.redirect(before, {tag: moved})
            else:
                joined = self.exits.enclose(tag, before) + pieces[i].body
            if self.exits.depth(joined) > deepest or len(start) > _MOST_OPEN:
                raise _TooTangled
            extend(joined)
            i = after
        return tuple(done)

    def _flat_loop(self, pieces: list[_Piece]) -> Body:
        """One loop that tests, piece by piece, whose turn it is."""
        which, onward, at = temporary("JUMP", INTEGER), Tag(), pieces[0].position
        notes = _jumps_through(which, pieces, onward)
        turns = []
        for k, piece in enumerate(pieces):
            body = self.exits.close(onward, self.exits.redirect(piece.body, notes))
            turns.append(If(_equals(which, k), body, (), piece.position))
        return Assign(which, number(1), at), Loop(tuple(turns), at)


def _with_jumps(loop: Do, again: Hashable, done: Hashable) -> list[Any]:
    """A DO that is left and entered again, the "extended range" of Fortran 66."""
    counter, at = loop.counter, loop.position.uncommented
    # A constant needs no variable, so it outlasts a RETURN from the loop and a later jump into it.
    setting: list[Statement] = []

    def fixed(bound: Expr, name: str) -> Expr:
        if integer_value(bound) is not None:
            return bound
        setting.append(Assign(kept := temporary(name, counter.type), bound, at))
        return kept

    last, step = fixed(loop.stop, "LAST"), fixed(loop.step, "STEP")
    is_over = compare(trip_count(counter, last, step), ".LE.", number(0))
    return [
        *setting,
        Assign(counter, loop.start, loop.position),
        Label(again, at),
        If(is_over, (cast(Statement, Goto(done, at)),), (), at),
        *loop.body,
        Assign(counter, add(counter, step), at),
        Goto(again, at),
        Label(done, at),
    ]


def _jumps_through(which: Ref, pieces: list[_Piece], onward: Tag) -> dict[Tag, Body]:
    """For each piece, the statements that replace a jump to it: set `which`, and exit `onward`."""
    positions = [piece.position.uncommented for piece in pieces]
    return {
        piece.tag: (Assign(which, number(k + 1), at), Exit(onward, at))
        for k, (piece, at) in enumerate(zip(pieces, positions, strict=True))
    }


def _equals(which: Ref, k: int) -> Expr:
    return compare(which, ".EQ.", number(k + 1))


def _with_label_comments(items: Iterator[Any]) -> Iterator[Any]:
    """Move the comments above a labelled CONTINUE, which vanishes, to the next statement."""
    waiting: dict[Position, tuple[str, ...]] = {}
    for item in items:
        at = item.position
        if type(item) is Label:
            waiting[at] = waiting.get(at) or at.comments
            item = replace(item, position=at.uncommented)
        elif waiting:
            waiting[at] = at.comments
            item = replace(item, position=with_comments(at, sum(waiting.values(), ())))
            waiting = {}
        yield item


def _in_text_order(graph: Graph[int]) -> Iterator[list[int]]:
    """Its components, each after all that jump to it, and otherwise as early as it stands."""
    parts = {min(part): sorted(part) for part in graph.components()}
    first = {piece: start for start, part in parts.items() for piece in part}
    sorter = TopologicalSorter[int](dict.fromkeys(parts, ()))
    for source, target in graph.edges():
        if first[source] != first[target]:
            sorter.add(first[target], first[source])
    sorter.prepare()
    ready: list[int] = []
    while sorter.is_active():
        for start in sorter.get_ready():
            heappush(ready, start)
        sorter.done(start := heappop(ready))
        yield parts[start]
