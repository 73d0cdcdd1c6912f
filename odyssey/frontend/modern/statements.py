"""The executable statements and constructs that Fortran 77 lacks, or that mean more now."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

from odyssey.diagnostics import Diagnostic, SourceError
from odyssey.frontend.lower.actions import Draft
from odyssey.frontend.lower.constructs import Arm, Constructs, chain
from odyssey.frontend.modern import allocation, dispatch
from odyssey.frontend.modern.assignment import assign, copy_of, left_side
from odyssey.frontend.modern.calls import call_with_alternates
from odyssey.frontend.modern.evaluator import Evaluator
from odyssey.frontend.modern.frames import named
from odyssey.frontend.modern.lifetimes import has_final, scratch
from odyssey.frontend.modern.masks import Space, Thunk, limits_of, unless
from odyssey.frontend.modern.names import SPECIFICATIONS, Names
from odyssey.frontend.modern.records import DataType, Record
from odyssey.frontend.modern.statics import read_statics
from odyssey.frontend.modern.values import (
    Computed,
    Procedure,
    Value,
    Variable,
    extents,
    tag_of,
    type_of,
)
from odyssey.frontend.source.lines import SourceLine
from odyssey.frontend.syntax.nodes import (
    Header,
    Node,
    NodeKind,
    Parsed,
    StatementKind,
    invalid,
    located,
    unsupported,
)
from odyssey.frontend.syntax.parser import label_number
from odyssey.frontend.syntax.scoping_units import ScopingUnit
from odyssey.ir import INTEGER, Assign, Call, Do, Expr, If, Range, Ref, Type
from odyssey.ir.build import FALSE, ONE, compare, either, number, temporary
from odyssey.ir.traverse import symbols

Kind = StatementKind
_LISTS = {
    Kind.ALLOCATE: allocation.allocate_objects,
    Kind.DEALLOCATE: allocation.deallocate_objects,
    Kind.NULLIFY: allocation.nullify_objects,
    Kind.POINTER_ASSIGNMENT: allocation.assign_pointer,
}
_GUARDS = (Kind.TYPE_IS, Kind.CLASS_IS, Kind.CLASS_DEFAULT)


class Statements(Constructs):
    def __init__(
        self,
        scope: Names,
        statements: Sequence[tuple[SourceLine, Parsed]],
        labelled: dict[int, Parsed],
        faults: list[Diagnostic],
    ) -> None:
        super().__init__(scope, statements, labelled)
        self.faults = faults
        self.translator = self.code = Evaluator(scope, self.position, scope.frame)
        self._blocks = {id(scope.unit.lines[k]): unit for k, unit in scope.unit.blocks.items()}
        self._line = statements[0][0]
        self._scopes: list[tuple[int, Names]] = []  # each with the number of constructs around it

    def _take(self, body: Draft) -> Parsed:
        self._line = self._ahead[-1][0]
        return super()._take(body)

    def opener(self, parsed: Parsed) -> Callable[[Parsed], Draft] | None:
        openers = {
            Kind.DO_CONCURRENT: self._concurrent,
            Kind.ASSOCIATE: self._associate,
            Kind.BLOCK: self._block,
            Kind.SELECT_TYPE: self._select_type,
        }
        return openers.get(parsed.kind) or super().opener(parsed)

    def _action(self, parsed: Parsed) -> Draft:
        """A faulty statement is left out, so that one run names them all."""
        try:
            return self._lowered(parsed)
        except SourceError as error:
            if parsed.kind in (Kind.WHERE, Kind.FORALL) and not parsed.action:
                raise
            self.faults += located(error, self.position).diagnostics
            self.code.cleanup.clear()
            return []

    def _lowered(self, parsed: Parsed) -> Draft:
        code, done = self.code, Draft()
        if parsed.kind in _LISTS:
            _LISTS[parsed.kind](code, parsed)
        elif parsed.kind is Kind.WHERE and parsed.action:
            mask = code.evaluate(parsed.operands[0])
            self._masked(Space(code), lambda: mask, parsed.action)
        elif parsed.kind in (Kind.WHERE, Kind.FORALL):
            self._masked(Space(code), None, parsed)
        else:
            done = super()._action(parsed)
        if parsed.kind in (Kind.RETURN, Kind.EXIT, Kind.CYCLE):
            self._leave_scopes(done[-1].name)
        if code.cleanup:
            code.emit(*done)
            code.clean_up()
            return []
        return done

    def _leave_scopes(self, label: object) -> None:
        """Those that a jump leaves, but for the one whose end it goes to."""
        depths = (k for k, each in enumerate(self.open, 1) if label in (each.exit, each.cycle))
        kept = next(depths, 0)
        for depth, scope in reversed(self._scopes):
            if depth > kept or (depth == kept and scope.unit.header.keyword == "BLOCK"):
                for action in reversed(scope.lifetime.epilogue):
                    action(self.code)

    def scalar_target(self, node: Node) -> Ref:
        found = super().scalar_target(node)
        if found.subscripts and node.kind is NodeKind.NAME:
            raise unsupported(f"a pointer to {node.text}, which counts a loop,")
        return found

    def _assignment(self, left: Node, right: Node) -> Draft:
        code = self.code
        if code.is_part(left):
            left, right = left.args[0], _with_other_part(left, right)
        target = left_side(code, left)
        if not isinstance(target, Variable):
            raise invalid(f"{left.text or 'this'} is not a variable")
        code._operators = 0
        with code.expecting(target.type if isinstance(target.type, Type) else None):
            value = code.evaluate(right)
        is_own = isinstance(target.type, Record) or isinstance(type_of(value), Record)
        if not (is_own or code.world.has_operators) or not self._is_defined(target, value):
            assign(code, target, value)
            self._take_result(target)
        return []

    def _is_defined(self, target: Variable, value: Value) -> bool:
        """The right side of a defined assignment is a value, even if it names the left."""
        code, found = self.code, list[Value | None]()
        define = partial(dispatch.defined_operation, code, "ASSIGNMENT(=)")
        code.captured(lambda: found.append(define([target, value])))
        if found[0] is None:
            return False
        is_shared = isinstance(value, Variable) and type_of(value) == target.type
        define([target, copy_of(code, value) if is_shared else value])
        return True

    def _take_result(self, target: Variable) -> None:
        """A function sets a local scalar directly, where it has no other way to it."""
        match self.code.hoisted[-2:]:
            case [Call(result=Ref() as result) as call, Assign(Ref(symbol, (), ()) as to, value)]:
                is_external = not self.code.world.is_site(call)
                is_own = symbol in self.code.frame.own and not self.code.scope.unit.contained
                if value == result and to.type == result.type and is_external and is_own:
                    declared = self.scope.declaration(symbol.name).attributes
                    if symbol not in symbols(call) and not declared:
                        self.code.hoisted[-2:] = [replace(call, result=to)]

    def _call(self, parsed: Parsed) -> Draft:
        if any(node.kind is NodeKind.STAR for node in parsed.operands):
            return self._call_with_labels(parsed)
        if parsed.items:
            self.code.member(parsed.items[0], parsed.operands, is_function=False)
        else:
            self.code.called(parsed.name, parsed.operands, is_function=False)
        return []

    def _call_with_labels(self, parsed: Parsed) -> Draft:
        code, nodes = self.code, parsed.operands
        callee = code.scope.callable(parsed.name, is_function=False)
        interface = code.world.interface_of(callee) if isinstance(callee, Procedure) else None
        if not isinstance(callee, Procedure) or (interface and not dispatch.is_plain(interface)):
            raise unsupported("an alternate return from a procedure that Fortran 77 could not call")
        places = tuple(k for k, node in enumerate(nodes) if node.kind is NodeKind.STAR)
        arguments = code.arguments([node for node in nodes if node.kind is not NodeKind.STAR])
        branch = call_with_alternates(code, code.world.by_name(callee), arguments, places)
        code.clean_up()
        return self._switch(branch, [label_number(nodes[k].text) for k in places])

    def _masked(self, space: Space, mask: Thunk | None, parsed: Parsed) -> None:
        """A statement within WHERE or FORALL, or the outermost of those."""
        if parsed.kind is Kind.ASSIGNMENT:
            space.assign(parsed.operands[0], parsed.operands[1], mask)
        elif parsed.kind is Kind.FORALL:
            inner = space.nested(parsed.operands)
            self._masked_body(inner, None, parsed, Kind.END_FORALL)
        elif parsed.kind is Kind.WHERE:
            self._where(replace(space), mask, parsed)
        else:
            raise unsupported("this statement, in WHERE or FORALL,")

    def _masked_body(
        self, space: Space, mask: Thunk | None, parsed: Parsed, *ends: StatementKind
    ) -> Parsed:
        """Returns the statement that ends it."""
        if parsed.action:
            self._masked(space, mask, parsed.action)
            return parsed
        while self._ahead[-1][1].kind is not Kind.END:
            if (inner := self._take([])).kind in ends:
                return inner
            self._masked(space, mask, inner)
        raise invalid(f"this {parsed.kind} has no end")

    def _where(self, space: Space, pending: Thunk | None, parsed: Parsed) -> None:
        code, ends = self.code, (Kind.ELSE_WHERE, Kind.END_WHERE)
        while parsed.operands:
            mask = space.remembered(partial(code.evaluate, parsed.operands[0]), pending)
            parsed = self._masked_body(space, mask, parsed, *ends)
            if parsed.kind is not Kind.ELSE_WHERE:
                return
            pending = unless(code, pending, mask)
        self._masked_body(space, pending, parsed, Kind.END_WHERE)

    def _inner_scope(self, unit: ScopingUnit | None = None) -> Names:
        unit = unit or ScopingUnit(Header("BLOCK", "ASSOCIATE"), self.position)
        return Names(self.code.world, unit, self.code.scope, self.code.frame)

    def _within(self, scope: Names, body: Callable[[], Draft]) -> Draft:
        outer, self.code.scope = self.code.scope, scope
        self._scopes.append((len(self.open), scope))
        create_finalised(scope)
        inner = body()
        for action in reversed(scope.lifetime.epilogue):
            action(self.code)
        self._scopes.pop()
        self.code.scope = outer
        return [*scope.lifetime.prologue, *inner, *self.hoisted()]

    def _until(self, end: StatementKind) -> Draft:
        opened, body = self.position, self._sequence()
        self._close(end, body=body, opened=opened)
        return body

    def _block(self, parsed: Parsed) -> Draft:
        scope = self._inner_scope(self._blocks[id(self._line)])
        while self._ahead[-1][1].kind in SPECIFICATIONS:
            declaration = self._take([])
            scope.specify(self._line, declaration)
        read_statics(self.code.frame, scope)
        return self._within(scope, partial(self._until, Kind.END_BLOCK))

    def _selected(self, node: Node, scope: Names) -> Value:
        """A variable is the one that the selector names now, and an expression has a copy."""
        code = self.code
        with code.freezing():
            value = code.associated(node.args[0])
        if isinstance(value, Variable) and value.is_definable:
            value = replace(value, descriptor=None)
        elif isinstance(value, Variable | Computed):
            value = copy_of(code, value, name=node.text)
        else:
            value = code.hold(code.scalar(value), node.text)
        scope.lifetime.epilogue += [lambda _, do=do: do() for do in code.cleanup]
        code.cleanup = []
        return value

    def _associate(self, parsed: Parsed) -> Draft:
        scope = self._inner_scope()
        scope.meanings |= {node.text: self._selected(node, scope) for node in parsed.operands}
        return self.hoisted() + self._within(scope, partial(self._until, Kind.END_ASSOCIATE))

    def _select_type(self, parsed: Parsed) -> Draft:
        scope, node = self._inner_scope(), parsed.operands[0]
        selector = self._selected(node, scope)
        if not isinstance(selector, Variable):
            raise invalid("the selector of SELECT TYPE is not polymorphic")
        return self.hoisted() + self._within(scope, partial(self._guarded, node.text, selector))

    def _guarded(self, name: str, selector: Variable) -> Draft:
        """The selector may have an intrinsic type, as a CLASS(*) dummy has that of its actual."""
        declared, opened, scope, ends = selector.type, self.position, self.code.scope, Draft()
        arms: dict[tuple[StatementKind, DataType | None], Arm] = {}
        self._sequence()
        while (
            guard := self._close(Kind.END_SELECT, *_GUARDS, body=ends, opened=opened)
        ).kind in _GUARDS:
            spec = guard.entities[0].type if guard.entities else None
            type = scope.data_type(name, spec) if spec else declared
            if not _may_be(declared, type):  # its statements are read, and then dropped
                shape = (Range(ONE, ONE),) * len(selector.bounds)
                scope.meanings[name] = named(type, shape, self.code.frame.root(name, shape))
                self._sequence()
                continue
            type = type if isinstance(type, Record) else declared
            is_open = isinstance(type, Record) and guard.kind is not Kind.TYPE_IS
            tag = tag_of(selector) if is_open else None
            scope.meanings[name] = replace(selector, type=type, tag=tag)
            position = self.position
            arms[guard.kind, type if spec else None] = [], FALSE, self._sequence(), position
        default = arms.get((Kind.CLASS_DEFAULT, None))
        if not isinstance(declared, Record):
            default = arms.get((Kind.TYPE_IS, declared), default)
        tests: dict[tuple[StatementKind, DataType | None], list[Expr]] = {}
        for each in declared.concrete() if isinstance(declared, Record) else ():
            keys = [(Kind.TYPE_IS, each), *((Kind.CLASS_IS, r) for r in each.lineage())]
            if key := next((key for key in keys if key in arms), None):
                tests.setdefault(key, []).append(
                    compare(tag_of(selector), ".EQ.", number(each.tag))
                )
        chosen = [(Draft(), reduce(either, found), *arms[key][2:]) for key, found in tests.items()]
        return chain(chosen, default[2] if default else []) + ends

    def _concurrent(self, parsed: Parsed) -> Draft:
        code, position, scope = self.code, self.position, self._inner_scope()
        controls = [node for node in parsed.operands if node.kind is NodeKind.KEYWORD]
        limits = [[code.stable(code.integer(n, "a bound")) for n in limits_of(c)] for c in controls]
        counters = [temporary(control.text, INTEGER) for control in controls]
        scope.meanings |= {counter.symbol.name: counter for counter in counters}
        before = self.hoisted()

        def iteration() -> Draft:
            mask = parsed.operands[len(controls) :]
            self._localise(parsed.items, scope)
            test = self.condition(Parsed(Kind.IF_THEN, mask)) if mask else None
            start, body = self.hoisted(), self._loop_body()
            return [*start, If(test, tuple(body), (), position)] if test else start + body

        nest, label = self._within(scope, iteration), self.open[-1].terminal
        for counter, (first, last, step) in zip(counters, limits, strict=True):
            nest = [Do(counter, first, last, step, tuple(nest), position, label)]
        return before + nest

    def _localise(self, specs: tuple[Node, ...], scope: Names) -> None:
        for name, kind in ((node, spec.text) for spec in specs for node in spec.args):
            value = self.code.evaluate(name)
            own = copy_of(self.code, value) if kind == "LOCAL_INIT" else None
            scope.meanings[name.text] = own or scratch(self.code, type_of(value), extents(value))


def _with_other_part(part: Node, value: Node) -> Node:
    """The complex number that an assignment to its %RE or %IM leaves."""
    whole, is_real = part.args[0], part.text == "RE"
    other = Node(NodeKind.COMPONENT, "IM" if is_real else "RE", (whole,))
    kind = Node(NodeKind.KEYWORD, "KIND", (Node(NodeKind.APPLY, "KIND", (whole,)),))
    return Node(NodeKind.APPLY, "CMPLX", (*((value, other) if is_real else (other, value)), kind))


def _may_be(declared: DataType, guard: DataType) -> bool:
    if isinstance(declared, Record):
        return guard in (*declared.lineage(), *declared.family())
    return isinstance(guard, Type) and (guard.base, guard.kind) == (declared.base, declared.kind)


def create_finalised(scope: Names) -> None:
    """Variables are made at their first use, but these do something even if they have none."""
    for name, found in list(scope.declared.items()):
        record = (
            scope.record(found.type.kind.text)
            if found.type and found.type.kind and found.type.keyword in ("TYPE", "CLASS")
            else None
        )
        if record and has_final(record):
            scope.meaning(name)
