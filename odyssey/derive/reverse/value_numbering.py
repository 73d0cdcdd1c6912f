"""The values that a region computes, numbered once each, and those that its transpose reads."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice

from odyssey.analysis.overlap import Address, Form, is_collapsed
from odyssey.analysis.sections import Access
from odyssey.analysis.storage import Location
from odyssey.derive.reverse.exit_flags import active_span, unsealed
from odyssey.derive.reverse.known_elements import KnownElements, after_store
from odyssey.derive.reverse.regions import Region
from odyssey.diagnostics import Position
from odyssey.immutable import immutable
from odyssey.ir import (
    Assign,
    Base,
    Body,
    Call,
    Do,
    Expr,
    GlobalName,
    If,
    Linear,
    Loop,
    Maker,
    Op,
    Push,
    Range,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
    Term,
)
from odyssey.ir.affine import Affine, affine, affine_over
from odyssey.ir.arrays import is_element
from odyssey.ir.build import bare, convert, is_number, neg
from odyssey.ir.constants import is_undefined
from odyssey.ir.operations import INQUIRIES
from odyssey.ir.traverse import bindings, bodies, escapes, map_operands, references, subexpressions

TRIPS = 16  # the guess at how often a loop goes round

_LONGEST_CONSTANT = 100  # nodes


@dataclass(eq=False)
class Segment:
    """A body that holds active statements. What it keeps is one frame on the tape."""

    body: Body
    parent: Segment | None
    index: int  # of its statement, in the parent
    depth: int  # of the loops around it
    end: int  # after its last active statement
    values: list[Value] = field(default_factory=list)
    inner: dict[int, list[Segment]] = field(default_factory=dict)
    counter: Value | None = None
    # For each active statement: itself or its head, with values in place of the user's expressions.
    residual: dict[int, Statement] = field(default_factory=dict)

    def lineage(self) -> Iterator[Segment]:
        segment: Segment | None = self
        while segment:
            yield segment
            segment = segment.parent


@dataclass(eq=False)
class Content:
    """What a location holds from before statement `start` of a segment until statement `until`."""

    segment: Segment
    start: int
    until: float = float("inf")
    values: dict[Symbol, Expr] = field(default_factory=dict)  # as each scalar there reads it
    elements: KnownElements = field(default_factory=dict)


@dataclass(eq=False)
class Value:
    """`source` gives it in the forward sweep, just before statement `index` of its segment."""

    name: Symbol  # stands for it in recipes and residuals
    source: Expr
    segment: Segment
    index: int
    recipe: Expr | None = None  # from other values; for an element, if the array can be read
    array: Content | None = None  # for an element
    earlier: Expr | None = None  # for an element: what it was assigned, or when it was last read
    holders: list[tuple[Symbol, Content]] = field(default_factory=list)

    @property
    def is_forwarded(self) -> bool:
        """Whether the plan takes it from `earlier`, and not from its array."""
        return self.earlier is not None and self.array is None

    @property
    def position(self) -> Position:
        """Without comments, which belong with the statement's transpose."""
        return self.segment.body[min(self.index, self.segment.end - 1)].position.uncommented

    @property
    def access(self) -> Access:
        """For an element, the user's statement that reads it: a `Linear` precedes its own."""
        assert type(self.source) is Ref
        rest = (self.segment.body[i] for i in range(self.index, len(self.segment.body)))
        return next((s for s in rest if type(s) is not Linear), self.segment.body[-1]), self.source


@immutable()
class Backward:
    """The original's formals that a callee's backward routine takes, before the derivatives."""

    callee: Routine
    needs: tuple[Symbol, ...]


class ValueNumbering:
    def __init__(self, region: Region, callees: Mapping[GlobalName, Backward]) -> None:
        self.region = region
        self.callees = callees
        self.storage = region.analyses.storage
        self.named: dict[Symbol, Value] = {}
        self.needed: dict[Value, None] = {}
        self.swept: dict[Symbol, list[Segment]] = {}  # the loops whose counter reads an array
        self.branches: list[Expr] = []  # the conditions of active IFs
        self.top = self._segment_for(region.body, None, 0, 0)
        self.segments: list[Segment] = []
        self.on_entry: dict[Location, Content] = {}
        self.current: dict[Location, Content] = {}  # in the end, as the forward sweep leaves it
        self._numbered: dict[object, Value] = {}
        self._open: set[Segment] = set()
        self._forms: dict[Expr, Form] = {}
        self._here = self.top, 0
        self._walk(self.top)

    def operands(self, expr: Expr | Statement) -> list[Value]:
        return [self.named[ref.symbol] for ref in references(expr) if ref.symbol in self.named]

    def _segment_for(self, body: Body, parent: Segment | None, index: int, depth: int) -> Segment:
        return Segment(body, parent, index, depth, active_span(body, self.region.active).stop)

    def _content(self, place: Location) -> Content:
        if place not in self.current:
            self.current[place] = self.on_entry.setdefault(place, Content(self.top, 0))
        return self.current[place]

    def _overwrite(self, places: Iterable[Location], segment: Segment, start: int) -> None:
        for place in places:
            if (old := self._content(place)).segment is segment:
                old.until = start - 1
            self.current[place] = Content(segment, start)

    def _walk(self, segment: Segment) -> None:
        self._open.add(segment)
        self.segments.append(segment)
        last_read = self._last_reads(segment)
        for index, statement in enumerate(segment.body):
            self._here = segment, index
            if statement in self.region.active:
                segment.residual[index] = residual = self._residual(unsealed(statement))
                self.needed |= dict.fromkeys(self.operands(residual))
                self._enter(unsealed(statement), segment, index)
            elif type(statement) is Assign and _is_one_value(target := statement.target):
                is_reread = last_read.get(self.storage.location(target.symbol), 0) > index
                if is_reread if target.subscripts else index < segment.end:
                    self._assign(statement, segment, index)
                    continue
            self._overwrite(self.region.writes(statement), segment, index + 1)
        self._open.remove(segment)

    def _last_reads(self, segment: Segment) -> dict[Location, int]:
        effects = self.region.analyses.effects
        numbered = enumerate(segment.body[: segment.end + 1])
        return {place: index for index, s in numbered for place in effects.of(s).reads}

    def _assign(self, assign: Assign, segment: Segment, index: int) -> None:
        target, place = assign.target, self.storage.location(assign.target.symbol)
        value, known = self.value(convert(assign.value, target.type)), self._content(place).elements
        address = self._address(self._at(target)) if target.subscripts else None
        self._overwrite([place], segment, index + 1)
        if address:
            collapsed = is_collapsed(target.symbol, self.region.routine)
            self.current[place].elements = after_store(known, address, value, collapsed)
        else:
            self._hold(target.symbol, value)

    def _address(self, element: Ref) -> Address:
        """Of one that has values for subscripts."""
        return Address.of(element.symbol, [affine_over(s, self._form) for s in element.subscripts])

    def _form(self, part: Expr) -> Form:
        """With the values that are sums written out."""
        if part not in self._forms:
            self._forms[part] = Affine({part: 1})
            value = self.named.get(part.symbol) if type(part) is Ref else None
            if value and type(recipe := value.recipe) is Op and recipe not in affine(recipe).terms:
                self._forms[part] = affine_over(recipe, self._form)
        return self._forms[part]

    def _enter(self, statement: Statement, parent: Segment, index: int) -> None:
        is_loop = isinstance(statement, Do | Loop)
        for body in bodies(statement):
            before = {place: self._content(place) for place in self.region.writes(statement)}
            segment = self._segment_for(body, parent, index, parent.depth + is_loop)
            if type(statement) is If:  # a thread that passes by must not read what another writes
                outer = {place: self._content(place) for place in self.region.changing_scalars}
                renewed = [p for p, held in outer.items() if held.segment.depth == parent.depth]
                before |= outer
                self._overwrite(renewed, segment, 0)
            parent.inner.setdefault(index, []).append(segment)
            if is_loop:
                self._overwrite(before, segment, 0)
            if type(statement) is Do:
                segment.counter = self.operands(self._scalar(statement.counter))[0]
            self._walk(segment)
            self.current |= before

    def _residual(self, statement: Statement) -> Statement:
        match statement:
            case Linear(target, terms):
                scaled = tuple(map(self._term, terms))
                return Linear(self._at(target), scaled, statement.position)
            case Call() if statement.variant:
                return self._residual_call(statement)
            case Do(counter, start, stop, step, body):
                last = start if escapes(body) else stop  # then the trips are counted instead
                start, stop, step = map(self.value, (start, last, step))
                return Do(counter, start, stop, step, (), statement.position)
            case Push():
                return map_operands(statement, self.value)
            case If(condition):
                self.branches.append(self.value(condition))
                return If(self.branches[-1], (), (), statement.position)
        return statement

    def _term(self, term: Term) -> Term:
        factors = tuple(map(self.value, term.factors))
        return replace(term, factors=factors, operand=self._at(term.operand))

    def _residual_call(self, call: Call) -> Call:
        backward = self.callees[call.variant]
        bound = bindings(call, backward.callee)
        args = []
        for formal in backward.needs:
            actual = bound[formal]
            if type(actual) is Ref and formal.shape:
                actual = self._at(actual)
            elif type(actual) is Ref and actual.symbol.shape and not actual.subscripts:
                actual = self.value(Ref(actual.symbol, tuple(b.lower for b in actual.symbol.shape)))
            else:
                actual = self.value(actual)
            args.append(actual)
        derivatives = tuple(map(self._at, call.derivatives))
        return Call(call.callee, tuple(args), call.position, None, (), call.variant, derivatives)

    def _at(self, ref: Ref) -> Ref:
        """The same variable, with values for subscripts."""
        return map_operands(ref, self.value)

    def value(self, expr: Expr) -> Expr:
        """A constant, or the name of a value. Signs are left outside, so that X and -X are one."""
        expr = bare(expr)
        if type(expr) is Range:
            return map_operands(expr, self.value)
        if type(expr) is Op and expr.name == "neg":
            size = self.value(expr.args[0])
            return replace(expr, args=(size,)) if is_number(size, 0) else neg(size)  # SIGN sees -0
        if _is_constant(expr):
            return expr
        if type(expr) is Ref and _is_scalar(expr):
            return self._scalar(expr)
        if type(expr) is Op and _is_opaque(expr):
            return self._number(expr, None, None) if any(references(expr)) else expr
        if type(expr) is Ref:
            return self._element(expr)
        recipe = map_operands(expr, self.value)
        is_constant = not self.operands(recipe) and not _is_long(recipe)
        if is_constant and type(recipe) is Op and recipe != expr and is_undefined(recipe):
            return self._number(expr, None, None)
        return recipe if is_constant else self._number(expr, recipe, None)

    def _element(self, ref: Ref) -> Ref:
        content, recipe = self._content(self.storage.location(ref.symbol)), self._at(ref)
        name = self._number(ref, recipe, content)
        if _is_one_value(ref):
            earlier = content.elements.get(address := self._address(recipe), name)
            if (counter := self._here[0].counter) and any(
                b.multiple(Ref(counter.name)) for b in address.bases
            ):
                self.swept.setdefault(ref.symbol, []).append(self._here[0])
            if earlier != name and all(v.segment in self._open for v in self.operands(earlier)):
                self.named[name.symbol].earlier = earlier
            else:
                content.elements[address] = name
        return name

    def _number(self, source: Expr, recipe: Expr | None, array: Content | None) -> Ref:
        known = self._numbered.get((recipe, array)) if recipe else None
        if known is None or known.segment not in self._open:
            known = self._numbered[recipe, array] = self._new(source, *self._here)
            known.recipe, known.array = recipe, array
        return Ref(known.name)

    def _new(self, source: Expr, segment: Segment, index: int) -> Value:
        value = Value(Symbol("VALUE", source.type, origin=Maker.ODYSSEY), source, segment, index)
        segment.values.append(value)
        self.named[value.name] = value
        return value

    def _scalar(self, ref: Ref) -> Expr:
        """An unknown value belongs where the variable got it, which may be outside this loop."""
        content = self._content(self.storage.location(ref.symbol))
        if ref.symbol not in content.values:
            self._hold(ref.symbol, Ref(self._new(ref, content.segment, content.start).name))
        return content.values[ref.symbol]

    def _hold(self, variable: Symbol, value: Expr) -> None:
        content = self._content(self.storage.location(variable))
        content.values[variable] = value
        if type(value) is Ref and value.symbol in self.named:
            self.named[value.symbol].holders.append((variable, content))


def _is_scalar(ref: Ref) -> bool:
    return not ref.symbol.shape and ref.type.base is not Base.CHARACTER


def _is_one_value(ref: Ref) -> bool:
    return is_element(ref) and not ref.path and ref.type.base is not Base.CHARACTER


def _is_opaque(op: Op) -> bool:
    """Text and shapes are never kept, only what is made of them."""
    return op.name in INQUIRIES or any(arg.type.base > Base.LOGICAL for arg in op.args)


def _is_long(expr: Expr) -> bool:
    """A constant is written out at each use, so squaring one again and again would double it."""
    return next(islice(subexpressions(expr), _LONGEST_CONSTANT, None), None) is not None


def _is_constant(expr: Expr) -> bool:
    if type(expr) is Ref:
        return expr.symbol.role is Role.CONSTANT and not expr.subscripts
    return type(expr) is not Op
