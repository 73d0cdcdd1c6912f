"""The tangent and the two sweeps of one variant of a stub."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from odyssey.derive.derivation import Linearized, subroutine
from odyssey.derive.described import Described
from odyssey.derive.linalg.lowering import Lowering, with_fences
from odyssey.derive.linalg.transposing import record_transpose
from odyssey.derive.reverse.cost import Cost, Kept
from odyssey.derive.reverse.frames import view
from odyssey.derive.reverse.regions import Region
from odyssey.diagnostics import SourceError
from odyssey.ir import Assign, Body, If, Range, Ref, Reserve, Retrieve, Routine, Statement, Symbol
from odyssey.ir.arrays import whole
from odyssey.ir.build import ONE, TRUE, number
from odyssey.rules.linalg import TABLE
from odyssey.rules.linalg.algebra import clear, put
from odyssey.rules.linalg.entries import Variable
from odyssey.rules.linalg.matrices import Store, compact_shape
from odyssey.rules.linalg.recording import Fresh, Step, record, recording
from odyssey.rules.linalg.steps import live, varied_by, without_zeros
from odyssey.rules.linalg.tangents import compact, run_rule


class _Value(NamedTuple):
    """What an argument holds before or after the library's routine runs."""

    symbol: Symbol
    is_old: bool


class _Variant:
    """The rule is run twice: to learn which values it reads, and then with homes for those."""

    def __init__(self, linearized: Linearized, is_derived_again: bool) -> None:
        self.use, self.is_derived_again = Described(linearized), is_derived_again
        self.at, self.rule = linearized.routine.position, self.use.rule
        self.lowering = Lowering(self.at, linearized.has_rows)
        self.homes: dict[_Value, Store] = {}
        self.steps, needed = self._run(lambda store: compact(store, "_OLD"))
        if self.r.lack and self.use.inputs:
            message = f"the built-in rule of {self.use.name} does not cover {self.r.lack}"
            raise SourceError("missing-rule", message, linearized.site, "Describe the routine.")
        self.variables = {v.symbol: v for v in self.r.variables.values()}
        self.values = [
            _Value(v.symbol, is_old)
            for is_old in (True, False)
            for v in self.variables.values()
            if self._source(v, is_old) in needed
        ]

    def _source(self, variable: Variable, is_old: bool) -> Symbol | None:
        if not variable.is_written:
            return variable.symbol if is_old else None
        return (variable.used.old if is_old else variable.used).store.symbol

    def _run(self, old: Callable[[Store], Store]) -> tuple[list[Step], set[Symbol]]:
        """The steps that the variant needs, and all that they mention."""
        use, case = self.use, self.rule.case
        assert case is not None

        def locate(store: Store) -> Store:
            symbol, tangent = store.symbol, None
            if symbol in use.inputs or symbol in use.outputs:
                tangent = replace(store, symbol=use.shadows[symbol])
            elif symbol.type.is_differentiable:
                tangent = compact(store, "", is_linear=True)
            is_written = symbol in self.rule.writes
            before = self.homes.get(_Value(symbol, True)) or (old(store) if is_written else store)
            now = self.homes.get(_Value(symbol, False), store) if is_written else before
            return replace(now, tangent=tangent, on_entry=replace(before, tangent=tangent))

        names = (parameter.name for parameter in TABLE[case.name].parameters)
        formals = dict(zip(names, use.routine.formals, strict=True))
        self.r, steps = run_rule(case, formals, self.at, locate, use.inputs.__contains__)
        reals = [v for v in self.r.variables.values() if v.symbol.type.is_differentiable]
        varied = varied_by(steps, (v.tangent for v in reals if v.symbol in use.inputs))
        with recording(self.at) as start:  # zeros for what the caller gives no derivative of
            for v in (v for v in reals if v.symbol not in use.inputs and not v.is_workspace):
                if v.symbol not in use.outputs:
                    record(Fresh(whole(v.tangent)))
                elif (v.is_read or v.tangent not in varied) and not v.is_only_permuted:
                    clear(v.used.d)
        needed = {v.tangent for v in reals if v.symbol in use.outputs}
        steps = without_zeros(steps, varied, self.is_derived_again)
        return live([*start, *steps], needed), needed

    def rehouse(self, lost: Iterable[_Value], home: Callable[[Store], Store]) -> None:
        """Any other value is read in its argument."""
        self.homes = {value: home(self.variables[value.symbol].store) for value in lost}
        self.steps = self._run(lambda store: store)[0]

    def copies(self, values: Iterable[_Value]) -> Body:
        with recording(self.at, self.lowering.counters) as steps:
            for value in values:
                variable = self.variables[value.symbol]
                source = replace(variable.used, store=variable.store)
                put(replace(source, store=self.homes[value]), source)
        return self.lowering.body(steps)

    def room(self, kind: type[Reserve | Retrieve], value: _Value) -> Statement:
        home = self.homes[value]
        return kind(home.symbol, compact_shape(home.height, home.width), self.at)

    def taping(self, values: Iterable[_Value]) -> Body:
        kept = ((self.room(Reserve, value), *self.copies([value])) for value in values)
        return self.guarded(tuple(statement for each in kept for statement in each))

    def cost(self, kept: Iterable[_Value]) -> Cost:
        why, found = f"the rule of {self.use.name} reads it, and it is overwritten", []
        for store in (self.variables[value.symbol].store for value in kept):
            bounds = Range(ONE, store.height.expr), Range(ONE, store.width.expr)
            section = Ref(store.symbol, bounds[: len(store.symbol.shape)])
            found.append(Kept(section, why, self.use.site))
        return Cost(self.use.name, (), tuple(found), 0)

    def guarded(self, body: Body) -> Body:
        """For a call that does anything at all."""
        condition = self.r.condition.expr
        return (If(condition, body, (), self.at),) if body and condition != TRUE else body

    def workspace_zeros(self) -> Body:
        """Only its first element means anything: the size that the routine would like."""
        results = {variable.symbol for variable in self.r.results()}
        shadows = (self.use.shadows[s] for s in self.use.outputs if s not in results)
        firsts = (Ref(shadow, tuple(b.lower for b in shadow.shape)) for shadow in shadows)
        return tuple(Assign(first, number(0, first.type), self.at) for first in firsts)


def library_tangent(linearized: Linearized) -> Routine:
    """If the linear part reads no result it goes first, and then nothing has to be copied."""
    variant = _Variant(linearized, is_derived_again=True)
    reads_results = not all(value.is_old for value in variant.values)

    def is_lost(value: _Value) -> bool:
        may_change = value.symbol in variant.rule.writes or not value.symbol.shape  # in an array
        return reads_results and value.is_old and may_change

    lost = [*filter(is_lost, variant.values)]
    variant.rehouse(lost, lambda store: compact(store, "_OLD"))
    linear = (*variant.guarded(variant.lowering.body(variant.steps)), *variant.workspace_zeros())
    call = (*variant.guarded(variant.copies(lost)), variant.use.original())
    body = call + linear if reads_results else linear + call
    routine = replace(linearized.routine, rule=None)
    return subroutine(routine, linearized.name, (*routine.formals, *linearized.derivatives), body)


def library_sweeps(
    linearized: Linearized, region: Region, is_reversed: bool
) -> tuple[Body, Body, Cost]:
    """The call with what it must keep, the linear sweep, and an account of the tape."""
    variant = _Variant(linearized, is_derived_again=False)
    writes = variant.rule.writes

    def is_lost(value: _Value) -> bool:
        is_passed_back = bool(value.symbol.shape) and not value.is_old  # no scalar result is
        return value.symbol in region.clobbered or (value.symbol in writes and not is_passed_back)

    lost = [*filter(is_lost, variant.values)]
    variant.rehouse(lost, _on_tape)
    before, after = [v for v in lost if v.is_old], [v for v in lost if not v.is_old]
    ahead = (*variant.taping(before), variant.use.original(), *variant.taping(after))
    steps, fetch = variant.steps, [variant.room(Reserve, value) for value in lost]
    if is_reversed:
        fetch = [variant.room(Retrieve, value) for value in reversed(lost)]
        with recording(variant.at) as steps:
            record_transpose(variant.steps, variant.use.name)
    shared = {linearized.shadows[s] for s in variant.use.inputs if s not in writes}
    linear = with_fences(variant.lowering.body(steps), linearized.derivatives, shared)
    back = (*variant.guarded((*fetch, *linear)), *variant.workspace_zeros())
    return ahead, back, variant.cost(lost)


def _on_tape(store: Store) -> Store:
    return Store(view(store.symbol.name, store.symbol.type, 2), store.height, store.width)
