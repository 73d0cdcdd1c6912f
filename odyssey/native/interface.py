"""What a caller has to know of a head: its variables, their types and their shapes."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from odyssey.diagnostics import UsageError, nearest
from odyssey.ir import INTEGER, Common, Const, Expr, GlobalName, Op, Range, Ref, Symbol
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import rewrite, substitute, symbols

Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Interface:
    head: str
    arguments: tuple[Symbol, ...]  # a function's result is the last
    result: Symbol | None
    commons: tuple[Common, ...]  # enough declarations to give each name and each block's extent
    changing: frozenset[GlobalName]  # the blocks that a call may write
    names: dict[str, Symbol]  # NAME and /BLOCK/NAME
    wrt: tuple[Symbol, ...]
    of: tuple[Symbol, ...]
    named: tuple[Symbol, ...]  # in the order of their derivatives
    inputs: frozenset[Symbol]  # read by the head, as far as one can tell, before it sets them
    bounds: dict[Symbol, tuple[Range, ...]]  # as declared, but an assumed size has no last bound
    reach: dict[Symbol, Expr]  # the largest last subscript used of an assumed-size array, if known
    sizes: tuple[Symbol, ...]  # the integers in `bounds` and `reach`
    saves: bool  # whether a call may write a SAVE variable
    modules: Mapping[GlobalName, Ref] = field(default_factory=dict)  # blocks that stand for these
    has_boundary: bool = False  # then its sweeps share memory that only the library can reach
    places: Mapping[Symbol, tuple[str, ...]] = field(default_factory=dict)  # as `api.records` says

    def with_blocks(self, more: tuple[Common, ...]) -> "Interface":
        return replace(self, commons=self.commons + more)

    def has_assumed_size(self, symbol: Symbol) -> bool:
        """Whether it is an array of assumed size whose extent was not given with --size."""
        return symbol in self.bounds and self.bounds[symbol][-1].upper is None

    def has_unknown_extent(self, symbol: Symbol) -> bool:
        """Whether it has an assumed size, and its subscripts do not show how much is used."""
        return self.has_assumed_size(symbol) and symbol not in self.reach

    def variable(self, name: str) -> Symbol:
        key = name.strip().upper()
        if key not in self.names:
            choices = [known for known in self.names if known.endswith(f"/{key}")]
            if choices:
                raise UsageError(f"Several COMMON blocks have {key}; say {' or '.join(choices)}.")
            raise UsageError(
                f"{self.head} has no argument {key}, and reaches no such COMMON variable."
                + nearest(key, self.names)
            )
        return self.names[key]


class MissingValue(UsageError):
    """The caller must give this variable's value, or its extent."""

    def __init__(self, message: str, symbol: Symbol) -> None:
        super().__init__(message, symbol)
        self.symbol = symbol

    def __str__(self) -> str:
        return str(self.args[0])


def value_of(expr: Expr, sizes: Mapping[Symbol, int]) -> int | None:
    known = {s: Const(sizes[s], INTEGER) for s in symbols(expr) if s in sizes}
    return integer_value(substitute(expr, known))


def length_of(string: Symbol, sizes: Mapping[Symbol, int], lengths: Mapping[Symbol, int]) -> int:
    """Of a string that is declared with an expression, such as N or LEN(OTHER)."""

    def measured(expr: Expr) -> Expr:
        match expr:
            case Op("LEN", (Ref(other, _, ()),)) if other in lengths:
                return Const(lengths[other], INTEGER)
        return expr

    assert string.length
    length = measured(rewrite(string.length, measured))
    if (value := value_of(length, sizes)) is None:
        needed = next((s for s in symbols(length) if not (s in sizes or s.value)), string)
        raise MissingValue(f"The length of {string.name} is not known.", needed)
    return value


def _extent(bounds: Range, sizes: Mapping[Symbol, int]) -> int | None:
    lower = value_of(bounds.lower, sizes)
    upper = value_of(bounds.upper, sizes) if bounds.upper else None
    return None if lower is None or upper is None else max(0, upper - lower + 1)


def infer_sizes(
    interface: Interface, given: Mapping[Symbol, Shape], sizes: Mapping[Symbol, int]
) -> dict[Symbol, int]:
    """Add the sizes that follow from the shapes of the arrays, such as N from X(0:2*N)."""
    sizes = dict(sizes)
    equations = [
        (bounds, extent)
        for symbol, shape in given.items()
        if len(shape) == len(symbol.shape)
        for bounds, extent in zip(interface.bounds.get(symbol, ()), shape, strict=False)
    ]
    for bounds, extent in equations * len(equations):  # one size may lead to the next
        unknown = {s for s in symbols(bounds) if s in interface.sizes and s not in sizes}
        if len(unknown) == 1 and bounds.upper is not None:
            [size] = unknown
            if (value := _solve(bounds, extent, size, sizes)) is not None:
                sizes[size] = value
    return sizes


def _solve(bounds: Range, extent: int, size: Symbol, sizes: dict[Symbol, int]) -> int | None:
    """The only value of the size that gives this extent, or None. Extents grow with sizes."""

    def at(value: int) -> int:
        return _extent(bounds, sizes | {size: value}) or 0

    value = bisect_left(range(1 << 31), extent, key=at)
    return value if at(value) == extent != at(value + 1) else None


def shape_of(
    interface: Interface,
    symbol: Symbol,
    sizes: Mapping[Symbol, int],
    given: Shape | None = None,
    guess: int | None = None,
) -> Shape:
    """The shape that a variable has at these sizes. Raises unless the given one fits.

    `guess` is the last extent of an assumed-size array of which nothing is known.
    """
    declared = interface.bounds.get(symbol, symbol.shape)
    if given is not None and len(given) != len(declared):
        wanted = f"an array of rank {len(declared)}" if declared else "a scalar"
        raise UsageError(f"{symbol.name} is {wanted}, but was given with shape {given}.")
    shape = []
    for bounds in declared:
        used = Range(bounds.lower, bounds.upper or interface.reach.get(symbol))
        extent = _extent(used, sizes)
        if bounds.upper is None and given is not None:
            extent = max(given[-1], extent or 0)
        elif extent is None:
            for size in symbols(used):
                if size in interface.sizes and size not in sizes:
                    message = f"{size.name} is needed: it is a size of {symbol.name}."
                    raise MissingValue(message, size)
            if guess is None or bounds.upper is not None:
                raise MissingValue(f"The extent of {symbol.name} is not known.", symbol)
            extent = guess
        shape.append(extent)
    if given not in (None, tuple(shape)):
        known = ", ".join(f"{size.name}={value}" for size, value in sizes.items())
        at = f" at {known}" if known else ""
        raise UsageError(f"{symbol.name} has shape {tuple(shape)}{at}, but was given {given}.")
    return tuple(shape)
