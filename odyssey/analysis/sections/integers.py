"""Symbolic values of integer scalars, from one walk of a routine.

A value is a polynomial in names. The name `v12_3` stands for what thing number 3 (a variable, or
an expression that is not understood) became at tick 12 of the walk, and tick 0 is the entry. So a
name varies from one iteration of a loop to the next exactly if its tick is inside the loop.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property

from odyssey.analysis.effects import Effects, targets
from odyssey.analysis.storage import Cell, Location, is_global
from odyssey.ir import (
    Assign,
    Base,
    Body,
    Call,
    Do,
    Expr,
    If,
    Io,
    Loop,
    Op,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import bindings, bodies, calls

TRUE = "0 = 0"
_RELATIONS = {
    ".LT.": ("<", ">="),
    ".LE.": ("<=", ">"),
    ".GT.": (">", "<="),
    ".GE.": (">=", "<"),
    ".EQ.": ("=", "!="),
    ".NE.": ("!=", "="),
}
_LONGEST = 200  # characters of a value or condition: isl multiplies out every MIN, MAX and OR
_MOST_ENTRIES = 2_000_000  # in all the tables of values of one routine


class GiveUpError(Exception):
    """The answer to the question in hand is "unknown"."""


@dataclass(frozen=True, slots=True)
class Value:
    """A sum of multiples of 1 (""), names, products (`v0_1xv0_2`) and calls in isl's syntax."""

    terms: tuple[tuple[str, int], ...]

    @staticmethod
    def of(term: str | int) -> Value:
        return Value(((term, 1),)) if isinstance(term, str) else Value((("", 1),)) * term

    @property
    def constant(self) -> int | None:
        return None if any(term for term, _ in self.terms) else sum(n for _, n in self.terms)

    @property
    def names(self) -> set[str]:
        return {name for term, _ in self.terms for name in re.findall(r"v\d+_\d+", term)}

    def __add__(self, other: Value | int) -> Value:
        total = dict(self.terms)
        for term, n in [("", other)] if isinstance(other, int) else other.terms:
            total[term] = total.get(term, 0) + n
        return Value(tuple(sorted(item for item in total.items() if item[1])))

    def __sub__(self, other: Value | int) -> Value:
        return self + other * -1

    def __mul__(self, factor: int) -> Value:
        return Value(tuple((term, n * factor) for term, n in self.terms if factor))

    def times(self, other: Value) -> Value | None:
        total = Value(())
        for first, m in self.terms:
            for second, n in other.terms:
                if first and second and "(" in first + second:
                    return None
                factors = sorted(f"{first}x{second}".split("x")) if first and second else []
                total += Value.of("x".join(factors) or first + second) * (m * n)
        return total

    def __str__(self) -> str:
        return " + ".join(f"{n}*{term}" if term else str(n) for term, n in self.terms) or "0"


@cache
def tick_of(name: str) -> int:
    return max(int(factor[1:].partition("_")[0]) for factor in name.split("x"))


def evaluate(expr: Expr, look_up: Callable[[Expr], Value]) -> Value:
    """`look_up` gives the values of variables, and names what is not understood."""
    if (constant := integer_value(expr)) is not None:
        return Value.of(constant)
    if type(expr) is Op and all(part.type.base is Base.INTEGER for part in (expr, *expr.args)):
        value = _apply(expr.name, [evaluate(arg, look_up) for arg in expr.args])
        if value is not None and len(str(value)) <= _LONGEST:
            return value
    return look_up(expr)


def _apply(name: str, args: list[Value]) -> Value | None:
    match name, args:
        case "paren", [value]:
            return value
        case "neg", [value]:
            return value * -1
        case "+" | "-", [left, right]:
            return left + right if name == "+" else left - right
        case "*", [left, right]:
            return left.times(right)
        case "**", [base, exponent] if exponent.constant == 2:
            return base.times(base)
        case "MIN" | "MAX", _:
            return Value.of(f"{name.lower()}({', '.join(map(str, args))})")
        case "/" | "MOD", [left, right] if (divisor := right.constant or 0) > 0:
            if left.constant is not None:
                quotient = Value.of(abs(left.constant) // divisor * (-1) ** (left.constant < 0))
            else:  # Fortran rounds towards zero
                down, up = (f"{way}(({left})/{divisor})" for way in ("floor", "ceil"))
                quotient = Value.of(f"max({down}, min({up}, 0))")
            return quotient if name == "/" else left - quotient * divisor
    return None


@dataclass(eq=False, slots=True)
class Occurrence:
    """A statement in its place. Names from its own expressions have its tick; all that it
    defines, a loop's counter too, have later ones."""

    statement: Statement
    parent: Occurrence | None
    branch: int  # which of the parent's bodies it is in
    index: int
    tick: int
    known: dict[Location, Value | int]  # before it: a value, or the tick of the last change
    bodies: list[list[Occurrence]] = field(default_factory=list)

    def outwards(self) -> Iterator[Occurrence]:
        site: Occurrence | None = self
        while site:
            yield site
            site = site.parent


class Names:
    """The things that names stand for, numbered alike in all routines."""

    def __init__(self, effects: Effects) -> None:
        self.things: list[Hashable] = []
        self._numbers: dict[Hashable, int] = {}
        self.common_integers = frozenset(
            cell for cell in effects.storage.cells if is_global(cell) and _may_be_integer(cell)
        )

    def name(self, tick: int, thing: Hashable) -> str:
        if thing not in self._numbers:
            self._numbers[thing] = len(self.things)
            self.things.append(thing)
        return f"v{tick}_{self._numbers[thing]}"

    def thing(self, name: str) -> Hashable:
        return self.things[int(name.partition("_")[2])]


class Integers:
    """The sites of a routine, and what its integers are at each."""

    def __init__(self, routine: Routine, effects: Effects, names: Names) -> None:
        self.routine, self.effects, self.names = routine, effects, names
        self.sites: dict[Statement, Occurrence] = {}
        self._tick = self._entries = 0
        self.guard = cache(self._guard)
        self.top = self._visit(routine.body, None, 0, {})

    @cached_property
    def integers(self) -> list[tuple[Location, Ref]]:
        """The variables that the routine can name and whose values are followed."""
        members = (member for common in self.routine.commons for member in common.members)
        refs = [Ref(symbol) for symbol in (*self.routine.dummies, *members)]
        refs += (ref for statement in self.sites for ref in targets(statement))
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

    def held(self, site: Occurrence | None, variable: Location) -> Value:
        """Just before the site, or on entry."""
        value = site.known.get(variable, 0) if site else 0
        return value if isinstance(value, Value) else Value.of(self.names.name(value, variable))

    def value(self, site: Occurrence | None, expr: Expr) -> Value:
        changing = self._changed(site.statement) if site and type(site.statement) is Io else []

        def look_up(part: Expr) -> Value:
            variable = self.variable(part)
            if variable is None or variable in changing:
                return Value.of(self.names.name(site.tick if site else 0, part))
            return self.held(site, variable)

        return evaluate(expr, look_up)

    def on_entry(self, site: Occurrence, thing: Hashable) -> Value:
        """The caller's value for what something is on entry to the callee."""
        call = site.statement
        assert type(call) is Call
        if isinstance(thing, Cell) and is_global(thing):
            return self.held(site, thing)
        callee = self.effects.callee(call)
        if callee and isinstance(thing, Symbol) and thing in callee.dummies:
            actual = bindings(call, callee).get(thing)
            if actual and actual.type == thing.type:
                return self.value(site, actual)
        return Value.of(self.names.name(site.tick, ("in callee", thing)))

    def passed(self, site: Occurrence, name: str) -> Value:
        """The caller's value for one of the callee's names, or a product of them."""
        product: Value | None = Value.of(1)
        for factor in name.split("x"):
            product = product and product.times(self.on_entry(site, self.names.thing(factor)))
        return product or Value.of(self.names.name(site.tick, name))

    def counter(self, loop: Occurrence) -> str:
        return self.names.name(loop.tick + 1, "counter")

    def step(self, site: Occurrence) -> int:
        """Zero for all but a counted loop whose step is known."""
        loop = site.statement
        return (self.value(site, loop.step).constant or 0) if type(loop) is Do else 0

    def _guard(self, site: Occurrence, branch: int) -> str:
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
                return f"{up if step > 0 else down} and ({counter} - ({first})) mod {abs(step)} = 0"
        return TRUE

    def facts(self, site: Occurrence) -> list[str]:
        """The guards around a site."""
        return [self.guard(s.parent, s.branch) for s in site.outwards() if s.parent]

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

    def _changed(self, statement: Statement) -> list[Location]:
        effect = self.effects.of(statement)
        written = effect.writes | self.names.common_integers if effect.is_opaque else effect.writes
        return [place for place in written if _may_be_integer(place)]

    def _visit(
        self, body: Body, parent: Occurrence | None, branch: int, known: dict[Location, Value | int]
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
                    inside[counter] = Value.of(self.counter(site))
            for number, inner in enumerate(bodies(statement)):
                site.bodies.append(self._visit(inner, site, number, inside))
            if changed:
                self._tick += 2
                known = known | dict.fromkeys(changed, self._tick)
                self._entries += len(known)
                if type(statement) is Assign and (target := self.variable(statement.target)):
                    known[target] = self.value(site, statement.value)
        return sites


def _may_be_integer(location: Location) -> bool:
    members = (location,) if isinstance(location, Symbol) else location.members
    return any(symbol.type.base is Base.INTEGER and not symbol.shape for symbol in members)
