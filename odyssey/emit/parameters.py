"""Equal PARAMETERs. Each routine has its own symbols, so inlining brings copies together."""

from collections.abc import Hashable

from odyssey.ir import Const, Expr, Op, Ref, Symbol
from odyssey.ir.traverse import operands, subexpressions


class Parameters:
    """Two are equal if their names, types and values are spelt alike, so under every flag."""

    def __init__(self) -> None:
        self._by_definition: dict[Hashable, Symbol] = {}
        self._representatives: dict[Symbol, Symbol] = {}

    def representative(self, symbol: Symbol) -> Symbol:
        """The first PARAMETER seen that equals this one. Any other symbol represents itself."""
        if symbol.value is None or symbol.shape:
            return symbol
        if symbol not in self._representatives:
            nodes = map(self._node, subexpressions(symbol.value))
            definition = symbol.name, symbol.type, symbol.type.spelling, *nodes
            self._representatives[symbol] = self._by_definition.setdefault(definition, symbol)
        return self._representatives[symbol]

    def _node(self, expr: Expr) -> Hashable:
        """What a node says apart from its operands."""
        label: Hashable = expr
        match expr:
            case Ref(symbol):
                label = self.representative(symbol)
            case Op(name):
                label = name
            case Const(value, _, text):
                label = value, text
        return label, expr.type, expr.type.spelling, len(operands(expr))
