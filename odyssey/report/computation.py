"""A routine as a graph of operations, in which a value that is used twice is one node."""

from collections.abc import Iterable
from contextlib import suppress

from odyssey.analysis.accesses import accesses
from odyssey.analysis.effects import Effects
from odyssey.analysis.owner import Analyses
from odyssey.emit import fortran
from odyssey.ir import (
    Assign,
    Base,
    Block,
    Body,
    Call,
    Const,
    Do,
    Expr,
    If,
    Io,
    Loop,
    Op,
    Pop,
    Program,
    Push,
    Ref,
    Symbol,
)
from odyssey.ir.build import bare
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import bodies, escapes, operands
from odyssey.report.graphviz import ACTIVE, digraph, quoted
from odyssey.report.source import printable

_Slot = tuple[Symbol, tuple[int, ...]]  # an element with constant subscripts, or a whole variable


def computation(program: Program, name: str) -> str:
    """Variables are boxes and operations ellipses. What depends on a derivative is filled."""
    routine = program[name]
    graph = _Graph(
        Analyses(program).effects, [s for common in routine.commons for s in common.members]
    )
    graph.run(routine.body)
    shown = {*routine.formals, *graph.common}
    wanted: set[int] = set()
    for slot, node in graph.held.items():
        if slot[0] in shown:
            wanted.add(graph.node(_name(slot), [node], "box"))
    nodes = [*graph.nodes]
    for number in reversed(range(len(nodes))):
        wanted.update(nodes[number][2] if number in wanted else ())
    lines = []
    for number in sorted(wanted):
        label, shape, sources = nodes[number]
        style = ACTIVE if number in graph.linear else ""
        lines.append(f"{number} [label={quoted(label)}, shape={shape}]{style}")
        lines += (f"{source} -> {number}" for source in sources)
    return digraph("computation", lines)


def _name(slot: _Slot) -> str:
    return slot[0].name + (f"({','.join(map(str, slot[1]))})" if slot[1] else "")


def _label(constant: Const) -> str:
    """A string is shown whole, and its bytes as the letters that they stand for."""
    is_string = constant.type.base is Base.CHARACTER and constant.text
    text = constant.text if is_string else fortran(constant)
    with suppress(UnicodeError):
        text = text.encode("latin-1").decode()
    return printable(text)


def _slot(ref: Ref) -> _Slot:
    known = [value for index in ref.subscripts if (value := integer_value(index)) is not None]
    return ref.symbol, tuple(known) if len(known) == len(ref.subscripts) else ()


class _Graph:
    def __init__(self, effects: Effects, common: list[Symbol]) -> None:
        self.effects, self.common = effects, common
        self.nodes: dict[tuple[str, str, tuple[int, ...]], int] = {}
        self.linear: set[int] = set()  # the nodes that depend on a derivative
        self.held: dict[_Slot, int] = {}  # the node of each variable's present value
        self.tape: list[list[int]] = []  # the nodes of each push, until its pop

    def node(self, label: str, sources: Iterable[int], shape: str = "ellipse") -> int:
        key = label, shape, tuple(sources)
        number = self.nodes.setdefault(key, len(self.nodes))
        self.linear.update([] if self.linear.isdisjoint(key[2]) else [number])
        return number

    def read(self, slot: _Slot) -> int:
        symbol, index = slot
        if index and slot not in self.held and (symbol, ()) in self.held:
            return self.node(_name(slot), [self.held[symbol, ()]], "box")
        if (node := self.held.get(slot)) is None:
            node = self.node(_name(slot), [], "box")
            self.linear.update([node] if symbol.is_derivative else [])
        is_whole = symbol.shape and not index
        parts = [n for (s, i), n in self.held.items() if s is symbol and i] if is_whole else []
        return self.node(symbol.name, [node, *parts], "box") if parts else node

    def value(self, expr: Expr) -> int:
        match bare(expr):
            case Ref() as ref:
                return self.read(_slot(ref))
            case Op(name, args):
                return self.node("-" if name == "neg" else name, map(self.value, args))
            case Const() as constant:
                return self.node(_label(constant), [], "plain")
        return self.node(":", map(self.value, operands(expr)))

    def write(self, slot: _Slot, node: int) -> None:
        if slot[0].shape and not slot[1]:
            self.held = {other: n for other, n in self.held.items() if other[0] is not slot[0]}
        self.held[slot] = node

    def run(self, body: Body) -> None:
        for statement in body:
            match statement:
                case Assign(target, value):
                    slot, node = _slot(target), self.value(value)
                    is_any_element = target.subscripts and not slot[1]
                    if is_any_element and any(held is target.symbol for held, _ in self.held):
                        node = self.node(target.symbol.name, [self.read(slot), node], "box")
                    self.write(slot, node)
                case Call():
                    self.call(statement)
                case If(condition):
                    self.join("IF", [condition], bodies(statement))
                case Do() | Loop():
                    self.join("DO", operands(statement)[1:], bodies(statement))
                case Block(_, inner) if escapes(inner):
                    self.join("GO TO", [], (inner, ()))
                case Block(_, inner):
                    self.run(inner)
                case Push(values):
                    self.tape.append([*map(self.value, values)])
                case Pop(popped) if self.tape:
                    for target, node in zip(popped, self.tape.pop(), strict=False):
                        self.write(_slot(target), node)
                case Io():
                    for target in accesses(statement).writes:
                        self.write(
                            _slot(target), self.node(f"{statement.keyword} {len(self.nodes)}", [])
                        )

    def call(self, call: Call) -> None:
        effect, location = self.effects.of(call), self.effects.storage.location
        shared = [Ref(s) for s in self.common if location(s) in effect.touches]
        passed = [*call.actuals, *shared]
        read = (a for a in passed if type(a) is not Ref or location(a.symbol) in effect.reads)
        node = self.node(call.callee.name, map(self.value, read), "box3d")
        for actual in passed:
            if type(actual) is Ref and location(actual.symbol) in effect.writes:
                self.write(_slot(Ref(actual.symbol)), node)

    def join(self, label: str, heads: Iterable[Expr], ways: tuple[Body, ...]) -> None:
        """Each body is drawn once, and a diamond joins the values that a variable may end with."""
        before, tests, ends = self.held, [*map(self.value, heads)], []
        for way in ways:
            self.held = dict(before)
            self.run(way)
            ends.append(self.held)
        self.held = dict(before)
        for slot in {s: None for end in ends for s in end if end[s] != before.get(s)}:
            sources = [end[slot] if slot in end else self.read(slot) for end in ends]
            self.write(slot, self.node(label, tests + sources, "diamond"))
