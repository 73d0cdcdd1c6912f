"""What one statement reads and writes itself: not through a callee, nor in its nested statements.

Every analysis starts from this account.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from odyssey.ir import (
    Assign,
    Base,
    Call,
    Const,
    Do,
    Expr,
    ImpliedDo,
    Io,
    Linear,
    Namelist,
    Op,
    Point,
    Pop,
    Ref,
    Reserve,
    Retrieve,
    Role,
    Statement,
    Symbol,
)
from odyssey.ir.arrays import is_scalar
from odyssey.ir.operations import INPUT_COUNTS, INQUIRIES, LAZY
from odyssey.ir.traverse import calls_in, operands, subexpressions

_INQUIRE_INPUTS = ("UNIT", "FILE")
_STATUS_OUTPUTS = ("IOSTAT", "IOMSG", "SIZE", "NEWUNIT")
_REMEMBERED = 1 << 16  # statements; most of them go through every pass unchanged


class Accesses(NamedTuple):
    """The subscripts of all these references are among the `reads`."""

    reads: tuple[Ref, ...]  # their values may be read
    writes: tuple[Ref, ...]  # they may be assigned
    passed: tuple[Ref, ...]  # to a callee, which decides what becomes of them
    uses: tuple[Symbol, ...]  # the variables that are read, passed or inquired about, each once
    kills: tuple[Symbol, ...]  # the scalars whose old values are sure to be gone
    is_lazy: bool  # some of the reads may not take place

    @property
    def references(self) -> tuple[Ref, ...]:
        return self.writes + self.reads + self.passed


@lru_cache(_REMEMBERED)
def accesses(statement: Statement) -> Accesses:
    """The `derivatives` of a linearized call are left out: they belong to the callee's variant."""
    if type(statement) is Assign and not (target := statement.target).path:  # most statements
        reads, inquired, is_lazy = _evaluation((statement.value, *target.subscripts))
        used = tuple({ref.symbol: None for ref in reads + inquired})
        killed = () if target.symbol.shape else (target.symbol,)
        return Accesses(tuple(reads), (target,), (), used, killed, is_lazy)
    writes: Sequence[Ref] = ()
    passed: Sequence[Ref] = ()
    evaluated: Sequence[Expr]
    match statement:
        case Assign(target, value):
            writes, evaluated = (target,), (value,)
        case Linear(target) | Do(target):
            writes, evaluated = (target,), operands(statement)[1:]
        case Call(callee, args, result=result):
            inputs = INPUT_COUNTS.get(callee.name, 0) if callee.role is Role.INTRINSIC else 0
            writes, passed = (
                (result,) if result else (),
                [a for a in args[inputs:] if type(a) is Ref],
            )
            evaluated = [*args[:inputs], *(a for a in args[inputs:] if type(a) is not Ref)]
        case Pop(targets):
            writes, evaluated = targets, ()
        case Reserve(view) | Retrieve(view) | Point(view):
            writes, evaluated = (Ref(view),), operands(statement)
        case Io():
            writes = io_targets(statement)
            passed = [a for call in calls_in(statement) for a in call.args if type(a) is Ref]
            evaluated = operands(statement)
        case _:
            evaluated = operands(statement)
    parts = [*evaluated, *(part for ref in (*passed, *writes) for part in operands(ref))]
    reads, inquired, is_lazy = _evaluation(parts)
    if type(statement) is Io:  # its lists hold its targets too, and it may stop half-way
        reads = [ref for ref in reads if not any(ref is target for target in writes)]
    uses = dict.fromkeys([ref.symbol for ref in (*reads, *inquired, *passed)])
    kills = [ref.symbol for ref in writes if is_scalar(ref) and type(statement) is not Io]
    return Accesses((*reads,), (*writes,), (*passed,), (*uses,), (*kills,), is_lazy)


def _evaluation(exprs: Iterable[Expr]) -> tuple[list[Ref], list[Ref], bool]:
    """What they read, what they only inquire about, and whether some reads may not take place."""
    reads: list[Ref] = []
    inquired: list[Ref] = []
    is_lazy = False
    seen: set[int] = set()  # partial derivatives share subtrees
    stack = list(exprs)
    while stack:
        expr = stack.pop()
        if type(expr) is Ref:
            reads.append(expr)
            stack += operands(expr) if expr.path else expr.subscripts
        elif type(expr) is Op and id(expr) not in seen:
            seen.add(id(expr))
            is_lazy = is_lazy or expr.name in LAZY
            if expr.name in INQUIRIES and type(subject := expr.args[0]) is Ref:
                inquired.append(subject)
                stack += (*operands(subject), *expr.args[1:])
            elif expr.name == "unchanged" and type(kept := expr.args[1]) is Op:
                stack += (expr.args[0], *kept.args)  # it chooses between what is read anyway
            else:
                stack += expr.args
        elif type(expr) is not Const and type(expr) is not Op:
            stack += operands(expr)
    return reads, inquired, is_lazy


def mentioned(exprs: Iterable[Expr]) -> list[Symbol]:
    """The symbols in some expressions."""
    reads, inquired, _ = _evaluation(exprs)
    return [ref.symbol for ref in (*reads, *inquired)]


def io_items(items: Iterable[Expr]) -> Iterator[Expr]:
    """The data of an I/O or DATA list, out of their implied DOs and namelists."""
    for item in items:
        if isinstance(item, ImpliedDo):
            yield from io_items(item.items)
        else:
            yield from item.members if isinstance(item, Namelist) else [item]


def io_targets(io: Io) -> list[Ref]:
    """What an I/O statement may assign."""
    found: list[Expr | None] = [io.result]
    found += (expr.counter for expr in subexpressions(io) if type(expr) is ImpliedDo)
    for name, value in io.specifiers:
        if name == "NML" and io.keyword == "READ":
            found += io_items([value])
        elif (
            name in _STATUS_OUTPUTS
            or (io.keyword == "INQUIRE" and name not in _INQUIRE_INPUTS)
            or (io.keyword == "WRITE" and name == "UNIT" and value.type.base is Base.CHARACTER)
        ):
            found.append(value)
    if io.keyword == "READ":
        found += io_items(io.items)
    return [ref for ref in found if type(ref) is Ref]
