"""Refuses a unit that would grow too much when it is lowered, before any of that work."""

from collections.abc import Iterable, Mapping, Sequence

from odyssey.diagnostics import Position, SourceError
from odyssey.frontend.source.lines import SourceLine
from odyssey.frontend.syntax.nodes import Node, NodeKind, Parsed

MOST_EXPANDED = 200_000  # the operations that statement functions add to a unit
MOST_REPEATED = 1_000_000  # statements, since each ENTRY gets all those of its unit


def check_entries(count: int, statements: int, position: Position) -> None:
    if count * statements > MOST_REPEATED:
        message = (
            f"each of this unit's {count:,} entries gets its {statements:,} statements, "
            f"which makes more than {MOST_REPEATED:,}"
        )
        raise SourceError("too-large", message, position, "Make routines of some of them.")


def check_statement_functions(
    functions: Mapping[str, tuple[object, Node]], statements: Sequence[tuple[SourceLine, Parsed]]
) -> None:
    sizes: dict[str, int] = {}

    def size(name: str) -> int:
        if name not in sizes:
            sizes[name] = 0  # a cycle is refused when it is expanded
            sizes[name] = operations([functions[name][1]], own=1)
        return sizes[name]

    def operations(nodes: Iterable[Node], own: int) -> int:
        """Those that expansion adds, and `own` for each that is written here."""
        return sum(
            (own + operations(node.args, own) if node.args else 0)
            + (size(node.text) if node.kind is NodeKind.APPLY and node.text in functions else 0)
            for node in nodes
        )

    total = 0
    for line, parsed in statements if functions else ():
        for part in filter(None, (parsed, parsed.action)):
            total += operations(part.operands + part.items, own=0)
        if total > MOST_EXPANDED:
            message = f"by here, statement functions expand to over {MOST_EXPANDED:,} operations"
            raise SourceError("too-large", message, line.position, "Make FUNCTIONs of them.")
