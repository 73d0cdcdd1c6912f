"""Higher tangents through rules: the tangent of the tangent, as often as the order says.

A rule gives first derivatives, and is itself code that can be differentiated. Each round doubles
the head's derivative dummies. In the end they become the rows that the calling convention has.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from odyssey.diagnostics import SourceError
from odyssey.ir import Assign, Range, Ref, Routine, Symbol
from odyssey.ir.arrays import has_assumed_size
from odyssey.ir.build import ONE, number
from odyssey.ir.edit import redeclared


class Nesting(NamedTuple):
    order: int
    named: int  # how many variables are in --wrt and --of

    def rows(self) -> list[tuple[int, int]]:
        """For each derivative dummy, its variable and its row. `as_program` puts them so."""
        named = [(index, 0) for index in range(self.named)]
        dummies: list[tuple[int, int]] = []
        for level in range(self.order):
            added = [(index, row | 1 << level) for index, row in named]
            dummies, named = dummies + added, added + named
        return dummies


def with_rows_in_head(routines: Sequence[Routine], nesting: Nesting) -> list[Routine]:
    """The head's derivative dummies become locals, which are copied from and to their rows."""
    head, rows = routines[0], nesting.rows()
    at, given = head.position.uncommented, head.dummies[-len(rows) :]
    firsts, every_row = given[: nesting.named], Range(ONE, number(2**nesting.order - 1))
    for first in filter(has_assumed_size, firsts):
        message = f"{first.name} needs a copy, for higher derivatives through a rule"
        raise SourceError("unknown-size", message, at, "Give its variable's size with --size.")
    wide = [replace(first, shape=(every_row, *first.shape)) for first in firsts]
    own: Mapping[Symbol, Symbol] = {
        dummy: replace(dummy, name=f"{firsts[index].name}_{row}", shape=firsts[index].shape)
        for dummy, (index, row) in zip(given, rows, strict=True)
    }
    pairs = [
        (Ref(local), Ref(wide[index], (number(row), *(Range(b.lower, None) for b in local.shape))))
        for local, (index, row) in zip(own.values(), rows, strict=True)
    ]
    body = (
        *(Assign(local, row, at) for local, row in pairs),
        *redeclared(head, own).body,
        *(Assign(row, local, at) for local, row in pairs),
    )
    return [replace(head, dummies=(*head.dummies[: -len(rows)], *wide), body=body), *routines[1:]]
