"""Several derivatives of each variable, as rows: a leading dimension on every shadow.

COMMON and EQUIVALENCE cannot take a bound that is known only at run time, so shared shadows become
views of borrowed memory. A byte of the original is `count` bytes there, which keeps every overlap.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from odyssey.derive.described import in_each_row
from odyssey.derive.linalg.rows import for_all_rows, is_linear_call
from odyssey.derive.modes.complex_pairs import as_pairs, has_puns
from odyssey.diagnostics import Position
from odyssey.ir import (
    INTEGER,
    LONG,
    Assign,
    Body,
    Call,
    Do,
    Expr,
    GlobalName,
    If,
    Maker,
    Op,
    Point,
    Range,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.arrays import assigns_element
from odyssey.ir.build import ONE, add, compare, mul, number, runtime_call, string, temporary
from odyssey.ir.constants import element_count
from odyssey.ir.storage_layout import Area, Place, layout
from odyssey.ir.threads import threads_call
from odyssey.ir.traverse import rewrite, symbols, transform, walk
from odyssey.runtime import is_watcher

_ALIGNMENT = 16
_LARGE = 1 << 15  # bytes of one row: a local array this large is borrowed too, to spare the stack

Places = Mapping[Symbol, Place]


class Rows:
    """The widened symbols of one routine."""

    def __init__(self, count: Expr, places: Places) -> None:
        self.count, self.all, self.places = count, Range(ONE, count), places
        self.wide: dict[Symbol, Symbol] = {}

    def __getitem__(self, symbol: Symbol) -> Symbol:
        if symbol not in self.wide:
            role = Role.VIEW if symbol in self.places else symbol.role
            self.wide[symbol] = replace(symbol, shape=(self.all, *symbol.shape), role=role)
        return self.wide[symbol]

    def at(self, ref: Ref, row: Expr) -> Ref:
        return Ref(self[ref.symbol], (row, *ref.subscripts))


def with_rows(
    routines: Sequence[Routine], count: Expr, lower: Callable[[Routine, Rows], Body]
) -> list[Routine]:
    """The head comes first. `lower` rewrites the assignments of one value, and this the rest."""
    places = [_places(routine) for routine in routines]
    is_punned = has_puns(routines, places)
    blocks = [place for own in places for place in own.values() if place.is_common]
    private = {c.name for routine in routines for c in routine.commons if c.is_threadprivate}
    shared = _Buffer("SHARED", (place for place in blocks if place.area not in private))
    threads = _Buffer("OWN", (place for place in blocks if place.area in private))
    counts = (count,) if type(count) is Ref else ()
    handed = (*counts, *[shared.start] * bool(shared.size))
    ours = {routine.name for routine in routines}
    done: list[Routine] = []
    for routine, own in zip(routines, places, strict=True):
        rows = Rows(count, own)
        dummies = [rows[dummy] if dummy.is_derivative else dummy for dummy in routine.dummies]
        dummies += (ref.symbol for ref in (handed if done else counts))
        body = lower(replace(routine, body=_in_bulk(routine, rows, ours, handed)), rows)
        body = (
            _with_rules(routine, body, rows) if routine.rule and not routine.rule.message else body
        )
        local = _Buffer("LOCAL", (place for place in own.values() if not place.is_common))
        at = routine.position.uncommented
        body = (*shared.views(rows, at), *local.views(rows, at), *body)
        if views := threads.views(rows, at):
            size = mul(number(threads.size, LONG), count)
            body = (threads_call("ODYSSEY_OWN_ROWS", at, size, result=threads.start), *views, *body)
        for buffer in (local,) if done else (local, shared):
            body = buffer.around(body, count, at)
        # The shadows of COMMON and EQUIVALENCE are no longer mentioned, so are not declared.
        routine = replace(routine, dummies=tuple(dummies), body=body)
        done.append(as_pairs(routine, [*rows.wide.values()], not done) if is_punned else routine)
    return done


def _in_bulk(routine: Routine, rows: Rows, ours: set[GlobalName], handed: tuple[Ref, ...]) -> Body:
    """Calls, and assignments to sections, take all rows at once."""

    def widened(expr: Expr, row: Expr) -> Expr:
        if type(expr) is not Ref or not expr.symbol.is_derivative:
            return expr
        return rows.at(expr, row) if expr.subscripts else Ref(rows[expr.symbol])

    def in_row(expr: Expr, row: Expr) -> Expr:
        return rows.at(expr, row) if type(expr) is Ref and expr.symbol.is_derivative else expr

    row = temporary("IDIR", INTEGER)
    passed, section = partial(widened, row=ONE), partial(widened, row=rows.all)

    def change(statement: Statement) -> list[Statement]:
        match statement:
            case Call(callee, args) if callee.global_name in ours and callee not in routine.dummies:
                return [replace(statement, args=(*map(passed, args), *handed))]
            case Call(callee, (Ref() as first, Ref() as last)) if (
                callee.origin is Maker.RUNTIME and is_watcher(callee.name)
            ):
                return [replace(statement, args=(rows.at(first, ONE), rows.at(last, rows.count)))]
            case Call(callee) if callee.name == "ODYSSEY_MPI_ROWS":
                return [replace(statement, args=(rows.count,))]
            case Call(_, args) if routine.rule:
                return [replace(statement, args=(*map(passed, args),))]
            case Call(_, args) if is_linear_call(statement):
                return [for_all_rows(replace(statement, args=(*map(passed, args),)), rows.count)]
            case If(condition) if any(symbol.is_derivative for symbol in symbols(condition)):
                # A rule's test for an adjoint that is not zero, in any row.
                test = replace(statement, condition=rewrite(condition, partial(in_row, row=row)))
                return [Do(row, ONE, rows.count, ONE, (test,), statement.position)]
            case Assign() if not assigns_element(statement):
                return [rewrite(statement, section)]
        return [statement]

    return transform(routine.body, change)


def _with_rules(routine: Routine, body: Body, rows: Rows) -> Body:
    def change(statement: Statement) -> Body:
        is_linear = any(symbol.is_derivative for symbol in symbols(statement))
        if type(statement) is Call and is_linear:
            return in_each_row(routine, statement, rows.all)
        return (statement,)

    return transform(body, change)


def _places(routine: Routine) -> Places:
    """Of the shadows that it mentions and that lie in borrowed memory."""
    shared, found = layout(routine), {}
    for symbol in dict.fromkeys(s for statement in walk(routine.body) for s in symbols(statement)):
        if symbol.is_derivative and symbol not in routine.dummies:
            size = (element_count(symbol) or 0) * symbol.type.size
            if symbol in shared or size >= _LARGE:
                found[symbol] = shared.get(symbol, Place(symbol, 0, size))
    return found


class _Buffer:
    """Borrowed memory that holds some areas, one after another. Sizes are in bytes of one row."""

    def __init__(self, name: str, places: Iterable[Place]) -> None:
        self.start, self.size = temporary(name, LONG), 0
        spans: dict[Area, tuple[int, int]] = {}
        for place in places:
            low, high = spans.get(place.area, (place.start, place.end))
            spans[place.area] = min(low, place.start), max(high, place.end)
        self.offsets = {}
        for area, (low, high) in spans.items():
            self.offsets[area] = self.size - low + low % _ALIGNMENT
            self.size = self.offsets[area] + high + -high % _ALIGNMENT

    def views(self, rows: Rows, at: Position) -> Body:
        assert rows.all.upper is not None
        own = {rows[s]: place for s, place in rows.places.items() if place.area in self.offsets}
        found: list[Statement] = []
        for view, place in own.items():
            skipped = mul(number(self.offsets[place.area] + place.start, LONG), rows.all.upper)
            found.append(Point(view, view.shape, add(self.start, skipped), at))
        text = "a compiler flag has changed the size of a type, and so the layout of derivatives"
        stop = (string(text),)
        for view in {view.type.spelling: view for view in own}.values():
            differs = compare(Op("KIND", (Ref(view),), INTEGER), ".NE.", number(view.type.kind))
            found.append(If(differs, (runtime_call("ODYSSEY_STOP", stop, at),), (), at))
        return tuple(found)

    def around(self, body: Body, count: Expr, at: Position) -> Body:
        if not self.size:
            return body
        size = mul(number(self.size, LONG), count)
        borrow = runtime_call("ODYSSEY_BORROW", (size,), at, self.start)
        return (borrow, *body, runtime_call("ODYSSEY_GIVE_BACK", (), at))
