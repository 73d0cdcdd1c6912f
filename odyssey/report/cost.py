"""What `odyssey cost` reports: the tape of a cotangent, by routine and loop."""

import json
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

from odyssey.derive.reverse.cost import Cost, Kept
from odyssey.emit import fortran
from odyssey.ir import Do, Expr, If, Ref, Statement
from odyssey.ir.arrays import ranges
from odyssey.ir.build import ONE, add, extent, mul, number, trip_count
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import symbols
from odyssey.report.source import printable
from odyssey.runtime import stored_type

JSON_VERSION = 1


def as_data(costs: Iterable[Cost]) -> list[dict[str, Any]]:
    """A row for each body that tapes something. Equal rows from a routine's variants are merged."""
    rows = [_row(cost) for cost in costs if cost.kept]
    rows = list({json.dumps(row): row for row in rows}.values())
    return sorted(rows, key=lambda row: (row["routine"], row["line"]))


def _row(cost: Cost) -> dict[str, Any]:
    position = (cost.around[-1] if cost.around else cost.kept[0]).position
    size = reduce(add, (mul(number(stored_type(k.what.type).size), _count(k)) for k in cost.kept))
    return {
        "routine": cost.routine,
        "file": position.file,
        "line": position.line,
        "inside": [_title(statement) for statement in cost.around],
        "kept": [
            {"what": fortran(k.what), "why": k.why, "line": k.position.line} for k in cost.kept
        ],
        "bytes": _over_loops(size, cost.around),
        "moves": len(cost.kept),
        "operations": cost.operations,
    }


def _count(kept: Kept) -> Expr:
    sections = ranges(kept.what) if type(kept.what) is Ref else ()
    return reduce(mul, [ONE, *map(extent, sections)])


def _title(statement: Statement) -> str:
    if type(statement) is Do:
        return f"DO {fortran(statement.counter)} (line {statement.position.line})"
    return f"{'IF' if type(statement) is If else 'loop'} (line {statement.position.line})"


def _over_loops(size: Expr, around: tuple[Statement, ...]) -> str:
    """The bytes for all trips, taking each IF to be true."""
    text, mentioned = fortran(size), {symbol.name for symbol in symbols(size)}
    text = f"({text})" if set(text) & set("+-") else text
    for loop in reversed(around):
        if type(loop) is Do:
            trips = trip_count(loop.start, loop.stop, loop.step)
            limits = [loop.start, loop.stop, *[loop.step] * (integer_value(loop.step) != 1)]
            if loop.counter.symbol.name in mentioned:
                text = f"SUM({fortran(loop.counter)}={','.join(map(fortran, limits))}: {text})"
            else:
                count = fortran(trips)
                text = f"{text}*{count if count.isalnum() else f'({count})'}"
            mentioned |= {symbol.name for limit in limits for symbol in symbols(limit)}
        elif type(loop) is not If:
            text = f"{text}*(trips of line {loop.position.line})"
    return text


def as_json(costs: Iterable[Cost]) -> str:
    return json.dumps({"version": JSON_VERSION, "tape": as_data(costs)}, indent=2)


def as_text(costs: Iterable[Cost]) -> str:
    lines = [line for row in as_data(costs) for line in _lines(row)]
    return "\n".join(map(printable, lines)).rstrip() or "The cotangent needs no tape."


def _lines(row: dict[str, Any]) -> Iterator[str]:
    yield f"{' > '.join([row['routine'], *row['inside']])}  {row['file']}:{row['line']}"
    for kept in row["kept"]:
        yield f"    {kept['what']}  (line {kept['line']}): {kept['why']}"
    yield f"  bytes a call:      {row['bytes']}"
    if row["operations"]:
        yield f"  trajectory ratio:  {row['moves']}/{row['operations']}"
    yield ""
