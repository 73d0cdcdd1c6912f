"""What the list of a READ or WRITE shows of the data that it moves."""

from odyssey.analysis.accesses import io_items, io_targets
from odyssey.analysis.io_channels import data_items
from odyssey.ir import TYPELESS, Apply, Base, Expr, Format, ImpliedDo, Io, Ref, Symbol
from odyssey.ir.traverse import operands, subexpressions, symbols


def listed_items(io: Io) -> list[Expr]:
    return [*io_items(data_items(io))]


def real_items(io: Io) -> list[Expr]:
    return [item for item in listed_items(io) if item.type.is_differentiable]


def is_namelist(io: Io) -> bool:
    return "NML" in dict(io.specifiers)


def is_repeatable(io: Io) -> bool:
    """Whether its unit, format and list can be gone through again afterwards, and mean the same."""
    given = dict(io.specifiers)
    form = given.get("FMT", Format("*"))
    if type(form) is not Format and form.type.base is not Base.CHARACTER:
        return False
    if any(item.type == TYPELESS for item in listed_items(io)):
        return False
    if Apply in map(type, subexpressions(io)):
        return False
    counters = {e.counter.symbol for e in subexpressions(io) if type(e) is ImpliedDo}
    changed = {target.symbol for target in io_targets(io)}
    located = [s for part in operands(given["UNIT"]) for s in symbols(part)]
    return changed.isdisjoint(located) and not any(
        _strays(item, counters) for item in io.items if type(item) is not Ref or item.subscripts
    )


def _strays(item: Expr, counters: set[Symbol]) -> bool:
    """Whether it uses one of the counters outside that counter's implied DO."""
    if type(item) is not ImpliedDo:
        return not counters.isdisjoint(symbols(item))
    limits = (item.start, item.stop, item.step)
    return any(_strays(limit, counters) for limit in limits) or any(
        _strays(inner, counters - {item.counter.symbol}) for inner in item.items
    )


def mirrors(read: Io, write: Io) -> bool:
    """Whether the types that are read are those that are written, or the first of them."""
    wanted, given = _pattern(read.items), _pattern(write.items)
    return wanted == given[: len(wanted)]


def _pattern(items: tuple[Expr, ...], is_repeated: bool = False) -> list[tuple[Base, bool]]:
    """Each item's type, and whether it is many values. Reals that follow each other count once."""
    found: list[tuple[Base, bool]] = []
    for item in items:
        if type(item) is ImpliedDo:
            found += _pattern(item.items, True)
        elif item.type.is_differentiable:
            found.append((Base.REAL, True))
        else:
            is_array = type(item) is Ref and bool(item.symbol.shape) and not item.subscripts
            found.append((item.type.base, is_repeated or is_array))
    return [p for k, p in enumerate(found) if p[0] is not Base.REAL or found[k - 1 : k] != [p]]
