"""Give loops the shape that compilers vectorise."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from odyssey.analysis.accesses import accesses, mentioned
from odyssey.analysis.dependence import Iterations, examine, increment, inside, is_positive, limits
from odyssey.analysis.liveness import Needs
from odyssey.ir import (
    Assign,
    Body,
    Do,
    Expr,
    If,
    Io,
    Op,
    Ref,
    Role,
    Routine,
    Simd,
    Statement,
    Symbol,
    build,
)
from odyssey.ir.affine import affine
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import bodies, map_bodies, rewrite, subexpressions, walk
from odyssey.normalise.folding import is_tiny
from odyssey.optimise.dead_code import remove_dead
from odyssey.optimise.expand import expanded, expanded_in_place
from odyssey.optimise.fold import fold_temporaries
from odyssey.optimise.gather import gathered
from odyssey.optimise.switches import without_branches


def vectorise(routine: Routine) -> Routine:
    loops = _examined(routine)
    if summed := {found.loop: new for found in loops if (new := _summed_in_scalars(found))}:
        routine = _with(routine, summed)
        loops = _examined(routine)
    if blocks := {found.loop: new for found in loops if (new := _expanded(found))}:
        routine = remove_dead(_with(routine, blocks))
        loops = _examined(routine)
    if gathers := {found.loop: new for found in loops if (new := _of_scatter(gathered, found))}:
        # Folded once for the temporaries, then for the additions that they stood between.
        routine = fold_temporaries(fold_temporaries(remove_dead(_with(routine, gathers))))
    if (body := without_branches(routine.body)) != routine.body or gathers:
        loops = _examined(routine := replace(routine, body=body))
    listed = _in_namelists(routine)
    shaped = {
        found.loop: (
            replace(_upwards(found), body=_sines_apart(found), simd=_promise(found, listed)),
        )
        for found in loops
    }
    return _with(routine, shaped) if shaped else routine


def _with(routine: Routine, replacements: Mapping[Do, Body]) -> Routine:
    def visit(body: Body) -> Body:
        replaced = (replacements.get(s, (s,)) if type(s) is Do else (s,) for s in body)
        return tuple(map_bodies(statement, visit) for new in replaced for statement in new)

    return replace(routine, body=visit(routine.body))


def _examined(routine: Routine) -> list[Iterations]:
    """The innermost loops, and the others that run downwards."""
    if not _has_loop(routine.body):
        return []
    needs = Needs(routine)

    def visit(statement: Statement, nest: tuple[Do, ...]) -> Iterator[Iterations]:
        nest = inside(statement, nest, needs)
        if type(statement) is Do:
            is_wanted = integer_value(statement.step) == -1 or not _has_loop(statement.body)
            if is_wanted and (found := examine(routine, statement, nest, needs)):
                yield found
        for body in bodies(statement):
            for inner in body:
                yield from visit(inner, nest)

    return [found for statement in routine.body for found in visit(statement, ())]


def _has_loop(body: Body) -> bool:
    return any(type(statement) is Do for statement in walk(body))


def _summed_in_scalars(found: Iterations) -> Body | None:
    """Add up in a scalar what every iteration adds to one element of a derivative."""
    loop = found.loop
    spoiled = {a for pair in found.conflicts if not all(a.commutes for a in pair) for a in pair}
    fixed = [
        access
        for group in found.accesses.values()
        for access in group
        if access.commutes
        and access not in spoiled
        and access.statement in loop.body
        and all(map(found.is_invariant, access.ref.subscripts))
    ]
    if not fixed or _has_loop(loop.body) or not (ends := limits(loop)):
        return None
    sums = {access.ref: Ref(replace(access.ref.symbol, shape=())) for access in fixed}
    new: dict[Statement, Statement] = {}
    for access in fixed:
        total, added = sums[access.ref], increment(access.statement)
        assert added is not None
        new[access.statement] = Assign(total, build.add(total, added), access.statement.position)
    body: Body = (
        *(Assign(total, build.number(0, total.type), loop.position) for total in sums.values()),
        replace(loop, body=tuple(new.get(statement, statement) for statement in loop.body)),
        *(Assign(ref, build.add(ref, total), loop.position) for ref, total in sums.items()),
    )
    if is_positive(affine(ends[1]) - affine(ends[0]) + 1, found.nest):
        return body
    # A loop that makes no trip does not touch the element, which may then not exist.
    condition = build.compare(ends[0], ".LE.", ends[1])
    return None if found.leaves_counter else (If(condition, body, (), loop.position),)


def _upwards(found: Iterations) -> Do:
    """Memory is fetched ahead better so, and compilers vectorise it more readily."""
    loop = found.loop
    if found.may_run_in_any_order and integer_value(loop.step) == -1:
        return replace(loop, start=loop.stop, stop=loop.start, step=build.ONE)
    return loop


def _expanded(found: Iterations) -> Body | None:
    return _of_scatter(expanded, found) or expanded_in_place(found)


def _of_scatter(change: Callable[[Do, Iterations], Body | None], found: Iterations) -> Body | None:
    if not (found.conflicts and found.is_unordered):
        return None
    loop = _upwards(found)
    return change(loop, found) if integer_value(loop.step) == 1 else None


def _sines_apart(found: Iterations) -> Body:
    """gfortran joins SIN(X) and COS(X) in one call that has no vector form, but not COS((X))."""
    body = found.loop.body
    if found.carried or found.conflicts or any(map(bodies, body)):
        return body
    if not any(type(e) is Op and e.name == "SIN" for s in body for e in subexpressions(s)):
        return body

    def apart(expr: Expr) -> Expr:
        if type(expr) is Op and expr.name == "COS":
            return replace(expr, args=(Op("paren", expr.args, expr.type),))
        return expr

    return tuple(rewrite(statement, apart) for statement in body)


def _in_namelists(routine: Routine) -> set[Symbol]:
    specifiers = (pair for s in walk(routine.body) if type(s) is Io for pair in s.specifiers)
    return set(mentioned(value for name, value in specifiers if name == "NML"))


def _promise(found: Iterations, listed: set[Symbol]) -> Simd | None:
    """That the iterations are independent, where they are and the compiler cannot see it."""
    loop = found.loop
    if found.carried or found.leaves_counter or found.conflicts or not limits(loop):
        return None
    if any(map(bodies, loop.body)) or is_tiny(loop):
        return None
    # OpenMP forbids limits that change, and a private copy of a NAMELIST's member.
    if found.varying & listed or not all(map(found.is_invariant, (loop.start, loop.stop))):
        return None
    used = {
        symbol for statement in loop.body for symbol in accesses(statement).uses
    } | found.varying
    is_hard = (
        found.sums
        or any(symbol.role is Role.VIEW for symbol in used)
        or any(len({access.ref for access in group}) > 1 for group in found.accesses.values())
    )
    return Simd((*found.sums,), (*found.private,)) if is_hard else None
