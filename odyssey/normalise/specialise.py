"""Give a routine a *case* for the options and small sizes that a call passes as constants.

A case lacks the branches that cannot run, so the analyses see what this call touches. It does just
what the routine would: where no derivative of it is needed, generated code calls the user's own.
"""

from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from odyssey.analysis.accesses import mentioned
from odyssey.analysis.callgraph import callees
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import members
from odyssey.ir import (
    Assign,
    Base,
    Call,
    Const,
    Do,
    Expr,
    GlobalName,
    Loop,
    Maker,
    OwnName,
    Program,
    Purpose,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.build import extent, procedure
from odyssey.ir.edit import copied, edit, redeclared
from odyssey.ir.names import stub_of
from odyssey.ir.traverse import map_operands, operands, references, substitute, symbols, walk
from odyssey.ir.types import character
from odyssey.normalise.folding import MOST_TRIPS, Folder, Known, folded, is_tiny, literal
from odyssey.normalise.row_views import as_row
from odyssey.normalise.running_indices import with_closed_indices

_MOST_CONTEXTS = 16  # that are tried for one routine


class _Context(NamedTuple):
    constants: tuple[tuple[Symbol, Const], ...]
    rows: tuple[tuple[Symbol, Symbol], ...]  # each a vector, and a dummy that may be its stride
    has_pieces: bool  # some array is passed twice

    @property
    def has_options(self) -> bool:
        return any(type(constant.value) is str for _, constant in self.constants)


def specialise(analyses: Analyses, staying: Container[GlobalName]) -> Program:
    cases = _Cases(analyses, staying)
    program = {name: cases.calling_cases(routine, {}) for name, routine in analyses.program.items()}
    return program | cases.made


class _Cases:
    def __init__(self, analyses: Analyses, staying: Container[GlobalName]) -> None:
        self.effects, self.aliasing, self.staying = analyses.effects, analyses.aliasing, staying
        self.made: Program = {}
        self._tried: dict[Routine, dict[_Context, GlobalName | None]] = {}
        self._steering = cache(self._find_steering)
        self._writes_reals = cache(self._find_writes_reals)

    def calling_cases(self, routine: Routine, known: Known) -> Routine:
        def change(statement: Statement) -> list[Statement]:
            if type(statement) is Call and (name := self._case_for(routine, statement, known)):
                return [replace(statement, callee=procedure(name, statement.callee.type))]
            return [statement]

        return routine if routine.rule else edit(routine, change)

    def _callee(self, call: Call) -> Routine | None:
        """If it can have cases."""
        callee = self.effects.callee(call)
        if not callee or callee.name in self.staying or len(call.args) != len(callee.dummies):
            return None
        is_described = callee.rule or stub_of(callee.source_name) in self.effects.program
        return None if is_described or callee.recursive or callee.threads.team else callee

    def _find_writes_reals(self, routine: Routine) -> bool:
        written = self.effects.summaries[routine.name].writes
        return any(s.type.is_differentiable for place in written for s in members(place))

    def _find_steering(self, routine: Routine) -> set[Symbol]:
        """The scalar dummies that are never assigned, and are used outside real arithmetic."""
        used: set[Symbol] = set()
        for statement in walk(routine.body):
            exprs = operands(statement)
            if type(statement) is Assign and statement.target.type.is_differentiable:
                exprs = tuple(index for ref in references(statement) for index in ref.subscripts)
            used.update(mentioned(exprs))
        scalars = (d for d in routine.dummies if d.role is Role.VARIABLE and not d.extents)
        return {d for d in scalars if d in used and not self.aliasing.writes(routine, d)}

    def _constants(self, call: Call, callee: Routine, known: Known) -> Known:
        """The dummies that get an option or a small number."""
        found = {}
        for dummy, actual in zip(callee.dummies, call.args, strict=True):
            is_variable = type(actual) is Ref and not actual.path
            value = literal(substitute(actual, known) if is_variable else folded(actual, known))
            if not value or dummy not in self._steering(callee):
                continue
            if type(value.value) is not str:
                if dummy.type == value.type and abs(complex(value.value)) <= MOST_TRIPS:
                    found[dummy] = value
            elif dummy.type.base is Base.CHARACTER and len(value.value) >= (dummy.type.length or 0):
                text = value.value[: dummy.type.length]
                found[dummy] = Const(text, character(len(text)))
        return found

    def _evaluated(self, call: Call, known: Known) -> Statement:
        """A function that only works out an integer or a test gives way to its value."""
        callee = self._callee(call)
        if not (callee and callee.result and call.result) or call.alternates:
            return call
        summary = self.effects.summaries[callee.name]
        if summary.writes != {callee.result} or summary.is_visible:
            return call
        (folder := Folder(callee, self._constants(call, callee, known))).body(callee.body)
        value = (folder.known or {}).get(callee.result)
        is_known = value and value.type == call.result.type
        return Assign(call.result, value, call.position) if value and is_known else call

    def _case_for(self, caller: Routine, call: Call, known: Known) -> GlobalName | None:
        if not (callee := self._callee(call)) or not self._writes_reals(callee):
            return None
        arrays = [arg.symbol for arg in call.args if type(arg) is Ref and arg.symbol.shape]
        twice = {array for array in arrays if arrays.count(array) > 1}
        constants = self._constants(call, callee, known)
        rows = tuple(self._rows(caller, call, callee, twice))
        if not (constants or rows):
            return None
        context = _Context(tuple(constants.items()), rows, bool(twice))
        tried = self._tried.setdefault(callee, {})
        if context not in tried and len(tried) < _MOST_CONTEXTS:
            tried[context] = None  # for a cycle of calls
            case, is_better = _case(callee, context, self._evaluated)
            if is_better or context.has_options:
                case = _with_constant_bounds(with_closed_indices(case), constants)
                case = self.calling_cases(replace(case, body=copied(case.body)), constants)
            if is_better or (context.has_options and self._has_new_cases(case, callee)):
                count = 1 + sum(map(bool, tried.values()))
                name = tried[context] = OwnName(callee.name, Purpose.CASE, count)
                self.made[name] = replace(case, name=name)
        return tried.get(context)

    def _has_new_cases(self, case: Routine, routine: Routine) -> bool:
        """Whether the options that it passes on give its callees cases."""
        usual = {*callees(self.calling_cases(routine, {}))}
        return any(name in self.made and name not in usual for name in callees(case))

    def _rows(
        self, caller: Routine, call: Call, callee: Routine, arrays: Container[Symbol]
    ) -> Iterator[tuple[Symbol, Symbol]]:
        """Each vector that is a piece of a matrix, with each dummy that gets its leading size."""
        bound = dict(zip(callee.dummies, call.args, strict=True))
        for vector, piece in bound.items():
            if type(piece) is not Ref or piece.symbol not in arrays or piece.type != vector.type:
                continue
            if len(vector.shape) == 1 < len(piece.symbol.shape):
                size = extent(piece.symbol.shape[0])
                changing = self.effects.of_routine(caller).writes
                if changing.isdisjoint(self.effects.locations([size])):
                    strides = (d for d in bound if _is_same(bound[d], size) and d.type == size.type)
                    yield from ((vector, d) for d in strides if d in self._steering(callee))


def _is_same(actual: Expr, size: Expr) -> bool:
    return (literal(actual) or actual) == (literal(size) or size)


def _case(
    routine: Routine, context: _Context, on_call: Callable[[Call, Known], Statement]
) -> tuple[Routine, bool]:
    """And whether that is much better than the routine."""
    constants = dict(context.constants)
    case = folded_case = replace(
        routine, body=Folder(routine, constants, on_call).body(routine.body)
    )
    for vector, stride in context.rows:
        if vector in case.dummies:
            case = as_row(case, vector, stride) or case
    may_part = case is not folded_case or (context.has_pieces and bool(constants))
    return case, may_part or _is_leaner(case, routine)


def _is_leaner(case: Routine, routine: Routine) -> bool:
    """Whether it has new tiny loops, or has lost a quarter of its statements and some loop."""
    new, old = ([*walk(each.body)] for each in (case, routine))
    if sum(map(is_tiny, new)) > sum(map(is_tiny, old)):
        return True
    loops = [sum(isinstance(s, Do | Loop) for s in statements) for statements in (new, old)]
    return loops[0] < loops[1] and 4 * len(new) <= 3 * len(old)


def _with_constant_bounds(routine: Routine, constants: Known) -> Routine:
    """A bound becomes a PARAMETER, since a literal one is doubted."""
    sizes: dict[Symbol, Expr] = {
        dummy: Ref(Symbol(dummy.name, dummy.type, (), Role.CONSTANT, value, origin=Maker.ODYSSEY))
        for dummy, value in constants.items()
        if type(value.value) is int and value.value > 1
    }
    spelt = partial(substitute, values=sizes)
    used = (symbol for statement in walk(routine.body) for symbol in symbols(statement))
    arrays = {
        array: replace(array, shape=tuple(map_operands(bounds, spelt) for bounds in array.shape))
        for array in dict.fromkeys([*routine.dummies, *used])
        if not sizes.keys().isdisjoint(mentioned(array.shape))
    }
    return redeclared(routine, arrays)
