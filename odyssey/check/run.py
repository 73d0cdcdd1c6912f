"""A check from start to end."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from odyssey.check import verdicts
from odyssey.check.bench import Bench
from odyssey.check.child import RunFailure, WorkingFolder
from odyssey.check.failures import explain, uses_files
from odyssey.check.inputs import choose_inputs, given_values
from odyssey.check.precision import is_single
from odyssey.check.remedies import diagnose
from odyssey.check.results import Results
from odyssey.check.trial import CHECKED_MODES, Trial
from odyssey.diagnostics import SourceError, UsageError
from odyssey.driver import Request
from odyssey.native.builder import Builder
from odyssey.native.compiled_modes import COPY
from odyssey.native.loading import Library


@dataclass(frozen=True)
class Settings:
    values: Sequence[str]  # each NAME=VALUE,...
    file: Path | None
    seed: int
    seconds: float  # for one run
    all_steps: bool  # try every step size in quadruple precision too, for a plot
    is_quick: bool = False  # only whether it passes matters, and not why it fails


def check(builder: Builder, settings: Settings) -> Results:
    def attempt(request: Request) -> Results:
        quick = replace(settings, all_steps=False, is_quick=True)
        return _check(replace(builder, request=request), quick)

    results = _check(builder, settings)
    diagnose(results, builder.diagnostics, builder.request, attempt)
    return results


def _check(builder: Builder, settings: Settings) -> Results:
    interface = builder.interface
    given = given_values(interface, settings.values, settings.file)
    wrt, of = ([symbol.name for symbol in group] for group in (interface.wrt, interface.of))
    results = Results(interface.head, wrt, of)
    generator = np.random.default_rng(settings.seed)
    guessed: list[str] = []
    with tempfile.TemporaryDirectory() as scratch, np.errstate(all="ignore"):
        folder = WorkingFolder(Path(scratch), uses_files(builder))
        try:
            results.precision = "single" if is_single(builder) else "double"
            copy = [COPY] if builder.request.fresh and interface.saves else []
            library = Library(builder.build([*CHECKED_MODES, *copy]), interface)
            inputs = choose_inputs(library, folder, settings.seconds, given, generator)
            results.random = [symbol.name for symbol in inputs.random]
            guessed = [symbol.name for symbol in inputs.guessed]
            if unset := ", ".join(dict.fromkeys(symbol.name for symbol in inputs.unset)):
                results.notes.append(f"Left at zero in COMMON: {unset}. Give --set or --setup.")
            epsilon = float(np.finfo(results.precision).eps)
            bench = Bench(
                library, inputs.point, inputs.dimensions, folder, settings.seconds, epsilon
            )
            trial = Trial(builder, bench, results.precision, generator, not settings.is_quick)
            _test(trial, settings, results)
        except SourceError as fault:
            results.fault = fault.diagnostic
        except RunFailure as failure:
            results.fault = explain(failure, builder, guessed)
        except MemoryError:
            raise UsageError("The arrays do not fit in memory. Check at smaller sizes.") from None
    return results


def _test(trial: Trial, settings: Settings, results: Results) -> None:
    if failed := verdicts.not_finite(trial):
        results.tests.append(failed)
        return
    if not any(map(np.any, trial.declared.tangent.derivatives.values())):
        results.notes.append("The tangent is zero at this point.")
    if settings.is_quick and (failed := verdicts.far_off(trial, results)):
        results.tests.append(failed)
        return
    if why := trial.widen():
        results.notes.append(f"Quadruple precision could not be used: {why}.")
    results.rounding = trial.rounding()
    results.tests.append(verdicts.values(trial))
    results.tests.append(verdicts.tangent(trial, results, settings.all_steps))
    results.tests.append(verdicts.dot_product(trial))
    results.tests += filter(None, [verdicts.second_call(trial, results)])
