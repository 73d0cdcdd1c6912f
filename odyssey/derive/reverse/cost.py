"""What a plan puts on the tape, and why."""

from collections.abc import Iterator

from odyssey.derive.reverse.exit_flags import unsealed
from odyssey.derive.reverse.plan import Plan, is_taped
from odyssey.derive.reverse.section_copies import versions
from odyssey.derive.reverse.value_numbering import Value, ValueNumbering
from odyssey.diagnostics import Position
from odyssey.immutable import immutable
from odyssey.ir import Assign, Base, Call, Do, Expr, GlobalName, If, Loop, Op, Ref, Statement
from odyssey.ir.traverse import map_bodies, subexpressions


@immutable()
class Kept:
    what: Expr  # a scalar, or an array section
    why: str
    position: Position


@immutable()
class Cost:
    """One body of a routine, with what each run of it keeps."""

    routine: str
    around: tuple[Statement, ...]  # the heads of loops and IFs, outermost first, in one tape's life
    kept: tuple[Kept, ...]
    operations: int  # of the original, on real and complex numbers
    variants: tuple[GlobalName, ...] = ()  # that it calls


def costs(values: ValueNumbering, plan: Plan) -> Iterator[Cost]:
    sections = dict.fromkeys(plan.copied.values(), "a loop reads it, and it is overwritten later")
    for copy in versions(values).values():
        sections[copy] = "the calls in a loop read it, and it is overwritten later"
    for segment in values.segments:
        kept = [_kept(v) for v in segment.values if v in plan.kept and is_taped(values, segment)]
        for copy, why in sections.items():
            if copy.segment is segment:
                kept.append(
                    Kept(Ref(copy.array, copy.bounds), why, segment.body[copy.first].position)
                )
        outer = [unsealed(s.parent.body[s.index]) for s in segment.lineage() if s.parent]
        around = tuple(
            map_bodies(s, lambda _: ()) for s in reversed(outer) if isinstance(s, Do | Loop | If)
        )
        called = tuple(s.variant for s in segment.residual.values() if type(s) is Call)
        count = sum(map(operations, segment.body))
        yield Cost(values.region.routine.source_name, around, tuple(kept), count, called)


def _kept(value: Value) -> Kept:
    if value.array or not value.recipe:
        why = "it is overwritten, or does not outlive the call"
    elif value.name.type.base is Base.LOGICAL:
        why = "it records which way a test went"
    else:
        why = "keeping it is cheaper than having its operands and computing it again"
    return Kept(Ref(value.holders[0][0]) if value.holders else value.source, why, value.position)


def operations(statement: Statement) -> int:
    """On real and complex numbers, but for those of nested statements."""
    exprs = subexpressions(statement.value) if type(statement) is Assign else ()
    return sum(type(e) is Op and e.type.is_differentiable and e.name != "paren" for e in exprs)
