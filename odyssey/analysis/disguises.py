"""Variables that are not real, and yet may hold real data: as text, or as the words of its bits."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from itertools import filterfalse

from odyssey.analysis.accesses import mentioned
from odyssey.analysis.effects import Effects
from odyssey.analysis.storage import Cell, Location, members
from odyssey.graphs import Graph, Partition
from odyssey.ir import (
    Assign,
    Base,
    Call,
    Const,
    Do,
    Expr,
    Op,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.operations import ARITHMETIC, INQUIRIES, RELATIONS
from odyssey.ir.traverse import all_calls, bindings, calls, operands, subexpressions, symbols, walk

_LARGEST_SCALAR = 16  # bytes
_MEASURES = INQUIRIES | RELATIONS | {"LEN_TRIM", "SCAN", "VERIFY", "LGE", "LGT", "LLE", "LLT"}


def contents(expr: Expr) -> Iterator[Ref]:
    """The variables, not real, whose text or bits may be in the value."""
    if type(expr) is Ref and not expr.type.is_differentiable and expr.symbol.role is Role.VARIABLE:
        yield expr
    elif type(expr) is Op and expr.name == "INDEX":  # a digit may be looked up in a constant
        yield from () if type(expr.args[1]) is Const else contents(expr.args[1])
    elif type(expr) is Op and expr.name not in _MEASURES:
        yield from (ref for arg in expr.args for ref in contents(arg))


def derived_from(routine: Routine, is_source: Callable[[Symbol], bool]) -> set[Symbol]:
    """The integers that the routine computes from such variables."""
    graph = Graph[Symbol]()
    for s in walk(routine.body):
        if type(s) is Assign and s.target.type.base is Base.INTEGER:
            graph.add_edges((ref.symbol, s.target.symbol) for ref in contents(s.value))
    return {found for s in filter(is_source, graph) for found in graph.descendants(s) - {s}}


def is_text(symbol: Symbol) -> bool:
    return symbol.type.base is Base.CHARACTER


def is_transfer(statement: Statement) -> bool:
    is_intrinsic = type(statement) is Call and statement.callee.role is Role.INTRINSIC
    return type(statement) is Call and is_intrinsic and statement.callee.name == "TRANSFER"


def _is_real(place: Location) -> bool:
    return any(member.type.is_differentiable for member in members(place))


class Disguises:
    def __init__(self, effects: Effects) -> None:
        self.effects, self.location = effects, effects.storage.location
        self.digits = cache(lambda routine: derived_from(routine, is_text))
        self._bits = cache(self._scalar_bits)
        self._numbers = cache(self._used_as_numbers)

    @cached_property
    def _passing(self) -> Graph[Location]:
        """From each actual argument to its dummy."""
        graph = Graph[Location]()
        for call in (c for routine in self.effects.program.values() for c in all_calls(routine)):
            if callee := self.effects.callee(call):
                for formal, actual in bindings(call, callee).items():
                    if type(actual) is Ref:
                        graph.add_edges([(self.location(actual.symbol), formal)])
        return graph

    def _reached(self, places: Iterable[Location], upwards: bool = False) -> set[Location]:
        return {*(self._passing.reversed() if upwards else self._passing).reached(places)}

    def aliases(self, place: Location) -> set[Location]:
        """What may be the same storage, through calls."""
        return self._reached(self._reached([place], upwards=True))

    @cached_property
    def _overlays(self) -> set[Location]:
        """COMMON and EQUIVALENCE that is declared both as real and otherwise."""
        cells = filter(_is_real, self.effects.storage.cells)
        return {c for c in cells if not all(m.type.is_differentiable for m in c.members)}

    @cached_property
    def _pools(self) -> set[Location]:
        """Storage that is declared otherwise, and in which reals are kept."""
        holders = self._reached([*filter(_is_real, self._passing)], upwards=True)
        return self._reached({p for p in holders if not _is_real(p)} | self._overlays)

    @cached_property
    def words(self) -> set[Location]:
        """All that lies over reals: also the dummies that are given part of a real array."""
        found = self._reached(self._pools.union(filter(_is_real, self._passing)))
        return {place for place in found if not _is_real(place)} | self._overlays

    @cached_property
    def mixed(self) -> dict[Location, int]:
        """What lies over reals of several precisions, with the kind of the widest."""
        groups = (*self._passing.edges(), *((cell,) for cell in self.effects.storage.cells))
        found: dict[Location, int] = {}
        for group in groups:
            kinds = {m.type.kind for p in group for m in members(p) if m.type.is_differentiable}
            for place in self.aliases(group[0]) if len(kinds) > 1 else ():
                found[place] = max(*kinds, found.get(place, 0))
        return found

    def is_half(self, expr: Expr) -> bool:
        """Whether it is a real variable that may hold part of the bits of a wider one."""
        widest = self.mixed.get(self.location(expr.symbol), 0) if type(expr) is Ref else 0
        return expr.type.is_differentiable and expr.type.kind < widest

    def _overlays_scalar(self, symbol: Symbol) -> bool:
        cell = self.location(symbol)
        is_small = type(cell) is Cell and cell.place.end - cell.place.start <= _LARGEST_SCALAR
        return is_small and cell in self._overlays

    def _scalar_bits(self, routine: Routine) -> set[Symbol]:
        """The integers that are computed from the bits of one real."""
        moved = {c.result.symbol for c in calls(routine.body) if c.result and is_transfer(c)}
        return moved | derived_from(routine, lambda s: s in moved or self._overlays_scalar(s))

    def moved_words(self, routine: Routine, assign: Assign) -> list[Ref]:
        """The operands whose bits an assignment that is not real may pass on as those of a real.

        Arithmetic counts only on what overlays a scalar: in an array it is the keeping of books.
        """
        found, bits = [*contents(assign.value)], self._bits(routine)
        if any(ref.symbol in bits or self._overlays_scalar(ref.symbol) for ref in found):
            return found
        if _computes(assign.value):
            return []
        ends = (assign.target, *found)
        is_count = any(ref.symbol in self._numbers(routine) for ref in ends)
        return found if not is_count or _moves_block(routine, ends) else []

    def _used_as_numbers(self, routine: Routine) -> set[Symbol]:
        """The integers that it counts, compares or subscripts with, and their copies."""
        numbers: set[Symbol] = set()
        copies = Partition[Symbol]()

        def is_pool(symbol: Symbol) -> bool:
            return self.location(symbol) in self._pools

        for s in walk(routine.body):
            numbers.update(mentioned(operands(s)) if type(s) is Do else ())
            for expr in subexpressions(s):
                if type(expr) is Ref or (type(expr) is Op and expr.name in ARITHMETIC | RELATIONS):
                    numbers.update(mentioned(operands(expr)))
            if type(s) is Assign and type(s.value) is Ref:
                copies.join(*filterfalse(is_pool, (s.target.symbol, s.value.symbol)))
        leaders = {copies.leader(symbol) for symbol in filterfalse(is_pool, numbers)}
        return {symbol for leader in leaders for symbol in copies[leader]}


def _computes(expr: Expr) -> bool:
    if type(expr) is not Op:
        return False
    return expr.name in ARITHMETIC | {"MAX", "MIN", "MOD"} or any(map(_computes, expr.args))


def _moves_block(routine: Routine, ends: tuple[Ref, ...]) -> bool:
    """Whether one counter runs through both the source and the target."""
    shared = {s.counter.symbol for s in walk(routine.body) if type(s) is Do}
    for ref in ends:
        shared &= {symbol for subscript in ref.subscripts for symbol in symbols(subscript)}
    return bool(shared)
