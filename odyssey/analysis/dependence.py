"""How the iterations of a counted loop depend on each other. In doubt, they do."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from odyssey.analysis.liveness import Liveness
from odyssey.analysis.locals import elements, mentioned, reads, writes
from odyssey.analysis.storage import Location
from odyssey.ir import Assign, Base, Do, Expr, If, Op, Ref, Statement, Symbol, build
from odyssey.ir.arrays import assigns_element, is_element, is_scalar
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import operands, substitute, walk

_MOST_ACCESSES = 64  # to one array; they are compared in pairs

# An integer expression as a sum of multiples of its parts, of which ONE is the constant's.
Affine = dict[Expr, int]


def affine(expr: Expr) -> Affine:
    if (value := integer_value(expr)) is not None:
        return {build.ONE: value} if value else {}
    match build.bare(expr):
        case Op("+" | "-" as sign, (left, right)):
            return _plus(affine(left), affine(right), 1 if sign == "+" else -1)
        case Op("neg", (operand,)):
            return _plus({}, affine(operand), -1)
        case Op("*", (left, right)):
            for factor, rest in ((left, right), (right, left)):
                if (times := integer_value(factor)) is not None:
                    return _plus({}, affine(rest), times)
    return {build.bare(expr): 1}


def _plus(left: Affine, right: Affine, times: int) -> Affine:
    total = {part: left.get(part, 0) + times * right.get(part, 0) for part in left | right}
    return {part: multiple for part, multiple in total.items() if multiple}


def limits(loop: Do) -> tuple[Expr, Expr] | None:
    """The least and greatest values that the counter can have."""
    step = integer_value(loop.step)
    if not step:
        return None
    return (loop.start, loop.stop) if step > 0 else (loop.stop, loop.start)


def is_positive(form: Affine, nest: Iterable[Do]) -> bool:
    """Within these loops, innermost first, none of which changes what its limits mention."""
    for loop in nest:
        if (times := form.get(loop.counter)) and (ends := limits(loop)):
            form = _plus(_plus(form, {loop.counter: 1}, -times), affine(ends[times < 0]), times)
    return form.keys() == {build.ONE} and form[build.ONE] > 0


def increment(statement: Statement) -> Expr | None:
    """E, if the statement is `A = A + E` with its terms in any order, and E does not read A."""
    if type(statement) is not Assign or statement.target.type != statement.value.type:
        return None

    def without_target(expr: Expr) -> Expr | None:
        match build.bare(expr):
            case Op("+" | "-" as sign, (left, right)) if expr.type == statement.target.type:
                if (rest := without_target(left)) is not None:
                    return (build.add if sign == "+" else build.sub)(rest, right)
                if sign == "+" and right == statement.target:
                    return left
            case Ref() as ref if ref == statement.target:
                return build.number(0, ref.type)
        return None

    added = without_target(statement.value)
    if added is None or (
        is_scalar(statement.target) and statement.target.symbol in mentioned([added])
    ):
        return None
    return added


@dataclass(frozen=True, eq=False)
class Access:
    """An element of an array that the loop writes somewhere."""

    statement: Statement
    ref: Ref
    subscripts: tuple[Affine | None, ...]  # None if it varies, but not just with the counter
    is_write: bool
    commutes: bool  # it adds to a derivative, which may be done in any order


class Iterations:
    """What a loop of assignments, branches and loops does, as `examine` finds it."""

    def __init__(self, loop: Do, nest: tuple[Do, ...], written: Iterable[Symbol]) -> None:
        self.loop = loop
        self.nest = nest
        self.varying = {*written, loop.counter.symbol}
        self.leaves_counter = True  # whether its last value may be read
        self.private: list[Symbol] = []  # scalars that carry nothing out of an iteration
        self.sums: list[Symbol] = []
        self.carried: list[Symbol] = []
        self.accesses: dict[Symbol, list[Access]] = defaultdict(list)
        self._indices: dict[Symbol, Expr] = {}

    def is_invariant(self, expr: Expr) -> bool:
        return self.varying.isdisjoint(mentioned([expr]))

    def note_index(self, assign: Assign) -> None:
        """See through an integer that is set once in every iteration, as in K = NX*J + I."""
        value = substitute(assign.value, self._indices)
        if self.form(value) is not None:
            self._indices[assign.target.symbol] = value

    def form(self, subscript: Expr) -> Affine | None:
        found = affine(substitute(subscript, self._indices))
        others = (part for part in found if part != self.loop.counter)
        return found if all(map(self.is_invariant, others)) else None

    def note_accesses(self, statement: Statement) -> None:
        def note(ref: Ref, is_write: bool, commutes: bool = False) -> None:
            if ref.symbol.shape and ref.symbol in self.varying:
                forms = tuple(map(self.form, ref.subscripts))
                self.accesses[ref.symbol].append(Access(statement, ref, forms, is_write, commutes))

        read = [*operands(statement)]
        if type(statement) is Assign:
            added = increment(statement) if statement.target.symbol.is_derivative else None
            note(statement.target, True, added is not None)
            read = [added or statement.value, *statement.target.subscripts]
        for ref in elements(read):
            note(ref, False)

    def may_meet(self, first: Access, second: Access) -> bool:
        """Whether they can be one element in two different iterations."""
        counter = self.loop.counter
        for a, b in zip(first.subscripts, second.subscripts, strict=True):
            if a is None or b is None:
                continue
            difference, stride = _plus(a, b, -1), a.get(counter, 0)
            if stride and difference.keys() <= {build.ONE}:
                stride *= integer_value(self.loop.step) or 1
                if not difference or difference[build.ONE] % stride:
                    return False
            elif not (stride and counter in b) and (
                is_positive(difference, self.nest) or is_positive(_plus(b, a, -1), self.nest)
            ):
                return False
        return True

    @cached_property
    def conflicts(self) -> list[tuple[Access, Access]]:
        return [
            (write, other)
            for accesses in self.accesses.values()
            for write, other in product(accesses, accesses)
            if write.is_write and self.may_meet(write, other)
        ]


def examine(loop: Do, nest: tuple[Do, ...], liveness: Liveness) -> Iterations | None:
    """`nest` is as for `is_positive`. None if the loop holds anything that is not understood."""
    statements = [*walk(loop.body)]
    if not all(
        type(statement) in (If, Do) or assigns_element(statement) for statement in statements
    ):
        return None
    assigns: dict[Symbol, list[Statement]] = defaultdict(list)
    readers: dict[Symbol, list[Statement]] = defaultdict(list)
    for statement in statements:
        for symbol in writes(statement):
            assigns[symbol].append(statement)
        for symbol in reads(statement):
            readers[symbol].append(statement)
    if _shares_storage(assigns, readers, liveness):
        return None
    found = Iterations(loop, nest, assigns)
    found.leaves_counter = liveness.is_live(loop.counter.symbol, loop)
    for symbol, own in assigns.items():
        if symbol.shape:
            continue
        if not liveness.is_live(symbol, loop):
            found.private.append(symbol)
        elif (
            readers[symbol] == [*own]
            and all(map(increment, own))
            and symbol not in liveness.variables.static
        ):
            found.sums.append(symbol)
        else:
            found.carried.append(symbol)
    for statement in loop.body:
        if (
            type(statement) is Assign
            and statement.target.type.base is statement.value.type.base is Base.INTEGER
            and statement.target.symbol in found.private
            and len(assigns[statement.target.symbol]) == 1
        ):
            found.note_index(statement)
    for statement in statements:
        found.note_accesses(statement)
    for accesses in found.accesses.values():
        if len(accesses) > _MOST_ACCESSES or not all(is_element(a.ref) for a in accesses):
            return None
    return found


def _shares_storage(written: Iterable[Symbol], read: Iterable[Symbol], liveness: Liveness) -> bool:
    """Whether what is written is also used under another name."""
    location = liveness.variables.location
    writer: dict[Location, Symbol] = {location(symbol): symbol for symbol in written}
    return any(writer.get(location(symbol), symbol) is not symbol for symbol in (*written, *read))
