"""The sizes that --size gives."""

from collections.abc import Iterable, Iterator

from odyssey.analysis.selection import find_variable
from odyssey.diagnostics import UsageError
from odyssey.frontend import read_expression
from odyssey.ir import Expr, GlobalName, Program, Ref, Routine, Symbol
from odyssey.ir.build import ONE
from odyssey.ir.storage_layout import byte_offset, layout, overlaid


def given_sizes(program: Program, head: Routine, given: Iterable[str]) -> dict[Symbol, Expr]:
    """Those of the head's arguments."""
    return {array: size for array, size in _sizes(program, head, given) if array in head.dummies}


def _sizes(program: Program, head: Routine, given: Iterable[str]) -> Iterator[tuple[Symbol, Expr]]:
    for text in given:
        name, _, size = text.partition("=")
        array = find_variable(program, head, name, "--size")
        if not (size and array.shape):
            wanted = f"an array argument of {head.name} or an array in COMMON"
            raise UsageError(f"--size {text}: say NAME=EXPR, for {wanted}.")
        yield array, read_expression(size, head)


def with_sized_common(program: Program, head: GlobalName, given: Iterable[str]) -> Program:
    for array, size in _sizes(program, program[head], given):
        if array not in program[head].dummies:
            owner = next(routine for routine in program.values() if array in layout(routine))
            last = byte_offset(Ref(array, (*(b.upper or ONE for b in array.shape[:-1]), size)))
            if last is None or last < 0:
                raise UsageError(f"--size {array.name}: in COMMON, it must be a positive constant.")
            end = layout(owner)[array].start + last + array.type.size
            program = program | {owner.name: overlaid(owner, array, array.type, end)[0]}
    return program
