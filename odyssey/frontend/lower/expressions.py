"""Gives expressions their meaning and type, and moves their effects into statements."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from odyssey.diagnostics import Position
from odyssey.frontend.lower.growth import MOST_EXPANDED
from odyssey.frontend.resolve import intrinsics, kinds
from odyssey.frontend.resolve.scope import Scope, check_assignment
from odyssey.frontend.syntax.nodes import Node, NodeKind, invalid, unsupported
from odyssey.ir import (
    INTEGER,
    LOGICAL,
    LONG,
    TYPELESS,
    Apply,
    Assign,
    Base,
    Call,
    Const,
    Expr,
    ImpliedDo,
    Maker,
    Op,
    Range,
    Ref,
    Role,
    Statement,
    Substring,
    Symbol,
    Type,
)
from odyssey.ir.arrays import inquiry_answered
from odyssey.ir.build import ONE, ZERO, temporary
from odyssey.ir.operations import ARITHMETIC, CONNECTIVES, INQUIRIES, RELATIONS
from odyssey.ir.traverse import operands, references, rewrite, subexpressions
from odyssey.ir.types import character, promoted

MAX_DEPTH = 40  # an expression is cut where it gets deeper than this,
MAX_SIZE = 200  # or has more nodes

_ARRAY_SYNTAX = "Write it as a DO loop."


def specification(scope: Scope, node: Node) -> Expr:
    """An expression in a declaration, which has no place before it for statements."""
    if node.kind is NodeKind.NAME and (symbol := scope.symbol(node.text)).role is Role.CONSTANT:
        return Ref(symbol)
    expr = Translator(scope, None).value(node)
    if node.kind is not NodeKind.NUMBER and any(
        type(part) is Apply for part in subexpressions(expr)
    ):
        raise unsupported("a call of a function in a declaration")
    return inquiry_answered(rewrite(expr, inquiry_answered))


class Translator:
    """Appends to `hoisted` what must run before the expressions that it returns.

    Without a position it hoists nothing, and a function reference is an `Apply`.
    """

    def __init__(self, scope: Scope, position: Position | None) -> None:
        self.scope = scope
        self.position = position
        self.hoisted: list[Statement] = []
        self.bound: dict[str, Expr] = {}  # the dummies of the statement function at hand
        self._expanding: set[str] = set()
        self._operators = 0
        self._logical = kinds.default_type("LOGICAL", scope.dialect)

    @contextmanager
    def in_place(self) -> Iterator[None]:
        position, self.position = self.position, None
        yield
        self.position = position

    def value(self, node: Node) -> Expr:
        """A scalar."""
        self._operators = 0
        return self._bounded(self._scalar(node))

    def argument(self, node: Node) -> Expr:
        """A scalar, a whole array or a procedure."""
        self._operators = 0
        return self._bounded(self._argument(node))

    def typed(self, node: Node, what: str, *bases: Base) -> Expr:
        expr = self.value(node)
        if expr.type.base not in bases:
            raise invalid(f"{what} is {expr.type.base.name}, not {bases[0].name}")
        return expr

    def integer(self, node: Node, what: str, type: Type = INTEGER) -> Expr:
        return as_integer(self.value(node), what, type)

    def target(self, node: Node) -> Ref:
        """A variable, whole array, array element or substring."""
        if node.kind is NodeKind.APPLY and not self._is_variable(node):
            raise invalid(f"{node.text} is not an array")
        expr = self.argument(node)
        if type(expr) is not Ref or not expr.symbol.is_user_variable:
            raise invalid(
                f"{node.text if node.kind is NodeKind.NAME else 'this'} is not a variable"
            )
        return expr

    def item(self, node: Node, is_target: bool) -> Expr:
        """An item of an I/O list or of DATA."""
        indices = [index for index, arg in enumerate(node.args) if arg.kind is NodeKind.KEYWORD]
        if node.kind is not NodeKind.LIST or not indices:
            return self.target(node) if is_target else self.argument(node)
        items, (control, *limits) = node.args[: indices[0]], node.args[indices[0] :]
        counter = self.target(Node(NodeKind.NAME, control.text))
        if not items or len(limits) not in (1, 2) or counter.symbol.shape:
            raise invalid("this is not a valid implied DO")
        if counter.type.base is not Base.INTEGER:
            raise unsupported("an implied DO whose variable is not an integer")
        with self.in_place():
            bounds = [self.integer(n, "a bound of an implied DO") for n in (*control.args, *limits)]
            inner = tuple([self.item(item, is_target) for item in items])
        return ImpliedDo(inner, counter, bounds[0], bounds[1], bounds[2] if bounds[2:] else ONE)

    def keep(self, expr: Expr, name: str, type: Type | None = None) -> Ref:
        """A temporary that holds the value."""
        assert self.position
        holder = temporary(name, type or expr.type)
        self.hoisted.append(Assign(holder, expr, self.position))
        return holder

    def _scalar(self, node: Node) -> Expr:
        match node.kind:
            case NodeKind.NAME:
                return self._name(node.text)
            case NodeKind.BINARY:
                self._operators += 1
                left, right = self._scalar(node.args[0]), self._scalar(node.args[1])
                return binary(node.text, left, right, self._logical)
            case NodeKind.NUMBER:
                digits, _, suffix = node.text.partition("_")
                named = Node(NodeKind.NUMBER if suffix.isdecimal() else NodeKind.NAME, suffix)
                kind = self.scope.integer(named, "a literal's kind") if suffix else None
                return kinds.number(digits, kind, self.scope.dialect)
            case NodeKind.APPLY:
                self._operators += max(1, len(node.args) - 1)
                return self._apply(node)
            case NodeKind.LIST:
                self._operators += 1
                return self._parenthesised([self._scalar(arg) for arg in node.args])
            case NodeKind.UNARY:
                self._operators += 1
                return unary(node.text, self._scalar(node.args[0]))
            case NodeKind.STRING:
                return kinds.string(node.text, self.scope.dialect.backslash)
            case NodeKind.LOGICAL:
                return Const(node.text == ".TRUE.", self._logical, node.text)
            case NodeKind.HOLLERITH:
                return kinds.hollerith(node.text)
            case NodeKind.BOZ:
                return kinds.typeless(node.text)
            case NodeKind.SUBSTRING if node.args[0].kind is NodeKind.STRING:
                text = kinds.string(node.args[0].text)
                constant = Symbol("TEXT", text.type, (), Role.CONSTANT, text, origin=Maker.ODYSSEY)
                return self._substring(Ref(constant), node.args[1])
            case NodeKind.SUBSTRING if self.scope.is_array(node.args[0].text):
                return self._substring(self._element(node.args[0]), node.args[1])
            case NodeKind.SUBSTRING:
                raise invalid(f"{node.args[0].text} is not an array")
            case NodeKind.RANGE:
                raise unsupported("an array section", _ARRAY_SYNTAX)
            case NodeKind.KEYWORD:
                raise unsupported(f"a keyword argument ({node.text}=)")
            case NodeKind.COMPONENT | NodeKind.INDEXED | NodeKind.CONSTRUCTOR:
                raise unsupported("a component or an array constructor in this place")
        raise invalid("an expression is missing")

    def _argument(self, node: Node) -> Expr:
        if node.kind is NodeKind.NAME and node.text not in self.bound:
            return Ref(self.scope.symbol(node.text))
        if node.text in ("%VAL", "%REF") and len(node.args) == 1:
            passed = self._argument(node.args[0])
            is_as_usual = node.text == "%REF" and passed.type.base is not Base.CHARACTER
            return passed if is_as_usual else Op(node.text, (passed,), passed.type)
        expr = self._scalar(node)
        # A callee must not write to the variable that a value merely equals.
        is_value = (
            node.kind in (NodeKind.NAME, NodeKind.UNARY)
            or node.text in self.scope.statement_functions
        )
        return Op("paren", (expr,), expr.type) if is_value and type(expr) is Ref else expr

    def _name(self, name: str) -> Expr:
        if name in self.bound:
            if self.position is None:
                self._operators += sum(1 for _ in subexpressions(self.bound[name]))
            return self.bound[name]
        symbol = self.scope.symbol(name)
        if symbol.shape:
            raise unsupported(f"array syntax, here the whole of {name},", _ARRAY_SYNTAX)
        if symbol.role in (Role.PROCEDURE, Role.INTRINSIC):
            raise invalid(f"the procedure {name} is used as a variable")
        return Ref(symbol)

    def _is_variable(self, node: Node) -> bool:
        return self.scope.is_array(node.text) or [arg.kind for arg in node.args] == [NodeKind.RANGE]

    def _apply(self, node: Node) -> Expr:
        name, scope = node.text, self.scope
        if scope.is_array(name):
            return self._element(node)
        if self._is_variable(node):
            return self._substring(self._name(name), node.args[0])
        if name in scope.statement_functions:
            return self._expand(name, [self._scalar(arg) for arg in node.args])
        if name == "%LOC":
            return self._call(Symbol("LOC", LONG, role=Role.INTRINSIC), node.args)
        if name.startswith("%"):
            raise unsupported(f"{name} in this place")
        if not scope.is_intrinsic(name, intrinsics.FUNCTIONS):
            return self._call(scope.procedure(name, is_function=True), node.args)
        if name in intrinsics.IMPURE_FUNCTIONS:
            function = Symbol(name, intrinsics.IMPURE_FUNCTIONS[name], role=Role.INTRINSIC)
            return self._call(function, node.args)
        return self._transfer(node.args) if name == "TRANSFER" else self._intrinsic(name, node.args)

    def _transfer(self, nodes: tuple[Node, ...]) -> Expr:
        """A call, so that it is a statement at which a derivative can be seen to be lost."""
        mold = self._scalar(nodes[1]).type if len(nodes) == 2 else TYPELESS
        if not mold.size:
            raise unsupported("this use of the intrinsic TRANSFER")
        return self._call(Symbol("TRANSFER", mold, role=Role.INTRINSIC), nodes)

    def _intrinsic(self, name: str, nodes: tuple[Node, ...]) -> Expr:
        intrinsics.check_supported(name)
        args: list[Expr] = []
        kind = None
        for node in nodes:
            if node.kind is NodeKind.KEYWORD and node.text == "KIND":
                kind = self._scalar(node.args[0])
            elif node.kind is NodeKind.KEYWORD and node.text in (
                "DIM",
                "BACK",
                "MASK",
            ):  # always last
                args.append(self._scalar(node.args[0]))
            else:
                args.append(self._argument(node) if name in INQUIRIES else self._scalar(node))
        return intrinsics.apply_intrinsic(name, args, self.scope.dialect, kind)

    def _element(self, node: Node) -> Ref:
        symbol = self.scope.symbol(node.text)
        subscripts = [as_integer(self._scalar(arg), "a subscript") for arg in node.args]
        if len(subscripts) != len(symbol.shape):
            raise invalid(f"{symbol.name} has rank {len(symbol.shape)}, not {len(subscripts)}")
        return Ref(symbol, tuple(subscripts))

    def _substring(self, whole: Expr, node: Node) -> Ref:
        if type(whole) is not Ref or whole.type.base is not Base.CHARACTER:
            raise invalid("only a CHARACTER variable has substrings")
        if node.kind is not NodeKind.RANGE or len(node.args) != 2:
            raise invalid("a substring is written (first:last)")
        lower, upper = [
            None
            if bound.kind is NodeKind.OMITTED
            else as_integer(self._scalar(bound), "a substring's bound")
            for bound in node.args
        ]
        return Ref(whole.symbol, whole.subscripts, (Substring(Range(lower or ONE, upper)),))

    def _parenthesised(self, parts: list[Expr]) -> Expr:
        if len(parts) == 1:
            return Op("paren", (parts[0],), parts[0].type)
        if len(parts) != 2 or any(part.type.base > Base.REAL for part in parts):
            raise invalid("parentheses hold one expression, or the two parts of a complex number")
        return kinds.complex_number(parts[0], parts[1], self.scope.dialect)

    def _call(self, function: Symbol, nodes: tuple[Node, ...]) -> Expr:
        args = tuple([self._bounded(self._argument(node)) for node in nodes])
        if self.position is None:
            return Apply(function, args)
        if function.type == character(None):
            raise unsupported(f"a call of {function.name}, whose length is not a constant,")
        result = temporary(function.name, function.type)
        self.hoisted.append(Call(function, args, self.position, result))
        return result

    def _expand(self, name: str, args: list[Expr]) -> Expr:
        dummies, body = self.scope.statement_functions[name]
        if len(args) != len(dummies):
            raise invalid(f"{name} takes {len(dummies)} arguments, not {len(args)}")
        if name in self._expanding:
            raise invalid(f"the statement function {name} is defined in terms of itself")
        if self._operators > MOST_EXPANDED:  # where no temporary can hold an argument
            raise unsupported(f"a statement that expands to over {MOST_EXPANDED:,} operations")
        outer = self.bound
        own = {d: self._once(self._as(d, a), d) for d, a in zip(dummies, args, strict=True)}
        self.bound = outer | own  # in gfortran, a caller's dummies hide variables here too
        self._expanding.add(name)
        result = self._as(name, self._scalar(body))
        self._expanding.remove(name)
        self.bound = outer
        return result

    def _as(self, name: str, expr: Expr) -> Expr:
        """Converted as by an assignment to the name."""
        wanted = self.scope.type_of(name)
        expr = assignable(expr, wanted)
        if wanted.base is not Base.CHARACTER:
            return expr if expr.type == wanted else Op("convert", (expr,), wanted)
        if _length(expr) == wanted.length and not (type(expr) is Ref and expr.substring):
            return expr
        if self.position is None or wanted.length is None:
            raise unsupported(f"a change of length for {name}, of a statement function, here")
        return self.keep(self._bounded(expr), name, wanted)

    def _once(self, expr: Expr, name: str) -> Expr:
        """Something as cheap to repeat as a variable."""
        is_plain = type(expr) is Const or (
            type(expr) is Ref and not any(ref.subscripts for ref in references(expr) if ref != expr)
        )
        return expr if is_plain or self.position is None else self.keep(self._bounded(expr), name)

    def _bounded(self, expr: Expr) -> Expr:
        if self._operators <= MAX_DEPTH:
            return expr
        if self.position:
            return self._cut(expr)[0]
        if self._operators > 5 * MAX_SIZE:
            raise unsupported("an expression this long in a declaration or an implied DO")
        return expr

    def _cut(self, expr: Expr) -> tuple[Expr, int, int]:
        """The expression with its largest parts in temporaries; then its depth and size."""
        if type(expr) is not Op and not (type(expr) is Ref and not expr.substring):
            return expr, 1, 1
        if type(expr) is Op and expr.name in ("MAX", "MIN") and len(expr.args) > MAX_DEPTH:
            # Each argument's derivative compares it with all the others.
            middle = len(expr.args) // 2
            halves = (replace(expr, args=half) for half in (expr.args[:middle], expr.args[middle:]))
            expr = replace(expr, args=tuple([self.keep(self._cut(h)[0], "PART") for h in halves]))
        parts = [self._cut(operand) for operand in operands(expr)]
        if sum(size for _, _, size in parts) >= MAX_SIZE or any(
            d >= MAX_DEPTH for _, d, _ in parts
        ):
            parts = [
                (self.keep(part, "PART"), 1, 1)
                if size > MAX_DEPTH // 2 and part.type.base < Base.CHARACTER
                else (part, depth, size)
                for part, depth, size in parts
            ]
        inner = tuple([part for part, _, _ in parts])
        depth = 1 + max([depth for _, depth, _ in parts], default=0)
        size = 1 + sum(size for _, _, size in parts)
        if isinstance(expr, Op):
            return Op(expr.name, inner, expr.type), depth, size
        return Ref(expr.symbol, inner), depth, size


def assignable(expr: Expr, to: Type) -> Expr:
    """No intrinsic converts between INTEGER and LOGICAL, as an assignment does in gfortran."""
    check_assignment(to, expr.type)
    if (expr.type.base, to.base) == (Base.INTEGER, Base.LOGICAL):
        return Op(".NE.", (expr, ZERO), LOGICAL)
    if (expr.type.base, to.base) == (Base.LOGICAL, Base.INTEGER):
        return Op("MERGE", (ONE, ZERO, expr), INTEGER)
    return expr


def as_integer(expr: Expr, what: str, type: Type = INTEGER) -> Expr:
    if expr.type.base is Base.INTEGER:
        return expr
    if expr.type.base is not Base.REAL:
        raise invalid(f"{what} is {expr.type.base.name}, not INTEGER")
    return Op("convert", (expr,), type)


def _length(expr: Expr) -> int | None:
    return None if type(expr) is Ref and expr.substring else expr.type.length


def unary(name: str, operand: Expr) -> Expr:
    base = operand.type.base
    if name not in ("+", "-", ".NOT."):
        raise invalid(f"{name} is not an operator")
    if base is not Base.LOGICAL if name == ".NOT." else base > Base.COMPLEX:
        raise invalid(f"{name} does not apply to {base.name}")
    return operand if name == "+" else Op("neg" if name == "-" else name, (operand,), operand.type)


def binary(name: str, left: Expr, right: Expr, logical: Type) -> Expr:
    one, other = left.type, right.type
    numeric = one.base <= Base.COMPLEX and other.base <= Base.COMPLEX
    textual = one.base is other.base is Base.CHARACTER
    if name in ARITHMETIC:
        if numeric:
            return Op(name, (left, right), one if one is other else promoted(one, other))
    elif name in CONNECTIVES:
        if one.base is other.base is Base.LOGICAL:
            return Op(name, (left, right), promoted(one, other))
    elif name == "//":
        if textual:
            first, second = _length(left), _length(right)
            length = None if first is None or second is None else first + second
            return Op(name, (left, right), character(length))
    elif name not in RELATIONS:
        raise invalid(f"{name} is not an operator")
    elif (numeric or textual or TYPELESS in (one, other)) and (
        name in (".EQ.", ".NE.") or Base.COMPLEX not in (one.base, other.base)
    ):
        return Op(name, (left, right), logical)
    raise invalid(f"{name} does not apply to {one.base.name} and {other.base.name}")
