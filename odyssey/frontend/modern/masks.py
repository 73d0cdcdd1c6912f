"""WHERE and FORALL. Each assignment reads all that it needs before it stores anything."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from odyssey.frontend.modern.assignment import assign, copy_of, may_clash, reads_of, store
from odyssey.frontend.modern.code import Action, Code
from odyssey.frontend.modern.constructors import in_a_row
from odyssey.frontend.modern.lifetimes import scratch
from odyssey.frontend.modern.records import DataType
from odyssey.frontend.modern.storage import Subscripts
from odyssey.frontend.modern.values import Computed, Value, Variable, extents, size, type_of
from odyssey.frontend.syntax.nodes import Node, NodeKind, invalid, unsupported
from odyssey.ir import INTEGER, Ref
from odyssey.ir.build import FALSE, ZERO, add, both, negation, temporary

Thunk = Callable[[], Value]  # evaluates an expression, for the indices that are bound by then


@dataclass
class Space:
    """The combinations of indices of the FORALLs around a statement. With none, there is one."""

    code: Code
    visit: Callable[[Action], object] = lambda action: action()
    is_single: bool = True
    counters: list[Ref] = field(default_factory=list)  # of the loops of the latest visit

    def nested(self, nodes: tuple[Node, ...]) -> Space:
        """For the indices and the mask in the heading of a FORALL."""
        code, controls = self.code, [node for node in nodes if node.kind is NodeKind.KEYWORD]
        given = [self.remembered(partial(code.evaluate, n)) for c in controls for n in limits_of(c)]

        def loops(action: Action, count: int) -> None:
            def trip(index: Ref) -> None:
                self.counters.append(index)
                with code.binding({controls[count - 1].text: index}):
                    loops(action, count - 1)

            if not count:
                action()
                return
            limits = tuple(code.scalar(recall()) for recall in given[3 * count - 3 : 3 * count])
            code.loop(limits, trip, controls[count - 1].text)

        def visit(action: Action) -> None:
            self.visit(lambda: loops(action, len(controls)))

        inner = Space(code, visit, False, self.counters)
        if len(controls) == len(nodes):
            return inner
        mask = inner.remembered(partial(code.evaluate, nodes[-1]))
        return replace(
            inner, visit=lambda do: inner.visit(lambda: code.when(code.scalar(mask()), do))
        )

    def remembered(self, thunk: Thunk, mask: Thunk | None = None) -> Thunk:
        """The values as they are now, in all later visits. A mask is false where it is masked."""
        code = self.code
        if self.is_single and not mask:
            kept = thunk()
            kept = (
                copy_of(code, kept, name="MASK")
                if extents(kept)
                else code.hold(code.scalar(kept), "LIMIT")
            )
            return lambda: kept
        if not mask and self._is_steady(thunk):
            return thunk
        recall = self._room(self._type_of(thunk), mask or thunk)

        def keep() -> None:
            room = recall()
            if mask:
                store(code, room, FALSE)
            store(code, room, thunk(), mask and mask())

        self.visit(keep)
        return recall

    def _is_steady(self, thunk: Thunk) -> bool:
        """Whether it is made of scalars alone, which no FORALL can assign."""
        code, answers = self.code, list[bool]()

        def trial() -> None:
            values: list[Value] = []
            needs = code.captured(lambda: values.append(thunk()))
            is_scalar = not needs and not extents(values[0])
            answers.append(is_scalar and code.stable(found := code.scalar(values[0])) is found)

        code.captured(lambda: self.visit(trial))
        return answers[0]

    def _room(self, type: DataType, shaped: Thunk) -> Callable[[], Variable]:
        """Storage of that shape, for each combination."""
        code = self.code
        if self.is_single:
            whole = scratch(code, type, extents(shaped()), "MASK")
            return lambda: whole
        count, visit = code.variable("COUNT", ZERO), self.visit
        before = temporary("BEFORE", INTEGER)
        lengths: list[Subscripts] = []

        def counting(action: Action) -> None:
            def each() -> None:
                lengths.append(extents(value := shaped()))
                code.set(before, count)
                code.set(count, add(count, size(value)))
                action()

            code.set(count, ZERO)
            visit(each)

        self.visit = counting
        counting(tuple)
        row = scratch(code, type, (code.hold(count, "COUNT"),), "EACH")
        return lambda: in_a_row(row, lengths[-1], before)

    def assign(self, left: Node, right: Node, mask: Thunk | None) -> None:
        code, value = self.code, partial(self.code.evaluate, right)

        def target() -> Variable:
            if not isinstance(found := code.evaluate(left), Variable):
                raise unsupported("this left side, in WHERE or FORALL,")
            return replace(found, descriptor=None)

        space = replace(self)
        if not self.is_single and self._clashes(target, value):
            room = space._room(self._type_of(target), target)
            space.visit(lambda: store(code, room(), code.broadcast(value()), mask and mask()))
            space.visit(lambda: store(code, target(), room(), mask and mask()))
        else:
            self.visit(lambda: assign(code, target(), value(), mask and mask()))

    def _type_of(self, thunk: Thunk) -> DataType:
        found: list[DataType] = []
        self.code.captured(lambda: self.visit(lambda: found.append(type_of(thunk()))))
        return found[0]

    def _clashes(self, target: Callable[[], Variable], value: Thunk) -> bool:
        """Whether one combination may store what another reads."""
        code, answers = self.code, list[bool]()

        def trial() -> None:
            places: list[Variable] = []
            own = reads_of(code, lambda: places.append(target()))
            at = tuple(temporary("K", INTEGER) for _ in places[0].bounds)
            written = reads_of(code, lambda: code.at(places[0], at))[-1]
            reads = reads_of(code, lambda: code.at(value(), at))
            moving = [*self.counters, *at]
            if any(may_clash(code, written, cell, moving) for cell in own):
                raise unsupported("a FORALL that assigns what its left side's subscripts read")
            answers.extend(c != written and may_clash(code, written, c, moving) for c in reads)

        code.captured(lambda: self.visit(trial))
        return any(answers)


def limits_of(control: Node) -> tuple[Node, ...]:
    given = control.args[0]
    if given.kind is not NodeKind.RANGE:
        raise invalid(f"the index {control.text} needs a range")
    return (*given.args, Node(NodeKind.NUMBER, "1"))[:3]


def unless(code: Code, pending: Thunk | None, taken: Thunk) -> Thunk:
    """The mask of what an ELSEWHERE is left with."""

    def rest() -> Value:
        outer, own = pending and pending(), taken()

        def element(at: Subscripts) -> Value:
            is_left = negation(code.item_at(own, at))
            return both(code.item_at(outer, at), is_left) if outer else is_left

        return Computed(type_of(own), extents(own), element)

    return rest
