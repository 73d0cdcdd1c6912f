"""The library's routines as routines of a program.

There is a stub for each *case* of a routine: its option letters, and a few constant arguments. So
the analyses see just what a call touches, and a rule tests its options in Python. A call whose
letters are not constants goes to a routine that picks the case.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import reduce
from typing import cast

from odyssey.diagnostics import Position
from odyssey.ir import (
    TYPELESS,
    Assign,
    Body,
    Call,
    Case,
    Do,
    GlobalName,
    If,
    Kinds,
    OwnName,
    Program,
    Purpose,
    Ref,
    Routine,
    Rule,
    Statement,
    Symbol,
)
from odyssey.ir.build import TRUE, compare, either, procedure, string
from odyssey.ir.constants import constant_value, text_value
from odyssey.ir.edit import edit_calls
from odyssey.ir.traverse import calls
from odyssey.rules.linalg import TABLE
from odyssey.rules.linalg.entries import Arguments, Entry
from odyssey.rules.linalg.recording import Nest, Step, record, recording
from odyssey.rules.linalg.steps import live
from odyssey.rules.linalg.tangents import run_rule
from odyssey.rules.stubs import mimicked_effects

Fixed = dict[str, str | int]

# The values that are worth a case. Any constant increment is.
_SPECIAL = {"NRHS": (1,), "BETA": (0, 1), "LWORK": (-1,), "LRWORK": (-1,), "LIWORK": (-1,)}
_SCRATCH = ("WORK", "RWORK", "IWORK", "ISUPPZ", "IFAIL", "JPVT")  # written, to an unknown length


def with_library(program: Program, kinds: Kinds, is_meant: Callable[[Call], bool]) -> Program:
    """The calls that mean the library's routines, and fit them, go to stubs."""
    library = _Library(kinds, program)

    def redirect(call: Call) -> Call:
        entry = TABLE.get(call.callee.name)
        if not (entry and is_meant(call) and len(call.args) == len(entry.dummies)):
            return call
        if call.alternates or bool(call.result) != (len(entry.parameters) > len(entry.dummies)):
            return call
        name = library.routine(entry, dict(_constants(entry, call)), call.position.uncommented).name
        return replace(call, callee=procedure(name, call.callee.type))

    edited = {name: edit_calls(routine, redirect) for name, routine in program.items()}
    return library.routines | edited


def is_library(routine: Routine, program: Program) -> bool:
    """Whether it is a stub, or only picks one."""
    if routine.source_name not in TABLE:
        return False
    callees = (program.get(call.callee_name) for call in calls(routine.body))
    stubs = (r for r in (routine, *callees) if r and r.source_name == routine.source_name)
    return any(stub.rule and stub.rule.case for stub in stubs)


def general_routine(name: str, kinds: Kinds, at: Position) -> Program:
    """Under the library's own name, for a program that passes it as an argument."""
    library, entry = _Library(kinds, {}), TABLE[name]
    heading = _heading(name, entry.formals(Case(name, (), kinds)), at)
    body = library.picking(heading, entry, {})
    return library.routines | {name: replace(heading, body=body)}


def _heading(name: GlobalName, formals: dict[str, Symbol], at: Position) -> Routine:
    dummies = tuple(symbol for key, symbol in formals.items() if key != "RESULT")
    return Routine(name, dummies, (), at, formals.get("RESULT"))


def _constants(entry: Entry, call: Call) -> Iterator[tuple[str, str | int]]:
    for name, actual in zip(entry.dummies, call.args, strict=True):
        if name in entry.options:
            if text := text_value(actual):
                words = entry.options[name]
                yield name, next((w for w in words if text[0].upper() in w), words[-1])[0]
        elif (value := constant_value(actual)) is not None and not isinstance(value, str):
            is_increment = name.startswith("INC") and isinstance(value, int)
            if is_increment or value in _SPECIAL.get(name, ()):
                yield name, int(value.real)


class _Library:
    """Makes each routine once. It stands at the first call, since it has no source."""

    def __init__(self, kinds: Kinds, program: Program) -> None:
        self.kinds, self.routines = kinds, dict(program)

    def routine(self, entry: Entry, fixed: Fixed, at: Position) -> Routine:
        is_complete = entry.options.keys() <= fixed.keys()
        purpose = Purpose.STUB if is_complete else Purpose.CASE
        name = OwnName(entry.name, purpose, _label(entry, fixed))
        if name not in self.routines:
            case = Case(entry.name, tuple(fixed.items()), self.kinds)
            formals = entry.formals(case)
            heading = _heading(name, formals, at)
            self.routines[name] = (
                _stub(heading, case, formals)
                if is_complete
                else replace(heading, body=self.picking(heading, entry, fixed))
            )
        return self.routines[name]

    def picking(self, heading: Routine, entry: Entry, fixed: Fixed) -> Body:
        at, result = heading.position, Ref(heading.result) if heading.result else None
        option = next((name for name in entry.options if name not in fixed), None)
        if option is None:
            name = self.routine(entry, fixed, at).name
            callee = procedure(name, result.type if result else TYPELESS)
            return (Call(callee, tuple(map(Ref, heading.dummies)), at, result),)
        given = Ref(heading.dummies[entry.dummies.index(option)])
        *words, last = entry.options[option]
        body = self.picking(heading, entry, fixed | {option: last[0]})
        for word in reversed(words):
            tests = (compare(given, ".EQ.", string(c)) for c in dict.fromkeys(word + word.lower()))
            then = self.picking(heading, entry, fixed | {option: word[0]})
            body = (If(reduce(either, tests), then, body, at),)
        return body


def _label(entry: Entry, fixed: Fixed) -> str:
    """Tells a case from the routine's others, and can be part of a Fortran name."""
    letters = "".join(str(fixed.get(option, "X")) for option in entry.options)
    numbers = [name for name in entry.dummies if name.startswith("INC") or name in _SPECIAL]
    values = [str(fixed.get(name, "X")).replace("-", "M") for name in numbers]
    return "_" + "_".join(filter(None, (letters, *values)))


def _stub(heading: Routine, case: Case, formals: dict[str, Symbol]) -> Routine:
    r, steps = run_rule(case, formals, heading.position)
    declared = {variable.symbol: variable for variable in r.variables.values()}
    reads, writes = list[Symbol](), list[Symbol]()
    for parameter in r.entry.parameters:
        symbol = formals[parameter.name]
        if variable := declared.get(symbol):
            reads += [symbol] * variable.is_read
            writes += [symbol] * variable.is_written
        elif not symbol.shape or parameter.name in _SCRATCH:
            reads += [symbol] * parameter.is_read
            writes += [symbol] * parameter.is_written
    wrt, of = (tuple(s for s in each if s.type.is_differentiable) for each in (reads, writes))
    depends = dict.fromkeys(of, tuple[Symbol, ...]()) | _dependences(r, steps)
    sections = {symbol: Ref(symbol) for symbol in heading.formals if not symbol.shape}
    rule = Rule(tuple(reads), tuple(writes), sections, depends, False, wrt, of, case=case)

    def visiting(symbol: Symbol, make: Callable[[Ref], Statement]) -> Body | None:
        if not (symbol.shape and (variable := declared.get(symbol))):
            return None
        with recording(heading.position) as loops:
            for i, j in variable.used.positions():
                record(cast(Assign, make(variable.used.element(i, j))))
        body, condition = _statements(loops), r.condition.expr
        is_sure = variable.is_workspace or condition == TRUE
        return body if is_sure else (If(condition, body, (), heading.position),)

    stub = replace(heading, rule=rule)
    return replace(stub, body=mimicked_effects(stub, visiting))


def _statements(steps: Iterable[Step]) -> Body:
    """Of steps that are nothing but statements, in loops and tests."""

    def statement(step: Step) -> Statement:
        match step:
            case Nest(Do() as loop, inner):
                return replace(loop, body=_statements(inner))
            case Nest(If() as test, inner):
                return replace(test, then=_statements(inner))
        return cast(Statement, step)

    return tuple(map(statement, steps))


def _dependences(r: Arguments, steps: list[Step]) -> dict[Symbol, tuple[Symbol, ...]]:
    reals = [v for v in r.variables.values() if v.symbol.type.is_differentiable]
    found = {}
    for output in r.results():
        live(steps, needed := {output.tangent})
        found[output.symbol] = tuple(v.symbol for v in reals if v.is_read and v.tangent in needed)
    return found
