"""Which passes give each mode, and what its routines are called."""

from contextlib import suppress
from dataclasses import replace

from odyssey.derive.reverse.reversal import Style
from odyssey.diagnostics import SourceError, UsageError
from odyssey.driver.checkpointing import with_heavy_loops
from odyssey.driver.linearization import Linearization
from odyssey.driver.request import Request
from odyssey.driver.reversals import reversals
from odyssey.driver.schedule import Derivation, Derived, derivation, tangents
from odyssey.ir.verify import verify_after

_HIGHEST_ORDER = {"tangent": 6, "cotangent": 2}


def suffixes(request: Request) -> tuple[str, ...]:
    """One for each routine that the user calls. Raises UsageError if the options do not combine."""
    letter, highest = request.mode[0].upper(), _HIGHEST_ORDER[request.mode]
    if not 1 <= request.order <= highest:
        raise UsageError(f"--order {request.order}: the {request.mode} has orders 1 to {highest}.")
    if (request.split and letter == "T") or (request.reuse and letter == "C"):
        raise UsageError("--split is for the cotangent, and --reuse for the tangent.")
    choices = {
        "--vector": (request.vector, (f"{letter}V",)),
        "--order": (request.order > 1, (f"{letter}{request.order}",)),
        "--split": (request.split, ("FW", "BW")),
        "--reuse": (request.reuse, ("TS", "TF")),
    }
    given = [option for option, (is_given, _) in choices.items() if is_given]
    # What is kept must stay whole, and the values with it. An owner can record it again.
    if (request.split or request.reuse) and not request.owns_tape:
        given += ["--no-values"] * (not request.values) + ["--memory"] * bool(request.memory)
        given += ["--checkpoint"] * bool(request.checkpoints)
    if len(given) > 1:
        raise UsageError(f"{given[0]} and {given[1]} cannot be given together.")
    return choices[given[0]][1] if given else (f"{letter}L",)


def derived_units(start: Linearization, names: tuple[str, ...]) -> tuple[Derivation, Derived]:
    """And the derivation that gave them. A cotangent with heavy loops takes a second."""
    derived, state, request = start.derivation, start.state, start.derivation.request
    if request.mode == "tangent" and not request.reuse:
        return derived, tangents(derived, names[0])
    style = Style.REUSE if request.reuse else Style.SPLIT if request.split else Style.JOINT
    units = reversals(derived, style, names)
    if style is Style.JOINT and not request.memory and "replay" not in request.without:
        with suppress(SourceError):  # what cannot be replayed is taped whole
            if program := with_heavy_loops(state, derived, units):
                verify_after("replay", program.values())
                again = derivation(replace(state, analyses=state.analyses.after(program)))
                return again, reversals(again, style, names)
    return derived, units
