"""Join the additions to one element of a derivative, so that it is loaded and stored once.

A(1) = A(1) + X*S
A(2) = A(2) + Y*S          to      A(2) = A(2) + Y*S
A(1) = A(1) + Z*T                  A(1) = A(1) + X*S + Z*T
"""

from dataclasses import replace
from typing import NamedTuple

from odyssey.analysis.accesses import mentioned
from odyssey.analysis.dependence import increment
from odyssey.analysis.locals import Locals
from odyssey.analysis.overlap import Address, is_collapsed
from odyssey.analysis.storage import Location
from odyssey.ir import Assign, Body, Expr, Ref, Routine, Statement, build
from odyssey.ir.affine import affine
from odyssey.ir.arrays import assigns_element, is_element
from odyssey.ir.traverse import map_bodies, references

_MOST_TERMS = 8
_MOST_MOVING = 128  # each statement is compared with them all


class _Moving(NamedTuple):
    """An addition that nothing so far keeps from being done later."""

    at: int  # the index of its statement
    value: Expr
    address: Address
    inputs: frozenset[Location]
    terms: int


def accumulate(routine: Routine) -> Routine:
    return replace(routine, body=_Accumulation(routine).joined(routine.body))


class _Accumulation:
    def __init__(self, routine: Routine) -> None:
        self.routine, self.location = routine, Locals(routine).location

    def joined(self, body: Body) -> Body:
        new: dict[int, Statement] = {}
        moving: dict[Ref, _Moving] = {}
        for index, statement in enumerate(body):
            new[index] = map_bodies(statement, self.joined)
            if type(statement) is not Assign or not assigns_element(statement):
                moving = {}
                continue
            target = statement.target
            added = increment(statement) if _is_derivative_element(target) else None
            for ref in references(added or statement) if moving else ():
                self._stop_at(ref, moving)
            written = self.location(target.symbol)
            if any(written in m.inputs for m in moving.values()):
                moving = {ref: m for ref, m in moving.items() if written not in m.inputs}
            if added:
                inputs = frozenset(map(self.location, mentioned([added, *target.subscripts])))
                this = _Moving(index, statement.value, _address(target), inputs, 1)
                if (last := moving.pop(target, None)) and last.terms < _MOST_TERMS:
                    value = build.add(last.value, added)
                    this = _Moving(index, value, last.address, inputs | last.inputs, last.terms + 1)
                    new[index] = replace(statement, value=value)
                    del new[last.at]
                if written not in inputs and len(moving) < _MOST_MOVING:
                    moving[target] = this
        return tuple(new.values())

    def _stop_at(self, ref: Ref, moving: dict[Ref, _Moving]) -> None:
        """No addition passes a statement that may read or set its element."""
        place = self.location(ref.symbol)
        if near := [target for target in moving if self.location(target.symbol) is place]:
            address = _address(ref) if is_element(ref) else None
            collapsed = is_collapsed(ref.symbol, self.routine)
            for target in near:
                if not address or address.may_be(moving[target].address, collapsed):
                    del moving[target]


def _is_derivative_element(ref: Ref) -> bool:
    return ref.symbol.is_derivative and bool(ref.subscripts) and not ref.path


def _address(element: Ref) -> Address:
    return Address.of(element.symbol, [*map(affine, element.subscripts)])
