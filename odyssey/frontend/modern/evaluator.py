"""Gives any expression its value."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

from odyssey.diagnostics import Position, SourceError
from odyssey.frontend.lower.expressions import binary, unary
from odyssey.frontend.modern import constructors, dispatch, intrinsics, io_items
from odyssey.frontend.modern.assignment import assign, copy_of, disassociate_or_point
from odyssey.frontend.modern.calls import Argument
from odyssey.frontend.modern.code import Code
from odyssey.frontend.modern.designators import (
    component,
    indexed,
    is_complex_part,
    subscripted,
    substring,
)
from odyssey.frontend.modern.frames import Frame
from odyssey.frontend.modern.lifetimes import give_initial_value, scratch
from odyssey.frontend.modern.names import Meaning, Names
from odyssey.frontend.modern.operations import elementwise
from odyssey.frontend.modern.records import Declared, Record, has_base
from odyssey.frontend.modern.storage import length_of
from odyssey.frontend.modern.values import (
    Computed,
    Descriptor,
    Null,
    Procedure,
    ProcedurePointer,
    Table,
    Value,
    Variable,
    rebased,
    type_of,
)
from odyssey.frontend.modern.variables import constant_component, declared_bounds
from odyssey.frontend.resolve.kinds import default_type
from odyssey.frontend.syntax.nodes import Node, NodeKind, invalid, unsupported
from odyssey.ir import Base, Expr, Op, Ref, Symbol, Type
from odyssey.ir.build import ZERO, number
from odyssey.ir.expressions import Used
from odyssey.ir.operations import ARITHMETIC
from odyssey.ir.types import character

_LITERALS = (NodeKind.NUMBER, NodeKind.STRING, NodeKind.LOGICAL, NodeKind.HOLLERITH, NodeKind.BOZ)
_WHOLE = Node(NodeKind.RANGE, "", (Node(NodeKind.OMITTED),) * 2)
_MESSAGE = character(1024)
_ADVICE = "Assign it to a variable first, or add the module's source."
_ORDERINGS = (".LT.", ".LE.", ".GT.", ".GE.", ".EQ.", ".NE.")
_OF_INTEGERS = ("IAND", "IOR", "IEOR", "ISHFT", "BTEST", "INT")


class Evaluator(Code):
    def __init__(self, scope: Names, position: Position | None, frame: Frame | None) -> None:
        super().__init__(scope, position, frame)
        self._expected: Type | None = None  # of a function from a module without source
        self._guesses: set[Expr] = set()  # the values whose types are guessed so

    def evaluate(self, node: Node) -> Value:
        match node.kind:
            case NodeKind.NAME:
                return self.bound.get(node.text) or self._value(self.scope.meaning(node.text))
            case kind if kind in _LITERALS:
                return super()._scalar(node)
            case NodeKind.UNARY | NodeKind.BINARY:
                self._operators += 1
                return self._operation(node.text, [self._operand(node.text, a) for a in node.args])
            case NodeKind.LIST:
                self._operators += 1
                return self._in_parentheses([self.evaluate(arg) for arg in node.args])
            case NodeKind.APPLY:
                self._operators += max(1, len(node.args) - 1)
                return self._applied(node)
            case NodeKind.SUBSTRING:
                return substring(self, self.evaluate(node.args[0]), node.args[1])
            case NodeKind.COMPONENT:
                if not self.position and (known := constant_component(self, node)):
                    return self._value(known)
                return component(self, self.evaluate(node.args[0]), node.text)
            case NodeKind.INDEXED:
                return self.member(node.args[0], node.args[1:], is_function=True)
            case NodeKind.CONSTRUCTOR:
                return constructors.array(self, node)
        raise invalid("an expression is missing")

    def _operand(self, operator: str, node: Node) -> Value:
        """A number of unknown type is compared as a wide real, which holds an integer too."""
        is_compared = operator in _ORDERINGS and node.kind is NodeKind.APPLY
        wide = default_type("DOUBLE PRECISION", self.world.dialect) if is_compared else None
        with self.expecting(_MESSAGE if operator == "//" else wide):
            return self.evaluate(node)

    def _value(self, meaning: Meaning) -> Value:
        if isinstance(meaning, Descriptor):
            return self.target_of(meaning)
        if isinstance(meaning, Table):
            whole = subscripted(self, meaning, (_WHOLE,) * len(meaning.bounds))
            assert isinstance(whole, Computed)
            return replace(whole, bounds=meaning.bounds)
        if isinstance(meaning, Declared):
            with self.within(meaning.scope):
                bounds = declared_bounds(self, meaning)
            if not self.position:
                raise unsupported(f"{meaning.name}, whose value takes statements, in this place,")
            made = scratch(self, meaning.type, tuple(map(length_of, bounds)), meaning.name)
            give_initial_value(self, made, meaning)
            return rebased(made, bounds)
        if isinstance(meaning, Ref) and type(meaning.symbol.origin) is Used:
            self._guesses.add(meaning)
        return meaning

    def _operation(self, name: str, operands: list[Value]) -> Value:
        is_own = any(isinstance(type_of(operand), Record) for operand in operands)
        may_be_defined = is_own or self.world.has_operators
        found = may_be_defined and dispatch.defined_operation(self, f"OPERATOR({name})", operands)
        if found:
            return found
        is_guessed = any(isinstance(each, Ref) and each in self._guesses for each in operands)
        is_whole = all(has_base(type_of(each), Base.INTEGER) for each in operands) and name != "/"
        if name in ARITHMETIC and is_guessed and not is_whole:
            raise unsupported("arithmetic on a name from a module without source", _ADVICE)
        if len(operands) == 1:
            return elementwise(self, lambda x: _signed(name, x), operands)
        return elementwise(self, lambda x, y: binary(name, x, y, self.logical), operands)

    def _in_parentheses(self, parts: list[Value]) -> Value:
        if len(parts) == 1 and isinstance(type_of(parts[0]), Record):
            return copy_of(self, parts[0])
        return elementwise(self, lambda *scalars: self._parenthesised([*scalars]), parts)

    def is_part(self, node: Node) -> bool:
        """Whether it is the %RE or %IM of a complex number, which here is only a value."""
        if node.kind is not NodeKind.COMPONENT or node.text not in ("RE", "IM"):
            return False
        parents: list[Value] = []
        self.captured(lambda: parents.append(self.evaluate(node.args[0])))
        return is_complex_part(parents[0], node.text)

    def associated(self, node: Node) -> Value:
        """For a dummy or an ASSOCIATE name, through which it may be changed."""
        if self.is_part(node):
            advice = "Put it in parentheses if it is only read, or else copy it to a variable."
            raise unsupported(f"%{node.text} as an argument or a selector", advice)
        return self.evaluate(node)

    def arguments(self, nodes: Sequence[Node], are_read: bool = False) -> list[Argument]:
        value = self.evaluate if are_read else self.associated
        with self.expecting(None):
            return [
                Argument(node.text, value(node.args[0]))
                if node.kind is NodeKind.KEYWORD
                else Argument("", value(node))
                for node in nodes
            ]

    def _applied(self, node: Node) -> Value:
        name, scope = node.text, self.scope
        if scope.is_array(name) or [arg.kind for arg in node.args] == [NodeKind.RANGE]:
            meaning = self.bound.get(name) or scope.meaning(name)
            whole = meaning if isinstance(meaning, Table) else self._value(meaning)
            return subscripted(self, whole, node.args)
        if name in scope.statement_functions:
            value = self._expand(name, [self._scalar(arg) for arg in node.args])
            return Op("paren", (value,), value.type) if type(value) is Ref else value
        if name.startswith("%"):
            return super()._argument(node)
        return self.called(name, node.args, is_function=True)

    def called(self, name: str, nodes: Sequence[Node], is_function: bool) -> Value:
        scope = self.scope
        specifics, record = scope.specifics(name), scope.record(name)
        is_intrinsic = name in intrinsics.known(is_function) and bool(
            specifics or scope.means_intrinsic(name, intrinsics.known(is_function))
        )
        if is_intrinsic and not specifics and name in intrinsics.TAKING_TEXT:
            with self.expecting(_MESSAGE):
                arguments = [
                    Argument("", self.evaluate(node))
                    for node in nodes
                    if node.kind is not NodeKind.KEYWORD
                ]
            arguments += self.arguments([n for n in nodes if n.kind is NodeKind.KEYWORD])
        else:
            are_read = is_function and bool(is_intrinsic or record) and not specifics
            arguments = self.arguments(nodes, are_read)
        if found := dispatch.specific(self, specifics, arguments):
            return dispatch.invoke(self, found, arguments, is_function)
        if record and is_function:
            return constructors.structure(self, record, arguments)
        if is_intrinsic:
            if name not in _OF_INTEGERS and any(self._is_guessed_number(v) for _, v in arguments):
                raise unsupported(f"{name} of a function from a module without source", _ADVICE)
            return intrinsics.call(self, name, arguments, is_function)
        if specifics:
            raise invalid(f"no procedure of the generic {name} takes these arguments")
        callee = self._value(scope.callable(name, is_function))
        origin = callee.symbol.origin if isinstance(callee, Procedure) and callee.symbol else None
        if type(origin) is Used and origin.name in intrinsics.IEEE_TESTS and len(arguments) == 1:
            return intrinsics.ieee_test(self, origin.name, arguments[0].value)
        if type(origin) is Used and origin.name == "IEEE_VALUE" and arguments:
            with self.expecting(cast(Type, type_of(arguments[0].value))):
                return dispatch.invoke(self, callee, arguments, is_function)
        if type(origin) is Used and origin.name.startswith(intrinsics.IEEE_QUESTIONS):
            with self.expecting(self.logical):
                return dispatch.invoke(self, callee, arguments, is_function)
        result = dispatch.invoke(self, callee, arguments, is_function)
        if type(origin) is Used:
            self._guesses.update([result] if isinstance(result, Ref) else [])
        return result

    def _is_guessed_number(self, value: Value) -> bool:
        """Whether it is a function's result, which a wrong guess would have cut short."""
        is_result = isinstance(value, Ref) and value.symbol.is_temporary and value in self._guesses
        return is_result and has_base(type_of(value), Base.INTEGER)

    def member(self, node: Node, nodes: tuple[Node, ...], is_function: bool) -> Value:
        """A component or a binding, with what follows it in parentheses."""
        if node.kind is not NodeKind.COMPONENT:
            return substring(self, self.evaluate(node), nodes[0])
        if not self.position and (known := constant_component(self, node)):
            return subscripted(self, self._value(known), nodes)
        parent = self.evaluate(node.args[0])
        record = type_of(parent)
        if isinstance(record, Record) and dispatch.has_binding(record, node.text):
            arguments = self.arguments(nodes)
            return dispatch.invoke_binding(self, parent, node.text, arguments, is_function)
        field = record.fields.get(node.text) if isinstance(record, Record) else None
        if field and field.declared and field.declared.is_procedure:
            pointer = component(self, parent, node.text)
            return dispatch.invoke(self, pointer, self.arguments(nodes), is_function)
        return indexed(self, parent, node.text, nodes)

    @contextmanager
    def expecting(self, type: Type | None) -> Iterator[None]:
        outer, self._expected = self._expected, type
        try:
            yield
        finally:
            self._expected = outer

    def type_for(self, function: Symbol) -> Type:
        if type(function.origin) is not Used:
            return self.scope.type_of(function.name)
        expected = self._expected or self.world.default_integer
        return _MESSAGE if expected.base is Base.CHARACTER else expected

    def component(self, parent: Value, name: str) -> Value:
        return component(self, parent, name)

    def copy(self, value: Value) -> Variable:
        return copy_of(self, value)

    def initialise(self, target: Value, value: Value) -> None:
        if isinstance(target, ProcedurePointer):
            self.set(target.number, self._number_of(value))
        elif not isinstance(target, Variable):
            raise invalid("this is not a variable")
        elif target.descriptor and (target.descriptor.declared.is_pointer or value == Null()):
            disassociate_or_point(self, target.descriptor, value)
        else:
            assign(self, target, value)

    def _number_of(self, value: Value) -> Expr:
        if isinstance(value, Procedure):
            return number(self.world.procedure_number(value))
        if not isinstance(value, ProcedurePointer | Null):
            raise invalid("this is not a procedure")
        return value.number if isinstance(value, ProcedurePointer) else ZERO

    def finalise(self, variable: Variable, record: Record) -> None:
        dispatch.finalise(self, variable, record)

    def assigned_by_binding(self, target: Variable, value: Value) -> bool:
        return dispatch.bound_operation(self, "ASSIGNMENT(=)", [target, value]) is not None

    # What the lowering of Fortran 77 asks of its translator.

    def _scalar(self, node: Node) -> Expr:
        return self.scalar(self.evaluate(node))

    def typed(self, node: Node, what: str, *bases: Base) -> Expr:
        """For the expression that controls a construct, whose temporaries end with it."""
        with self.expecting(self.logical if bases == (Base.LOGICAL,) else None):
            expr = super().typed(node, what, *bases)
        if self.cleanup:
            expr = self.hold(expr, "TEST")
            self.clean_up()
        return expr

    def argument(self, node: Node) -> Expr:
        return io_items.item(self, self.evaluate(node), is_target=False)

    def target(self, node: Node) -> Ref:
        value = self.evaluate(node)
        found = io_items.item(self, value, True) if isinstance(value, Variable) else None
        if type(found) is not Ref:
            raise invalid(f"{node.text or 'this'} is not a variable")
        return found

    def item(self, node: Node, is_target: bool) -> Expr:
        if node.kind is NodeKind.LIST and any(a.kind is NodeKind.KEYWORD for a in node.args):
            try:
                return super().item(node, is_target)
            except SourceError as error:
                if is_target or not self.position or error.diagnostic.code != "unsupported":
                    raise
            return io_items.worked_out(self, node)
        with self.expecting(None):
            return io_items.item(self, self.evaluate(node), is_target)


def _signed(name: str, operand: Expr) -> Expr:
    found = unary(name, operand)
    return Op("paren", (found,), found.type) if type(found) is Ref else found
