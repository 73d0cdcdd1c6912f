"""Carry sizes down the call graph, to dummies that a snapshot may have to copy whole.

A size counts the elements from the actual argument to the end of the variable that owns them.
"""

from collections.abc import Collection, Container, Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import filterfalse

from odyssey.analysis.effects import Effects
from odyssey.analysis.owner import Analyses
from odyssey.derive.checkpoint.sites import CheckpointSite, site_of
from odyssey.diagnostics import Diagnostic
from odyssey.ir import (
    LONG,
    Call,
    Expr,
    GlobalName,
    Io,
    Program,
    Range,
    Ref,
    Routine,
    Symbol,
)
from odyssey.ir.arrays import LastBound, has_assumed_size, last_bound, with_last_upper
from odyssey.ir.build import ONE, add, convert, div, extent, function, mul, number, sub, temporary
from odyssey.ir.constants import integer_value
from odyssey.ir.edit import by_value, edit, edit_calls, redeclared
from odyssey.ir.expressions import plane_of
from odyssey.ir.traverse import bindings, references, rewrite, substitute, symbols, walk
from odyssey.normalise.flat_views import Prologue
from odyssey.normalise.pieces import NamedDummy, Pieces, replaceable, with_offsets


def with_extents(
    program: Program, head: GlobalName, hosts: Collection[GlobalName], sizes: Mapping[Symbol, Expr]
) -> Program:
    """The hosts' arrays get a last bound wherever all callers can give one."""
    if not (hosts := [name for name in hosts if name != head]):
        return program
    analyses = Analyses(program)
    analyses = analyses.after(program := _with_whole_variables(analyses, head, hosts, sizes))
    carrier = _Carrier(analyses.effects, head, sizes)
    wanted = [(name, array) for name in hosts for array in _unsized(program[name], analyses)]
    wanted = [dummy for dummy in wanted if carrier.is_known(dummy)]
    for dummy in wanted:
        carrier.carry(dummy)
    return {
        name: carrier.changed(routine, [array for host, array in wanted if host == name])
        for name, routine in program.items()
    }


def _with_whole_variables(
    analyses: Analyses,
    head: GlobalName,
    hosts: Collection[GlobalName],
    sizes: Mapping[Symbol, Expr],
) -> Program:
    """Where no last bound can take in all that a host's dummy may reach, the host gets the whole
    variable that it lies in, and an offset."""
    program, carrier = analyses.program, _Carrier(analyses.effects, head, sizes)
    pieces, wanted = carrier.pieces, dict[NamedDummy, None]()
    unsized = [array for array in program[head].dummies if carrier.lacks_size(array)]
    for host in map(program.__getitem__, hosts):
        for array in _unsized(host, analyses):
            dummy, hull = (host.name, array), analyses.sections.hull(host, host.body, array)
            is_enough = carrier.is_known(dummy) and not (hull.is_below and pieces.is_inner(dummy))
            is_sized = {*unsized}.isdisjoint(pieces.owners(dummy))
            if not (is_enough or hull.is_proved) and is_sized and pieces.can_be_whole(dummy):
                wanted |= dict.fromkeys(pieces.chain(dummy))
    return with_offsets(analyses.effects, wanted) if wanted else program


def with_arrays(program: Program, head: GlobalName, hosts: Collection[GlobalName]) -> Program:
    """A host's scalar dummy becomes an array if it is passed on as the start of one."""
    if not (hosts := [name for name in hosts if name != head]):
        return program
    analyses = Analyses(program)
    return program | {name: _with_arrays(program[name], analyses) for name in hosts}


def _with_arrays(routine: Routine, analyses: Analyses) -> Routine:
    free = replaceable(routine, analyses.effects)
    arrays = {
        scalar: replace(scalar, shape=(Range(ONE, None),))
        for scalar, _ in analyses.aliasing.scalars_as_arrays(routine)
        if scalar in free
    }
    firsts: dict[Expr, Expr] = {Ref(old): Ref(new, (ONE,)) for old, new in arrays.items()}
    changed = redeclared(edit(routine, lambda s: [rewrite(s, lambda e: firsts.get(e, e))]), arrays)
    return replace(changed, copy_of=routine.source_name) if arrays else routine


def _unsized(routine: Routine, analyses: Analyses) -> Iterator[Symbol]:
    """One that is read or written whole keeps its declared size."""
    lists = (statement for statement in walk(routine.body) if type(statement) is Io)
    whole = {ref.symbol for io in lists for ref in references(io) if not ref.subscripts}
    for array in filterfalse(plane_of, replaceable(routine, analyses.effects)):
        if has_assumed_size(array) or (
            array.shape
            and array not in whole
            and not analyses.sections.hull(routine, routine.body, array).is_proved
        ):
            yield array


def unchecked_snapshots(
    analyses: Analyses, head: GlobalName, sites: Container[CheckpointSite], sizes: Container[Symbol]
) -> Iterator[Diagnostic]:
    """Where a copy will rest on a dummy's declared bound, and no caller vouches for that."""
    pieces = Pieces(analyses.effects, head)
    for host in analyses.program.values():
        for loop in (s for s in walk(host.body) if site_of(host, s) in sites):
            written = analyses.effects.of(loop).writes
            arrays = (d for d in host.dummies if d.shape and d in written and d not in sizes)
            for array in filterfalse(plane_of, arrays):
                if (hull := analyses.sections.hull(host, (loop,), array)).is_proved:
                    continue
                if _has_doubtful_end(array, host.name == head) or (
                    hull.is_below and pieces.is_inner((host.name, array))
                ):
                    yield Diagnostic(
                        "warning",
                        "unchecked-subscript",
                        f"a snapshot holds {array.name} as it is declared, and nothing shows that "
                        "its subscripts stay within those bounds",
                        loop.position,
                        "If they do not, the derivative is wrong. Run the original once with "
                        f"-fcheck=bounds, and if it reports {array.name}, declare its true bounds.",
                    )


def _has_doubtful_end(array: Symbol, is_heads: bool) -> bool:
    """An assumed size is an error later on, and one from callers is in variables of ours."""
    if is_heads or has_assumed_size(array):
        return last_bound(array) is LastBound.DOUBTED
    return not any(symbol.is_temporary for symbol in symbols(array.shape[-1]))


class _Carrier:
    def __init__(self, effects: Effects, head: GlobalName, sizes: Mapping[Symbol, Expr]) -> None:
        self.effects, self.head, self.sizes = effects, head, sizes
        self.counts: dict[GlobalName, dict[Symbol, Ref]] = {}  # the new dummies of each routine
        self.pieces = Pieces(effects, head)
        self.is_known = cache(self._is_known)

    def lacks_size(self, argument: Symbol) -> bool:
        return has_assumed_size(argument) and argument not in self.sizes

    def _is_known(self, dummy: NamedDummy, in_columns: bool = False) -> bool:
        """An array of higher rank must end with a whole column."""
        name, array = dummy
        in_columns |= len(array.shape) > 1
        if self.pieces.is_barred(dummy):
            return False
        for caller, call, actual in self.pieces.givers(dummy):
            if type(actual) is not Ref or not actual.type.size:
                return False
            if in_columns and not _has_columns(actual, array, call, self.effects.program[name]):
                return False
            if self.pieces.is_passed_on(caller, actual):
                if not self.is_known((caller.name, actual.symbol), in_columns):
                    return False
            elif (given := actual.symbol) in caller.dummies and self.lacks_size(given):
                return False
        return True

    def carry(self, dummy: NamedDummy) -> None:
        name, array = dummy
        if array not in self.counts.setdefault(name, {}):
            self.counts[name][array] = temporary(f"{array.name}_SIZE", LONG)
            for caller, _, actual in self.pieces.givers(dummy):
                if type(actual) is Ref and self.pieces.is_passed_on(caller, actual):
                    self.carry((caller.name, actual.symbol))

    def changed(self, routine: Routine, arrays: list[Symbol]) -> Routine:
        """It passes the sizes that callees need, takes its own, and declares `arrays` by them."""
        effects, own = self.effects, self.counts.get(routine.name, {})
        written = effects.of_routine(routine).writes
        prologue = Prologue(routine, lambda symbol: effects.storage.location(symbol) in written)

        def size(actual: Expr, dummy: Symbol) -> Expr:
            assert type(actual) is Ref
            array, shape = actual.symbol, actual.symbol.shape
            if routine.name == self.head and array in self.sizes:
                shape = with_last_upper(shape, self.sizes[array])
            whole = (
                own[array] if self.pieces.is_passed_on(routine, actual) else prologue.count(shape)
            )
            rest = convert(sub(whole, sub(prologue.index(actual), ONE)), LONG)
            if actual.type.size != dummy.type.size:
                rest = div(mul(rest, number(actual.type.size)), number(dummy.type.size))
            return by_value(rest)

        def extended(call: Call) -> Call:
            if not (callee := effects.callee(call)) or callee.name not in self.counts:
                return call
            bound = bindings(call, callee)
            more = (size(bound[dummy], dummy) for dummy in self.counts[callee.name])
            return replace(call, args=(*call.args, *more))

        new = prologue.finish(edit_calls(routine, extended))
        if not own:
            return new
        dummies = (*new.dummies, *(count.symbol for count in own.values()))
        new = replace(new, dummies=dummies, copy_of=new.source_name)
        return redeclared(new, {array: _sized(array, own[array]) for array in arrays})


def _has_columns(actual: Ref, dummy: Symbol, call: Call, callee: Routine) -> bool:
    """Whether the actual is a whole array, with columns as long as the dummy's."""

    def lengths(array: Symbol, values: Mapping[Symbol, Expr]) -> list[object]:
        found = (substitute(extent(bounds), values) for bounds in array.shape[:-1])
        return [integer_value(length) or length for length in found]

    passed = lengths(dummy, bindings(call, callee))
    return not actual.subscripts and passed == lengths(actual.symbol, {})


def _sized(array: Symbol, count: Expr) -> Symbol:
    *leading, last = array.shape
    for bounds in leading:
        count = div(count, function("MAX", extent(bounds), number(1, extent(bounds).type)))
    return replace(array, shape=(*leading, Range(last.lower, add(count, sub(last.lower, ONE)))))
