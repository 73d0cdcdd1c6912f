"""A head, its data and a box, made ready to run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from odyssey.analysis.owner import Analyses
from odyssey.bounding.interval import Array, Interval
from odyssey.bounding.variables import Statics
from odyssey.diagnostics import UsageError
from odyssey.frontend import Sources, head_in
from odyssey.ir import Base, Program, Routine, Symbol
from odyssey.ir.traverse import symbols
from odyssey.native.arguments import infer_dimensions
from odyssey.native.describe import check_setup
from odyssey.native.interface import Interface, MissingValue, Shape, shape_of, value_of
from odyssey.normalise.cloning import names_in
from odyssey.normalise.lifting import lifted
from odyssey.normalise.procedures import resolve_procedures

MOST_ELEMENTS = 100_000  # for an array of unknown extent that is not given, as a work array


@dataclass(frozen=True)
class Problem:
    interface: Interface
    program: Program
    setup: Routine | None
    holders: tuple[Routine, ...]  # all that may have DATA or COMMON: routines and BLOCK DATA
    statics: Statics
    shapes: dict[Symbol, Shape]
    values: dict[Symbol, Array]  # flat, in Fortran's order
    ranged: tuple[Symbol, ...]  # the `wrt` variables, then any others that have a range
    box: Interval  # of their elements

    def count(self, variables: Sequence[Symbol]) -> int:
        return sum(math.prod(self.shapes[variable]) for variable in variables)

    def parts(self, variables: Sequence[Symbol]) -> dict[Symbol, slice]:
        """Where each one's elements are, in a list of them all."""
        ends = [self.count(variables[:i]) for i in range(len(variables) + 1)]
        return dict(zip(variables, map(slice, ends, ends[1:]), strict=True))

    def labels(self, variables: Sequence[Symbol]) -> list[str]:
        """Their elements, as Fortran names them."""
        sizes = {s: int(self.values[s][0]) for s in self.interface.sizes if s in self.values}
        labels = []
        for symbol in variables:
            name = self.interface.head if symbol is self.interface.result else symbol.name
            lower = [value_of(bounds.lower, sizes) or 0 for bounds in symbol.shape]
            for index in np.ndindex(self.shapes[symbol][::-1]):
                subscripts = ",".join(str(a + b) for a, b in zip(lower, index[::-1], strict=True))
                labels.append(f"{name}({subscripts})" if subscripts else name)
        return labels


def outputs_of(program: Program, name: str) -> tuple[str, ...]:
    """The real arguments that a head may set, and its result."""
    head = head_in(program, name)
    assert head
    written = Analyses(program).effects.summaries[head.name].writes
    outputs = [s for s in head.formals if s in written and s.type.base is Base.REAL]
    if not outputs:
        raise UsageError(f"{head.name} sets no real argument; give --of.")
    return tuple(head.source_name if symbol is head.result else symbol.name for symbol in outputs)


def pose(
    sources: Sources,
    interface: Interface,
    setup: str,
    values: Mapping[Symbol, Array],
    ranges: Mapping[Symbol, tuple[Array, Array]],
    blocks: Mapping[str, Array] | None = None,
) -> Problem:
    """Check the values and ranges against the interface, and gather all that a run needs.

    A value has its variable's shape, or is one number for all, or is a list in Fortran's order.
    `blocks` are the bytes of COMMON after the setup and any calls, if those have been run.
    """
    program, setup_routine, holders = _runnable(
        sources, interface.head, setup.upper(), blocks is not None
    )
    # Zero in place of a forgotten constant would give the bounds of another function.
    unset = interface.inputs if blocks is None and not setup else frozenset()
    unset = frozenset(s for s in unset if not _is_of_module(s, sources)) | sources.unset
    statics = Statics(holders, blocks or {}, unset)
    ranges = {s: (values[s], values[s]) for s in interface.wrt if s in values} | dict(ranges)
    sizes, shapes = _dimensions(interface, values, ranges, statics)
    ranged = tuple(dict.fromkeys([*interface.wrt, *ranges]))
    low, high = (
        np.concatenate([_flat(s, ranges[s][end], shapes[s]) for s in ranged], dtype=float)
        for end in (0, 1)
    )
    if not np.all((low <= high) & (low < np.inf) & (high > -np.inf)):
        raise UsageError("The box is empty: a low end is above its high end, or is not a number.")
    zeros = {symbol: 0 for symbol in interface.of if symbol in interface.arguments}
    known = {s: _flat(s, np.asarray(v), shapes[s]) for s, v in {**zeros, **sizes, **values}.items()}
    box = Interval(low, high)
    return Problem(interface, program, setup_routine, holders, statics, shapes, known, ranged, box)


def _is_of_module(symbol: Symbol, sources: Sources) -> bool:
    """Whether it is a module variable with a first value."""
    modules = (b for b in sources.block_data if any(type(c.name) is not str for c in b.commons))
    return any(symbol in symbols(t) for b in modules for each in b.data for t in each.targets)


def _dimensions(
    interface: Interface,
    values: Mapping[Symbol, Array],
    ranges: Mapping[Symbol, tuple[Array, Array]],
    statics: Statics,
) -> tuple[dict[Symbol, int], dict[Symbol, Shape]]:
    """The sizes and the shapes. Raises unless all that is needed is given."""
    for symbol in (*ranges, *interface.of):
        if symbol.type.base is not Base.REAL:
            raise UsageError(f"{symbol.name} is {symbol.type.base.name}; only reals have bounds.")
    given = [*values.items(), *((s, end) for s, ends in ranges.items() for end in ends)]
    shaped = {s: v for s, v in given if v.ndim >= len(s.shape)}
    try:
        dimensions = infer_dimensions(
            interface, shaped, lambda size: statics.contents(size)[0], MOST_ELEMENTS
        )
    except MissingValue as missing:
        raise UsageError(f"{missing} Give its value.") from None
    for symbol in (*interface.wrt, *(s for s in interface.arguments if s in interface.inputs)):
        if not (symbol in values or symbol in ranges or symbol in dimensions.sizes):
            raise UsageError(f"{interface.head} reads {symbol.name}. Give its value.")
    for symbol in (*ranges, *interface.of):
        if interface.has_unknown_extent(symbol) and symbol not in shaped:
            raise UsageError(f"The extent of {symbol.name} is not known; give --size.")
    others = {s: shape_of(interface, s, {}) for s, _ in given if s not in dimensions.shapes}
    return dimensions.sizes, dimensions.shapes | others


def _flat(symbol: Symbol, value: Array, shape: Shape) -> Array:
    count = math.prod(shape)
    if value.shape not in ((), (count,), shape):
        raise UsageError(f"{symbol.name} has shape {shape}, but was given {value.shape}.")
    if symbol.type.base is Base.CHARACTER:
        value = np.strings.decode(value, "latin-1")
    return np.broadcast_to(value.ravel("F"), count)


def _runnable(
    sources: Sources, head: str, setup: str, is_set_up: bool
) -> tuple[Program, Routine | None, tuple[Routine, ...]]:
    """The routines to run, the setup if it has to be run, and all that holds DATA or COMMON."""
    taken = names_in(sources.program)
    routine = head_in(sources.program, setup) if setup else None
    setup = str(routine.name) if routine else ""
    program = lifted(resolve_procedures(sources.program, head, taken), head, with_planes=False)
    before = resolve_procedures(sources.program, setup, taken) if setup else {}
    before = lifted(before, setup, with_planes=False)
    if setup:
        check_setup(before[setup])
    saved = {symbol for routine in program.values() for symbol in routine.saved}
    is_needed = not is_set_up or bool(routine and routine.boundary)
    is_needed |= any(saved.intersection(r.saved) for r in before.values())
    blocks = (
        Routine(b.name, (), (), program[head].position, None, (), b.commons, b.equivalences, b.data)
        for b in sources.block_data
    )
    setup_routine = before.get(setup) if is_needed else None
    return before | program, setup_routine, (*sources.program.values(), *blocks)
