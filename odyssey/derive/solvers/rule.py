"""The routines that take a solver's place."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

from odyssey.analysis.callgraph import call_graph, reached_from
from odyssey.analysis.owner import Analyses
from odyssey.analysis.selection import Selection
from odyssey.derive.checkpoint.state import tighter, variables_of
from odyssey.derive.derivation import subroutine
from odyssey.derive.head import outrun
from odyssey.derive.mpi.agreement import agreed
from odyssey.derive.repetition import refuse_repetition, saved_and_restored, unseen
from odyssey.derive.solvers.systems import System
from odyssey.diagnostics import SourceError
from odyssey.ir import (
    LOGICAL,
    TYPELESS,
    Assign,
    Block,
    Body,
    Call,
    Expr,
    If,
    Op,
    OwnName,
    Program,
    Purpose,
    Ref,
    Routine,
    Rule,
    Symbol,
)
from odyssey.ir.arrays import has_assumed_size, loop_nest, ranges, whole, with_last_upper
from odyssey.ir.build import (
    FALSE,
    ONE,
    ZERO,
    add,
    compare,
    div,
    function,
    mul,
    procedure,
    sub,
    temporary,
)
from odyssey.ir.directives import Companion
from odyssey.ir.edit import copied, edit_calls, redeclared, with_symbols
from odyssey.ir.statements import Underived
from odyssey.ir.storage_layout import layout
from odyssey.normalise.head_common import declaring_all_common
from odyssey.rules.stubs import mimicked_effects

_MATRIX = "MATRIX"


def with_rules(analyses: Analyses, systems: Sequence[System]) -> Program:
    analyses = analyses.after(analyses.program | {s.solver.name: s.solver for s in systems})
    added: Program = {}
    names = {}
    for system in systems:
        routines = _Replacement(system, analyses).routines()
        names[system.solver.name] = routines[0].name
        added |= {routine.name: routine for routine in routines}

    def redirect(call: Call) -> Call:
        if call.callee_name not in names or not analyses.effects.callee(call) or call.is_passive:
            return call
        return replace(call, callee=procedure(names[call.callee_name], call.callee.type))

    return {name: edit_calls(r, redirect) for name, r in analyses.program.items()} | added


def has_passive_matrix(stub: Routine, program: Program) -> bool:
    """Then each row of a higher tangent is just one more solve."""
    name = stub.name
    is_solver = isinstance(name, OwnName) and name.purpose is Purpose.SOLVER
    return is_solver and OwnName(cast(OwnName, name).base, Purpose.SOLVER, _MATRIX) not in program


def _call_of(routine: Routine) -> Call:
    """With its own formals."""
    result = Ref(routine.result) if routine.result else None
    callee = procedure(routine.name, result.type if result else TYPELESS)
    return Call(callee, tuple(map(Ref, routine.dummies)), routine.position.uncommented, result)


def _heading(system: System, program: Program) -> Routine:
    """A routine like the solver that declares all the COMMON which it reaches, and calls it."""
    solver, name = system.solver, OwnName(system.solver.name, Purpose.SOLVER)
    places = layout(solver)
    routine = Routine(
        name,
        solver.dummies,
        (_call_of(solver), *copied(system.companions.get(Companion.TRANSPOSED, ()))),
        solver.position.uncommented,
        solver.result,
        commons=solver.commons,
        equivalences=tuple(g for g in solver.equivalences if places[g[0].symbol].is_common),
        copy_of=solver.source_name,
    )
    program = program | {name: routine}
    reached = {n: program[n] for n in reached_from(call_graph(program), [name]) if n in program}
    return declaring_all_common(reached, Selection(name, (), (), ()))[0][name]


def _sized(system: System, program: Program) -> System:
    """With arrays declared as far as they are used, so they can be copied."""
    heading, sized = _heading(system, program), {}
    sections = Analyses(program | {heading.name: heading}).sections
    for array in filter(has_assumed_size, heading.dummies):
        if (last := sections.reach(heading, array)) is not None:
            sized[array] = replace(array, shape=with_last_upper(array.shape, last))
    declared = [d for d in heading.dummies if d.shape and not has_assumed_size(d)]
    for array in (d for d in declared if d.type.is_differentiable):
        if (shape := ranges(outrun(heading, array, sections))) != array.shape:
            sized[array] = replace(array, shape=shape)
    solver, rhs, solution, companions = system
    companions = {role: with_symbols(body, sized) for role, body in companions.items()}
    return System(
        redeclared(solver, sized), sized.get(rhs, rhs), sized.get(solution, solution), companions
    )


class _Replacement:
    def __init__(self, system: System, analyses: Analyses) -> None:
        system = _sized(system, analyses.program)
        self.solver, self.rhs, self.solution, self.companions = system
        self.heading = heading = _heading(system, analyses.program)
        self.analyses, self.at = (
            Analyses(analyses.program | {heading.name: heading}),
            heading.position,
        )
        refuse_repetition(heading, self.analyses.effects)
        self.part = self._part_of_solution()
        self.rule = self._rule()
        self.unknowns = self.part or self.rule.sections[self.solution]
        self.shared = tighter(self.rule.sections[self.rhs], self.unknowns)
        # The caller's right-hand side may be a constant, so ours goes into a copy.
        is_copied = self.rhs in heading.dummies and self.rhs not in self.rule.writes
        self.own_rhs = self._like(self.rhs, "_COPY") if is_copied else self.rhs

    def _part_of_solution(self) -> Ref | None:
        """What the solver touches, if that is less than all. The rest keeps its derivative."""
        heading, effects, solution = self.heading, self.analyses.effects, self.solution
        if not solution.shape or has_assumed_size(solution):
            return None
        hull = self.analyses.sections.hull(heading, heading.body, solution)
        if hull.is_whole and hull.bounds:
            part = Ref(solution, hull.bounds)
        elif (last := self.analyses.sections.reach(heading, solution)) is not None:
            part = tighter(whole(solution), Ref(solution, with_last_upper(solution.shape, last)))
        else:
            return None
        is_steady = not effects.summaries[heading.name].writes & effects.locations(part.subscripts)
        return part if is_steady and part != whole(solution) else None

    def _rule(self) -> Rule:
        """Every other real whose value it reads counts as part of the matrix."""
        heading, analyses, rhs, solution = self.heading, self.analyses, self.rhs, self.solution
        summary, location = analyses.effects.summaries[heading.name], analyses.storage.location
        variables = dict.fromkeys([*variables_of(heading, analyses.effects), *heading.formals, rhs])
        writes = tuple(s for s in variables if location(s) in summary.writes)
        if solution not in writes or location(rhs) not in summary.reads:
            message = f"{heading.source_name} does not read {rhs.name} and write {solution.name}"
            raise SourceError("bad-directive", message, self.at, "Name the right-hand side first.")

        wrt = (rhs, solution) if self.part and rhs is not solution else (rhs,)

        def is_input(s: Symbol) -> bool:
            is_read = location(s) in summary.reads and s is not solution
            return s in wrt or (
                is_read and (s not in writes or analyses.sections.reads_entry_value(heading, s))
            )

        reads = tuple(filter(is_input, variables))
        sections = {
            s: whole(s) for s in variables if s not in heading.dummies or not has_assumed_size(s)
        }
        for array in (s for s in (*writes, rhs) if s not in sections):
            message = f"--linear-solve needs a copy of {array.name}, and its size is not known"
            raise SourceError("unknown-size", message, self.at, "Declare its size.")
        matrix = [s for s in reads if s.type.is_differentiable and s not in wrt]
        sources = wrt if Companion.APPLY in self.companions else (*wrt, *matrix)
        # The other outputs get no derivative, but count as varied so that a use of one shows.
        depends = {s: (rhs,) for s in writes if s.type.is_differentiable} | {solution: sources}
        tangent, cotangent = (
            OwnName(self.solver.name, Purpose.SOLVER, way) for way in ("TL", "CL")
        )
        return Rule(reads, writes, sections, depends, False, wrt, (solution,), tangent, cotangent)

    def routines(self) -> list[Routine]:
        """The one that takes the solver's place comes first."""
        at, never = self.at, temporary("NEVER", LOGICAL)
        stub = replace(self.heading, rule=self.rule)
        body = (
            Block(Underived(), (_call_of(self.solver),), at),
            Assign(never, FALSE, at),
            If(never, mimicked_effects(stub), (), at),
        )
        routines = [replace(stub, body=body), *self._rule_routines()]
        return (
            [self._with_matrix(stub), *routines] if Companion.APPLY in self.companions else routines
        )

    def _rule_routines(self) -> list[Routine]:
        heading, rhs, solution = self.heading, self.rhs, self.solution
        in_order = (s for s in (*heading.formals, rhs, solution) if s in (rhs, solution))
        given = {s: self._like(s, "D") for s in in_order}
        of_rhs, of_solution = given[rhs], given[solution]
        direct = (_call_of(self.solver),)
        tangent = self._solved(of_rhs, of_solution, direct)
        cotangent = self._solved(
            of_solution, of_solution, self.companions.get(Companion.TRANSPOSED, direct)
        )
        if rhs is not solution:
            cotangent += self._set(self.shared, of_rhs, lambda of: add(of(of_rhs), of(of_solution)))
            cotangent += self._set(self.unknowns, of_solution, lambda _: ZERO)
        dummies = (*heading.formals, *given.values())
        names = self.rule.tangent, self.rule.cotangent
        return [
            subroutine(heading, n, dummies, body)
            for n, body in zip(names, (tangent, cotangent), strict=True)
        ]

    def _with_matrix(self, stub: Routine) -> Routine:
        """Solves once beforehand, and subtracts dA U from the right-hand side's derivative."""
        at, rhs, own, rows = self.at, self.rhs, self.own_rhs, self.rule.sections[self.rhs]
        answer, product = self._like(self.solution, "_SOLVED"), self._like(rhs, "_PRODUCT")
        save, restore = saved_and_restored(
            map(self.rule.sections.__getitem__, self.rule.writes), at
        )
        keep = self._set(self.rule.sections[self.solution], answer, lambda of: of(self.solution))

        def slope(of: Callable[[Symbol], Ref]) -> Expr:
            """Its value is zero."""
            return Op(
                "paren",
                (Op("-", (of(product), Op("passive", (of(product),), rhs.type)), rhs.type),),
                rhs.type,
            )

        body = (
            Block(Underived(), (*save, *unseen((_call_of(self.solver),), at), *keep, *restore), at),
            *self._set(rows, product, lambda _: ZERO),
            *unseen(
                with_symbols(
                    self.companions[Companion.APPLY], {self.solution: answer, rhs: product}
                ),
                at,
            ),
            *self._set(rows, own, lambda of: sub(of(rhs), slope(of))),
            *with_symbols((_call_of(stub),), {rhs: own}),
        )
        if own is rhs and rhs not in self.rule.writes:
            body += self._set(rows, rhs, lambda of: add(of(rhs), slope(of)))
        return replace(
            self.heading, name=OwnName(self.solver.name, Purpose.SOLVER, _MATRIX), body=body
        )

    def _solved(self, source: Symbol, target: Symbol, solve: Body) -> Body:
        """The solver's tolerance may be absolute, so the source is scaled to the size of the
        original right-hand side. The first guess is zero."""
        at, rhs, solution = self.at, self.rhs, self.solution
        size, given = temporary("SIZE", rhs.type), temporary("GIVEN", rhs.type)
        changed = dict.fromkeys((*self.rule.writes, *[rhs] * (self.own_rhs is rhs)))
        save, restore = saved_and_restored(map(self.rule.sections.__getitem__, changed), at)
        scaled = (
            *save,
            If(compare(size, ".EQ.", ZERO), (Assign(size, ONE, at),), (), at),
            *self._set(self.unknowns, solution, lambda _: ZERO),
            *self._set(self.rule.sections[rhs], self.own_rhs, lambda _: ZERO),
            *self._set(self.shared, self.own_rhs, lambda of: mul(div(of(source), given), size)),
            *unseen(copied(with_symbols(solve, {rhs: self.own_rhs})), at),
            *self._set(self.unknowns, target, lambda of: mul(div(of(solution), size), given)),
            *restore,
        )
        cleared = self._set(self.unknowns, target, lambda _: ZERO)
        solving = If(compare(given, ".GT.", ZERO), scaled, cleared, at)
        sizes = (*self._largest(rhs, size), *self._largest(source, given))
        return (*sizes, *agreed(self.solver, self.analyses, size, given), solving)

    def _largest(self, array: Symbol, size: Ref) -> Body:
        """Over what the solver reads of its right-hand side. The rest may be unset."""
        at, section = self.at, self.shared
        hull = self.analyses.sections.entry_hull(self.heading, self.rhs) if array.shape else None
        if hull and hull.is_whole and hull.bounds:
            section = tighter(section, Ref(self.rhs, hull.bounds))

        def compared(element: Ref) -> Body:
            own = function("ABS", element)
            return (If(compare(own, ".GT.", size), (Assign(size, own, at),), (), at),)

        return (Assign(size, ZERO, at), *loop_nest(replace(section, symbol=array), compared, at))

    def _like(self, variable: Symbol, suffix: str) -> Symbol:
        return temporary(variable.name + suffix, variable.type, variable.shape).symbol

    def _set(
        self, over: Ref, target: Symbol, value: Callable[[Callable[[Symbol], Ref]], Expr]
    ) -> Body:
        """For each element of a section. `value` is given the means to name it in any array."""

        def assign(element: Ref) -> Body:
            of = partial(Ref, subscripts=element.subscripts)
            return (Assign(of(target), value(of), self.at),)

        return loop_nest(over, assign, self.at)
