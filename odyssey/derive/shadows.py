"""Storage for derivatives: each variable has a shadow of its own shape and layout."""

from collections.abc import Container, Mapping
from dataclasses import replace

from odyssey.derive.precision import Precisions
from odyssey.ir import (
    Base,
    Derivative,
    OwnName,
    Purpose,
    Range,
    Ref,
    Routine,
    Symbol,
    TangentValue,
    Type,
)
from odyssey.ir.expressions import CopyOf, primal_of
from odyssey.ir.traverse import symbols, walk
from odyssey.rules.products import wide_type


class Shadows:
    def __init__(
        self,
        suffix: str,
        sized: Mapping[Symbol, Ref],
        precisions: Precisions,
        private: Container[object] = (),
    ) -> None:
        """`sized` holds the whole section of dummies that are declared without a size.

        Each thread has its own shadow of the `private` blocks.
        """
        self._private = private
        self._narrow, self._doubled = set(precisions.narrow), dict(precisions.doubled)
        self.suffix = suffix
        self._sized = sized
        self._shadow_of: dict[Symbol, Symbol] = {}

    def __getitem__(self, symbol: Symbol) -> Symbol:
        if symbol not in self._shadow_of:
            self._shadow_of[symbol] = self._made(symbol, symbol, self._type_for(symbol))
        return self._shadow_of[symbol]

    def apart(self, symbol: Symbol) -> Symbol:
        """A variable like the shadow, but of the original's type, that shares no storage."""
        return self._made(symbol, replace(symbol, origin=CopyOf(symbol)), symbol.type)

    def pass_as(self, actual: Symbol, formal: Symbol) -> None:
        """Give a new variable's shadow the precision of a callee's."""
        if formal in self._narrow:
            self._narrow.add(actual)

    def _type_for(self, symbol: Symbol) -> Type:
        if symbol in self._doubled:
            return self._doubled[symbol]
        return symbol.type if symbol in self._narrow else wide_type(symbol.type)

    def _made(self, symbol: Symbol, primal: Symbol, type_: Type) -> Symbol:
        section = self._sized.get(symbol, Ref(symbol, symbol.shape))
        shape = tuple(bounds for bounds in section.subscripts if type(bounds) is Range)
        if type_.base is Base.LOGICAL:  # real storage may lie under it, and must be cleared
            type_ = replace(
                type_, base=Base.INTEGER, spelling=type_.spelling.replace("LOGICAL", "INTEGER")
            )
        name = symbol.name + self.suffix
        if type(symbol.origin) is TangentValue and symbol.origin.primal and self.suffix == "CTL":
            name = symbol.origin.primal.name + "CCL"  # the adjoint of a tangent is the gradient
        return Symbol(name, type_, shape, origin=Derivative(primal))

    def of(self, ref: Ref) -> Ref:
        return Ref(self[ref.symbol], ref.subscripts, ref.path)

    def declared_in(self, routine: Routine) -> Routine:
        """Mirror the routine's COMMON and EQUIVALENCE, member for member.

        Shadows then overlap exactly as their originals do, however the blocks are cut and
        whatever sizes the compiler gives the types.
        """
        primals = {
            primal_of(s)
            for statement in walk(routine.body)
            for s in symbols(statement)
            if s.is_derivative
        }
        primals.update(ref.symbol for group in routine.equivalences for ref in group)
        commons = tuple(
            replace(
                common,
                name=OwnName(common.name, Purpose.SHADOW, self.suffix),
                members=self._all(common.members),
                is_threadprivate=common.is_threadprivate or common.name in self._private,
            )
            for common in routine.commons
            if not primals.isdisjoint(common.members)
        )
        equivalences = tuple(tuple(map(self.of, group)) for group in routine.equivalences)
        return replace(
            routine,
            commons=routine.commons + commons,
            equivalences=routine.equivalences + equivalences,
        )

    def _all(self, symbols: tuple[Symbol, ...]) -> tuple[Symbol, ...]:
        return tuple(self[symbol] for symbol in symbols)
