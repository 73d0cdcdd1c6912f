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
from odyssey.ir.expressions import plane_of, primal_of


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
    """The head's derivative dummies become locals, which are copied from and to their rows.

    Those of a plane stay dummies, one after another: nobody reads them after the call.
    """
    head, rows = routines[0], nesting.rows()
    at, given = head.position.uncommented, head.dummies[-len(rows) :]
    firsts, every_row = given[: nesting.named], Range(ONE, number(2**nesting.order - 1))
    planes = {first for first in firsts if plane_of(primal_of(first))}
    for first in (each for each in firsts if has_assumed_size(each) and each not in planes):
        message = f"{first.name} needs a copy, for higher derivatives through a rule"
        raise SourceError("unknown-size", message, at, "Give its variable's size with --size.")
    wide = [replace(first, shape=(every_row, *first.shape)) for first in firsts]
    places = dict(zip(given, rows, strict=True))
    copied = {dummy: place for dummy, place in places.items() if firsts[place[0]] not in planes}
    own: Mapping[Symbol, Symbol] = {
        dummy: replace(dummy, name=f"{firsts[index].name}_{row}", shape=firsts[index].shape)
        for dummy, (index, row) in copied.items()
    }
    pairs = [
        (Ref(local), Ref(wide[index], (number(row), *(Range(b.lower, None) for b in local.shape))))
        for local, (index, row) in zip(own.values(), copied.values(), strict=True)
    ]
    body = (
        *(Assign(local, row, at) for local, row in pairs),
        *redeclared(head, own).body,
        *(Assign(row, local, at) for local, row in pairs),
    )
    dummies = [*head.dummies[: -len(rows)]]
    for index, first in enumerate(firsts):
        dummies += [d for d in given if places[d][0] == index] if first in planes else [wide[index]]
    return [replace(head, dummies=tuple(dummies), body=body), *routines[1:]]
