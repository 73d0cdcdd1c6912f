"""The value of an `#if`, in C's arithmetic on 64 bits."""

import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

MOST_NESTED = 100

_BITS = 64
_TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.)*'|\.?\d(?:[eEpP][-+]|[\w.])*|\w+|<<|>>|[<>=!]=|&&|\|\||\+\+|--|\S""",
    re.ASCII,
)
_NUMBER = re.compile(r"(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9][0-9]{0,30})(u?l{0,2}|l{1,2}u)")
_CHARACTER = re.compile(r"\\([0-7]{1,3})|\\x([0-9A-Fa-f]+)|\\(.)|(.)")
_ESCAPES = dict(zip("abefnrtv\\'\"?", "\a\b\x1b\f\n\r\t\v\\'\"?", strict=True))
_LEVELS = (",", "?", "||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {mark: level for level, marks in enumerate(_LEVELS) for mark in marks.split()}
_UNARY: dict[str, Callable[[int], int]] = {"+": operator.pos, "-": operator.neg, "~": operator.inv}
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "|": operator.or_,
    "^": operator.xor,
    "&": operator.and_,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "%": lambda left, right: left - _quotient(left, right) * right,
}


class ConditionError(Exception):
    """Says what is wrong with a condition."""


class _Integer(NamedTuple):
    value: int
    is_unsigned: bool = False


def _wrapped(value: int, is_unsigned: bool) -> _Integer:
    half = 0 if is_unsigned else 1 << (_BITS - 1)
    return _Integer((value + half) % (1 << _BITS) - half, is_unsigned)


@lru_cache(1 << 12)
def is_true(condition: str) -> bool:
    """Its macros are expanded already, so any name stands for zero."""
    parser = _Parser(condition)
    result = parser.expression(0, True)
    parser.expect("")
    return result.value != 0


class _Parser:
    """Evaluates as it parses. An operand that is not `needed` may divide by zero."""

    def __init__(self, condition: str) -> None:
        self.tokens = ["", *reversed(_TOKEN.findall(condition))]
        self.depth = 0

    def expect(self, mark: str) -> None:
        if (token := self.tokens.pop()) != mark:
            raise ConditionError(f"`{token}` is out of place" if token else f"`{mark}` is missing")

    def expression(self, lowest: int, needed: bool) -> _Integer:
        self.depth += 1
        if self.depth > MOST_NESTED:
            raise ConditionError(f"it is nested more than {MOST_NESTED} deep")
        left = self._operand(needed)
        while (level := _PRECEDENCE.get(self.tokens[-1], -1)) >= lowest:
            mark, holds = self.tokens.pop(), left.value != 0
            if mark == "?":
                yes = self.expression(0, needed and holds)
                self.expect(":")
                no = self.expression(level, needed and not holds)
                left = _wrapped((yes if holds else no).value, yes.is_unsigned or no.is_unsigned)
            elif mark in ("&&", "||"):
                is_settled = holds == (mark == "||")
                right = self.expression(level + 1, needed and not is_settled)
                left = _Integer(int(holds if is_settled else right.value != 0))
            else:
                left = _binary(mark, left, self.expression(level + 1, needed), needed)
        self.depth -= 1
        return left

    def _operand(self, needed: bool) -> _Integer:
        token = self.tokens.pop()
        if token == "(":
            inner = self.expression(0, needed)
            self.expect(")")
            return inner
        if token in _UNARY or token == "!":
            value, is_unsigned = self.expression(len(_LEVELS), needed)
            if token == "!":
                return _Integer(int(not value))
            return _wrapped(_UNARY[token](value), is_unsigned)
        return _literal(token)


def _binary(mark: str, left: _Integer, right: _Integer, needed: bool) -> _Integer:
    if mark == ",":
        return right
    if mark in ("<<", ">>"):  # a negative count shifts the other way
        count, is_left = min(abs(right.value), _BITS), (mark == "<<") == (right.value >= 0)
        return _wrapped(left.value << count if is_left else left.value >> count, left.is_unsigned)
    if mark in "/%" and not right.value:
        if needed:
            raise ConditionError("it divides by zero")
        return left
    is_unsigned = left.is_unsigned or right.is_unsigned
    operands = (_wrapped(each.value, is_unsigned).value for each in (left, right))
    if mark in _COMPARISONS:
        return _Integer(int(_COMPARISONS[mark](*operands)))
    return _wrapped(_ARITHMETIC[mark](*operands), is_unsigned)


def _literal(token: str) -> _Integer:
    if number := _NUMBER.fullmatch(token.lower()):
        digits = number[1]
        value = int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
        return _wrapped(value, "u" in number[2])  # traditional cpp needs the U, however large
    if token.isidentifier() and token != "defined":
        return _Integer(0)
    if len(token) > 2 and token[0] == "'":
        codes = [_code(*parts) for parts in _CHARACTER.findall(token[1:-1])]
        if len(codes) > 4 or max(codes) > 127:
            raise ConditionError(f"the value of {token} depends on the machine")
        return _Integer(int.from_bytes(codes))
    raise ConditionError(f"`{token}` is not an integer" if token else "an operand is missing")


def _code(octal: str, hexadecimal: str, escaped: str, plain: str) -> int:
    if octal or hexadecimal:
        return int(octal, 8) if octal else int(hexadecimal, 16)
    if escaped and escaped not in _ESCAPES:
        raise ConditionError(f"\\{escaped} is not a character")
    return ord(plain or _ESCAPES[escaped])
