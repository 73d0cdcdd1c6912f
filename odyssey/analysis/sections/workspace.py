"""Where isl works: a context, a budget, and the identifiers that isl knows parameters by.

What a question costs depends on all that was asked in its context before, and a question that runs
out of budget is answered "unknown". So each piece of work has a context to itself.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, lru_cache
from typing import Any

import islpy as isl

_PARAMETER = re.compile(r"p\d+")
_BUDGET = 150_000  # of isl's elementary operations, allocations and pivots, for one question


class GiveUpError(Exception):
    """The answer to the question in hand is "unknown"."""


class OverBudgetError(GiveUpError):
    pass


class Workspace:
    def __init__(self) -> None:
        self.parameters: dict[str, Any] = {}  # by identifier
        self._identifiers: dict[Hashable, str] = {}
        self._parsed: dict[str, Any] = {}

    @cached_property
    def _context(self) -> isl.Context:
        return isl.Context()

    @contextmanager
    def question(self) -> Iterator[None]:
        """Makes this the current workspace, with a new budget."""
        outer = _current.set(self)
        self._context.reset_operations()
        self._context.set_max_operations(_BUDGET)
        try:
            yield
        except isl.Error as error:
            raise OverBudgetError from error
        finally:
            self._context.set_max_operations(0)
            _current.reset(outer)

    def identifier(self, parameter: Hashable) -> str:
        if (identifier := self._identifiers.get(parameter)) is None:
            identifier = self._identifiers[parameter] = f"p{len(self._identifiers)}"
            self.parameters[identifier] = parameter
        return identifier

    def parse(self, kind: type, text: str) -> Any:
        """Not cut short by the budget, as isl would print that as a syntax error."""
        if (parsed := self._parsed.get(text)) is None:
            self._context.set_max_operations(0)
            parsed = self._parsed[text] = _read(kind, text, self._context)
            self._context.set_max_operations(_BUDGET)
        return parsed


def _read(kind: type, text: str, context: isl.Context) -> Any:
    """isl reads matrices twenty times as fast as formulas, and few formulas differ but in names."""
    names = {name: f"p{k}" for k, name in enumerate(dict.fromkeys(_PARAMETER.findall(text)))}
    plain = _PARAMETER.sub(lambda found: names[found[0]], text)
    matrices = kind is not isl.PwAff and _matrices(kind, _declared(names.values(), plain))
    if not matrices:
        return kind(_declared(names, text), context)
    parsed = kind(matrices, context)
    for k, name in enumerate(names):
        parsed = parsed.set_dim_name(isl.dim_type.param, k, name)
    return parsed


def _declared(parameters: Iterable[str], text: str) -> str:
    return f"[{', '.join(parameters)}] -> {{ {text} }}"


@lru_cache(1 << 12)
def _matrices(kind: type, formula: str) -> str | None:
    """In PolyLib's format. None where that loses something: a quotient, or an empty set's rank."""
    context = isl.Context()
    parsed = kind(formula, context)
    relation = isl.Map.from_range(parsed) if kind is isl.Set else parsed
    pieces = relation.get_basic_maps()
    if not pieces or any(piece.dim(isl.dim_type.div) for piece in pieces):
        return None
    printer = isl.Printer.to_str(context).set_output_format(isl.format.EXT_POLYLIB)
    return printer.print_map(relation).get_str() if parsed.dim(isl.dim_type.out) else None


_current: ContextVar[Workspace] = ContextVar("workspace")
current = _current.get
