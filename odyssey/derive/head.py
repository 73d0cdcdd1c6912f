"""The calling convention, as linear statements around the head's own.

It is written once, for the tangent; the cotangent's is its transpose.
"""

from collections.abc import Container, Iterator, Mapping
from dataclasses import replace

from odyssey.analysis.aliasing import Aliasing
from odyssey.analysis.effects import Effects
from odyssey.analysis.owner import Analyses
from odyssey.analysis.sections import Overlap, Sections
from odyssey.analysis.selection import Selection
from odyssey.analysis.storage import Location
from odyssey.analysis.used_sizes import last_used
from odyssey.derive.clearing import Used, cleared_on_entry, variables_in, without_first_zeros
from odyssey.derive.derivation import Linearized
from odyssey.diagnostics import Diagnostic, Position, SourceError
from odyssey.ir import (
    Call,
    Const,
    Expr,
    Linear,
    Op,
    Ref,
    Routine,
    Symbol,
    Term,
)
from odyssey.ir.affine import affine
from odyssey.ir.arrays import LastBound, has_assumed_size, last_bound, whole, with_last_upper
from odyssey.ir.build import ONE, convert, function, number
from odyssey.ir.constants import integer_value
from odyssey.ir.expressions import plane_of, primal_of
from odyssey.ir.traverse import walk


def extents(
    head: Routine,
    sizes: Mapping[Symbol, Expr],
    analyses: Analyses,
    work: Container[Symbol] = (),
    outputs: Container[Symbol] = (),
) -> dict[Symbol, Ref]:
    """The section that each real dummy has, or failing that uses. Absent where neither is known.

    The derivative of a `work` array is ours alone, so it may be longer than the array. That of
    an output is cleared all over its section, and a stride may leave other arguments in the gaps.
    An array that is written is as long as its subscripts show, if they pass the declared size.
    """
    found, sections = {}, analyses.sections
    written = analyses.effects.summaries[head.name].writes
    for dummy in head.formals:
        if not dummy.type.is_differentiable and dummy not in sizes and not dummy.shape:
            continue
        if plane_of(dummy):
            continue
        upper = sizes.get(dummy)
        if upper is None and not has_assumed_size(dummy):
            is_open = dummy in written and dummy.shape and dummy.type.is_differentiable
            found[dummy] = outrun(head, dummy, sections, dummy in work) if is_open else whole(dummy)
            continue
        if upper is None and (hull := sections.hull(head, head.body, dummy)).is_whole:
            upper = hull.bounds[-1].upper if hull.bounds else number(0)
        if upper is None and (dummy in work or (dummy in written and _is_token(dummy))):
            upper = sections.reach(head, dummy)
        if upper is None and dummy.type.is_differentiable and dummy not in outputs:
            upper = last_used(head, dummy, analyses.effects)
        if upper is not None:
            found[dummy] = Ref(dummy, with_last_upper(dummy.shape, upper))
    return found


def outrun(head: Routine, array: Symbol, sections: Sections, is_work: bool = False) -> Ref:
    """The declared section, lengthened where subscripts may pass it.

    A PARAMETER is believed, and so is a variable against a constant subscript.
    """
    declared, is_doubted = array.shape[-1].upper, last_bound(array) is LastBound.DOUBTED
    assert declared
    if not is_doubted and integer_value(declared) is not None:
        return whole(array)
    hull = sections.hull(head, head.body, array)
    used = hull.bounds[-1].upper if hull.bounds else None
    if is_doubted and (is_work or _is_token(array)) and not hull.is_whole:
        used = sections.reach(head, array) or used
    if used is None or not _may_exceed(used, declared):
        return whole(array)
    upper = function("MAX", declared, convert(used, declared.type))
    return Ref(array, with_last_upper(array.shape, used if type(used) is Const else upper))


def _is_token(array: Symbol) -> bool:
    """Whether its last bound is 1 or 2, as old code writes for `*`."""
    last = array.shape[-1]
    return last.lower == ONE and type(last.upper) is Const and last.upper.value in (1, 2)


def _may_exceed(used: Expr, declared: Expr) -> bool:
    if type(used) is Op and used.name in ("MAX", "MIN"):
        join = any if used.name == "MAX" else all
        return join(_may_exceed(arg, declared) for arg in used.args)
    excess = affine(used) - affine(declared)
    return any(n > 0 for n in excess.terms.values()) if excess.terms else excess.offset > 0


def _doubtful_size(head: Routine, array: Symbol, sections: Sections) -> Iterator[Diagnostic]:
    """For an array whose derivative we store or clear, if subscripts may leave what we take."""
    hull, last = sections.hull(head, head.body, array), array.shape[-1]
    name, position = array.name, array.position or head.position
    first = hull.bounds and (affine(hull.bounds[-1].lower) - affine(last.lower)).constant
    if first and first < 0:
        message = f"{name} is used below its lower bound, where its derivative has no storage"
        yield Diagnostic("warning", "unknown-size", message, position, "Declare its true bounds.")
    is_literal = type(last.upper) is Const and last.lower == ONE
    if is_literal and not hull.is_whole and not (_is_token(array) and sections.reach(head, array)):
        code = "unknown-size" if _is_token(array) else "unchecked-subscript"
        message = f"nothing shows that the subscripts of {name} stay within its declared size"
        advice = f"If not, its derivative is wrong. Give its last bound with --size {name}=EXPR."
        yield Diagnostic("warning", code, message, position, advice)


def with_convention(
    head: Linearized,
    selection: Selection,
    sized: Mapping[Symbol, Ref],
    given: Container[Symbol],
    analyses: Analyses,
) -> Linearized:
    """The user has `given` the sizes of some of the `sized`."""
    routine, shadows, location = head.routine, head.shadows, analyses.storage.location
    position = routine.position
    assigned = _assigned_derivatives(routine, analyses.effects)
    shared = [symbol for symbol in selection.named if symbol not in routine.formals]
    # The shadow of a COMMON variable is not ours to pass, nor may an input's derivative change.
    copied = shared + [s for s in selection.wrt if s in assigned and s not in selection.of]
    dummies = {s: shadows.apart(s) if s in copied else shadows[s] for s in selection.named}
    local = [f for f in routine.formals if f in head.active and dummies.get(f) is not shadows[f]]
    for formal in local:
        if formal not in sized:
            raise SourceError(*_unknown_size(formal, routine, "needs storage"))

    def copy(symbol: Symbol, is_inward: bool) -> Linear:
        inner = shadows.of(sized.get(symbol, whole(symbol)))
        outer = Ref(dummies[symbol], inner.subscripts)
        target, source = (inner, outer) if is_inward else (outer, inner)
        return Linear(target, (Term((), source),), position)

    inward = [copy(s, True) for s in selection.wrt if s in copied]
    outward = [copy(s, False) for s in selection.of if s in copied]
    beside = variables_in(routine, map(location, shared), analyses.storage)
    zeros = [Used(whole(s)) for s in beside if s not in selection.wrt]
    diagnostics = [*_undeclared_arrays(head, analyses.aliasing)]
    cleared = [s for s in selection.of if s in head.inputs and s not in selection.wrt]
    sections = analyses.sections
    for array in (s for s in (*local, *cleared) if s.shape and s in sized and s not in given):
        if array in local or _is_token(array) or sections.reads_entry_value(routine, array):
            diagnostics += _doubtful_size(routine, array, sections)
    for output in cleared:
        zeros += _output_zeros(output, routine, sized, analyses, diagnostics)
        if output in sized:
            routine = without_first_zeros(routine, shadows[output])
    routine = replace(routine, body=(*inward, *routine.body, *outward))
    routine = cleared_on_entry(routine, zeros, shadows)
    named = frozenset(map(location, shared))
    return replace(
        head,
        routine=routine,
        derivatives=tuple(dummies.values()),
        inputs=head.inputs - named - set(selection.named),
        active=head.active | named,
        named=selection.named,
        diagnostics=tuple(diagnostics),
    )


def _undeclared_arrays(head: Linearized, aliasing: Aliasing) -> Iterator[Diagnostic]:
    for scalar, verdict in dict(aliasing.scalars_as_arrays(head.routine)).items():
        if scalar in head.active:
            code, position = "unknown-size", scalar.position or head.routine.position
            message = f"{scalar.name} is declared as a scalar, and passed on as an array"
            advice = "Its derivative is right for one element only: declare it as an array."
            if verdict is Overlap.DOES:
                raise SourceError(code, message, position, advice)
            yield Diagnostic("warning", code, message, position, advice)


def _assigned_derivatives(routine: Routine, effects: Effects) -> set[Location]:
    found: set[Location] = set()
    for statement in walk(routine.body):
        if type(statement) is Linear:
            found.add(primal_of(statement.target.symbol))
        elif type(statement) is Call:
            passed = {primal_of(ref.symbol) for ref in statement.derivatives}
            found |= passed & effects.of(statement).writes
    return found


def _output_zeros(
    output: Symbol,
    routine: Routine,
    sized: Mapping[Symbol, Ref],
    analyses: Analyses,
    diagnostics: list[Diagnostic],
) -> list[Used]:
    """An output's derivative is set whatever it held, so it starts from zero."""
    effects, sections = analyses.effects, analyses.sections
    if output in sized:
        return [Used(sized[output])]
    if not sections.reads_entry_value(routine, output):
        diagnostics += _doubtful_size(routine, output, sections) if _is_token(output) else ()
        return []
    if last := last_used(routine, output, effects):
        return [Used(Ref(output, with_last_upper(output.shape, last)))]
    code, message, position, advice = _unknown_size(output, routine, "must start from zero")
    first = next(i for i, s in enumerate(routine.body) if output in effects.of(s).touches)
    bounds = sections.hull(routine, routine.body[: first + 1], output).bounds
    if bounds is None:
        raise SourceError(code, message, position, advice)
    advice = (
        "The elements that it touches first are cleared. If others are read before they are "
        f"assigned, the derivative is wrong. {advice}"
    )
    diagnostics.append(Diagnostic("warning", code, message, position, advice))
    return [Used(Ref(output, bounds))]


def _unknown_size(dummy: Symbol, head: Routine, need: str) -> tuple[str, str, Position, str]:
    return (
        "unknown-size",
        f"the derivative of {dummy.name} {need}, and the size of {dummy.name} is not known",
        dummy.position or head.position,
        f"Give its last upper bound with --size {dummy.name}=EXPR.",
    )
