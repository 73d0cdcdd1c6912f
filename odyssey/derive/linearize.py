"""A routine to the pair of itself and its linear part, as `Linear` statements beside its own."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from odyssey.analysis.activity import Locations, Variant, differentiable_operands, overwritten
from odyssey.analysis.effects import Effects
from odyssey.derive import chain
from odyssey.derive.read_statements import linear_read
from odyssey.derive.shadows import Shadows
from odyssey.diagnostics import SourceError
from odyssey.ir import (
    Assign,
    Body,
    Call,
    GlobalName,
    Io,
    Linear,
    OwnName,
    Purpose,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.build import temporary
from odyssey.ir.traverse import bindings, map_bodies, symbols


@dataclass(frozen=True)
class Linearized:
    routine: Routine
    formals: tuple[Symbol, ...]  # those whose derivatives its callers pass
    inputs: Locations  # whose derivatives it may read on entry
    active: Locations  # whose derivatives it reads or assigns, in callees too


def linearize(
    head: Variant, effects: Effects, shadows: Shadows
) -> tuple[Linearized, dict[GlobalName, Linearized]]:
    """The head, and the variants that it reaches by the names that active calls give them."""
    names: dict[Variant, OwnName] = {}
    by_content: dict[object, OwnName] = {}
    found: dict[GlobalName, Linearized] = {}

    def linearized(variant: Variant) -> Linearized:
        body = _Linearizer(variant, effects, shadows, names).body(variant.routine.body)
        routine = replace(variant.routine, body=body)
        return Linearized(routine, variant.formals, variant.inputs, variant.active)

    def visit(variant: Variant) -> None:
        if variant in names:
            return
        name = names[variant] = OwnName(variant.routine.name, Purpose.VARIANT, len(names))
        for callee in variant.callees.values():
            visit(callee)
        # Contexts that lead to the same code are merged, unless a cycle has used this name.
        content = _content(variant, names, effects)
        if content in by_content and not variant.routine.recursive:
            twin = names[variant] = by_content[content]
            found[twin] = replace(found[twin], inputs=found[twin].inputs | variant.inputs)
        else:
            by_content[content], found[name] = name, linearized(variant)

    for callee in head.callees.values():
        visit(callee)
    return linearized(head), found


def _content(variant: Variant, names: dict[Variant, OwnName], effects: Effects) -> object:
    def read(statement: Statement) -> Locations:
        return variant.varied[statement] & effects.of(statement).reads

    def read_for(call: Call) -> Locations:
        return variant.varied[call] & effects.locations(a for a in call.args if type(a) is not Ref)

    return (
        variant.routine.name,
        frozenset((s, assigned, read(s)) for s, assigned in variant.useful.items()),
        frozenset((c, names[callee], read_for(c)) for c, callee in variant.callees.items()),
    )


@dataclass
class _Linearizer:
    variant: Variant
    effects: Effects
    shadows: Shadows
    names: dict[Variant, OwnName]

    def body(self, body: Body) -> Body:
        return tuple([new for statement in body for new in self._statement(statement)])

    def _statement(self, statement: Statement) -> Iterable[Statement]:
        if type(statement) is Call and statement in self.variant.callees:
            return self._call(statement, self.variant.callees[statement])
        if statement not in self.variant.useful:
            return [map_bodies(statement, self.body)]
        varied = {s for s in symbols(statement) if self._is_in(s, self.variant.varied[statement])}
        useful = self.variant.useful[statement]
        assigned = [r for r in overwritten(statement) if self._is_in(r.symbol, useful)]
        match statement:
            case Assign():
                return chain.linearized(statement, varied, self.shadows)
            case Call():
                self._refuse_active_data(statement, varied)
                wholes = (Ref(r.symbol, r.subscripts or r.symbol.shape) for r in assigned)
                zeros = (Linear(self.shadows.of(r), (), statement.position) for r in wholes)
                return [*zeros, statement]
        assert type(statement) is Io
        return linear_read(statement, {ref.symbol for ref in assigned}, varied, self.shadows)

    def _is_in(self, symbol: Symbol, locations: Locations) -> bool:
        return self.effects.storage.location(symbol) in locations

    def _call(self, call: Call, callee: Variant) -> Iterator[Statement]:
        bound = bindings(call, callee.routine)
        derivatives = []
        for formal in callee.formals:
            actual = bound.get(formal)
            if actual is None:
                message = f"{call.callee_name} needs {formal.name}, which this call does not give"
                raise SourceError("argument-count", message, call.position)
            if type(actual) is not Ref or actual.symbol.role is Role.CONSTANT:
                before = self.variant.varied[call]
                varied = {s for s in symbols(actual) if self._is_in(s, before)}
                name = temporary(formal.name, actual.type)
                yield from chain.linearized(
                    Assign(name, actual, call.position), varied, self.shadows
                )
                bound[formal] = actual = name
            derivatives.append(self.shadows.of(actual))
        args = [bound[dummy] for dummy in callee.routine.dummies if dummy in bound]
        yield replace(
            call, args=tuple(args), variant=self.names[callee], derivatives=tuple(derivatives)
        )

    def _refuse_active_data(self, call: Call, varied: set[Symbol]) -> None:
        passed = (ref.symbol for arg in call.args for ref in differentiable_operands(arg))
        active = [s.name for s in passed if s in varied and s.type.is_differentiable]
        if active and call.callee.role is not Role.INTRINSIC:
            name = call.callee.name
            raise SourceError(
                "missing-source",
                f"{name} has no source, and the derivative of {active[0]} passes through it",
                call.position,
                f"Add the file that defines {name} to the sources, or give it a rule: "
                f"`odyssey describe SOURCES --head {name}` writes the skeleton.",
            )
