"""The head, and the variables that --wrt and --of name."""

from collections.abc import Sequence

from odyssey.analysis.callgraph import with_callbacks
from odyssey.diagnostics import UsageError, nearest
from odyssey.immutable import immutable
from odyssey.ir import GlobalName, Program, Role, Routine, Symbol


@immutable()
class Selection:
    """A COMMON variable is the head's symbol for it, or else that of its nearest callee."""

    head: GlobalName
    wrt: tuple[Symbol, ...]
    of: tuple[Symbol, ...]
    named: tuple[Symbol, ...]  # all of them, in the order of their derivatives in the signature


def select(program: Program, head: str, wrt: Sequence[str], of: Sequence[str]) -> Selection:
    """No names means the default: the real and complex arguments, and for `of` the result."""
    routine = program[head.upper()]
    if routine.is_main:
        raise UsageError(f"{routine.name} is a main program; the head must be a routine.")
    inputs = _named(program, routine, wrt, "--wrt", routine.dummies)
    outputs = _named(program, routine, of, "--of", routine.formals)
    if routine.result in inputs:
        raise UsageError(f"--wrt {routine.name}: a function's result is not an input.")
    chosen = dict.fromkeys(inputs + outputs)
    named = [formal for formal in routine.formals if formal in chosen]
    named += [symbol for symbol in chosen if symbol not in named]
    return Selection(routine.name, inputs, outputs, tuple(named))


def _named(
    program: Program, head: Routine, names: Sequence[str], option: str, default: Sequence[Symbol]
) -> tuple[Symbol, ...]:
    if not names:
        if not (found := tuple(filter(_has_derivative, default))):
            raise UsageError(f"{head.name} has no real or complex argument; give {option}.")
        return found
    symbols = dict.fromkeys(find_variable(program, head, name, option) for name in names)
    for symbol in symbols:
        if not _has_derivative(symbol):
            kind = "a procedure" if symbol.role is Role.PROCEDURE else symbol.type.base.name
            raise UsageError(
                f"{option} {symbol.name}: it is {kind}, and only real and complex variables "
                "have derivatives."
            )
    return tuple(symbols)


def _has_derivative(symbol: Symbol) -> bool:
    return symbol.type.is_differentiable and symbol.role is not Role.PROCEDURE


def find_variable(program: Program, head: Routine, name: str, option: str) -> Symbol:
    """An argument of the head, its result, or a COMMON variable as `name` or `/block/name`."""
    known = {formal.name: formal for formal in head.formals}
    if head.result and not head.alternates:
        known[head.source_name] = head.result
    if (name := name.strip().upper()) in known:
        return known[name]
    own = (member for common in head.commons for member in common.members if member.name == name)
    if member := next(own, None):
        return member
    blocks: dict[str, dict[GlobalName, Symbol]] = {}
    for reached in with_callbacks(program, head.name):
        for common in reached.commons:
            for member in common.members:
                known.setdefault(f"/{common.name}/{member.name}".upper(), member)
                blocks.setdefault(member.name, {}).setdefault(common.name, member)
    if name in known:
        return known[name]
    match list(blocks.get(name, {})):
        case [block]:
            return blocks[name][block]
        case []:
            raise UsageError(
                f"{option} {name}: {head.name} has no such argument, and reaches no such COMMON "
                f"variable.{nearest(name, [*known, *blocks])}"
            )
        case several:
            choices = " or ".join(f"/{block}/{name}" for block in several)
            raise UsageError(f"{option} {name}: several COMMON blocks have one; say {choices}.")
