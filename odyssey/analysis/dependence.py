"""How the iterations of a counted loop depend on each other. In doubt, they do."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from itertools import product

from odyssey.analysis.accesses import accesses, mentioned
from odyssey.analysis.liveness import Needs
from odyssey.analysis.locals import changed_by
from odyssey.analysis.overlap import Form, is_collapsed, may_meet
from odyssey.analysis.storage import Location
from odyssey.immutable import immutable
from odyssey.ir import Assign, Base, Do, Expr, If, Op, Ref, Routine, Statement, Symbol, build
from odyssey.ir.affine import affine
from odyssey.ir.arrays import assigns_element, is_element, is_scalar
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import operands, references, substitute, walk

_MOST_ACCESSES = 64  # to one array; they are compared in pairs


def limits(loop: Do) -> tuple[Expr, Expr] | None:
    """The least and greatest values that the counter can have."""
    step = integer_value(loop.step)
    if not step:
        return None
    return (loop.start, loop.stop) if step > 0 else (loop.stop, loop.start)


def is_positive(form: Form, nest: Iterable[Do]) -> bool:
    """Within these loops, innermost first, none of which changes what its limits mention."""
    for loop in nest:
        if (times := form.multiple(loop.counter)) and (ends := limits(loop)):
            form = form.substituted(loop.counter, affine(ends[times < 0]))
    return (form.constant or 0) > 0


def inside(statement: Statement, nest: tuple[Do, ...], needs: Needs) -> tuple[Do, ...]:
    """The nest for `is_positive`, within a statement that stands in this one."""
    if type(statement) is not Do:
        return nest
    variables = needs.locals
    limiting = map(variables.location, accesses(statement).uses)
    return (statement, *nest) if variables.written([statement]).isdisjoint(limiting) else nest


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


@immutable(eq=False)
class ElementUse:
    """An element of an array that the loop writes somewhere."""

    statement: Statement
    ref: Ref
    subscripts: tuple[Form | None, ...]  # None if it varies, but not just with the counter
    is_write: bool
    commutes: bool  # it adds to a derivative, which may be done in any order


class Iterations:
    """What a loop of assignments, branches and loops does, as `examine` finds it."""

    def __init__(
        self, routine: Routine, loop: Do, nest: tuple[Do, ...], written: Iterable[Symbol]
    ) -> None:
        self.routine = routine
        self.loop = loop
        self.nest = nest
        self.varying = {*written, loop.counter.symbol}
        self.leaves_counter = True  # whether its last value may be read
        self.private: list[Symbol] = []  # scalars that carry nothing out of an iteration
        self.sums: list[Symbol] = []
        self.carried: list[Symbol] = []
        self.accesses: dict[Symbol, list[ElementUse]] = defaultdict(list)
        self._indices: dict[Symbol, Expr] = {}
        self._form = cache(self.form)  # once all the indices are noted

    def is_invariant(self, expr: Expr) -> bool:
        return self.varying.isdisjoint(mentioned([expr]))

    def note_index(self, assign: Assign) -> None:
        """See through an integer that is set once in every iteration, as in K = NX*J + I."""
        value = substitute(assign.value, self._indices)
        if self.form(value) is not None:
            self._indices[assign.target.symbol] = value

    def form(self, subscript: Expr) -> Form | None:
        found = affine(substitute(subscript, self._indices) if self._indices else subscript)
        others = (part for part in found.terms if part != self.loop.counter)
        return found if all(map(self.is_invariant, others)) else None

    def note_accesses(self, statement: Statement) -> None:
        def note(ref: Ref, is_write: bool, commutes: bool = False) -> None:
            if ref.symbol.shape and ref.symbol in self.varying:
                forms = tuple(map(self._form, ref.subscripts))
                self.accesses[ref.symbol].append(
                    ElementUse(statement, ref, forms, is_write, commutes)
                )

        read = [*operands(statement)]
        if type(statement) is Assign:
            added = increment(statement) if statement.target.symbol.is_derivative else None
            note(statement.target, True, added is not None)
            read = [added or statement.value, *statement.target.subscripts]
        for ref in dict.fromkeys(r for expr in read for r in references(expr) if r.symbol.shape):
            note(ref, False)

    def may_meet(self, first: ElementUse, second: ElementUse) -> bool:
        """Whether they can be one element in two different iterations."""
        rows, collapsed = first.subscripts, is_collapsed(first.ref.symbol, self.routine)
        if collapsed and any(form and form.multiple(self.loop.counter) for form in rows[1:]):
            return True  # the same subscripts are then another column
        return may_meet(rows, second.subscripts, collapsed, self._never_equal)

    def _never_equal(self, first: Form, second: Form) -> bool:
        counter, difference = self.loop.counter, first - second
        if (stride := first.multiple(counter)) and difference.constant is not None:
            stride *= integer_value(self.loop.step) or 1
            return difference.offset == 0 or difference.offset % stride != 0
        if stride and second.multiple(counter):
            return False
        return is_positive(difference, self.nest) or is_positive(difference * -1, self.nest)

    @cached_property
    def conflicts(self) -> list[tuple[ElementUse, ElementUse]]:
        return [
            (write, other)
            for group in self.accesses.values()
            for write, other in product(group, group)
            if write.is_write and self.may_meet(write, other)
        ]

    @property
    def is_unordered(self) -> bool:
        """Whether, but for the sums, another order would only round derivatives differently."""
        return not (self.carried or self.leaves_counter) and all(
            first.commutes and second.commutes for first, second in self.conflicts
        )

    @property
    def may_run_in_any_order(self) -> bool:
        """Whether the sums allow that too: the user's own keep their rounding."""
        return self.is_unordered and all(total.is_derivative for total in self.sums)


def examine(routine: Routine, loop: Do, nest: tuple[Do, ...], needs: Needs) -> Iterations | None:
    """`nest` is as for `is_positive`. None if the loop holds anything that is not understood."""
    statements = [*walk(loop.body)]
    if not all(
        type(statement) in (If, Do) or assigns_element(statement) for statement in statements
    ):
        return None
    assigns: dict[Symbol, list[Statement]] = defaultdict(list)
    readers: dict[Symbol, list[Statement]] = defaultdict(list)
    for statement in statements:
        for symbol in changed_by(statement):
            assigns[symbol].append(statement)
        for symbol in accesses(statement).uses:
            readers[symbol].append(statement)
    if _shares_storage(assigns, readers, needs):
        return None
    found = Iterations(routine, loop, nest, assigns)
    found.leaves_counter = needs.is_live(loop.counter.symbol, loop)
    for symbol, own in assigns.items():
        if symbol.shape:
            continue
        if not needs.is_live(symbol, loop):
            found.private.append(symbol)
        elif (
            readers[symbol] == [*own]
            and all(map(increment, own))
            and symbol not in needs.locals.static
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
    for group in found.accesses.values():
        if len(group) > _MOST_ACCESSES or not all(is_element(a.ref) for a in group):
            return None
    return found


def _shares_storage(written: Iterable[Symbol], read: Iterable[Symbol], needs: Needs) -> bool:
    """Whether what is written is also used under another name."""
    location = needs.locals.location
    writer: dict[Location, Symbol] = {location(symbol): symbol for symbol in written}
    return any(writer.get(location(symbol), symbol) is not symbol for symbol in (*written, *read))
