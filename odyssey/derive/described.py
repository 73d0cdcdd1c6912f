"""The derivatives of described routines: calls of the routines that their rules name."""

from dataclasses import replace
from typing import NoReturn

from odyssey.derive.derivation import Derivation, subroutine
from odyssey.derive.reverse.frames import view
from odyssey.derive.reverse.regions import Region
from odyssey.diagnostics import SourceError
from odyssey.ir import (
    RULE,
    TYPELESS,
    Assign,
    Base,
    Body,
    Call,
    Linear,
    Pop,
    Push,
    Range,
    Ref,
    Reserve,
    Retrieve,
    Role,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.build import number
from odyssey.ir.traverse import calls, walk


class Described:
    """One variant of a stand-in. Raises SourceError if its rule does not cover it."""

    def __init__(self, derived: Derivation, variant: str) -> None:
        self.derived, self.variant = derived, variant
        self.routine = routine = derived.variants[variant].routine
        assert routine.rule is not None
        self.rule = rule = routine.rule
        self.name = routine.name.removesuffix(RULE)
        original = derived.shadows.original
        linear = [s for s in walk(routine.body) if type(s) is Linear]
        read = {original[term.operand.symbol] for s in linear for term in s.terms}
        assigned = {original[s.target.symbol] for s in linear}
        self.inputs = [s for s in rule.reads if s in read]
        self.outputs = [s for s in rule.writes if s in assigned]
        for output in self.outputs:
            for source in filter(self.inputs.__contains__, rule.depends[output]):
                if source not in rule.wrt or output not in rule.of:
                    self.refuse(f"no derivative of {output.name} with respect to {source.name}")
        given = dict.fromkeys((*rule.wrt, *rule.of) if self.inputs else ())
        named = [s for s in routine.formals if s in given]
        # A derivative that the rule takes and the caller has no use for is a local.
        self.derivatives = {
            s: derived.shadows[s] if s in self.inputs + self.outputs else derived.shadows.apart(s)
            for s in dict.fromkeys((*named, *given))
        }
        self.unvaried = [s for s in self.derivatives if s not in self.inputs]
        self.constant = [s for s in self.outputs if not (self.inputs and s in rule.of)]

    def refuse(self, lack: str, code: str = "missing-rule") -> NoReturn:
        """At a call that the user wrote, if there is one."""
        position, callee = self.routine.position, self.variant
        for _ in range(2):
            for name, caller in (*self.derived.variants.items(), ("", self.derived.head)):
                if call := next(
                    (c for c in calls(caller.routine.body) if c.variant == callee), None
                ):
                    position, callee = call.position, name or "#"
                    break
        message = f"the description of {self.name} gives {lack}"
        raise SourceError(code, message, position, f"It is at {self.routine.position}.")

    def section(self, symbol: Symbol, of: Symbol | None = None) -> Ref:
        """What is used of the variable, as a part of another of its shape."""
        if symbol not in self.rule.sections:
            self.refuse(f"no size for {symbol.name}, in `interface` or `sections`", "unknown-size")
        return replace(self.rule.sections[symbol], symbol=of or symbol)

    def copy(self, symbol: Symbol, target: Symbol, source: Symbol) -> Assign:
        into, out_of = self.section(symbol, target), self.section(symbol, source)
        return Assign(into, out_of, self.routine.position)

    def local(self, symbol: Symbol) -> Symbol:
        self.section(symbol)
        if symbol.type.base is Base.CHARACTER and not symbol.type.length:
            self.refuse(f"no length for {symbol.name}", "unknown-size")
        return replace(symbol, role=Role.TEMPORARY)

    def zeros(self, symbols: list[Symbol]) -> Body:
        shadows, position = self.derived.shadows, self.routine.position
        targets = (self.section(s, self.derivatives.get(s) or shadows[s]) for s in symbols)
        return tuple(Assign(target, number(0, target.type), position) for target in targets)

    def original(self) -> Call:
        routine = self.routine
        result = Ref(routine.result) if routine.result else None
        callee = Symbol(routine.name, result.type if result else TYPELESS, role=Role.PROCEDURE)
        return Call(callee, tuple(map(Ref, routine.dummies)), routine.position, result)

    def call(self, name: str, mode: str, copies: dict[Symbol, Symbol]) -> Call:
        if not name:
            self.refuse(f"no `{mode}`")
        for symbol in self.derivatives:
            self.section(symbol)
        args = (*(copies.get(f, f) for f in self.routine.formals), *self.derivatives.values())
        callee = Symbol(name + RULE, TYPELESS, role=Role.PROCEDURE)
        return Call(callee, tuple(map(Ref, args)), self.routine.position)

    def as_routine(self, name: str, primal: tuple[Symbol, ...], body: Body) -> Routine:
        formals = self.derived.variants[self.variant].formals
        dummies = (*primal, *(self.derived.shadows[formal] for formal in formals))
        return subroutine(self.routine, name, dummies, body)


def described_tangent(derived: Derivation, variant: str) -> Routine:
    use = Described(derived, variant)
    call = use.call(use.rule.tangent, "tangent", {}) if use.inputs else use.original()
    body = (*use.zeros(use.unvaried), call, *use.zeros(use.constant))
    return use.as_routine(variant, use.routine.formals, body)


def described_sweeps(
    derived: Derivation, variant: str, region: Region
) -> tuple[Body, Body, tuple[Symbol, ...]]:
    """The two sweeps, and the formals that the backward one takes from its caller.

    The rule runs on copies of what may have changed, and COMMON is put back after it.
    """
    use = Described(derived, variant)
    rule, routine, position = use.rule, use.routine, use.routine.position
    location = derived.sections.effects.storage.location
    touched = dict.fromkeys((*rule.reads, *rule.writes))
    lost = [s for s in touched if s in rule.writes or location(s) in region.clobbered]
    if not use.inputs:
        needs = tuple(f for f in routine.formals if f not in lost and not f.shape)
        return (use.original(),), use.zeros(use.constant), needs
    copies = {s: use.local(s) for s in lost}
    keep: list[Statement] = []
    fetch: list[Statement] = []
    for symbol in lost if rule.backward else filter(rule.reads.__contains__, lost):
        target = copies[symbol] if symbol in routine.formals else symbol
        if bounds := tuple(b for b in use.section(symbol).subscripts if type(b) is Range):
            kept = view(symbol.name, symbol.type, len(bounds))
            keep += Reserve(kept, bounds, position), use.copy(symbol, kept, symbol)
            fetch[:0] = Retrieve(kept, bounds, position), use.copy(symbol, target, kept)
        else:
            keep.append(Push((Ref(symbol),), position))
            fetch.insert(0, Pop((Ref(target),), position))
    shared = [s for s in lost if s not in routine.formals]
    back = (
        *(use.copy(s, copies[s], s) for s in shared),
        *fetch,
        *use.zeros([s for s in use.unvaried if s not in use.outputs] + use.constant),
        use.call(rule.backward or rule.cotangent, "cotangent", copies),
        *use.zeros([s for s in use.unvaried if s in use.outputs and s in rule.wrt]),
        *(use.copy(s, s, copies[s]) for s in shared),
    )
    ahead = (use.original(), *keep) if rule.backward else (*keep, use.original())
    return ahead, back, tuple(f for f in routine.formals if f not in lost)
