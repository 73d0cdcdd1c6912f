"""Expressions as text, with the parentheses that make the compiler's tree the same as ours."""

import struct
from collections.abc import Iterable
from dataclasses import replace

from odyssey.emit.fixed_form import quoted
from odyssey.emit.local_names import LocalNames
from odyssey.emit.tokens import Name, Text, Verbatim, separated, spelt
from odyssey.ir import (
    INTEGER,
    TYPELESS,
    Apply,
    Base,
    Component,
    Const,
    Expr,
    Format,
    ImpliedDo,
    Maker,
    Namelist,
    Op,
    Range,
    Ref,
    Role,
    Symbol,
    Type,
)
from odyssey.ir.build import bare, is_number, number
from odyssey.ir.constants import constant_value
from odyssey.ir.expressions import Step
from odyssey.ir.operations import ARITHMETIC, RELATIONS
from odyssey.ir.types import promoted, real_of
from odyssey.rules.products import spelt_out

_NOT, _JOIN, _SUM, _ATOM = 4, 6, 7, 10
_PRECEDENCE = {".EQV.": 1, ".NEQV.": 1, ".OR.": 2, ".AND.": 3, **dict.fromkeys(RELATIONS, 5)}
_PRECEDENCE |= {"//": _JOIN, "+": _SUM, "-": _SUM, "*": 8, "/": 8, "**": 9}

_DIVIDING = {"/", "MOD", "MODULO"}
_PROMOTING = ARITHMETIC | RELATIONS
_TAKE_A_KIND = {"CEILING", "FLOOR", "IACHAR", "ICHAR", "INDEX", "LBOUND", "LEN", "LEN_TRIM", "NINT"}
_TAKE_A_KIND |= {"SCAN", "SIZE", "UBOUND", "VERIFY"}
_OF_ONE_TYPE = {"ATAN2", "DIM", "HYPOT", "IAND", "IEOR", "IOR", "MAX", "MIN", "MOD", "MODULO"}
_OF_ONE_TYPE |= {"SIGN"}
_CONVERSIONS = {"INTEGER": "INT", "REAL": "REAL", "DOUBLE PRECISION": "DBLE", "COMPLEX": "CMPLX"}
_CONVERSIONS |= {"LOGICAL": "LOGICAL"}
_GENERIC = {Base.INTEGER: "INT", Base.REAL: "REAL", Base.COMPLEX: "CMPLX", Base.LOGICAL: "LOGICAL"}


class ExpressionPrinter:
    def __init__(self, names: LocalNames) -> None:
        self.names = names
        self.namelists: dict[str, tuple[Name, list[Name]]] = {}  # each group and its members

    def __call__(self, expr: Expr, tight: bool = False) -> Text:
        """An expression that stands alone. A tight one, as in a subscript, has no blanks."""
        if type(expr) is Ref and not (expr.subscripts or expr.path):  # most are, for speed
            return self.names(expr.symbol)
        return self._text(bare(expr), tight)[0]

    def joined(self, exprs: Iterable[Expr], tight: bool = False) -> Text:
        return separated([self(expr, tight) for expr in exprs], "," if tight else ", ")

    def argument(self, expr: Expr) -> Text:
        """Parentheses around a variable make the argument a copy, so they stay."""
        return self._text(expr if type(bare(expr)) is Ref else bare(expr), False)[0]

    def assigned(self, value: Expr, target: Type) -> Text:
        """Without a conversion that the assignment makes anyway."""
        match bare(value):
            case Op("convert", (operand,), to) if _same(to, target) and operand.type != TYPELESS:
                return self(operand)
        return self(value)

    def procedure(self, symbol: Symbol) -> Name:
        if symbol.role is not Role.INTRINSIC:
            return self.names(symbol)
        if symbol.origin is Maker.OPENMP:  # as an external, which takes any kind of lock
            return self.names(replace(symbol, role=Role.PROCEDURE))
        if isinstance(symbol.origin, Maker) and symbol.origin in self.names.imports:
            return self.names.imported(symbol.name, symbol.origin)
        return self.names.intrinsic(symbol.name)

    def type_name(self, type: Type) -> Text:
        """In the standard's words, which flags promote as they do REAL*8 and DOUBLE COMPLEX."""
        if type.base is Base.CHARACTER:
            return f"CHARACTER({'*' if type.length is None else type.length})"
        if type.spelling == "DOUBLE COMPLEX":
            return applied("COMPLEX", [self._kind(type)])
        return f"{type.base.name}({type.kind})" if "*" in type.spelling else type.spelling

    def loop_control(self, start: Expr, stop: Expr, step: Expr) -> Text:
        limits = (start, stop) if is_number(step, 1) else (start, stop, step)
        return separated([self(limit, tight=True) for limit in limits])

    def _text(self, expr: Expr, tight: bool) -> tuple[Text, int]:
        """The text, and how tightly it binds."""
        match expr:
            case Ref():
                text: Text = self.names(expr.symbol)
                if expr.subscripts:
                    text = text, self._subscripts(expr.subscripts)
                return (text, *map(self._step, expr.path)) if expr.path else text, _ATOM
            case Op():
                return self._operation(expr, tight)
            case Const():
                return _constant(expr)
            case Format("*"):
                return "*", _ATOM
            case Format():
                return _string(expr.text)
            case Range(lower, upper):
                return (self(lower, True), ":", self(upper, True) if upper else ""), _ATOM
            case ImpliedDo(items, counter, start, stop, step):
                text = self.joined(items), ", ", self(counter), "="
                return ("(", text, self.loop_control(start, stop, step), ")"), _ATOM
            case Apply(function, args):
                return applied(self.procedure(function), map(self.argument, args)), _ATOM
            case Namelist(name, members):
                if name not in self.namelists:
                    group = self.names.required(Symbol(name, TYPELESS))
                    self.namelists[name] = group, [self.names.required(m.symbol) for m in members]
                return self.namelists[name][0], _ATOM

    def _subscripts(self, subscripts: tuple[Expr, ...]) -> Text:
        return ("(", self.joined(subscripts, tight=True), ")") if subscripts else ""

    def _step(self, step: Step) -> Text:
        if isinstance(step, Component):
            return f"%{step.field.name}", self._subscripts(step.subscripts)
        return "(", self(step.bounds), ")"

    def _operand(self, expr: Expr, least: int, tight: bool) -> Text:
        text, precedence = self._text(expr, tight)
        return text if precedence >= least else ("(", text, ")")

    def _operation(self, op: Op, tight: bool) -> tuple[Text, int]:
        if op.name in _DIVIDING and constant_value(op.args[1], roughly=True) == 0:
            op = Op(op.name, (op.args[0], _nought(op.args[1].type)), op.type)
        name, args = op.name, op.args
        if precedence := _PRECEDENCE.get(name):
            left, right = _without_implied_conversion(op) if name in _PROMOTING else args
            first = self._operand(left, precedence + (name == "**" or name in RELATIONS), tight)
            second = self._operand(right, precedence + (name != "**"), tight)
            gap = "" if tight or precedence > _SUM or name == "//" else " "
            return (first, f"{gap}{name}{gap}", second), precedence
        match name:
            case "paren":
                return ("(", self(op, tight), ")"), _ATOM
            case "passive":
                return ("(", self(args[0], tight), ")"), _ATOM
            case "guarded":
                return self._text(spelt_out(op), tight)
            case "masked":
                return self._masked(*args), _ATOM
            case "unchanged":
                return self._text(args[1], tight)
            case "neg":
                return ("-", self._operand(args[0], _SUM + 1, tight)), _SUM
            case ".NOT.":
                return (".NOT.", self._operand(args[0], _ATOM, tight)), _NOT
            case "array":
                return ("[", self.joined(args, tight), "]"), _ATOM
            case "every":  # a subscript with an end and a stride
                return (":", self(args[0], tight), ":", self(args[1], tight)), _ATOM
            case "%VAL" | "%REF":
                return applied(name, [self(args[0])]), _ATOM
            case "COS":  # extra parentheses stay: they keep gfortran from merging it with a SIN
                return applied(self.names.intrinsic(name), [self._text(args[0], tight)[0]]), _ATOM
            case "convert" | "CMPLX":
                return self._conversion(args, op.type, tight), _ATOM
        if name in _OF_ONE_TYPE:
            args = tuple(a if a.type == op.type else Op("convert", (a,), op.type) for a in args)
        has_kind = (name in _TAKE_A_KIND and op.type.spelling != "INTEGER") or (
            name in ("AINT", "ANINT") and op.type != args[0].type
        )
        kind = [("KIND=", self._kind(op.type))] if has_kind else []
        return applied(self.names.intrinsic(name), [self.joined(args, tight), *kind]), _ATOM

    def _masked(self, value: Expr, switch: Expr) -> Text:
        """Through the integer whose kind has the real's number, and so its size, under any flag."""
        zero, name = number(0, value.type), self.names.intrinsic
        kind = Op("KIND", (zero,), INTEGER)
        width = self.names(Symbol("WIDTH", INTEGER, (), Role.CONSTANT, kind, origin=Maker.ODYSSEY))
        bits = applied(name("TRANSFER"), [self(value), applied(name("INT"), ["0", width])])
        mask = "-", applied(name("INT"), [self(switch, tight=True), width])
        return applied(name("TRANSFER"), [applied(name("IAND"), [bits, mask]), self(zero)])

    def _conversion(self, args: tuple[Expr, ...], to: Type, tight: bool) -> Text:
        name = _CONVERSIONS.get(to.spelling)
        keeps_its_kind = name == "REAL" and args[0].type.base is Base.COMPLEX
        if name and not (keeps_its_kind and args[0].type.spelling != "COMPLEX"):
            return applied(self.names.intrinsic(name), [self.joined(args, tight)])
        kind = ",KIND=" if to.base is Base.COMPLEX else ",", self._kind(to)
        return applied(self.names.intrinsic(_GENERIC[to.base]), [(self.joined(args, tight), kind)])

    def _kind(self, type: Type) -> Text:
        if not type.is_differentiable:
            return str(type.kind)
        # -freal-8-real-16 changes declarations and constants, but not a KIND argument of 8.
        return applied(self.names.intrinsic("KIND"), [literal(0.0, real_of(type))])


def fortran(expr: Expr) -> str:
    """An expression alone, for a message."""
    names = LocalNames()
    text = ExpressionPrinter(names)(expr, tight=True)
    names.spell()
    return "".join(spelt(text))


def applied(procedure: Text, arguments: Iterable[Text]) -> Text:
    return procedure, "(", separated(arguments), ")"


def _nought(type: Type) -> Ref:
    """A variable that is zero: a compiler refuses to divide by the constant, even in dead code."""
    return Ref(Symbol("NOUGHT", type, value=number(0, type), origin=Maker.ODYSSEY))


def _constant(constant: Const) -> tuple[Text, int]:
    if constant.type.base is Base.CHARACTER:
        return _string(spelt_string(constant))
    if constant.type.base is Base.TYPELESS:
        return Verbatim(constant.text), _ATOM
    text = constant.text or literal(constant.value, constant.type)
    return text, _SUM if text[0] in "+-" else _ATOM


def spelt_string(constant: Const) -> str:
    """With any backslash escapes, for the compiler to read as it reads the user's."""
    text = constant.text
    return text[1:-1].replace(2 * text[0], text[0]) if "\\" in text else str(constant.value)


def _string(value: str) -> tuple[Text, int]:
    parts = quoted(value)
    return separated(parts, "//"), _JOIN if parts[1:] else _ATOM


def _same(first: Type, second: Type) -> bool:
    """Whether the types are equal whatever the compiler's flags."""
    return first == second and first.spelling == second.spelling


def _without_implied_conversion(op: Op) -> tuple[Expr, Expr]:
    def unconverted(operand: Expr, other: Expr) -> Expr:
        if type(operand) is Op and operand.name == "convert" and _same(operand.type, other.type):
            inner = operand.args[0]
            if inner.type.base <= Base.COMPLEX and _same(
                promoted(other.type, inner.type), other.type
            ):
                return inner
        return operand

    left, right = op.args
    if (plain := unconverted(left, right)) is not left:
        return plain, right
    plain = unconverted(right, left)
    return left, right if op.name == "**" and plain.type.base is Base.INTEGER else plain


def literal(value: complex | str, type: Type) -> str:
    """A constant that compiler flags promote as they do a variable of the type."""
    assert not isinstance(value, str)
    suffix = f"_{type.kind}" if "*" in type.spelling else ""
    match type.base:
        case Base.LOGICAL:
            return (".TRUE." if value else ".FALSE.") + suffix
        case Base.INTEGER:
            return f"{int(value.real)}{suffix}"
        case Base.COMPLEX:
            return f"({literal(value.real, real_of(type))},{literal(value.imag, real_of(type))})"
    digits, _, exponent = repr(_shortest(float(value.real), type.kind)).partition("e")
    if type.spelling == "DOUBLE PRECISION":
        return f"{digits.removesuffix('.0')}D{int(exponent or 0)}"
    return (f"{digits}E{int(exponent)}" if exponent else digits) + suffix


def _shortest(value: float, kind: int) -> float:
    """The number with the fewest digits that rounds to the value in this kind."""
    if kind != 4 or abs(value) > 1e38:
        return value
    rounded = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(near for near in rounded if struct.pack("f", near) == struct.pack("f", value))
