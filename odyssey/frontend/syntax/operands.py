"""Parses expressions, and lists of them, in linear time.

fparser is not used here: it takes time exponential in the depth of calls, and refuses `X**-2`.
"""

import re
from functools import lru_cache

from odyssey.diagnostics import SourceError
from odyssey.frontend.syntax.nodes import NAME, Node, NodeKind, invalid, unsupported

_STRING = r"""(?:'[^']*')+|(?:"[^"]*")+"""
_TOKEN = re.compile(
    rf"""(?:H_|[BOZX])?(?:{_STRING}) | {NAME}
    | (?:\d+(?:\.(?![A-Z]+\.)\d*)? | \.\d+) (?:[EDQ][+-]?\d+)? (?:_\w+)?
    | \.(?:TRUE|FALSE)\._\w+ | \.[A-Z]+\. | \(/ | /\) | \*\* | // | [=/<>]= | .""",
    re.VERBOSE | re.ASCII | re.DOTALL,
)
_NESTING = re.compile(rf"""{_STRING}|[][()'"]""")

_SYNONYMS = {"<": ".LT.", "<=": ".LE.", ">": ".GT.", ">=": ".GE.", "==": ".EQ.", "/=": ".NE."}
_LEVELS = (
    (),  # the user's own binary operators
    (".EQV.", ".NEQV.", ".XOR."),
    (".OR.",),
    (".AND.",),
    (*_SYNONYMS, *_SYNONYMS.values()),
    ("//",),
    ("+", "-"),
    ("*", "/"),
    ("**",),
)
_SYNONYMS[".XOR."] = ".NEQV."
_PRECEDENCE = {name: level for level, names in enumerate(_LEVELS) for name in names}
_QUOTED = {"'": NodeKind.STRING, '"': NodeKind.STRING, "H": NodeKind.HOLLERITH}
_END = " "
_CONSTRUCTORS = {"[": "]", "(/": "/)"}
_DEFINED = re.compile(r"\.(?!(?:TRUE|FALSE|NOT)\.)[A-Z]+\.")
_OMITTED = Node(NodeKind.OMITTED)


def canonical(operator: str) -> str:
    return _SYNONYMS.get(operator, operator)


def outline(text: str) -> str:
    """The text with blanks in place of strings and of all that is between parentheses."""
    pieces, depth, done = [], 0, 0
    for found in _NESTING.finditer(text):
        mark = found[0]
        if mark in "([":
            depth += 1
            if depth == 1:
                pieces.append(text[done : found.end()])
                done = found.end()
        elif mark in ")]":
            depth -= 1
            if depth < 0:
                raise invalid("a ')' has no '(' to match")
            if depth == 0:
                pieces.append(" " * (found.start() - done))
                done = found.start()
        elif len(mark) == 1:
            raise invalid("a character constant is not closed")
        elif depth == 0:
            pieces += (text[done : found.start()], " " * len(mark))
            done = found.end()
    if depth:
        raise invalid("a '(' is not closed")
    return "".join(pieces) + text[done:]


def split(text: str, separator: str) -> list[str]:
    """Split at a character, but not inside parentheses or strings."""
    parts, start = [], 0
    for part in outline(text).split(separator):
        parts.append(text[start : start + len(part)])
        start += len(part) + 1
    return parts


def parse_expression(text: str) -> Node:
    parser = _Parser(text)
    node = parser.expression(0)
    parser.expect(_END)
    return node


@lru_cache(1 << 12)  # so that equal bounds are the same nodes, which a scope resolves once
def parse_list(text: str) -> tuple[Node, ...]:
    return _Parser(text).items(_END)


class _Parser:
    def __init__(self, text: str) -> None:
        self.ahead: list[str] = [_END, _END, *reversed(_TOKEN.findall(text))]  # the next is last

    def expect(self, token: str) -> None:
        if (found := self.ahead.pop()) != token:
            raise _unexpected(found)

    def items(self, closer: str) -> tuple[Node, ...]:
        found = []
        if self.ahead[-1] != closer:
            found.append(self.item())
            while self.ahead[-1] == ",":
                self.ahead.pop()
                found.append(self.item())
        self.expect(closer)
        return tuple(found)

    def item(self) -> Node:
        ahead = self.ahead
        if ahead[-2] == "=" and ahead[-1][0].isalpha():
            name, _ = ahead.pop(), ahead.pop()
            return Node(NodeKind.KEYWORD, name, (self.range(may_be_empty=True),))
        return self.range()

    def range(self, may_be_empty: bool = False) -> Node:
        ahead = self.ahead
        parts = [self.bound()]
        while ahead[-1] == ":":
            ahead.pop()
            parts.append(self.bound())
        if len(parts) > 1:
            return Node(NodeKind.RANGE, "", tuple(parts))
        if parts[0] is _OMITTED and not may_be_empty:
            raise _unexpected(ahead[-1])
        return parts[0]

    def bound(self) -> Node:
        ahead = self.ahead
        if ahead[-1] in (":", ",", ")", _END):
            return _OMITTED
        if ahead[-1] in ("*", "&"):
            ahead.pop()
            return Node(NodeKind.STAR, ahead.pop() if ahead[-1].isdecimal() else "")
        return self.expression(0)

    def expression(self, weakest: int) -> Node:
        """As much as operators of this precedence and above bind."""
        ahead = self.ahead
        token = ahead.pop()
        if token in ("+", "-"):
            left = Node(NodeKind.UNARY, token, (self.expression(max(weakest, _PRECEDENCE["*"])),))
        elif token == ".NOT.":
            left = Node(NodeKind.UNARY, token, (self.expression(_PRECEDENCE[".EQ."]),))
        elif token[0] == "." and _level(token) == 0:
            left = Node(NodeKind.UNARY, token, (self.primary(ahead.pop()),))
        else:
            left = self.primary(token)
        while (level := _level(ahead[-1])) >= weakest:
            name = ahead.pop()
            right = self.expression(level if name == "**" else level + 1)
            left = Node(NodeKind.BINARY, _SYNONYMS.get(name, name), (left, right))
        return left

    def primary(self, token: str) -> Node:
        ahead, first = self.ahead, token[0]
        if token[-1] in "'\"" and len(token) > 1:
            literal = Node(_QUOTED.get(first, NodeKind.BOZ), token)
            return self._with_substring(literal) if literal.kind is NodeKind.STRING else literal
        if "A" <= first <= "Z":
            node = self.designator(token) if ahead[-1] == "(" else Node(NodeKind.NAME, token)
            return self._with_components(node) if ahead[-1] == "%" else node
        if token in _CONSTRUCTORS:
            return Node(NodeKind.CONSTRUCTOR, self._type(), self.items(_CONSTRUCTORS[token]))
        if token == "(":
            return Node(NodeKind.LIST, "", self.items(")"))
        if token.startswith((".TRUE.", ".FALSE.")):
            return Node(NodeKind.LOGICAL, token.partition("_")[0])
        if "0" <= first <= "9" or (first == "." and token[1:2].isdecimal()):
            return Node(NodeKind.NUMBER, token)
        if token == "%" and ahead[-1] in ("VAL", "REF", "LOC") and ahead[-2] == "(":
            return self.designator("%" + ahead.pop())
        raise _unexpected(token)

    def designator(self, name: str) -> Node:
        self.ahead.pop()
        return self._with_substring(Node(NodeKind.APPLY, name, self.items(")")))

    def _with_components(self, node: Node) -> Node:
        ahead = self.ahead
        while ahead[-1] == "%" and ahead[-2][0].isalpha():
            ahead.pop()
            node = Node(NodeKind.COMPONENT, ahead.pop(), (node,))
            while ahead[-1] == "(":
                ahead.pop()
                node = Node(NodeKind.INDEXED, "", (node, *self.items(")")))
        return node

    def _type(self) -> str:
        """Takes the `TYPE ::` with which a constructor may start."""
        ahead, depth = self.ahead, 0
        for index in range(len(ahead) - 1, 1, -1):
            depth += (ahead[index] == "(") - (ahead[index] == ")")
            if not depth and ahead[index] == ahead[index - 1] == ":":
                text = "".join(reversed(ahead[index + 1 :]))
                del ahead[index - 1 :]
                return text
            if not depth and ahead[index] in (",", "]", "/)", *_CONSTRUCTORS):
                break
        return ""

    def _with_substring(self, node: Node) -> Node:
        if self.ahead[-1] != "(":
            return node
        self.ahead.pop()
        node = Node(NodeKind.SUBSTRING, "", (node, self.item()))
        self.expect(")")
        return node


def _level(token: str) -> int:
    """The precedence of a binary operator; -1 for any other token."""
    if (level := _PRECEDENCE.get(token)) is not None:
        return level
    return 0 if token[0] == "." and _DEFINED.fullmatch(token) else -1


def _unexpected(token: str) -> SourceError:
    if token == "[":
        return unsupported("a coarray")
    if token == _END:
        return invalid("the statement ends too soon")
    return invalid(f"{token[:40]!r} is not expected here")
