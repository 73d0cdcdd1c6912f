"""Dummy arrays as pieces of their callers' variables, and passing the whole variable instead."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache

from odyssey.analysis.accesses import accesses
from odyssey.analysis.aliasing import actual
from odyssey.analysis.effects import Effects
from odyssey.analysis.owner import Analyses
from odyssey.analysis.sections import Positive
from odyssey.analysis.sections.columns import is_tested
from odyssey.ir import LONG, Base, Call, Expr, GlobalName, Program, Ref, Role, Routine, Symbol
from odyssey.ir.arrays import in_declaration, is_element, is_small
from odyssey.ir.build import ONE, convert, sub
from odyssey.ir.edit import by_value, edit_calls
from odyssey.ir.names import stub_of
from odyssey.ir.storage_layout import byte_offset
from odyssey.ir.traverse import all_calls, bindings
from odyssey.normalise.aliasing.merge import Merge, arrays_of, merged
from odyssey.normalise.flat_views import Prologue

NamedDummy = tuple[GlobalName, Symbol]  # with its routine's name: clones and entries share symbols


class Pieces:
    def __init__(self, effects: Effects, head: GlobalName) -> None:
        self.effects, self.head = effects, head
        self._calls = cache(self._find_calls)

    def _find_calls(self, name: GlobalName) -> list[tuple[Routine, Call]]:
        program = self.effects.program
        return [
            (program[caller], call)
            for caller in self.effects.graph.predecessors(name)
            for call in all_calls(program[caller])
            if self.effects.callee(call) is program[name]
        ]

    def givers(self, dummy: NamedDummy) -> list[tuple[Routine, Call, Expr]]:
        name, array = dummy
        callee = self.effects.program[name]
        return [(caller, call, bindings(call, callee)[array]) for caller, call in self._calls(name)]

    def is_passed_on(self, caller: Routine, given: Ref) -> bool:
        """Then the variable is the caller's caller's: old code runs past a dummy's bounds."""
        return caller.name != self.head and given.symbol in caller.dummies

    def chain(self, dummy: NamedDummy) -> list[NamedDummy]:
        """It, and the dummies of callers that are passed on to it."""
        found = [dummy]
        for each in found:
            for caller, _, given in self.givers(each):
                if type(given) is Ref and self.is_passed_on(caller, given):
                    found += {(caller.name, given.symbol)} - {*found}
        return found

    def actuals(self, dummy: NamedDummy) -> list[Expr]:
        """All along its chain."""
        return [given for each in self.chain(dummy) for _, _, given in self.givers(each)]

    def owners(self, dummy: NamedDummy) -> list[Symbol]:
        """The variables that it may lie in."""
        givers = (giver for each in self.chain(dummy) for giver in self.givers(each))
        return [g.symbol for c, _, g in givers if type(g) is Ref and not self.is_passed_on(c, g)]

    def is_inner(self, dummy: NamedDummy) -> bool:
        """Whether some chain of calls gives it an element with others before it."""
        return any(type(given) is Ref and byte_offset(given) != 0 for given in self.actuals(dummy))

    def is_barred(self, dummy: NamedDummy) -> bool:
        """Strings and recursion are left alone."""
        name, array = dummy
        return array.type.base is Base.CHARACTER or name in self.effects.graph.descendants(name)

    def can_be_whole(self, dummy: NamedDummy) -> bool:
        """Whether `with_offsets` can take its chain."""
        program = self.effects.program
        for name, array in self.chain(dummy):
            routine = program[name]
            is_described = routine.rule or stub_of(routine.source_name) in program
            is_free = not is_described and array in replaceable(routine, self.effects)
            if not is_free or self.is_barred((name, array)):
                return False
        return all(
            type(given) is Ref
            and given.type == dummy[1].type
            and given.symbol.role is Role.VARIABLE
            for given in self.actuals(dummy)
        )


def replaceable(routine: Routine, effects: Effects) -> list[Symbol]:
    """The dummies that no bounds mention."""
    arrays = *routine.dummies, *arrays_of(routine, effects)
    mentioned = {s for array in arrays for s in in_declaration(array)}
    return [dummy for dummy in routine.dummies if dummy not in mentioned]


def without_subscripts_below(analyses: Analyses, head: GlobalName) -> Program:
    """gfortran takes it that a callee stays above the start of its dummy, when it sees both
    routines, as in generated code. So one that may not gets the whole variable."""
    pieces, wanted = Pieces(analyses.effects, head), dict[NamedDummy, None]()
    for routine in analyses.program.values():
        inner = [d for d in routine.dummies if d.shape and pieces.is_inner((routine.name, d))]
        for array, verdict in _below(routine, inner, analyses).items() if inner else ():
            dummy = routine.name, array
            is_cheap = verdict is not Positive.NEVER and any(map(is_small, pieces.owners(dummy)))
            if (verdict is Positive.LIKELY or is_cheap) and pieces.can_be_whole(dummy):
                wanted |= dict.fromkeys(pieces.chain(dummy))
    return with_offsets(analyses.effects, wanted) if wanted else analyses.program


def _below(routine: Routine, arrays: list[Symbol], analyses: Analyses) -> dict[Symbol, Positive]:
    """Whether the last subscript of each goes below its bound."""
    found = dict.fromkeys(arrays, Positive.NEVER)
    if not (columns := analyses.sections.columns(routine)):
        return dict.fromkeys(arrays, Positive.UNKNOWN)
    walk = columns.walk
    for statement, site in walk.sites.items():
        for ref in accesses(statement).references:
            if ref.symbol in found and is_element(ref):
                last = ref.subscripts[-1]
                excess = walk.layout(ref.symbol).lowers[-1] - walk.value(site, last)
                verdict = analyses.sections.constants.positive(routine, walk.greatest(site, excess))
                if verdict is Positive.LIKELY and is_tested(site, last):
                    verdict = Positive.UNKNOWN
                found[ref.symbol] = max(found[ref.symbol], verdict)
    return found


def with_offsets(effects: Effects, dummies: Collection[NamedDummy]) -> Program:
    """Every call passes a whole variable for these dummies, and how far into it they start."""
    indices = {
        name: [k for k, dummy in enumerate(routine.dummies) if (name, dummy) in dummies]
        for name, routine in effects.program.items()
    }

    def changed(routine: Routine) -> Routine:
        written = effects.of_routine(routine).writes
        if pattern := tuple(Merge((k,), has_offsets=True) for k in indices[routine.name]):
            clone = merged(routine, pattern, routine, effects)[0]
            routine = replace(clone, copy_of=routine.source_name)
        prologue = Prologue(routine, lambda symbol: effects.storage.location(symbol) in written)

        def passing(call: Call) -> Call:
            args = list(call.args)
            for index in indices[callee.name] if (callee := effects.callee(call)) else ():
                args[index] = Ref(actual(call, index).symbol)
                args.append(by_value(convert(sub(prologue.index(actual(call, index)), ONE), LONG)))
            return replace(call, args=tuple(args)) if len(args) > len(call.args) else call

        return prologue.finish(edit_calls(routine, passing))

    return {name: changed(routine) for name, routine in effects.program.items()}
