"""Random loop nests, and an interpreter that lists the addresses which they touch."""

import operator
import random
from collections import namedtuple

from odyssey.ir import Assign, Block, Call, Const, Do, Exit, If, Loop, Op, Ref, Stop
from odyssey.ir.traverse import references, symbols, walk

# `statement` and `ref` are the head's; `index` is that of the head's actual argument, if any.
Event = namedtuple("Event", "is_write address statement ref index")
# One execution of a statement or body of the head, with the integers as they were before it.
Span = namedtuple("Span", "what start end integers")
Array = namedtuple("Array", "base bounds")

SHAPES = [("-4:12", "-4:*"), ("0:5", "0:*"), ("-2:5,-2:5", "-2:5,-2:*"), ("4,4", "4,*")]


def source(seed):
    """HEAD touches A, itself and through SUB, which may call LEAF."""
    rng = random.Random(seed)
    shape, assumed = rng.choice(SHAPES)
    is_common = rng.random() < 0.3
    argument = ",A" if not is_common and rng.random() < 0.5 else ""
    declared = rng.choice([shape, assumed]) if argument else shape
    declared = declared.replace("4,", "LD,") if argument else declared
    lines = [f"SUBROUTINE HEAD(N,M,LD{argument})", f"DIMENSION A({declared})"]
    lines += ["COMMON /C/ KC" + ",A" * is_common]
    lines += _body(rng, {"A": declared}, "SUB")
    for name, callee in ("SUB", "LEAF"), ("LEAF", None):
        arrays = {v: rng.choice(["*", "-2:*", "1", "LD,*", "2,*", assumed]) for v in "VW"}
        arrays |= {"B": rng.choice([shape, "-3:2", "2,3"])} if is_common else {}
        lines += [f"SUBROUTINE {name}(N,M,LD,V,W)", "COMMON /C/ KC" + ",B" * is_common]
        lines += [f"DIMENSION {array}({bounds})" for array, bounds in arrays.items()]
        lines += _body(rng, arrays, callee)
    return "".join(f"{line if line[0].isdigit() else ' ' * 6 + line}\n" for line in lines)


def _body(rng, arrays, callee):
    labels = iter(range(10, 100))

    def number(names):
        a, b, c = rng.choice(names), rng.choice(names), rng.randint(1, 2)
        plain = [names[-1]] * 8 + [a, a, f"{c}", f"{c}", f"{a}+{c}", f"{a}-1"]
        odd = [f"{a}+{b}", f"{a}*{b}", f"MIN({a},{b})", f"({a}-2)/2+1", f"MOD({a},2)+1", "IP(1)"]
        return rng.choice(plain if rng.random() < 0.85 else odd)

    def element(names):
        array = rng.choice(list(arrays))
        return f"{array}({','.join(number(names) for _ in arrays[array].split(','))})"

    def condition(names):
        test = f"{number(names)}.{rng.choice(['LT', 'GE', 'EQ', 'NE'])}.{number(names)}"
        return rng.choice([test, test, "X.GT.0", f"{test}.AND.X.GT.0", f".NOT.{test}.OR.N.GT.2"])

    def fill(names):
        array = rng.choice(list(arrays))
        counters = ["I1", "I2"][: arrays[array].count(",") + 1]
        for counter, bounds in zip(counters, arrays[array].split(","), strict=True):
            lower, _, upper = bounds.rpartition(":")
            upper = number(names) if upper == "*" or rng.random() < 0.3 else upper
            yield f"DO {counter}={lower or 1},{upper}"
        guard = f"IF({condition([*names, 'I1'])})" * (rng.random() < 0.2)
        yield f"{guard}{array}({','.join(counters)})=1"
        yield from ["ENDDO"] * len(counters)

    def statements(names, depth, ways_out):
        yield from fill(names) if rng.random() < 0.2 else ()
        for _ in range(rng.randint(1, 3)):
            kind = rng.choice("wwwrrkccef" + "ddddddiilf" * (depth < 2))
            if kind in "wr":
                yield f"{element(names) if kind == 'w' else 'X'}={rng.choice([1, element(names)])}"
            elif kind == "f":
                yield from fill(names)
            elif kind == "k":
                yield f"{rng.choice(['K', 'K', 'KC', 'M'])}={number(names)}"
            elif kind == "c" and callee:
                yield f"L={number(names)}"
                pair = rng.choices([element(names), element(names)], k=2)
                yield f"CALL {callee}(({number(names)}),L,LD,{','.join(pair)})"
            elif kind == "e":
                yield f"IF({condition(names)}){rng.choice(ways_out)}"
            elif kind == "i":
                yield f"IF({condition(names)})THEN"
                yield from statements(names, depth + 1, ways_out)
                yield "ELSE"
                yield from statements(names, depth + 1, ways_out) if rng.random() < 0.6 else ()
                yield "ENDIF"
            elif kind in "dl":
                label, counter, last = next(labels), "IJ"[depth], number(names)
                first = rng.choice(["1", "1", number(names)])
                steps = [f"{first},{last}"] * 6 + [f"{last},{first},-1", f"{first},{last},2"]
                steps.append(f"{first},{last},LD-3")
                yield "DO WHILE(X.GT.0)" if kind == "l" else f"DO {counter}={rng.choice(steps)}"
                inner = names if kind == "l" else [*names, counter]
                yield from statements(inner, depth + 1, [*ways_out, f"GOTO {label}", "CYCLE"])
                yield "ENDDO"
                yield f"{label}    CONTINUE"

    found = statements(["KC", "K", "M", "N"], 0, ["RETURN", "RETURN", "STOP"])
    return ["DIMENSION IP(1)", "K=N", *found, "END"]


class IllegalError(Exception):
    """A subscript is out of bounds."""


class _JumpError(Exception):
    pass


def _quotient(a, b):
    return int(a / b)


_OPERATIONS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "neg": operator.neg,
    "paren": lambda a: a,
    "convert": lambda a: a,
    "MIN": min,
    "MAX": max,
    "MOD": lambda a, b: a - _quotient(a, b) * b,
    "MODULO": operator.mod,
    "MERGE": lambda a, b, condition: a if condition else b,
    ".NOT.": operator.not_,
    ".AND.": operator.and_,
    ".OR.": operator.or_,
} | {f".{name.upper()}.": getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")}


def value(expr, integers, rng=None):
    """Reals and the elements of IP are new random numbers each time."""
    match expr:
        case Const(constant):
            return constant
        case Op(name, args):
            return _OPERATIONS[name](*(value(arg, integers, rng) for arg in args))
        case Ref(symbol) if symbol.name == "IP":
            return rng.randint(1, 3)
        case Ref(symbol) if symbol.type.is_differentiable:
            return rng.choice([-1, 1])
    return integers.get(expr.symbol.name, 1)


def address(array, subscripts):
    offset, stride = 0, 1
    for k, (subscript, (lower, upper)) in enumerate(zip(subscripts, array.bounds, strict=True)):
        if subscript < lower or (k < len(subscripts) - 1 and subscript > upper):
            raise IllegalError
        offset += (subscript - lower) * stride
        stride *= (upper or 0) - lower + 1
    return array.base + offset


class Trace:
    """One run of HEAD. A has `size` elements, at addresses from 0."""

    def __init__(self, program, rng):
        self.program, self.rng = program, rng
        self.events, self.spans, self.through = [], [], None
        self.integers = {name: rng.randint(0, 4) for name in ("N", "M", "KC")} | {"LD": 4}
        self.arrays, self.size, self.stopped = {}, 64, False
        self.declare(program["HEAD"], {})
        self.array = self.arrays.get("A")
        if self.array and self.array.bounds[-1][1]:
            self.size = address(self.array, [upper for _, upper in self.array.bounds]) + 1
        try:
            self.run(program["HEAD"].body)
        except _JumpError:
            self.stopped = True

    def declare(self, routine, bases):
        members = (member for common in routine.commons for member in common.members)
        for symbol in (*routine.dummies, *members, *local_arrays(routine)):
            if symbol.shape and symbol.name != "IP":
                bounds = [
                    (self.value(b.lower), b.upper and self.value(b.upper)) for b in symbol.shape
                ]
                self.arrays[symbol.name] = Array(bases.get(symbol.name, (0,))[0], bounds)
        self.origins = {name: origin for name, (_, origin) in bases.items()}

    def value(self, expr):
        return value(expr, self.integers, self.rng)

    def locate(self, ref):
        array = self.arrays[ref.symbol.name]
        subscripts = [self.value(subscript) for subscript in ref.subscripts]
        found = address(array, subscripts)
        if found >= self.size or (ref.symbol.name == "B" and subscripts[-1] > array.bounds[-1][1]):
            raise IllegalError
        return found

    def touch(self, statement, ref, is_write):
        if ref.symbol.name in self.arrays:
            index = self.origins.get(ref.symbol.name)
            if self.through:
                statement, seen = self.through, None if index is None else self.through.args[index]
            self.events.append(
                Event(is_write, self.locate(ref), statement, seen if self.through else ref, index)
            )

    def run(self, what):
        start, before, is_head = len(self.events), dict(self.integers), not self.through
        try:
            for statement in what if type(what) is tuple else ():
                self.run(statement)
            self.execute(what)
        finally:
            if is_head:
                self.spans.append(Span(what, start, len(self.events), before))

    def execute(self, statement):
        match statement:
            case Assign(target, given):
                for ref in references(given):
                    self.touch(statement, ref, False)
                self.touch(statement, target, True)
                self.integers[target.symbol.name] = self.value(given)
            case If(condition, then, otherwise):
                self.run(then if self.value(condition) else otherwise)
            case Do(counter, start, stop, step, body):
                first, last, stride = map(self.value, (start, stop, step))
                self.integers[counter.symbol.name] = first
                for _ in range(min(99, (last - first + stride) // stride)):
                    self.run(body)
                    self.integers[counter.symbol.name] += stride
            case Loop(body):
                while True:
                    self.run(body)
            case Block(tag, body):
                try:
                    self.run(body)
                except _JumpError as jump:
                    if jump.args != (tag,):
                        raise
            case Exit(tag):
                raise _JumpError(tag)
            case Stop():
                raise _JumpError
            case Call():
                self.call(statement)

    def call(self, call):
        saved = self.integers, self.arrays, self.origins, self.through
        bases = {
            name: (self.locate(actual), self.origins.get(actual.symbol.name) if self.through else k)
            for name, k, actual in zip("VW", (3, 4), call.args[3:], strict=True)
        }
        inner = dict(zip(("N", "M", "LD"), map(self.value, call.args), strict=False))
        inner["KC"] = self.integers["KC"]
        self.integers, self.arrays, self.through = inner, {}, self.through or call
        try:
            self.declare(self.program[call.callee.name], bases)
            self.run(self.program[call.callee.name].body)
        finally:
            self.integers, self.arrays, self.origins, self.through = saved
            self.integers |= {"KC": inner["KC"], "L": inner["M"]}


def local_arrays(routine):
    return [symbol for s in walk(routine.body) for symbol in symbols(s) if symbol.shape]
