"""From a problem to its bounds: a run for each piece of the box and each group of inputs."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import combinations, product

import numpy as np

from odyssey.bounding import concrete
from odyssey.bounding.enclosure import Enclosure, flaw
from odyssey.bounding.interpreter import Interpreter
from odyssey.bounding.interval import Array, Interval
from odyssey.bounding.jets import Domain, Jet, JetSpace, monomials
from odyssey.bounding.memory import Area
from odyssey.bounding.problem import Problem
from odyssey.bounding.variables import start_of
from odyssey.bounding.zonotope import Zonotope
from odyssey.diagnostics import Diagnostic, SourceError, UsageError
from odyssey.ir import Base, Symbol

DOMAINS: dict[str, type[Domain]] = {"interval": Interval, "zonotope": Zonotope}

MOST_MONOMIALS = 128  # of the highest order in one run, which bounds its memory
MOST_ENTRIES = 1 << 26  # of the result
HIGHEST_ORDER = 16


def enclose(problem: Problem, order: int, domain: str, pieces: int = 1) -> Enclosure:
    if domain not in DOMAINS:
        raise UsageError(f"The domain is {' or '.join(DOMAINS)}, not {domain!r}.")
    if not 0 <= order <= HIGHEST_ORDER or pieces < 1:
        raise UsageError(f"The order is from 0 to {HIGHEST_ORDER}, and the pieces 1 or more.")
    outputs, inputs = map(problem.count, (problem.interface.of, problem.interface.wrt))
    if not 0 < outputs * max(inputs, inputs**order) <= MOST_ENTRIES or not inputs:
        raise UsageError(f"There would be {outputs * inputs**order} bounds of order {order}.")
    with np.errstate(all="ignore"):
        found = (_tightest(problem, box, order, domain) for box in _cut(problem.box, pieces))
        return reduce(_joined, found)


def samples(problem: Problem, order: int, count: int) -> list[Enclosure]:
    """The values and derivatives at random points of the box, each as narrow as rounding."""
    low, high = np.clip([problem.box.low, problem.box.high], -1e300, 1e300)
    found = []
    for x in np.random.default_rng(0).uniform(low, high, (count, len(low))):
        with suppress(SourceError):  # a STOP, at a point that has no value
            found.append(enclose(replace(problem, box=Interval(x, x)), order, "interval"))
    return found


def _cut(whole: Interval, count: int) -> list[Interval]:
    """Cut the box into pieces, halving the oldest along its longest side relative to the whole."""
    pieces, lengths = [whole], whole.high - whole.low
    while len(pieces) < count:
        piece = pieces[0]
        parts = np.nan_to_num((piece.high - piece.low) / lengths)
        if not parts.any():
            break
        is_cut = np.arange(parts.size) == parts.round(6).argmax()
        middle = np.clip(piece.low / 2 + piece.high / 2, piece.low, piece.high)
        pieces.append(Interval(piece.low, np.where(is_cut, middle, piece.high)))
        pieces.append(Interval(np.where(is_cut, middle, piece.low), piece.high))
        del pieces[0]
    return pieces


def _joined(a: Enclosure, b: Enclosure) -> Enclosure:
    derivatives = tuple(map(Interval.join, a.derivatives, b.derivatives))
    return Enclosure(derivatives, tuple(dict.fromkeys(a.diagnostics + b.diagnostics)))


def _tightest(problem: Problem, box: Interval, order: int, domain: str) -> Enclosure:
    """The domain's bounds, intersected with those of intervals so that they are never looser."""
    found = _enclose(problem, box, order, DOMAINS[domain])
    if DOMAINS[domain] is Interval:
        return found
    try:
        plain = _enclose(problem, box, order, Interval)
    except SourceError:  # intervals may fail to decide a branch or a subscript
        return found
    derivatives = tuple(map(Interval.narrowed, found.derivatives, plain.derivatives))
    return Enclosure(derivatives, found.diagnostics)


def _groups(inputs: int, order: int) -> Iterator[list[int]]:
    """Sets of inputs, such that any `order` of them are together in one."""
    sizes = range(1, MOST_MONOMIALS + 1)
    fitting = (
        n for n in sizes if order and math.comb(order * (n + 1) - 1, order) <= MOST_MONOMIALS
    )
    size = max(fitting, default=1)
    blocks = [range(inputs)[start : start + size] for start in range(0, inputs, size)]
    for chosen in combinations(blocks, min(order, len(blocks))):
        yield [index for block in chosen for index in block]


def _enclose(problem: Problem, box: Interval, order: int, domain: type[Domain]) -> Enclosure:
    outputs, inputs = map(problem.count, (problem.interface.of, problem.interface.wrt))
    bounds = [Interval(*np.empty((2, outputs, *[inputs] * k))) for k in range(order + 1)]
    diagnostics: list[Diagnostic] = []
    for group in _groups(inputs, order):
        interpreter = Interpreter(
            problem.program, problem.statics, JetSpace(domain, len(group), order)
        )
        try:
            result = _run(interpreter, problem, interpreter.space.inputs(box, group))
        except SourceError as error:
            fault = error.diagnostic
            position = fault.position or interpreter.position
            raise SourceError(fault.code, fault.message, position, fault.advice) from None
        diagnostics += [flaw(*found) for found in interpreter.flaws]
        for k, (bound, term) in enumerate(zip(bounds, result.terms, strict=True)):
            indices = monomials(len(group), k)
            entries = [indices[tuple(sorted(e))] for e in product(range(len(group)), repeat=k)]
            block = np.ix_(range(outputs), *[group] * k)
            found = term.box[:, entries].map(lambda a: a.reshape(outputs, *[len(group)] * k))  # noqa: B023
            bound.low[block], bound.high[block] = found.low, found.high
    return Enclosure(tuple(bounds), tuple(dict.fromkeys(diagnostics)))


def _run(interpreter: Interpreter, problem: Problem, inputs: Jet) -> Jet:
    for holder in problem.holders:
        interpreter.position = holder.position
        for data in holder.data:
            interpreter.initialise(data)
    if problem.setup:
        interpreter.run(problem.setup, {})
    head, lanes = problem.program[problem.interface.head], interpreter.lanes
    interpreter.position = head.position
    actuals = {formal: start_of(_area(problem, formal)) for formal in head.formals}

    def elements(symbol: Symbol) -> tuple[Area, Array]:
        first = actuals.get(symbol) or interpreter.variable(symbol).first
        return first.area, first.index + np.arange(problem.count([symbol]))

    for area, values in problem.statics.known():
        lanes.write(area, np.arange(area.size), concrete.convert(values, area.type))
    for symbol, values in problem.values.items():
        lanes.write(*elements(symbol), concrete.convert(values, symbol.type))
    for symbol, part in problem.parts(problem.ranged).items():
        lanes.write(*elements(symbol), inputs.take(np.arange(part.start, part.stop)))
    interpreter.run(head, actuals)
    if not interpreter.is_live:
        raise SourceError("stop", "the program stops for every input in the box")
    outputs = [lanes.read(*elements(symbol)) for symbol in problem.interface.of]
    return interpreter.space.concatenate(list(map(interpreter.space.jet, outputs)))


def _area(problem: Problem, formal: Symbol) -> Area:
    type = formal.type
    if type.base is Base.CHARACTER and type.length is None:
        type = replace(type, length=max(map(len, problem.values.get(formal, [""]))))
    return Area(formal.name, type, math.prod(problem.shapes.get(formal, ())))
