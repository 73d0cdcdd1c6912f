"""Each marked loop becomes itself, underived, and then one more step at its limit."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import reduce

from odyssey.analysis.owner import Analyses
from odyssey.derive.checkpoint.extents import with_arrays, with_extents
from odyssey.derive.checkpoint.outline import outline
from odyssey.derive.checkpoint.sites import (
    Allowance,
    CheckpointSite,
    list_of_loops,
    loops_below,
    loops_named,
    site_of,
    sites_in,
)
from odyssey.derive.fixed_point.exits import WaysOut
from odyssey.diagnostics import Position, SourceError, of_option
from odyssey.ir import (
    INTEGER,
    LOGICAL,
    Assign,
    Block,
    Body,
    Do,
    Expr,
    GlobalName,
    If,
    Loop,
    Op,
    OwnName,
    Program,
    Purpose,
    Role,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.build import ONE, TRUE, ZERO, both, compare, number, select, sub, temporary
from odyssey.ir.directives import FixedPoint
from odyssey.ir.edit import edit
from odyssey.ir.names import has_purpose
from odyssey.ir.statements import Underived
from odyssey.ir.traverse import calls, directives_in, symbols, walk

_ADVICE = "Write C$ODYSSEY FIXED-POINT on the line above the loop."


def marked_loops(program: Program, options: Iterable[str]) -> set[CheckpointSite]:
    """Each option is ROUTINE:LOOP. Comments in the source count too."""
    found = set()
    for text in options:
        wrong, (name, _, place) = of_option("--fixed-point", text), text.upper().partition(":")
        sites = sites_in(program, name, wrong)
        if not (loops := loops_named(sites, place)):
            raise wrong(f"say ROUTINE:LABEL or ROUTINE:lineN. {list_of_loops(sites)}")
        found.add(sites[loops[0]])
    for routine in program.values():
        for at in (at for directive, at in directives_in(routine) if type(directive) is FixedPoint):
            if not (loops := loops_below(routine, at)):
                raise SourceError(
                    "bad-directive", "this directive is not above a loop", at, _ADVICE
                )
            found.add(CheckpointSite(routine.source_name, loops[0].position, ""))
    return found


def with_limits(
    program: Program,
    head: GlobalName,
    sites: Collection[CheckpointSite],
    sizes: Mapping[Symbol, Expr],
) -> Program:
    hosts = [r.name for r in program.values() if any(site_of(r, s) in sites for s in walk(r.body))]
    program = with_extents(with_arrays(program, head, hosts), head, hosts, sizes)
    steps: dict[CheckpointSite, Allowance] = {}

    def in_host(host: Routine) -> Routine:
        def change(loop: Statement) -> Body:
            if not isinstance(loop, Do | Loop) or site_of(host, loop) not in sites:
                return (loop,)
            # The column tells our loop from the user's.
            at = Position(loop.position.file, loop.position.line, 1)
            steps[CheckpointSite(host.source_name, at, "")] = Allowance(ZERO)
            return _split(loop, at)

        return edit(host, change)

    program = program | {name: in_host(program[name]) for name in hosts}
    return outline(Analyses(program), steps, 0, sizes, Purpose.LIMIT)


def _split(loop: Do | Loop, at: Position) -> Body:
    code, end = temporary("WAY", INTEGER), Underived()
    exits = WaysOut(loop, code, end)

    def is_among(codes: Iterable[int]) -> Expr:
        tests = (compare(code, ".EQ.", number(k)) for k in codes)
        return reduce(lambda one, other: Op(".OR.", (one, other), LOGICAL), tests)

    *others, (_, step) = exits.steps(has_end=type(loop) is Do) or [([], ())]
    for codes, body in others:
        step = (If(is_among(codes), body, step, at),)
    if type(loop) is Do and any(loop.counter.symbol in symbols(s) for s in walk(step)):
        has_run_out = both(is_among([0]), compare(loop.counter, ".NE.", loop.start))
        step = (
            If(has_run_out, (Assign(loop.counter, sub(loop.counter, loop.step), at),), (), at),
            *step,
        )
    ways: list[Statement] = [If(is_among([k]), way, (), at) for k, way in enumerate(exits.ways, 1)]
    if type(loop) is Loop and ways:  # control never passes its end
        ways[-1:] = exits.ways[-1]
    solving = Block(end, (replace(loop, body=exits.body),), at)
    return (Assign(code, ZERO, at), *_then_step(solving, step, at), *ways)


def _then_step(solving: Block, step: Body, at: Position) -> Body:
    """No analysis follows a LOGICAL. So none takes the block to assign derivatives, nor the step
    never to be made."""
    is_running, trips = temporary("RUNNING", LOGICAL), temporary("TRIPS", INTEGER)
    return (
        Assign(is_running, TRUE, at),
        If(is_running, (solving,), (), at),
        Assign(trips, select(is_running, ZERO, ONE), at),
        Do(temporary("TRIP", INTEGER), ONE, trips, ONE, step, at),
    )


def with_tangent_limits(program: Program, sizes: Mapping[Symbol, Expr]) -> Program:
    """For a tangent that is differentiated in turn: its values and tangents converge together."""
    steps, changed = {}, {}
    for name, routine in program.items():
        if isinstance(name, OwnName) and has_purpose(name.base, Purpose.LIMIT):
            at = replace(routine.position, column=2)
            step = tuple(
                replace(c) for c in calls(routine.body) if c.callee.role is not Role.INTRINSIC
            )
            changed[name] = replace(
                routine, body=_then_step(Block(Underived(), routine.body, at), step, at)
            )
            steps[CheckpointSite(routine.source_name, at, "")] = Allowance(ZERO)
    if not steps:
        return program
    return outline(Analyses(program | changed), steps, 0, sizes, Purpose.LIMIT)
