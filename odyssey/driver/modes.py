"""Which passes give each mode, and what its routines are called."""

from collections.abc import Sequence

from odyssey.derive.derivation import Derivation
from odyssey.derive.modes.cotangent import cotangent
from odyssey.derive.modes.reuse import Reuse
from odyssey.derive.modes.split import split
from odyssey.derive.modes.tangent import tangent
from odyssey.derive.reverse.reversal import Reversal
from odyssey.diagnostics import UsageError
from odyssey.driver.request import Request
from odyssey.ir import Routine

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
    if request.split or request.reuse:  # what is kept must stay whole, and the values with it
        given += ["--no-values"] * (not request.values) + ["--memory"] * bool(request.memory)
        given += ["--checkpoint"] * bool(request.checkpoints)
    if len(given) > 1:
        raise UsageError(f"{given[0]} and {given[1]} cannot be given together.")
    return choices[given[0]][1] if given else (f"{letter}L",)


def derived_routines(derived: Derivation, request: Request, names: Sequence[str]) -> list[Routine]:
    """Those that the user calls come first."""
    if request.split or request.reuse:
        return split(derived, names, request.without, Reuse if request.reuse else Reversal)
    if request.mode == "tangent":
        return tangent(derived, names[0])
    return cotangent(derived, names[0], request.without).routines
