"""A check from start to end."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from odyssey import progress
from odyssey.check import verdicts
from odyssey.check.bench import Bench
from odyssey.check.causes import locate_cause
from odyssey.check.child import RunFailure, WorkingFolder
from odyssey.check.deadline import Deadline
from odyssey.check.elements import Elements
from odyssey.check.failures import explain, uses_files
from odyssey.check.inputs import choose_inputs, given_values
from odyssey.check.precision import is_single
from odyssey.check.ranks import RankedFolder
from odyssey.check.remedies import diagnose
from odyssey.check.results import Results, Verdict
from odyssey.check.trial import CHECKED_MODES, Trial
from odyssey.diagnostics import SourceError, UsageError
from odyssey.driver import Request
from odyssey.native.builder import Builder
from odyssey.native.compiled_modes import COPY
from odyssey.native.loading import Library

LEAST_SEARCH = 60  # seconds, for the statement at fault and again for a remedy
_ANOTHER_SLOPE = (
    "At wide steps, differences agree on another slope. The function may ripple, or bend sharply "
    "near this point."
)


@dataclass(frozen=True)
class Settings:
    values: Sequence[str]  # each NAME=VALUE,...
    file: Path | None
    seed: int
    seconds: float  # for one run
    all_steps: bool  # try every step size in quadruple precision too, for a plot
    is_quick: bool = False  # only whether it passes matters, and not why it fails
    ranks: int = 1


def check(builder: Builder, settings: Settings, announce: Callable[[Results], None]) -> Results:
    """`announce` gets the results once the verdict is sure, before any search for a cause."""

    def attempt(request: Request) -> Results:
        quick = replace(settings, all_steps=False, is_quick=True)
        with _checked(replace(builder, request=request), quick) as found:
            return found.without_searches()

    seconds = max(settings.seconds, LEAST_SEARCH)
    with _checked(builder, settings) as results:
        is_sure = not (results.passed and results.suspect)
        if is_sure:
            announce(results)
        locate_cause(results, Deadline("Looking for the statement", seconds))
    tries = Deadline("Trying remedies", seconds)
    warnings, request = builder.diagnostics, builder.request
    diagnose(results, warnings, request, lambda other: tries.run(partial(attempt, other)))
    if not is_sure:
        if results.passed:
            results.notes.append(_ANOTHER_SLOPE)
        announce(results)
    return results


@contextmanager
def _checked(builder: Builder, settings: Settings) -> Iterator[Results]:
    """The searches in the results can be made until the context ends."""
    interface = builder.interface
    given = given_values(interface, settings.values, settings.file)
    wrt, of = ([symbol.name for symbol in group] for group in (interface.wrt, interface.of))
    results = Results(interface.head, wrt, of)
    if settings.ranks > 1:
        results.notes.append(f"On {settings.ranks} ranks; elements are counted through all.")
    generator = np.random.default_rng(settings.seed)
    guessed: list[str] = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(_folder(Path(scratch), builder, settings.ranks)) as folder,
        np.errstate(all="ignore"),
    ):
        try:
            results.precision = "single" if is_single(builder) else "double"
            copy = [COPY] if builder.request.fresh and interface.saves else []
            progress.report("Building")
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
            trial = Trial(builder, bench, results.precision, generator)
            _test(trial, settings, results)
        except SourceError as fault:
            results.fault = fault.diagnostic
        except RunFailure as failure:
            results.fault = explain(failure, builder, guessed)
        except MemoryError:
            raise UsageError("The arrays do not fit in memory. Check at smaller sizes.") from None
        yield results


def _folder(root: Path, builder: Builder, ranks: int) -> WorkingFolder:
    if builder.mpi_calls:
        starts_mpi = not builder.mpi_calls.isdisjoint(("MPI_INIT", "MPI_INIT_THREAD"))
        return RankedFolder(root, uses_files(builder), ranks, starts_mpi and bool(builder.setup))
    if ranks > 1:
        raise UsageError(f"--ranks {ranks}: {builder.interface.head} reaches no MPI call.")
    return WorkingFolder(root, uses_files(builder))


def _test(trial: Trial, settings: Settings, results: Results) -> None:
    def beyond_rounding(test: Callable[[], Verdict]) -> Verdict:
        verdict = test()
        if verdict.cause and trial.allow_for_rounding() and (again := test()).passed:
            return again
        return verdict

    if failed := verdicts.not_finite(trial):
        results.tests.append(failed)
        return
    if not any(map(np.any, trial.declared.tangent.derivatives.values())):
        results.notes.append("The tangent is zero at this point.")
    if settings.is_quick and (failed := verdicts.far_off(trial, results)):
        results.tests.append(failed)
        return
    progress.report("Building in quadruple precision")
    if why := trial.widen():
        results.notes.append(f"Quadruple precision could not be used: {why}.")
    results.tests.append(verdicts.values(trial))
    tangent = beyond_rounding(lambda: verdicts.tangent(trial, results, settings.all_steps))
    dot_product = beyond_rounding(lambda: verdicts.dot_product(trial))
    results.rounding = trial.rounding()
    elements = Elements(trial)
    if results.passed and tangent.passed:
        tangent = verdicts.tangent_by_element(trial, elements, results) or tangent
        if tangent.passed and dot_product.passed:
            dot_product = verdicts.dot_product_by_element(trial, elements) or dot_product
    if not elements.is_complete:
        results.notes.append("Not every element was judged by its own size: give more --timeout.")
    results.tests += tangent, dot_product
    results.tests += filter(None, [verdicts.second_call(trial, results)])
