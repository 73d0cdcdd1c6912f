"""--linear-solve: the derivative of A U = B is one more solve, A dU = dB.

Calls of the solver go to a routine that runs it underived, and has a rule. The two routines of
that rule run the solver on a copy of all that it changes.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from odyssey.analysis.callgraph import reached_from
from odyssey.analysis.owner import Analyses
from odyssey.analysis.selection import Selection
from odyssey.derive.checkpoint.state import tighter, used_section, variables_of
from odyssey.derive.derivation import subroutine
from odyssey.derive.repetition import refuse_repetition, saved_and_restored, unseen
from odyssey.diagnostics import Complaint, SourceError, nearest, of_directive, of_option
from odyssey.ir import (
    LOGICAL,
    TYPELESS,
    Assign,
    Base,
    Block,
    Body,
    Call,
    Expr,
    GlobalName,
    If,
    OwnName,
    Program,
    Purpose,
    Ref,
    Routine,
    Rule,
    Symbol,
)
from odyssey.ir.arrays import has_assumed_size, loop_nest, ranges, with_last_upper
from odyssey.ir.build import (
    FALSE,
    ONE,
    ZERO,
    add,
    compare,
    div,
    function,
    mul,
    number,
    procedure,
    temporary,
)
from odyssey.ir.directives import LinearSolve
from odyssey.ir.edit import edit_calls
from odyssey.ir.statements import Underived
from odyssey.ir.storage_layout import layout
from odyssey.ir.traverse import directives_in
from odyssey.normalise.head_common import declaring_all_common
from odyssey.rules.stubs import mimicked_effects


class System(NamedTuple):
    solver: Routine
    rhs: Symbol
    solution: Symbol


def marked_systems(program: Program, options: Iterable[str]) -> list[System]:
    """Each option is ROUTINE:RHS:SOLUTION. Comments in the source count too."""
    marks = [(text.upper().split(":"), of_option("--linear-solve", text)) for text in options]
    for routine in program.values():
        for directive, at in directives_in(routine):
            if type(directive) is LinearSolve:
                marks.append(([routine.source_name, *directive.names], of_directive(at)))
    found = {}
    for (name, *variables), wrong in marks:
        solvers = [r for r in program.values() if r.source_name == name and not r.rule]
        if len(variables) != 2:
            raise wrong("name the routine's right-hand side and its solution.")
        if not solvers:
            known = (routine.source_name for routine in program.values())
            raise wrong(
                f"the head reaches no source or description of {name}.{nearest(name, known)}"
            )
        for solver in solvers:
            rhs, solution = (_variable(solver, variable, wrong) for variable in variables)
            if rhs.type != solution.type or len(rhs.shape) != len(solution.shape):
                raise wrong(f"{rhs.name} and {solution.name} differ in type or rank.")
            if solver.alternates or solver.recursive:
                raise wrong(f"{name} has alternate returns or is recursive.")
            found[solver] = System(solver, rhs, solution)
    return list(found.values())


def _variable(solver: Routine, name: str, wrong: Complaint) -> Symbol:
    shared = (member for common in solver.commons for member in common.members)
    known = {s.name: s for s in (*shared, *solver.dummies) if s.type.base is Base.REAL}
    if name not in known:
        fault = f"{solver.source_name} has no real argument or COMMON variable {name}."
        raise wrong(fault + nearest(name, known))
    return known[name]


def with_rules(analyses: Analyses, systems: Iterable[System]) -> Program:
    added: Program = {}
    names = {}
    for system in systems:
        wrapper, *others = _Solver(system, analyses).routines()
        names[system.solver.name] = wrapper.name
        added |= {routine.name: routine for routine in (wrapper, *others)}

    def redirect(call: Call) -> Call:
        if call.callee_name not in names or not analyses.effects.callee(call) or call.is_passive:
            return call
        return replace(call, callee=procedure(names[call.callee_name], call.callee.type))

    return {name: edit_calls(r, redirect) for name, r in analyses.program.items()} | added


class _Solver:
    def __init__(self, system: System, analyses: Analyses) -> None:
        solver, self.rhs, self.solution = system
        self.analyses, self.solver, self.at = analyses, solver, solver.position.uncommented
        self.name = OwnName(solver.name, Purpose.SOLVER)
        reached = {
            n: analyses.program[n]
            for n in reached_from(analyses.graph, [solver.name])
            if n in analyses.program
        }
        whole_view = declaring_all_common(reached, Selection(solver.name, (), (), ()))[0][
            solver.name
        ]
        shared = tuple(
            g for g in whole_view.equivalences if layout(whole_view)[g[0].symbol].is_common
        )
        self.heading = Routine(
            self.name,
            solver.dummies,
            (),
            self.at,
            solver.result,
            commons=whole_view.commons,
            equivalences=shared,
            copy_of=solver.source_name,
        )
        self.probe = Analyses(
            analyses.program | {self.name: replace(self.heading, body=(self._call({}),))}
        )
        self.routine = self.probe.program[self.name]
        refuse_repetition(self.routine, self.probe.effects)
        self.rule = self._rule()

    def _call(self, copies: Mapping[Symbol, Symbol]) -> Call:
        solver = self.solver
        actuals = [Ref(copies.get(formal, formal)) for formal in solver.formals]
        result = actuals.pop() if solver.result else None
        callee = procedure(solver.name, result.type if result else TYPELESS)
        return Call(callee, tuple(actuals), self.at, result)

    def _rule(self) -> Rule:
        """Every other real input counts as part of the matrix."""
        routine, probe, rhs, solution = self.routine, self.probe, self.rhs, self.solution
        summary, location = probe.effects.summaries[self.name], probe.storage.location
        variables = dict.fromkeys(
            [*variables_of(routine, probe.effects), *routine.formals, rhs, solution]
        )
        writes = tuple(s for s in variables if location(s) in summary.writes)
        inputs = (s for s in variables if location(s) in summary.reads and s is not solution)
        reads = tuple(
            dict.fromkeys(
                [
                    rhs,
                    *(
                        s
                        for s in inputs
                        if s not in writes or probe.sections.reads_entry_value(routine, s)
                    ),
                ]
            )
        )
        if solution not in writes:
            raise SourceError(
                "bad-directive", f"{routine.source_name} does not write {solution.name}", self.at
            )
        sections = {
            s: Ref(s, s.shape)
            for s in variables
            if s not in routine.dummies or not has_assumed_size(s)
        }
        for array in (s for s in writes + reads if s not in sections):
            sections[array] = used_section(routine, array, probe)
        sources = tuple(
            s for s in reads if s.type.is_differentiable and (s is rhs or s not in writes)
        )
        depends = {s: sources if s is solution else () for s in writes if s.type.is_differentiable}
        tangent, cotangent = (OwnName(self.name, Purpose.SOLVER, word) for word in ("TL", "CL"))
        return Rule(
            reads, writes, sections, depends, False, (rhs,), (solution,), tangent, cotangent
        )

    def routines(self) -> list[Routine]:
        """The one that takes the solver's place comes first."""
        at, rule, never = self.at, self.rule, temporary("NEVER", LOGICAL)
        wrapper = replace(self.heading, rule=rule)
        body = (
            Block(Underived(), (self._call({}),), at),
            Assign(never, FALSE, at),
            If(never, mimicked_effects(wrapper), (), at),
        )
        named = [
            s
            for s in (*self.heading.formals, self.rhs, self.solution)
            if s in (self.rhs, self.solution)
        ]
        given = {s: self._like(s, "D") for s in named}
        of_rhs, of_solution = given[self.rhs], given[self.solution]

        def routine(name: GlobalName, body: Body) -> Routine:
            return subroutine(self.heading, name, (*self.heading.formals, *given.values()), body)

        def clear(element: Ref) -> Body:
            return (Assign(element, number(0, element.type), at),)

        def add_to_rhs(element: Ref) -> Body:
            total = Ref(of_rhs, element.subscripts)
            return (Assign(total, add(total, element), at), *clear(element))

        tangent = (*self._solved(of_rhs, of_solution), self._call({}))
        cotangent = self._solved(of_solution, of_solution)
        cotangent += (
            self._each(self.solution, of_solution, add_to_rhs) if of_rhs is not of_solution else ()
        )
        return [
            replace(wrapper, body=body),
            routine(rule.tangent, tangent),
            routine(rule.cotangent, cotangent),
        ]

    def _like(self, variable: Symbol, suffix: str) -> Symbol:
        """Indexed as the variable is, and as long as the part of it that is used."""
        shape = variable.shape and with_last_upper(
            variable.shape, ranges(self.rule.sections[variable])[-1].upper
        )
        return temporary(variable.name + suffix, variable.type, shape).symbol

    def _each(self, variable: Symbol, array: Symbol, action: Callable[[Ref], Body]) -> Body:
        return loop_nest(replace(self.rule.sections[variable], symbol=array), action, self.at)

    def _largest(self, array: Symbol, size: Ref) -> Body:
        """Over what the solver reads of its right-hand side. The rest may be unset."""
        hull = self.probe.sections.entry_hull(self.routine, self.rhs)
        section = self.rule.sections[self.rhs]
        if hull.is_whole and hull.bounds:
            section = tighter(section, Ref(self.rhs, hull.bounds))

        def compared(element: Ref) -> Body:
            own = function("ABS", element)
            return (If(compare(own, ".GT.", size), (Assign(size, own, self.at),), (), self.at),)

        return (
            Assign(size, ZERO, self.at),
            *loop_nest(replace(section, symbol=array), compared, self.at),
        )

    def _solved(self, source: Symbol, target: Symbol) -> Body:
        """The solver's tolerance may be absolute, so the source is scaled to the size of the
        original right-hand side. The first guess is zero."""
        at, rule, kind = self.at, self.rule, self.rhs.type
        size, given = temporary("SIZE", kind), temporary("GIVEN", kind)
        is_copied = (
            self.rhs in self.solver.dummies and self.rhs not in rule.writes
        )  # may be a constant
        copies = {self.rhs: self._like(self.rhs, "_COPY")} if is_copied else {}
        changed = (s for s in dict.fromkeys((*rule.writes, self.rhs)) if s not in copies)
        save, restore = saved_and_restored(map(rule.sections.__getitem__, changed), at)

        def assign(into: Symbol, value: Callable[[Ref], Expr]) -> Callable[[Ref], Body]:
            return lambda e: (Assign(Ref(into, e.subscripts), value(e), at),)

        solve = (
            *save,
            *self._each(self.solution, self.solution, assign(self.solution, lambda _: ZERO)),
            If(compare(size, ".EQ.", ZERO), (Assign(size, ONE, at),), (), at),
            *self._each(
                self.rhs,
                source,
                assign(copies.get(self.rhs, self.rhs), lambda e: mul(div(e, given), size)),
            ),
            *unseen((self._call(copies),), at),
            *self._each(
                self.solution, self.solution, assign(target, lambda e: mul(div(e, size), given))
            ),
            *restore,
        )
        zero = self._each(self.solution, target, assign(target, lambda _: ZERO))
        return (
            *self._largest(self.rhs, size),
            *self._largest(source, given),
            If(compare(given, ".GT.", ZERO), solve, zero, at),
        )
