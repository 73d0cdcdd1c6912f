"""What the names of one program unit mean.

Declarations come in any order, so all are gathered first, and a name becomes a `Symbol` when it is
first asked for.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from odyssey.diagnostics import Position, SourceError, nearest
from odyssey.frontend.options import Dialect
from odyssey.frontend.resolve import intrinsics
from odyssey.frontend.resolve.kinds import default_type, of_kind
from odyssey.frontend.resolve.omp_lib import library_routine
from odyssey.frontend.syntax.nodes import (
    Entity,
    Node,
    NodeKind,
    TypeSpec,
    invalid,
    located,
    unsupported,
)
from odyssey.ir import TYPELESS, Base, Common, Expr, Op, Range, Ref, Role, Symbol, Type
from odyssey.ir.build import ONE
from odyssey.ir.constants import integer_value
from odyssey.ir.operations import INQUIRIES
from odyssey.ir.traverse import operands, symbols
from odyssey.ir.types import character, complex_of

LONGEST_CHAIN = 1_000

_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_IMPLICIT = {letter: TypeSpec("INTEGER" if "I" <= letter <= "N" else "REAL") for letter in _LETTERS}
_EXCLUSIVE = frozenset({"COMMON", "DUMMY", "PARAMETER", "SAVE", "INTRINSIC"})


@dataclass(slots=True)
class Declaration:
    """All that the statements say of one name. `attributes` also has COMMON, DUMMY and RESULT."""

    position: Position | None = None
    type: TypeSpec | None = None
    bounds: tuple[Node, ...] = ()
    attributes: frozenset[str] = frozenset()
    value: Node | None = None


_UNDECLARED = Declaration()


class Scope:
    def __init__(self, dialect: Dialect, translate: Callable[[Scope, Node], Expr]) -> None:
        self.dialect = dialect
        self.implicit = dict(_IMPLICIT)
        self.declared: dict[str, Declaration] = {}
        self.symbols: dict[str, Symbol] = {}
        self.blocks: dict[str, list[str]] = {}
        self.namelists: dict[str, list[str]] = {}
        self.statement_functions: dict[str, tuple[tuple[str, ...], Node]] = {}
        self.equivalenced: set[str] = set()
        self.threadprivate: set[str] = set()  # variables, and blocks between slashes, as written
        self.assigned: dict[str, dict[int, None]] = {}  # the labels that ASSIGN gives to each
        self.formats: dict[int, str] = {}
        self.is_revised = False  # whether a symbol was replaced after it had been handed out
        self._translate = translate
        self._called: set[str] = set()
        self._pending: set[str] = set()
        self._chains: dict[str, int] = {}  # how many PARAMETERs deep each one's value goes
        # Most declarations repeat a few types and bounds.
        self._types: dict[TypeSpec, Type] = {}
        self._shapes: dict[tuple[Node, ...], tuple[Range, ...]] = {(): ()}

    def declare(self, entity: Entity, position: Position) -> None:
        name = entity.name
        declaration = self.declared.get(name) or self.declared.setdefault(
            name, Declaration(position)
        )
        if entity.type:
            if declaration.type:
                raise invalid(f"{name} has a type already")
            declaration.type, declaration.position = entity.type, position
        if entity.bounds:
            if declaration.bounds:
                raise invalid(f"{name} has bounds already")
            declaration.bounds, declaration.position = entity.bounds, position
        added = entity.attributes
        if entity.group is not None:
            added = frozenset({"COMMON"})
            self.blocks.setdefault(entity.group, []).append(name)
        if added:
            if declaration.attributes & added & {"COMMON", "PARAMETER"}:
                raise invalid(f"{name} is declared {min(added)} twice")
            declaration.attributes |= added
            if len(clash := declaration.attributes & _EXCLUSIVE) > 1:
                raise invalid(f"{name} cannot be both {' and '.join(sorted(clash))}")
            if "PARAMETER" in added:
                if len(entity.values) != 1:
                    raise invalid(f"the PARAMETER {name} needs one value")
                declaration.value, declaration.position = entity.values[0], position

    def declaration(self, name: str) -> Declaration:
        return self.declared.get(name, _UNDECLARED)

    def is_array(self, name: str) -> bool:
        symbol = self.symbols.get(name)
        return bool(symbol.shape if symbol else self.declaration(name).bounds)

    def is_shared(self, name: str) -> bool:
        """Whether a callee could reach the variable without being passed it."""
        return name in self.equivalenced or bool(
            self.declaration(name).attributes & {"COMMON", "SAVE"}
        )

    def is_threadprivate(self, name: str) -> bool:
        blocks = (block for block, names in self.blocks.items() if name in names)
        return not self.threadprivate.isdisjoint([name, *(f"/{block}/" for block in blocks)])

    def is_intrinsic(self, name: str, among: frozenset[str]) -> bool:
        """As in gfortran, a type declaration alone does not make the name the user's."""
        return name in among and self.declaration(name).attributes <= {"INTRINSIC"}

    def symbol(self, name: str) -> Symbol:
        """What a name means where it is not called."""
        if symbol := self.symbols.get(name):
            return symbol
        declaration = self.declaration(name)
        if name in self._pending:
            raise invalid(f"{name} is defined in terms of itself")
        self._pending.add(name)
        try:
            _check_chain(len(self._pending) - 1)
            symbol = self.symbols[name] = self._create(name, declaration)
        except SourceError as error:
            raise located(error, declaration.position) if declaration.position else error from None
        finally:
            self._pending.remove(name)
        return symbol

    def procedure(self, name: str, is_function: bool) -> Symbol:
        """What a name means where it is called."""
        if of_openmp := library_routine(name, self.dialect):
            return of_openmp
        declaration, known = self.declaration(name), self.symbols.get(name)
        if known and known.role is Role.PROCEDURE and (known.type != TYPELESS) == is_function:
            return known
        is_open = not declaration.bounds and declaration.attributes <= {"DUMMY", "EXTERNAL"}
        if known:  # so far it may only have been passed on, which does not tell what it is
            is_open = is_open and bool(declaration.attributes) and name not in self._called
        if not is_open or (declaration.type and not is_function):
            kind = "an array or a function" if is_function else "a subroutine"
            raise invalid(f"{name} is not {kind}")
        self._called.add(name)
        self.is_revised |= known is not None
        type = self.type_of(name) if is_function else TYPELESS
        self.symbols[name] = Symbol(name, type, (), Role.PROCEDURE, None, declaration.position)
        return self.symbols[name]

    def commons(self) -> tuple[Common, ...]:
        return tuple(
            Common(
                block,
                tuple(map(self.symbol, names)),
                self.dialect.common_alignment,
                f"/{block}/" in self.threadprivate,
            )
            for block, names in self.blocks.items()
        )

    def type_of(self, name: str) -> Type:
        spec = self.declaration(name).type or self.implicit.get(name[0])
        if spec is None:
            raise invalid(
                f"{name} has no type", nearest(name, self.declared.keys() - {name}).strip()
            )
        return self._types.get(spec) or self._types.setdefault(spec, self._type(name, spec))

    def _type(self, name: str, spec: TypeSpec) -> Type:
        type = default_type(spec.keyword, self.dialect)
        if spec.kind:
            kind = self.integer(spec.kind, f"the kind of {name}")
            type = self._like(spec.kind, type.base) or of_kind(type.base, kind, self.dialect)
        if spec.size is None:
            return type
        if type.base is not Base.CHARACTER:
            size = self.integer(spec.size, f"the size of {name}")
            return of_kind(type.base, size / 2 if type.base is Base.COMPLEX else size, self.dialect)
        if spec.size.kind is NodeKind.STAR:
            return character(None)
        length = integer_value(self._translate(self, spec.size))
        return character(None if length is None else max(0, length))

    def _length(self, name: str) -> Expr | None:
        """Of a string whose length is not a constant. None for `*`."""
        spec = self.declaration(name).type or self.implicit[name[0]]
        if spec.size is None or spec.size.kind is NodeKind.STAR:
            return None
        if self.is_shared(name) or self.declaration(name).value:
            raise unsupported(f"a length that is not a plain constant, for the static {name},")
        return self._bound(name, spec.size, is_length=True)

    def _like(self, kind: Node, base: Base) -> Type | None:
        """The type of X for a kind that is KIND(X), so that flags change the two together."""
        if is_parenthesised(kind):
            return self._like(kind.args[0], base)
        if kind.kind is NodeKind.NAME and (value := self.declaration(kind.text).value):
            return self._like(value, base)
        if (
            kind.kind is NodeKind.APPLY
            and kind.text == "KIND"
            and kind.args[0].kind is NodeKind.NUMBER
        ):
            model = self._translate(self, kind.args[0]).type
            if model.base is Base.REAL and base is Base.COMPLEX:
                return complex_of(model)
            return model if model.base is base else None
        return None

    def integer(self, node: Node, what: str) -> int:
        if (value := integer_value(self._translate(self, node))) is None:
            raise invalid(f"{what} is not an integer constant")
        return value

    def _create(self, name: str, declaration: Declaration) -> Symbol:
        attributes, position = declaration.attributes, declaration.position
        if name in self.statement_functions or name in self.namelists:
            raise invalid(f"{name} is not a variable")
        if "INTRINSIC" in attributes:
            if name not in intrinsics.FUNCTIONS | intrinsics.SUBROUTINES:
                raise invalid(f"{name} is not an intrinsic")
            return Symbol(name, TYPELESS, (), Role.INTRINSIC, None, position)
        if "EXTERNAL" in attributes:
            type = self.type_of(name) if declaration.type else TYPELESS
            return Symbol(name, type, (), Role.PROCEDURE, None, position)
        type = self.type_of(name)
        is_open = type.base is Base.CHARACTER and type.length is None
        length = self._length(name) if is_open else None
        if declaration.value:
            return self._constant(name, type, declaration.value, declaration)
        if (shape := self._shapes.get(declaration.bounds)) is None:
            shape = self._shapes[declaration.bounds] = self._shape(name, declaration.bounds)
        if not attributes & {"DUMMY", "RESULT"} and (
            (shape and shape[-1].upper is None) or (is_open and not length)
        ):
            raise invalid(f"{name} is declared with `*`, but is not a dummy argument")
        if shape and "RESULT" in attributes:
            raise unsupported("a function whose result is an array")
        return Symbol(name, type, shape, Role.VARIABLE, None, position, length=length)

    def _constant(self, name: str, type: Type, node: Node, declaration: Declaration) -> Symbol:
        if declaration.bounds:
            raise unsupported("an array PARAMETER")
        value = self._translate(self, node.args[0] if is_parenthesised(node) else node)
        if not is_constant(value):
            raise invalid(f"the value of the PARAMETER {name} is not a constant")
        check_assignment(type, value.type)
        if type == character(None):
            type = replace(type, length=value.type.length)
        chains = (self._chains.get(used.name, 0) for used in symbols(value))
        self._chains[name] = 1 + max(chains, default=0)
        _check_chain(self._chains[name])
        return Symbol(name, type, (), Role.CONSTANT, value, declaration.position)

    def _shape(self, name: str, nodes: tuple[Node, ...]) -> tuple[Range, ...]:
        shape = tuple([self._bounds(name, node) for node in nodes])
        if any(bounds.upper is None for bounds in shape[:-1]):
            raise invalid(f"only the last bound of {name} can be `*`")
        return shape

    def _bounds(self, name: str, node: Node) -> Range:
        if node.kind is not NodeKind.RANGE:
            return Range(ONE, None if node.kind is NodeKind.STAR else self._bound(name, node))
        if len(node.args) > 2 or any(bound.kind is NodeKind.OMITTED for bound in node.args):
            raise unsupported(f"an array of assumed or deferred shape, as {name},")
        lower, upper = node.args
        return Range(
            self._bound(name, lower),
            None if upper.kind is NodeKind.STAR else self._bound(name, upper),
        )

    def _bound(self, name: str, node: Node, is_length: bool = False) -> Expr:
        what, whole = ("the length", "the length") if is_length else ("a bound", "the bounds")
        bound = self._translate(self, node)
        if bound.type.base is not Base.INTEGER:
            raise invalid(f"{what} of {name} is not an integer")
        if not is_constant(bound):
            for used in symbols(bound):
                known = self.declaration(used.name).attributes & {"DUMMY", "COMMON", "PARAMETER"}
                if not known and not used.shape:
                    raise invalid(
                        f"{used.name}, in {whole} of {name}, is not a dummy argument, "
                        "a PARAMETER or in COMMON"
                    )
        return bound

    def variable(self, name: str) -> Ref:
        symbol = self.symbol(name)
        if not symbol.is_user_variable:
            raise invalid(f"{name} is not a variable")
        return Ref(symbol)


def _check_chain(length: int) -> None:
    if length > LONGEST_CHAIN:
        message = f"PARAMETERs are defined by one another more than {LONGEST_CHAIN:,} deep"
        raise SourceError("too-large", message)


def is_constant(expr: Expr) -> bool:
    if type(expr) is Op and expr.name in INQUIRIES:
        return True
    if type(expr) is Ref and expr.symbol.role is not Role.CONSTANT:
        return False
    return all(map(is_constant, operands(expr)))


def is_parenthesised(node: Node) -> bool:
    return node.kind is NodeKind.LIST and len(node.args) == 1


def check_assignment(target: Type, value: Type) -> None:
    """gfortran also converts between INTEGER and LOGICAL, and from Hollerith to anything."""
    if target.base is value.base or value.base is Base.TYPELESS:
        return
    bases = {target.base, value.base}
    if max(bases) > Base.COMPLEX and bases != {Base.INTEGER, Base.LOGICAL}:
        raise invalid(f"a {value.base.name} value cannot be converted to {target.base.name}")
