"""Compute a temporary just before it is first read.

When both sweeps of a loop run together, this moves each partial derivative to the backward one.
It then holds no register meanwhile, and a slow one no longer holds up the statements after it.
"""

from collections import defaultdict
from dataclasses import replace
from functools import partial

from odyssey.analysis.accesses import accesses
from odyssey.analysis.locals import Locals
from odyssey.analysis.storage import Location
from odyssey.ir import Assign, Body, Do, Loop, Routine, Statement, Symbol
from odyssey.ir.arrays import is_scalar
from odyssey.ir.traverse import map_bodies


def sink_temporaries(routine: Routine) -> Routine:
    return replace(routine, body=_sunk(routine.body, Locals(routine), False))


def _sunk(body: Body, variables: Locals, in_loop: bool) -> Body:
    result: list[Statement] = []
    held: dict[Symbol, Assign] = {}
    readers: dict[Location, list[Symbol]] = defaultdict(list)

    def release(*symbols: Symbol) -> None:
        """Each after those that it reads."""
        stack = [*reversed(symbols)]
        while stack:
            assign = held.get(stack[-1])
            inputs = (
                [s for s in accesses(assign).uses if s in held and s is not stack[-1]]
                if assign
                else []
            )
            if inputs:
                stack += inputs
            elif (symbol := stack.pop()) in held:
                result.append(held.pop(symbol))

    for statement in body:
        if type(statement) is not Assign:
            release(*held)
            is_hot = in_loop or type(statement) in (Do, Loop)
            result.append(
                map_bodies(statement, partial(_sunk, variables=variables, in_loop=is_hot))
            )
            continue
        symbol = statement.target.symbol
        release(*readers.pop(variables.location(symbol), ()), symbol)
        # Outside loops a derivative stays beside its statement, for the reader's sake.
        is_ours = symbol.is_temporary and (in_loop or not symbol.is_derivative)
        if is_ours and is_scalar(statement.target) and variables.is_local(symbol):
            held[symbol] = statement
            for read in accesses(statement).uses:
                readers[variables.location(read)].append(symbol)
        else:
            release(*reversed(accesses(statement).uses))
            result.append(statement)
    release(*held)
    return tuple(result)
