"""The static storage of a program unit: DATA, EQUIVALENCE and SAVE."""

from collections.abc import Iterable, Iterator, Sequence

from odyssey.frontend.lower.expressions import Translator, specification
from odyssey.frontend.resolve.scope import Scope, is_constant, is_parenthesised
from odyssey.frontend.syntax.nodes import Node, NodeKind, invalid, unsupported
from odyssey.ir import Base, Data, Expr, ImpliedDo, Ref, Symbol
from odyssey.ir.constants import element_count, integer_value


def read_data(scope: Scope, targets: Sequence[Node], values: Sequence[Node]) -> Data:
    translator = Translator(scope, None)
    items = tuple([translator.item(node, is_target=True) for node in targets])
    for symbol in initialised_by(items):
        if scope.declaration(symbol.name).attributes & {"DUMMY", "RESULT"}:
            raise invalid(f"{symbol.name} is an argument or a result, so it cannot be initialised")
        _check_fixed_length(symbol)
    is_numeric = all(symbol.type.base is not Base.CHARACTER for symbol in initialised_by(items))
    repeated = []
    for node in values:
        count = 1
        if node.kind is NodeKind.BINARY and node.text == "*":
            count, node = scope.integer(node.args[0], "a repeat count"), node.args[1]
        if is_numeric and node.kind is NodeKind.STRING:  # as old compilers took it
            node = Node(NodeKind.HOLLERITH, node.text)
        repeated.append((count, _constant(scope, node)))
    return Data(items, tuple(repeated))


def read_initialiser(scope: Scope, name: str, values: Sequence[Node]) -> Data:
    """Of a type declaration: a list in slashes, or `= value`, which comes in parentheses."""
    if not is_parenthesised(values[0]):
        return read_data(scope, [Node(NodeKind.NAME, name)], values)
    variable, value = scope.variable(name), _constant(scope, values[0].args[0])
    return Data((variable,), ((element_count(variable.symbol) or 1, value),))


def _constant(scope: Scope, node: Node) -> Expr:
    value = specification(scope, node)
    if not is_constant(value):
        raise invalid("an initial value is not a constant")
    return value


def read_equivalence(scope: Scope, nodes: Sequence[Node]) -> tuple[Ref, ...]:
    translator = Translator(scope, None)
    members = tuple([translator.target(node) for node in nodes])
    for member in members:
        name = member.symbol.name
        if scope.declaration(name).attributes & {"DUMMY", "RESULT"}:
            raise invalid(f"{name} is an argument or a result, so it cannot be in EQUIVALENCE")
        _check_fixed_length(member.symbol)
        if any(integer_value(subscript) is None for subscript in member.subscripts):
            raise invalid(f"in EQUIVALENCE, the subscripts of {name} must be constant")
    return members


def _check_fixed_length(symbol: Symbol) -> None:
    if symbol.length:
        raise unsupported(f"a length that is not a plain constant, for the static {symbol.name},")


def saved_locals(
    scope: Scope, data: Sequence[Data], equivalences: Sequence[Sequence[Ref]], saves_all: bool
) -> tuple[Symbol, ...]:
    variables = [symbol for symbol in scope.symbols.values() if symbol.is_user_variable]

    def having(*attributes: str) -> set[Symbol]:
        return {
            s for s in variables if not scope.declaration(s.name).attributes.isdisjoint(attributes)
        }

    static = having("SAVE").union(*(initialised_by(each.targets) for each in data))
    if saves_all:
        static.update(symbol for symbol in variables if not _is_automatic(symbol))
    if not static:
        return ()
    static = _sharing(static, equivalences)
    static -= _sharing(having("COMMON"), equivalences) | having("DUMMY", "RESULT")
    return tuple(symbol for symbol in variables if symbol in static)


def _is_automatic(symbol: Symbol) -> bool:
    return symbol.length is not None or not all(map(is_constant, symbol.shape))


def initialised_by(targets: Iterable[Expr]) -> Iterator[Symbol]:
    for target in targets:
        if type(target) is ImpliedDo:
            yield from initialised_by(target.items)
        elif type(target) is Ref:
            yield target.symbol


def _sharing(symbols: set[Symbol], equivalences: Sequence[Sequence[Ref]]) -> set[Symbol]:
    """The symbols, and all that EQUIVALENCE ties to them."""
    sets: dict[Symbol, list[Sequence[Ref]]] = {}
    for members in equivalences:
        for member in members:
            sets.setdefault(member.symbol, []).append(members)
    reached, pending = set(symbols), list(symbols)
    while pending:
        tied = {member.symbol for members in sets.pop(pending.pop(), ()) for member in members}
        pending += tied - reached
        reached |= tied
    return reached
