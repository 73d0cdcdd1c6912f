"""Partial evaluation: follow the integers and tests that are known, and drop what cannot run.

Real arithmetic is left as it is, since a compiler rejects 1.0/(1-1) and rounds SIN(1.0) anew.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from odyssey.analysis.accesses import accesses
from odyssey.analysis.locals import Locals
from odyssey.ir import (
    Assign,
    Base,
    Block,
    Body,
    Call,
    Const,
    Do,
    Exit,
    Expr,
    If,
    Loop,
    Op,
    Ref,
    Routine,
    Statement,
    Stop,
    Symbol,
    Tag,
    Underived,
    build,
)
from odyssey.ir.arrays import is_scalar
from odyssey.ir.constants import constant_value, integer_value, text_value
from odyssey.ir.edit import relabelled
from odyssey.ir.traverse import exit_tags, map_operands, substitute, walk

Known = dict[Symbol, Const]

MOST_TRIPS = 6  # of a tiny loop
_EXACT = (Base.INTEGER, Base.LOGICAL)
_SUMS = {"+": build.add, "-": build.sub, "*": build.mul}
_DIVISIONS = {"/", "MOD", "MODULO", "**"}
_RELATIONS = {".EQ.", ".NE.", ".LT.", ".LE.", ".GT.", ".GE."}
_LOGIC = {".AND.", ".OR.", ".NOT."}
# A compiler checks the constant arguments of other operations, even where they are never reached.
_PLAIN = {"paren", "neg", "MIN", "MAX", "ABS", *_SUMS, *_DIVISIONS, *_RELATIONS, *_LOGIC}


def literal(expr: Expr) -> Const | None:
    """Its value, if that is known exactly. Of reals, only whole numbers are."""
    value = text_value(expr) if expr.type.base is Base.CHARACTER else constant_value(expr)
    if type(value) is int and abs(value) >= 2 ** (8 * expr.type.kind - 1):
        return None
    is_inexact = type(value) is complex or (type(value) is float and not value.is_integer())
    return None if value is None or is_inexact else Const(value, expr.type)


def folded(expr: Expr, known: Mapping[Symbol, Const]) -> Expr:
    """With what is known put into its subscripts, and into itself if it is an integer or a test."""
    if type(expr) is Ref and expr.type.base in _EXACT and is_scalar(expr):
        return known.get(expr.symbol, expr)
    if type(expr) is not Op or expr.type.base not in _EXACT:
        return with_subscripts(expr, known)
    if expr.name not in _PLAIN or any(arg.type.base not in _EXACT for arg in expr.args):
        return _evaluated(expr, known) or with_subscripts(expr, known)
    args = tuple(folded(arg, known) for arg in expr.args)
    if args == expr.args:
        return expr
    new, values = replace(expr, args=args), [*map(constant_value, args)]
    if None not in values:
        return literal(new) or expr
    if expr.name in (".AND.", ".OR.") and (decisive := expr.name == ".OR.") in values:
        return Const(decisive, expr.type)
    if expr.name in (".AND.", ".OR.") and values != [None, None]:
        return args[values.index(None)]
    if expr.name in _DIVISIONS and values[1] == 0:
        return expr
    return _SUMS[expr.name](*args) if expr.name in _SUMS else new


def with_subscripts(expr: Expr, known: Mapping[Symbol, Const]) -> Expr:
    if type(expr) is not Ref:
        return map_operands(expr, lambda inner: with_subscripts(inner, known))
    subscripts = tuple(folded(subscript, known) for subscript in expr.subscripts)
    return expr if subscripts == expr.subscripts else replace(expr, subscripts=subscripts)


def _evaluated(op: Op, known: Mapping[Symbol, Const]) -> Const | None:
    """For an integer or a test that is made of text or of reals."""
    if any(type(arg) is Ref and arg.path for arg in op.args):
        return None
    args = tuple(substitute(arg, known) if is_scalar(arg) else arg for arg in op.args)
    if op.name not in (".EQ.", ".NE."):
        return literal(replace(op, args=args)) if op.args[:1] != args[:1] else None
    left, right = map(literal, args)
    if not (left and right) or Base.TYPELESS in (left.type.base, right.type.base):
        return None
    one, other = (v.rstrip(" ") if type(v) is str else v for v in (left.value, right.value))
    return Const((one == other) == (op.name == ".EQ."), op.type)


@dataclass
class Folder:
    """`fixed` holds dummies that the routine never assigns."""

    routine: Routine
    fixed: Known = field(default_factory=dict)
    on_call: Callable[[Call, Known], Statement] = lambda call, _: call
    unrolls: bool = False  # whether tiny loops are written out

    def __post_init__(self) -> None:
        self._variables = Locals(self.routine)
        self._leaving: dict[Tag, list[Known]] = {}
        self.known: Known | None = dict(self.fixed)  # None where control cannot get

    def apart(self, statement: Statement) -> Body:
        """With nothing known of what came before it."""
        self.known = dict(self.fixed)
        return self.body((statement,))

    def body(self, body: Body) -> Body:
        new: list[Statement] = []
        for statement in body:
            if self.known is not None:
                new += self._statement(statement, self.known)
        return tuple(new)

    def _statement(self, statement: Statement, known: Known) -> Body:
        match statement:
            case If():
                return self._branch(statement, known)
            case Do() | Loop():
                return self._loop(statement, known)
            case Block():
                return self._block(statement)
            case Exit(tag):
                self._leaving.setdefault(tag, []).append(known)
            case Call(args=args):
                args = tuple(with_subscripts(arg, known) for arg in args)
                statement = self.on_call(replace(statement, args=args), known)
        self.known = None if isinstance(statement, Exit | Stop) else self._after(statement, known)
        if type(statement) is not Assign:
            return (statement,)
        target, value = with_subscripts(statement.target, known), statement.value
        assert type(target) is Ref
        if target.type != value.type or target.type.base not in _EXACT:
            return (Assign(target, with_subscripts(value, known), statement.position),)
        value = folded(value, known)
        if self.known is not None and self._is_followed(target) and (found := literal(value)):
            self.known[target.symbol] = found
        return (Assign(target, value, statement.position),)

    def _is_followed(self, ref: Ref) -> bool:
        is_result = ref.symbol is self.routine.result and ref.symbol not in self._variables.static
        return is_scalar(ref) and (is_result or self._variables.is_local(ref.symbol))

    def _after(self, statement: Statement, known: Known) -> Known:
        changed = self._variables.written([statement]) if len(known) > len(self.fixed) else ()
        return {s: value for s, value in known.items() if s in self.fixed or s not in changed}

    def _join(self, ends: list[Known | None]) -> None:
        reached = [end.items() for end in ends if end is not None]
        self.known = None
        if reached:
            self.known = dict(pair for pair in reached[0] if all(pair in end for end in reached))

    def _branch(self, branch: If, known: Known) -> Body:
        condition = folded(branch.condition, known)
        if (holds := constant_value(condition)) is not None:
            return self.body(branch.then if holds else branch.otherwise)
        then, end = self.body(branch.then), self.known
        self.known = known
        otherwise = self.body(branch.otherwise)
        self._join([end, self.known])
        return (If(condition, then, otherwise, branch.position),)

    def _block(self, block: Block) -> Body:
        body = self.body(block.body)
        self._join([self.known, *self._leaving.pop(block.tag, [])])
        if body and type(body[-1]) is Exit and body[-1].tag is block.tag:
            body = body[:-1]
        is_needed = type(block.tag) is Underived or block.tag in exit_tags(body)
        return (replace(block, body=body),) if is_needed else body

    def _loop(self, loop: Do | Loop, known: Known) -> Body:
        if type(loop) is Do:
            start, stop, step = (folded(e, known) for e in (loop.start, loop.stop, loop.step))
            step = loop.step if integer_value(step) == 0 else step
            loop = replace(loop, start=start, stop=stop, step=step)
            values = known_trips(loop) if self.unrolls and is_tiny(loop) else None
            if values is not None and self._is_followed(loop.counter):
                return self._written_out(loop, values)
        self.known = inside = self._after(loop, known)
        body = self.body(loop.body)
        self.known = inside if type(loop) is Do else None
        return (replace(loop, body=body),)

    def _written_out(self, loop: Do, values: range) -> Body:
        new: list[Statement] = []
        counter, at = loop.counter, loop.position.uncommented
        for value in values:
            setting = Assign(counter, build.number(value, counter.type), at)
            trip = self.body((setting, *relabelled(loop.body)))
            is_read = any(counter.symbol in accesses(s).uses for s in walk(trip))
            new += trip if is_read or exit_tags(trip) else trip[1:]
        past = build.number(values.start + len(values) * values.step, counter.type)
        return *new, *self.body((Assign(counter, past, at),))


def known_trips(statement: Statement) -> range | None:
    """The values of a loop's counter, if they are constants."""
    if type(statement) is not Do:
        return None
    start, stop, step = map(integer_value, (statement.start, statement.stop, statement.step))
    if start is None or stop is None or not step:
        return None
    return range(start, stop + (1 if step > 0 else -1), step)


def is_tiny(statement: Statement) -> bool:
    trips = known_trips(statement)
    return trips is not None and not trips[MOST_TRIPS:]
