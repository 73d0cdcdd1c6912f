"""What the statements of one generated routine read and write. Its callees are not looked at."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache

from odyssey.analysis.effects import targets
from odyssey.analysis.storage import Location, Storage
from odyssey.diagnostics import Position
from odyssey.ir import (
    Assign,
    Call,
    Common,
    Const,
    Do,
    Expr,
    Op,
    Pop,
    Ref,
    Reserve,
    Retrieve,
    Role,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.traverse import calls_in, operands, walk

_REMEMBERED = 1 << 16  # statements; most of them go through every pass unchanged


def mentioned(exprs: Iterable[Expr]) -> tuple[Symbol, ...]:
    """Each symbol once. A subtree that is shared is entered once."""
    found: dict[Symbol, None] = {}
    seen: set[int] = set()
    stack = list(exprs)
    while stack:
        expr = stack.pop()
        if type(expr) is Ref:
            found[expr.symbol] = None
            stack += operands(expr) if expr.substring else expr.subscripts
        elif type(expr) is not Const and id(expr) not in seen:
            seen.add(id(expr))
            stack += expr.args if type(expr) is Op else operands(expr)
    return tuple(found)


@lru_cache(_REMEMBERED)
def reads(statement: Statement) -> tuple[Symbol, ...]:
    """What a statement may read, without the statements nested in it."""
    match statement:
        case Assign(target, value) if not target.substring:
            return mentioned((value, *target.subscripts))
        case Do(_, start, stop, step):
            return mentioned((start, stop, step))
        case Pop(popped):
            return mentioned(part for target in popped for part in operands(target))
    return mentioned(operands(statement))


def writes(statement: Statement) -> list[Symbol]:
    """What it may write by name. A call may write `Variables.static` too."""
    if type(statement) is Assign:
        return [statement.target.symbol]
    if isinstance(statement, Reserve | Retrieve):
        return [statement.view]
    passed = (actual for call in calls_in(statement) for actual in call.actuals)
    return [ref.symbol for ref in (*targets(statement), *passed) if type(ref) is Ref]


class Locals:
    """How far the variables of a routine can be seen, and sets of them as the bits of an int."""

    def __init__(self, routine: Routine) -> None:
        storage = _overlapping(routine.commons, routine.equivalences)
        self.location = storage.location
        self.static = {*storage.places, *routine.saved}.union(*(c.members for c in routine.commons))
        self.outlasting = self.static | set(routine.formals)
        self.bit: dict[Symbol, int] = defaultdict(lambda: 1 << len(self.bit))

    def is_local(self, symbol: Symbol) -> bool:
        """Whether only this call of the routine sees it, and under no other name."""
        return symbol not in self.outlasting and symbol.role is not Role.VIEW

    def bits(self, symbols: Iterable[Symbol]) -> int:
        found = 0
        for symbol in symbols:
            found |= self.bit[symbol]
        return found

    def written(self, body: Iterable[Statement]) -> set[Location]:
        """All that the statements may change, with those nested in them."""
        found: set[Symbol] = set()
        has_call = False
        for statement in walk(body):
            found.update(writes(statement))
            has_call = has_call or makes_call(statement)
        places = set(map(self.location, found))
        return places | self._static_places if has_call else places

    @cached_property
    def _static_places(self) -> set[Location]:
        return set(map(self.location, self.static))


@lru_cache(1)
def _overlapping(commons: tuple[Common, ...], equivalences: tuple[tuple[Ref, ...], ...]) -> Storage:
    """Within one routine only EQUIVALENCE makes variables overlap, so other blocks are left out."""
    shared = {ref.symbol for group in equivalences for ref in group}
    blocks = tuple(common for common in commons if not shared.isdisjoint(common.members))
    return Storage(
        [Routine("", (), (), Position("", 0), commons=blocks, equivalences=equivalences)]
    )


def makes_call(statement: Statement) -> bool:
    return type(statement) is Call or (type(statement) is not Assign and bool(calls_in(statement)))


def elements(exprs: Iterable[Expr]) -> list[Ref]:
    """The references to arrays, each once."""
    found: dict[Ref, None] = {}
    seen: set[int] = set()
    stack = list(exprs)
    while stack:
        expr = stack.pop()
        if id(expr) not in seen:
            seen.add(id(expr))
            stack += operands(expr)
            if type(expr) is Ref and expr.symbol.shape:
                found[expr] = None
    return [*found]
