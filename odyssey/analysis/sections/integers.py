"""Symbolic values of integer scalars, from one walk of a routine."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

from odyssey.analysis.accesses import accesses
from odyssey.analysis.effects import Effects
from odyssey.analysis.sections.layouts import Layout
from odyssey.analysis.sections.polynomials import (
    InCallee,
    Iteration,
    Parameter,
    Polynomial,
    evaluate,
    parameters_in,
    times,
    value_of,
)
from odyssey.analysis.sections.sets import TRUE
from odyssey.analysis.sections.workspace import GiveUpError
from odyssey.analysis.storage import NOTHING, Cell, Location, is_global, is_integer_scalar
from odyssey.ir import (
    Assign,
    Base,
    Block,
    Body,
    Call,
    Do,
    Exit,
    Expr,
    If,
    Io,
    Loop,
    Op,
    Ref,
    Role,
    Routine,
    Statement,
    Stop,
    Symbol,
    Sync,
    Tag,
)
from odyssey.ir.traverse import bindings, bodies, calls

STOP = Tag()  # among the ways out of a statement
_STOPPING = ("ABORT", "EXIT", "KILL")
_RELATIONS = {
    ".LT.": ("<", ">="),
    ".LE.": ("<=", ">"),
    ".GT.": (">", "<="),
    ".GE.": (">=", "<"),
    ".EQ.": ("=", "!="),
    ".NE.": ("!=", "="),
}
_LONGEST = 200  # characters of a condition: isl multiplies out every OR
_MOST_ENTRIES = 2_000_000  # in all the tables of values of one routine


@dataclass(eq=False, slots=True)
class Occurrence:
    """A statement in its place. Parameters from its own expressions have its tick; all that it
    defines, a loop's counter too, have later ones."""

    statement: Statement
    parent: Occurrence | None
    branch: int  # which of the parent's bodies it is in
    index: int
    tick: int
    known: dict[Location, Polynomial | int]  # before it: a value, or the tick of the last change
    bodies: list[list[Occurrence]] = field(default_factory=list)

    def outwards(self) -> Iterator[Occurrence]:
        site: Occurrence | None = self
        while site:
            yield site
            site = site.parent


class Integers:
    """The sites of a routine, and what its integers are at each."""

    def __init__(self, routine: Routine, effects: Effects) -> None:
        self.routine, self.effects = routine, effects
        self.sites: dict[Statement, Occurrence] = {}
        self._tick = self._entries = 0
        self._values: dict[tuple[object, Expr], Polynomial] = {}
        self.layout, self.jumps = cache(self._lay_out), cache(self._jumps)
        self.counter, self._greatest = cache(self._counter), cache(self._greatest_around)
        self.step = cache(self._step)
        self.top = self._visit(routine.body, None, 0, {})

    @cached_property
    def integers(self) -> list[tuple[Location, Ref]]:
        """The variables that the routine can name and whose values are followed."""
        members = (member for common in self.routine.commons for member in common.members)
        refs = [Ref(symbol) for symbol in (*self.routine.dummies, *members)]
        refs += (ref for statement in self.sites for ref in accesses(statement).writes)
        refs += (
            arg for call in calls(self.routine.body) for arg in call.actuals if type(arg) is Ref
        )
        own = (ref for ref in dict.fromkeys(refs) if ref.symbol.role is Role.VARIABLE)
        return [(location, ref) for ref in own if (location := self.variable(ref))]

    def site(self, statement: Statement) -> Occurrence:
        if statement not in self.sites:  # a function reference in an I/O list
            raise GiveUpError
        return self.sites[statement]

    def siblings(self, site: Occurrence) -> list[Occurrence]:
        return site.parent.bodies[site.branch] if site.parent else self.top

    def variable(self, expr: Expr) -> Location | None:
        """The location of an integer scalar whose value can be followed."""
        if type(expr) is not Ref or expr.type.base is not Base.INTEGER or expr.symbol.shape:
            return None
        storage, routine = self.effects.storage, self.routine
        if not storage.fills(expr.symbol) or (routine.recursive and expr.symbol in routine.saved):
            return None
        return storage.location(expr.symbol)

    def held(self, site: Occurrence | None, variable: Location) -> Polynomial:
        """Just before the site, or on entry."""
        value = site.known.get(variable, 0) if site else 0
        return value_of(Parameter(value, variable)) if isinstance(value, int) else value

    def value(self, site: Occurrence | None, expr: Expr) -> Polynomial:
        """Statements between which no integer changes share the values that are understood."""
        table = id(site.known) if site and type(site.statement) is not Io else site
        value = self._values.get((table, expr)) or self._values.get((site, expr))
        if value is None:
            value = self._evaluate(site, expr)
            is_own = site and any(p.tick == site.tick for p in parameters_in(value))
            self._values[site if is_own else table, expr] = value
        return value

    def _evaluate(self, site: Occurrence | None, expr: Expr) -> Polynomial:
        changing = self._changed(site.statement) if site and type(site.statement) is Io else NOTHING

        def look_up(part: Expr) -> Polynomial:
            variable = self.variable(part)
            if variable is None or variable in changing:
                return value_of(Parameter(site.tick if site else 0, part))
            return self.held(site, variable)

        return evaluate(expr, look_up)

    def start(self, site: Occurrence, ref: Ref) -> tuple[Polynomial, ...]:
        """The subscripts of the first element that a reference stands for."""
        given = tuple(self.value(site, subscript) for subscript in ref.subscripts)
        return given or self.layout(ref.symbol).lowers

    def _lay_out(self, symbol: Symbol) -> Layout:
        if symbol.role is Role.VIEW:
            raise GiveUpError
        return Layout.of(symbol, symbol in self.routine.dummies, partial(self.value, None))

    def dummy_layout(self, site: Occurrence, dummy: Symbol) -> Layout:
        """In the caller's values."""

        def look_up(expr: Expr) -> Polynomial:
            return self.on_entry(site, Parameter(0, self.variable(expr) or expr))

        return Layout.of(dummy, True, lambda bound: evaluate(bound, look_up))

    def on_entry(self, site: Occurrence, parameter: Parameter) -> Polynomial:
        """The caller's value for what something is on entry to the callee."""
        call, thing = site.statement, parameter.thing
        assert type(call) is Call
        if isinstance(thing, Cell) and is_global(thing):
            return self.held(site, thing)
        callee = self.effects.callee(call)
        if callee and isinstance(thing, Symbol) and thing in callee.dummies:
            actual = bindings(call, callee).get(thing)
            if actual and actual.type == thing.type:
                return self.value(site, actual)
        return value_of(Parameter(site.tick, InCallee(parameter)))

    def passed(self, site: Occurrence, parameter: Parameter) -> Polynomial:
        """The same for one that may be a product."""
        total: Polynomial | None = value_of(1)
        for factor in parameter.factors:
            total = total and times(total, self.on_entry(site, factor))
        return total or value_of(Parameter(site.tick, InCallee(parameter)))

    def in_caller(self, site: Occurrence, value: Polynomial) -> Polynomial | None:
        """The same for a value, if it is a polynomial in the callee's parameters on entry."""
        total = value_of(value.offset)
        for atom, multiple in value.terms.items():
            if type(atom) is not Parameter or atom.tick:
                return None
            total += self.passed(site, atom) * multiple
        return total

    def _counter(self, loop: Occurrence) -> Parameter:
        return Parameter(loop.tick + 1, Iteration.THIS)

    def _step(self, site: Occurrence) -> int:
        """Zero for all but a counted loop whose step is known."""
        loop = site.statement
        return (self.value(site, loop.step).constant or 0) if type(loop) is Do else 0

    def greatest(self, site: Occurrence, value: Polynomial) -> Polynomial:
        """In the iterations of the counted loops around the site. A step is up unless known."""
        start = site if type(site.statement) is Do else site.parent
        return self._greatest(start, value) if start and value.terms else value

    def _greatest_around(self, site: Occurrence, value: Polynomial) -> Polynomial:
        for around in site.outwards():
            loop, counter = around.statement, self.counter(around)
            if type(loop) is Do and (multiple := value.multiple(counter)):
                end = loop.stop if multiple * (self.step(around) or 1) > 0 else loop.start
                value = value.substituted(counter, self.value(around, end))
        return value

    def guard(self, site: Occurrence, branch: int) -> str:
        """What holds whenever a body is entered. With a known step, just the iterations."""
        match site.statement:
            case If(condition):
                text = self._implied(site, condition, branch == 0)
                return text if len(text) <= _LONGEST else TRUE
            case Do(_, start, stop):
                first, last = self.value(site, start), self.value(site, stop)
                counter, step = self.counter(site), self.step(site)
                up, down = f"{first} <= {counter} <= {last}", f"{last} <= {counter} <= {first}"
                if not step:
                    return f"({up} or {down})"
                stride = f" and ({counter} - ({first})) mod {abs(step)} = 0" * (abs(step) > 1)
                return (up if step > 0 else down) + stride
        return TRUE

    def _implied(self, site: Occurrence, condition: Expr, holds: bool) -> str:
        match condition:
            case Op("paren" | ".NOT." as name, (inner,)):
                return self._implied(site, inner, holds == (name == "paren"))
            case Op(".AND." | ".OR." as name, parts):
                word = " and " if holds == (name == ".AND.") else " or "
                return f"({word.join(self._implied(site, part, holds) for part in parts)})"
            case Op(name, (left, right)) if name in _RELATIONS and (
                left.type.base is right.type.base is Base.INTEGER
            ):
                difference = self.value(site, left) - self.value(site, right)
                return f"{difference} {_RELATIONS[name][not holds]} 0"
        return TRUE

    def _jumps(self, site: Occurrence) -> frozenset[Tag]:
        """The ways out of a statement, other than on to the next one."""
        ways = {way for body in site.bodies for inner in body for way in self.jumps(inner)}
        match site.statement:
            case Exit(tag):
                ways.add(tag)
            case Block(tag):
                ways.discard(tag)
            case Call(callee) if callee.role is Role.INTRINSIC and callee.name not in _STOPPING:
                pass
            case Stop() | Call() if self.effects.of(site.statement).is_visible:
                ways.add(STOP)
        return frozenset(ways)

    def _changed(self, statement: Statement) -> frozenset[Location]:
        effect, integers = self.effects.of(statement), self.effects.storage.integers
        own = (s for s in effect.writes if type(s) is Symbol and is_integer_scalar(s))
        shared: Iterable[Location] = filter(is_global, integers) if effect.is_opaque else ()
        if effect.syncs and Sync.TURN in effect.syncs:  # other threads have had theirs
            shared = (
                *filter(is_global, integers),
                *filter(is_integer_scalar, self.routine.formals),
            )
        return (integers & effect.writes).union(own, shared)

    def _visit(
        self,
        body: Body,
        parent: Occurrence | None,
        branch: int,
        known: dict[Location, Polynomial | int],
    ) -> list[Occurrence]:
        sites = []
        for index, statement in enumerate(body):
            self._tick += 2
            site = Occurrence(statement, parent, branch, index, self._tick, known)
            if self.sites.setdefault(statement, site) is not site or self._entries > _MOST_ENTRIES:
                raise GiveUpError
            sites.append(site)
            changed, inside = self._changed(statement), known
            if isinstance(statement, Do | Loop):
                inside = known | dict.fromkeys(changed, site.tick + 1)
                if type(statement) is Do and (counter := self.variable(statement.counter)):
                    inside[counter] = value_of(self.counter(site))
            for number, inner in enumerate(bodies(statement)):
                site.bodies.append(self._visit(inner, site, number, inside))
            if changed:
                self._tick += 2
                known = known | dict.fromkeys(changed, self._tick)
                self._entries += len(known)
                if type(statement) is Assign and (target := self.variable(statement.target)):
                    known[target] = self.value(site, statement.value)
        return sites
