"""Where isl works: a context, a budget, and the identifiers that isl knows parameters by.

What a question costs depends on all that was asked in its context before, and a question that runs
out of budget is answered "unknown". So each piece of work has a context to itself.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any

import islpy as isl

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

    def parse(self, kind: Callable[[str, isl.Context], Any], text: str) -> Any:
        """Not cut short by the budget, as isl would print that as a syntax error."""
        if (parsed := self._parsed.get(text)) is None:
            declared = ", ".join(dict.fromkeys(re.findall(r"p\d+", text)))
            self._context.set_max_operations(0)
            parsed = self._parsed[text] = kind(f"[{declared}] -> {{ {text} }}", self._context)
            self._context.set_max_operations(_BUDGET)
        return parsed


_current: ContextVar[Workspace] = ContextVar("workspace")
current = _current.get
