"""The options that may mend an iteration, guessed from its form in the user's source."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from odyssey.analysis.differentiable import differentiable_operands
from odyssey.ir import Assign, Base, Body, Do, Expr, Loop, Op, Ref, Routine, Symbol
from odyssey.ir.build import bare
from odyssey.ir.statements import loop_name
from odyssey.ir.traverse import calls, references, subexpressions, symbols, walk

_MOST = 4  # guesses of one kind


def remedies(host: Routine, loop: Do | Loop) -> tuple[tuple[str, ...], str]:
    """The likeliest first, and advice that names it."""
    name = host.source_name.lower()
    limit = f"--fixed-point {name}:{loop_name(loop)}"
    converges = f"If it converges, {limit} differentiates its limit."
    if passive := [*dict.fromkeys(f"--passive {c.lower()}" for c in _controls(name, loop))][:_MOST]:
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
    return [s for s in dict.fromkeys(found) if not s.shape]


def _controls(name: str, loop: Do | Loop) -> Iterator[str]:
    """T = T + H, where H is rescaled by a root of an error: the error's norm, the error, and H."""
    values: dict[Symbol, list[Expr]] = defaultdict(list)
    for assign in _assignments(loop.body):
        values[assign.target.symbol] += [] if assign.target.subscripts else [assign.value]

    def sources(found: list[Symbol]) -> list[Symbol]:
        for scalar in found:
            found += [s for s in _scalars(values[scalar]) if s not in found]
        return found

    for step in _steps(loop):
        if step not in sources(_scalars(values[step])):
            continue
        rooted = (operand for s in sources([step]) for operand in _under_roots(values[s]))
        if errors := [s for s in _scalars(rooted) if s.is_user_variable and values[s]]:
            feeding = sources([*errors])
            for call in calls(loop.body):
                if call.result and call.result.symbol in feeding and _has_array(call.args):
                    yield call.callee.name
            yield from (f"{name}:{s.name}" for s in [*errors[:1], step])


def _steps(loop: Do | Loop) -> Iterator[Symbol]:
    """Each H of a statement T = T + H."""
    for assign in _assignments(loop.body):
        match bare(assign.value):
            case Op("+", parts) if assign.target in parts and not assign.target.subscripts:
                yield from _scalars(p for p in parts if type(p) is Ref and p != assign.target)


def _under_roots(values: Iterable[Expr]) -> Iterator[Expr]:
    for part in (part for value in values for part in subexpressions(value)):
        match part:
            case Op("SQRT", (operand,)):
                yield operand
            case Op("**", (operand, exponent)) if exponent.type.is_differentiable:
                yield operand


def _has_array(exprs: Iterable[Expr]) -> bool:
    return any(ref.symbol.shape for expr in exprs for ref in differentiable_operands(expr))


def _updated(loop: Do | Loop) -> list[Symbol]:
    """The arrays in statements like X(I) = X(I) + A*P(I) or P(I) = R(I) + B*P(I)."""
    found = [
        s.target.symbol
        for s in _assignments(loop.body)
        if s.target.subscripts and s.target in references(s.value) and _scalars([s.value])
    ]
    return list(dict.fromkeys(found))


def _is_krylov(loop: Do | Loop) -> bool:
    """It takes inner products, divides one scalar by another, and updates several vectors."""
    assignments = _assignments(loop.body)
    changing = {s.target.symbol for s in assignments}
    changing.update(_scalars(c.result for c in calls(loop.body) if c.result))
    parts = [part for s in assignments for part in subexpressions(s.value) if type(part) is Op]
    has_quotient = any(
        part.name == "/" and all(changing.intersection(_scalars([a])) for a in part.args)
        for part in parts
    )
    has_product = any(
        (part.name == "*" and all(_has_array([arg]) for arg in part.args)) for part in parts
    ) or any(call.result and _has_array(call.args) for call in calls(loop.body))
    return has_quotient and has_product and len(_updated(loop)) >= 2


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
