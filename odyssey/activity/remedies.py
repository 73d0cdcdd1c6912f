"""The options that may mend an iteration, guessed from its form in the user's source."""

from collections.abc import Iterable, Iterator

from odyssey.analysis.differentiable import differentiable_operands
from odyssey.ir import Assign, Base, Body, Call, Do, Expr, Loop, Op, Ref, Routine, Symbol
from odyssey.ir.build import bare
from odyssey.ir.statements import loop_name
from odyssey.ir.traverse import references, subexpressions, symbols, walk

_MOST = 3  # guesses of one kind


def remedies(host: Routine, loop: Do | Loop) -> tuple[tuple[str, ...], str]:
    """The likeliest first, and advice that names it."""
    name = host.source_name.lower()
    limit = f"--fixed-point {name}:{loop_name(loop)}"
    converges = f"If it converges, {limit} differentiates its limit."
    if passive := [f"--passive {name}:{s.name.lower()}" for s in _controls(loop)][:_MOST]:
        return (*passive, limit), f"If it adapts a step size, give {passive[0]}. {converges}"
    if not _is_krylov(loop):
        return (limit,), converges
    pairs = (f"{rhs.name}:{solution.name}".lower() for rhs, solution in _systems(host, loop))
    solves = [f"--linear-solve {name}:{pair}" for pair in pairs][:_MOST]
    advice = "If it solves a symmetric linear system, "
    if solves:
        return (*solves, limit), f"{advice}give {solves[0]}. {converges}"
    advice += "move it to a routine and give --linear-solve ROUTINE:RHS:SOLUTION."
    return (limit,), f"{advice} {converges}"


def _assignments(body: Body) -> list[Assign]:
    return [s for s in walk(body) if type(s) is Assign and s.target.type.base is Base.REAL]


def _scalars(exprs: Iterable[Expr]) -> list[Symbol]:
    found = (ref.symbol for expr in exprs for ref in differentiable_operands(expr))
    return [s for s in dict.fromkeys(found) if s.is_user_variable and not s.shape]


def _controls(loop: Do | Loop) -> Iterator[Symbol]:
    """T = T + H, where H is rescaled by a root of an error: that error, and then H."""
    scalars = [s for s in _assignments(loop.body) if not s.target.subscripts]
    changing = {s.target.symbol for s in scalars}
    steps = (
        step.symbol
        for s in scalars
        if type(total := bare(s.value)) is Op and total.name == "+" and s.target in total.args
        for step in total.args
        if type(step) is Ref and step != s.target
    )
    for step in dict.fromkeys(steps):
        values = [s.value for s in scalars if s.target.symbol is step]
        if step not in _scalars(values):
            continue
        factors = set(_scalars(values)) - {step}
        values += [s.value for s in scalars if s.target.symbol in factors]
        roots = (
            part.args[0]
            for value in values
            for part in subexpressions(value)
            if type(part) is Op
            if part.name == "SQRT" or (part.name == "**" and part.args[1].type.is_differentiable)
        )
        if errors := [s for s in _scalars(roots) if s in changing]:
            yield from dict.fromkeys([*errors, step])


def _updated(loop: Do | Loop) -> list[Symbol]:
    """The arrays in statements like X(I) = X(I) + A*P(I) or P(I) = R(I) + B*P(I)."""
    found = [
        s.target.symbol
        for s in _assignments(loop.body)
        if s.target.subscripts and s.target in references(s.value) and _scalars([s.value])
    ]
    return list(dict.fromkeys(found))


def _is_krylov(loop: Do | Loop) -> bool:
    """It updates several vectors, by a quotient of inner products."""
    assignments = _assignments(loop.body)
    sums = {
        s.target.symbol
        for s in assignments
        if s.target in references(s.value) and any(a.shape for a in symbols(s.value))
    }
    for call in (statement for statement in walk(loop.body) if type(statement) is Call):
        sums.update(_scalars(call.actuals))
    for s in assignments * 2:
        if type(s.value) is Ref and s.value.symbol in sums:
            sums.add(s.target.symbol)
    return len(_updated(loop)) >= 2 and any(
        type(part) is Op
        and part.name == "/"
        and all(not sums.isdisjoint(_scalars([arg])) for arg in part.args)
        for s in assignments
        for part in subexpressions(s.value)
    )


def _systems(host: Routine, loop: Do | Loop) -> Iterator[tuple[Symbol, Symbol]]:
    """The solution is updated and outlasts the call. The right-hand side starts a residual."""
    updated, inside = _updated(loop), set(walk(loop.body))
    read_inside = {s for a in _assignments(loop.body) for s in symbols(a.value)}
    shared = [*host.dummies, *(member for common in host.commons for member in common.members)]
    starting = {
        symbol
        for s in _assignments(host.body)
        if s not in inside and s.target.symbol in updated
        for symbol in symbols(s.value)
    }
    for solution in filter(updated.__contains__, shared):
        for rhs in filter((starting - read_inside).__contains__, shared):
            if rhs.type == solution.type and len(rhs.shape) == len(solution.shape):
                yield rhs, solution
