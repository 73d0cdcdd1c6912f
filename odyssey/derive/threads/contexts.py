"""Which of each variant's variables are shared, followed from the teams down through the calls."""

from collections.abc import Mapping
from dataclasses import replace

from odyssey.activity.variants import Variant
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import NOTHING, Cell, Locations, is_global
from odyssey.derive.clearing import variables_in
from odyssey.derive.repetition import is_run_again
from odyssey.derive.threads.contention import Contention, Context
from odyssey.derive.threads.races import refuse_shared_messages
from odyssey.derive.threads.sharing import Sharing
from odyssey.diagnostics import SourceError
from odyssey.ir import Call, GlobalName, Ref, Symbol, Sync
from odyssey.ir.names import holds_files
from odyssey.ir.traverse import bindings, operands


def sharings(
    variants: Mapping[GlobalName, Variant], analyses: Analyses, is_reversed: bool, hands_over: bool
) -> dict[GlobalName, Sharing]:
    """For the variants that a team runs. The head comes first."""
    refuse_shared_messages(variants)
    storage, head = analyses.storage, next(iter(variants.values()))
    contexts = {n: _of_team(v, analyses) for n, v in variants.items() if v.routine.threads.team}
    found: dict[GlobalName, Sharing] = {}
    pending = dict.fromkeys(contexts)
    while pending:
        variant = variants[name := pending.popitem()[0]]
        _refuse_repetition(variant)
        contention = Contention(variant, contexts[name], analyses)
        found[name] = contention.decided() if is_reversed else Sharing(contexts[name].changing)
        for call, callee in variant.calls.items():
            context = _of_callee(contention, call, found[name])
            if (wider := context | contexts.get(callee, context)) != contexts.get(callee):
                contexts[callee], pending[callee] = wider, None
    for name, routine in ((name, variants[name].routine) for name in contexts):
        if routine.threads.team:
            own = variables_in(routine, head.active & storage.threadprivate, storage)
            has_turns = Sync.TURN in analyses.effects.of_routine(routine).syncs
            found[name] = replace(
                found[name], has_turns=has_turns, hands_over=hands_over, threadprivate=tuple(own)
            )
    has_lock = any(sharing.locked for sharing in found.values())
    return {name: replace(sharing, has_lock=has_lock) for name, sharing in found.items()}


def _of_team(variant: Variant, analyses: Analyses) -> Context:
    summary = analyses.effects.summaries[variant.routine.name]
    if any(type(place) is Cell and holds_files(place.place.area) for place in summary.touches):
        message = "active data that a parallel region passes through a file is not supported"
        raise SourceError("unsupported", message, variant.site, "Do that outside the region.")
    shared = summary.touches - analyses.storage.threadprivate
    return Context(shared, shared & summary.writes, shared, NOTHING, NOTHING)


def _of_callee(caller: Contention, call: Call, sharing: Sharing) -> Context:
    context, variant = caller.context, caller.variant
    callee = variant.callees[variant.calls[call]].routine
    bound, touched = bindings(call, callee), caller.effects.summaries[callee.name].touches
    passed = {f: caller.storage.location(a.symbol) for f, a in bound.items() if type(a) is Ref}

    def inside(places: Locations) -> Locations:
        formals = (formal for formal, place in passed.items() if place in places)
        return frozenset([*formals, *filter(is_global, places)]) & touched

    def is_common_to_all(formal: Symbol) -> bool:
        """An element with a thread's own subscript is shared, but is not the same for all."""
        if not formal.shape:
            return caller.is_uniform(bound[formal])
        is_whole = formal in passed and caller.is_common_to_all(passed[formal])
        return is_whole and all(map(caller.is_uniform, operands(bound[formal])))

    contended = context.shared if caller.waits(call) else sharing.contended.get(call, NOTHING)
    contended = NOTHING if callee.rule else contended  # it is given copies
    foreign = contended if callee.threads.team else context.foreign
    places = context.shared, context.changing, contended, foreign
    varying: Locations = frozenset(formal for formal in bound if not is_common_to_all(formal))
    return Context(*[*map(inside, places), varying])


def _refuse_repetition(variant: Variant) -> None:
    if is_run_again(variant.routine.name):
        message = "this would have to be run again inside a parallel region, which is not supported"
        advice = "Give the option for a loop or a call around the region, or leave it out."
        raise SourceError("not-replayable", message, variant.site, advice)
