"""A rule, run for one case of its routine."""

from collections.abc import Callable
from dataclasses import replace

from odyssey.diagnostics import Position
from odyssey.ir import Case, Symbol
from odyssey.rules.linalg.algebra import all_undefined
from odyssey.rules.linalg.entries import TABLE, Arguments
from odyssey.rules.linalg.matrices import Store, compact_shape
from odyssey.rules.linalg.recording import Step, new_symbol, record, recording, when


def compact(store: Store, suffix: str, is_linear: bool = False) -> Store:
    """A local variable with room for the same rectangle."""
    shape, symbol = compact_shape(store.height, store.width), store.symbol
    made = new_symbol(symbol.name + suffix, symbol.type, shape, is_linear)
    return Store(made, store.height, store.width)


def with_own_tangent(store: Store) -> Store:
    is_real = store.symbol.type.is_differentiable
    return replace(store, tangent=compact(store, "", True)) if is_real else store


def run_rule(
    case: Case,
    formals: dict[str, Symbol],
    at: Position,
    locate: Callable[[Store], Store] = with_own_tangent,
    is_varied: Callable[[Symbol], bool] = lambda _: True,
) -> tuple[Arguments, list[Step]]:
    """The arguments as it declares them, and the steps for a call that meets their `condition`."""
    entry = TABLE[case.name]
    with recording(at) as success:
        r = Arguments(entry, case, formals, locate, is_varied)
        if not r.is_query:
            entry.rule(r)
    if "RESULT" in r:
        r.vector("RESULT")
    if "INFO" not in r:
        return r, success
    with recording(at) as steps:
        info = r.vector("INFO")[1]
        with when(info.eq(0)):
            record(*success)
        with when(info.ne(0)):
            for variable in r.results():
                if not variable.outlasts_failure:
                    all_undefined(variable.used, "its results are used although INFO is not zero")
    return r, steps
