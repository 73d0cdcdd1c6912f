"""A routine to the pair of itself and its linear part, as `Linear` statements beside its own."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field, replace

from odyssey.activity.variants import Variant
from odyssey.analysis.differentiable import overwritten
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Locations, Storage
from odyssey.derive import chain
from odyssey.derive.read_statements import linear_read
from odyssey.derive.shadows import Shadows
from odyssey.derive.threads.sharing import SharedReads, Sharing
from odyssey.diagnostics import Diagnostic, SourceError, raise_errors
from odyssey.ir import (
    Assign,
    Body,
    Call,
    GlobalName,
    Io,
    Linear,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.build import temporary
from odyssey.ir.traverse import bindings, map_bodies, symbols


def linearize(
    variant: Variant,
    analyses: Analyses,
    shadows: Shadows,
    guarded: Container[Statement],
    is_derived_again: bool,
    sharing: Sharing,
) -> Routine:
    """Raises one SourceError for all the statements that have no derivative."""
    shared = SharedReads(sharing, analyses.storage, shadows)
    linearizer = _Linearizer(variant, analyses.storage, shadows, guarded, is_derived_again, shared)
    body = linearizer.body(variant.routine.body)
    raise_errors(linearizer.errors)
    collapsed = analyses.sections.collapsed(variant.routine)
    return replace(variant.routine, body=body, collapsed=collapsed)


@dataclass
class _Linearizer:
    variant: Variant
    storage: Storage
    shadows: Shadows
    guarded: Container[Statement]
    is_derived_again: bool
    shared: SharedReads
    errors: list[Diagnostic] = field(default_factory=list)

    def body(self, body: Body) -> Body:
        new: list[Statement] = []
        for statement in body:
            try:
                new += self.shared(statement, self._statement(statement))
            except SourceError as error:
                self.errors += error.diagnostics
        return tuple(new)

    def _statement(self, statement: Statement) -> Iterable[Statement]:
        if type(statement) is Call and statement in self.variant.calls:
            return self._call(statement, self.variant.calls[statement])
        if statement not in self.variant.assigned:
            return [map_bodies(statement, self.body)]
        varied = {s for s in symbols(statement) if self._is_in(s, self.variant.varied[statement])}
        useful = self.variant.assigned[statement]
        assigned = [r for r in overwritten(statement) if self._is_in(r.symbol, useful)]
        match statement:
            case Assign():
                return self._chained(statement, varied, statement)
            case Call():
                wholes = (Ref(r.symbol, r.subscripts or r.symbol.shape) for r in assigned)
                zeros = (Linear(self.shadows.of(r), (), statement.position) for r in wholes)
                return [*zeros, statement]
        assert type(statement) is Io
        return linear_read(statement, {ref.symbol for ref in assigned}, varied, self.shadows)

    def _chained(self, assign: Assign, varied: set[Symbol], source: Statement) -> list[Statement]:
        options = chain.ChainOptions(source in self.guarded, self.is_derived_again)
        return chain.linearized(assign, varied, self.shadows, options)

    def _is_in(self, symbol: Symbol, locations: Locations) -> bool:
        return self.storage.location(symbol) in locations

    def _call(self, call: Call, variant: GlobalName) -> Iterator[Statement]:
        callee = self.variant.callees[variant]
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
                self.shadows.pass_as(name.symbol, formal)
                yield from self._chained(Assign(name, actual, call.position), varied, call)
                bound[formal] = actual = name
            derivatives.append(self.shadows.of(actual))
        args = [bound[dummy] for dummy in callee.routine.dummies if dummy in bound]
        yield replace(call, args=tuple(args), variant=variant, derivatives=tuple(derivatives))
