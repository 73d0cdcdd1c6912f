"""Give innermost loops the shape that compilers vectorise."""

from collections.abc import Callable
from dataclasses import replace

from odyssey.ir import Assign, Body, Do, If, Ref, Role, Routine, Simd, Statement, build
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import bodies, map_bodies, walk
from odyssey.optimise.dead import Liveness, remove_dead
from odyssey.optimise.dependence import Iterations, affine, examine, increment, is_positive, limits
from odyssey.optimise.fold import fold_temporaries
from odyssey.optimise.gather import gathered
from odyssey.optimise.variables import reads


def vectorise(routine: Routine) -> Routine:
    routine = _change_loops(_change_loops(routine, _summed_in_scalars), _upwards)
    if (reshaped := _change_loops(routine, _gathered)) is not routine:
        # Once for the temporaries, then for the additions that they stood between.
        routine = fold_temporaries(fold_temporaries(remove_dead(reshaped)))
    return _change_loops(routine, _promised)


def _change_loops(routine: Routine, change: Callable[[Iterations], Body | None]) -> Routine:
    """Offer each innermost loop to `change`. The result is the same object if all are declined."""
    if not any(type(statement) is Do for statement in walk(routine.body)):
        return routine
    liveness = Liveness(routine)
    variables = liveness.variables
    changed: list[Do] = []

    def visit(body: Body, nest: tuple[Do, ...]) -> Body:
        return tuple(new for statement in body for new in replacement(statement, nest))

    def replacement(statement: Statement, nest: tuple[Do, ...]) -> Body:
        if not bodies(statement):
            return (statement,)
        if type(statement) is Do:
            if variables.written([statement]).isdisjoint(map(variables.location, reads(statement))):
                nest = (statement, *nest)
            if (found := examine(statement, nest, liveness)) and (new := change(found)):
                changed.append(statement)
                return new
        return (map_bodies(statement, lambda inner: visit(inner, nest)),)

    body = visit(routine.body, ())
    return replace(routine, body=body) if changed else routine


def _summed_in_scalars(found: Iterations) -> Body | None:
    """Add up in a scalar what every iteration adds to one element of a derivative."""
    loop = found.loop
    spoiled = {a for pair in found.conflicts if not all(a.commutes for a in pair) for a in pair}
    fixed = [
        access
        for accesses in found.accesses.values()
        for access in accesses
        if access.commutes
        and access not in spoiled
        and access.statement in loop.body
        and all(map(found.is_invariant, access.ref.subscripts))
    ]
    if not fixed or not (ends := limits(loop)):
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
    if is_positive(affine(build.add(build.sub(ends[1], ends[0]), build.ONE)), found.nest):
        return body
    # A loop that makes no trip does not touch the element, which may then not exist.
    condition = build.compare(ends[0], ".LE.", ends[1])
    return None if found.leaves_counter else (If(condition, body, (), loop.position),)


def _is_unordered(found: Iterations) -> bool:
    """Whether the iterations may run in any order, at most rounding derivatives differently."""
    return not (found.carried or found.leaves_counter) and all(
        first.commutes and second.commutes for first, second in found.conflicts
    )


def _upwards(found: Iterations) -> Body | None:
    loop = found.loop
    if (
        integer_value(loop.step) == -1
        and _is_unordered(found)
        and all(total.is_derivative for total in found.sums)
    ):
        return (replace(loop, start=loop.stop, stop=loop.start, step=build.ONE),)
    return None


def _gathered(found: Iterations) -> Body | None:
    if integer_value(found.loop.step) == 1 and found.conflicts and _is_unordered(found):
        return gathered(found)
    return None


def _promised(found: Iterations) -> Body | None:
    """Tell the compiler that the iterations are independent, where it cannot see that."""
    loop = found.loop
    if found.carried or found.leaves_counter or found.conflicts or not limits(loop):
        return None
    if any(type(statement) is If for statement in loop.body):
        return None
    used = {symbol for statement in loop.body for symbol in reads(statement)} | found.varying
    is_hard = (
        found.sums
        or any(symbol.role is Role.VIEW for symbol in used)
        or any(len({access.ref for access in group}) > 1 for group in found.accesses.values())
    )
    return (replace(loop, simd=Simd((*found.sums,), (*found.private,))),) if is_hard else None
