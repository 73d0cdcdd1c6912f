"""Carry sizes down the call graph, to dummies that a snapshot may have to copy whole.

A size counts the elements from the actual argument to the end of the variable that owns them.
"""

from collections.abc import Collection, Container, Iterator, Mapping
from dataclasses import replace
from functools import cache

import networkx as nx

from odyssey.analysis.effects import Effects
from odyssey.analysis.owner import Analyses
from odyssey.derive.checkpoint.sites import CheckpointSite, site_of
from odyssey.diagnostics import Diagnostic
from odyssey.ir import (
    LONG,
    Base,
    Call,
    Expr,
    GlobalName,
    Io,
    Program,
    Range,
    Ref,
    Role,
    Routine,
    Symbol,
)
from odyssey.ir.arrays import LastBound, has_assumed_size, last_bound, with_last_upper
from odyssey.ir.build import ONE, add, convert, div, extent, function, mul, number, sub, temporary
from odyssey.ir.constants import integer_value
from odyssey.ir.edit import by_value, edit, edit_calls, redeclared
from odyssey.ir.storage_layout import byte_offset
from odyssey.ir.traverse import all_calls, bindings, references, rewrite, substitute, symbols, walk
from odyssey.normalise.aliasing.merge import arrays_of
from odyssey.normalise.aliasing.offsets import with_offsets
from odyssey.normalise.flat_views import Prologue

_Dummy = tuple[GlobalName, Symbol]  # with its routine's name, as clones and entries share symbols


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
    wanted: dict[_Dummy, None] = {}
    for host in map(program.__getitem__, hosts):
        for array in _unsized(host, analyses):
            dummy, hull = (host.name, array), analyses.sections.hull(host, host.body, array)
            is_beyond = not carrier.is_known(dummy) or (
                hull.is_below and carrier.is_inner_piece(dummy)
            )
            if is_beyond and not hull.is_proved and carrier.can_be_whole(dummy):
                wanted |= dict.fromkeys(carrier.chain(dummy))
    return with_offsets(analyses.effects, wanted) if wanted else program


def with_arrays(program: Program, head: GlobalName, hosts: Collection[GlobalName]) -> Program:
    """A host's scalar dummy becomes an array if it is passed on as the start of one."""
    if not (hosts := [name for name in hosts if name != head]):
        return program
    analyses = Analyses(program)
    return program | {name: _with_arrays(program[name], analyses) for name in hosts}


def _with_arrays(routine: Routine, analyses: Analyses) -> Routine:
    free = _replaceable(routine, analyses.effects)
    arrays = {
        scalar: replace(scalar, shape=(Range(ONE, None),))
        for scalar, _ in analyses.aliasing.scalars_as_arrays(routine)
        if scalar in free
    }
    firsts: dict[Expr, Expr] = {Ref(old): Ref(new, (ONE,)) for old, new in arrays.items()}
    changed = redeclared(edit(routine, lambda s: [rewrite(s, lambda e: firsts.get(e, e))]), arrays)
    return replace(changed, copy_of=routine.source_name) if arrays else routine


def _replaceable(routine: Routine, effects: Effects) -> list[Symbol]:
    """The dummies that no bounds mention."""
    arrays = *routine.dummies, *arrays_of(routine, effects)
    mentioned = {s for array in arrays for bounds in array.shape for s in symbols(bounds)}
    return [dummy for dummy in routine.dummies if dummy not in mentioned]


def _unsized(routine: Routine, analyses: Analyses) -> Iterator[Symbol]:
    """One that is read or written whole keeps its declared size."""
    lists = (statement for statement in walk(routine.body) if type(statement) is Io)
    whole = {ref.symbol for io in lists for ref in references(io) if not ref.subscripts}
    for array in _replaceable(routine, analyses.effects):
        if has_assumed_size(array) or (
            array.shape
            and array not in whole
            and not analyses.sections.hull(routine, routine.body, array).is_proved
        ):
            yield array


def unchecked_snapshots(
    program: Program, head: GlobalName, sites: Container[CheckpointSite], sizes: Container[Symbol]
) -> Iterator[Diagnostic]:
    """Where a copy will rest on a dummy's declared bound, and no caller vouches for that."""
    analyses = Analyses(program)
    carrier = _Carrier(analyses.effects, head, {})
    for host in program.values():
        for loop in (s for s in walk(host.body) if site_of(host, s) in sites):
            written = analyses.effects.of(loop).writes
            for array in (d for d in host.dummies if d.shape and d in written and d not in sizes):
                if (hull := analyses.sections.hull(host, (loop,), array)).is_proved:
                    continue
                if _has_doubtful_end(array, host.name == head) or (
                    hull.is_below and carrier.is_inner_piece((host.name, array))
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
        self.givers = cache(self._givers)
        self.is_known = cache(self._is_known)

    def _givers(self, dummy: _Dummy) -> list[tuple[Routine, Call, Expr]]:
        program, (name, array) = self.effects.program, dummy
        return [
            (program[caller], call, bindings(call, program[name])[array])
            for caller in self.effects.graph.predecessors(name)
            for call in all_calls(program[caller])
            if self.effects.callee(call) is program[name]
        ]

    def _is_passed_on(self, caller: Routine, actual: Ref) -> bool:
        """Then its size comes from the caller's caller: old code runs past a dummy's bounds."""
        return caller.name != self.head and actual.symbol in caller.dummies

    def chain(self, dummy: _Dummy) -> list[_Dummy]:
        """It, and the dummies of callers that are passed on to it."""
        found = [dummy]
        for each in found:
            for caller, _, actual in self.givers(each):
                is_passed_on = type(actual) is Ref and self._is_passed_on(caller, actual)
                if (
                    type(actual) is Ref
                    and is_passed_on
                    and (caller.name, actual.symbol) not in found
                ):
                    found.append((caller.name, actual.symbol))
        return found

    def is_inner_piece(self, dummy: _Dummy) -> bool:
        """Whether some chain of calls gives it an element with others before it."""
        actuals = (actual for each in self.chain(dummy) for _, _, actual in self.givers(each))
        return any(type(actual) is Ref and byte_offset(actual) != 0 for actual in actuals)

    def can_be_whole(self, dummy: _Dummy) -> bool:
        """Whether all the variables that it may lie in have its type, and a known size."""
        chain, program = self.chain(dummy), self.effects.program
        given = [(caller, actual) for each in chain for caller, _, actual in self.givers(each)]
        return all(
            not self._is_barred(each) and each[1] in _replaceable(program[each[0]], self.effects)
            for each in chain
        ) and all(
            type(actual) is Ref
            and actual.type == dummy[1].type
            and actual.symbol.role is Role.VARIABLE
            and not (
                caller.name == self.head
                and actual.symbol in caller.dummies
                and self._lacks_size(actual.symbol)
            )
            for caller, actual in given
        )

    def _is_barred(self, dummy: _Dummy) -> bool:
        """Strings and recursion are left alone."""
        (name, array), graph = dummy, self.effects.graph
        return array.type.base is Base.CHARACTER or any(
            nx.has_path(graph, callee, name) for callee in graph.successors(name)
        )

    def _lacks_size(self, argument: Symbol) -> bool:
        return has_assumed_size(argument) and argument not in self.sizes

    def _is_known(self, dummy: _Dummy, in_columns: bool = False) -> bool:
        """An array of higher rank must end with a whole column."""
        name, array = dummy
        in_columns |= len(array.shape) > 1
        if self._is_barred(dummy):
            return False
        for caller, call, actual in self.givers(dummy):
            if type(actual) is not Ref or not actual.type.size:
                return False
            if in_columns and not _has_columns(actual, array, call, self.effects.program[name]):
                return False
            if self._is_passed_on(caller, actual):
                if not self.is_known((caller.name, actual.symbol), in_columns):
                    return False
            elif (given := actual.symbol) in caller.dummies and self._lacks_size(given):
                return False
        return True

    def carry(self, dummy: _Dummy) -> None:
        name, array = dummy
        if array not in self.counts.setdefault(name, {}):
            self.counts[name][array] = temporary(f"{array.name}_SIZE", LONG)
            for caller, _, actual in self.givers(dummy):
                if type(actual) is Ref and self._is_passed_on(caller, actual):
                    self.carry((caller.name, actual.symbol))

    def changed(self, routine: Routine, arrays: list[Symbol]) -> Routine:
        """It passes the sizes that callees need, takes its own, and declares `arrays` by them."""
        effects, own = self.effects, self.counts.get(routine.name, {})
        written = effects.of_body(routine.body).writes
        prologue = Prologue(routine, lambda symbol: effects.storage.location(symbol) in written)

        def size(actual: Expr, dummy: Symbol) -> Expr:
            assert type(actual) is Ref
            array, shape = actual.symbol, actual.symbol.shape
            if routine.name == self.head and array in self.sizes:
                shape = with_last_upper(shape, self.sizes[array])
            whole = own[array] if self._is_passed_on(routine, actual) else prologue.count(shape)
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
