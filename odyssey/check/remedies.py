"""Finds the warning that explains a failed check, by trying the options that warnings offer."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, zip_longest
from typing import Any

from odyssey.check.deadline import OutOfTime
from odyssey.check.results import Results, Verdict
from odyssey.diagnostics import Diagnostic, UsageError
from odyssey.driver import Request

MOST_TRIES = 6
GAIN = 100  # how much a remedy must cut the error, lest a looser tolerance pass for a cure

_IN_THE_VALUES = ("nan", "values-differ", "no-differences")  # no option changes a value
_OF_THE_PROGRAM = ("skipped-steps", "branch-dependence", "second-call")  # these say why already

Attempt = Callable[[Request], Results]


def diagnose(
    results: Results, warnings: Sequence[Diagnostic], request: Request, attempt: Attempt
) -> None:
    """Add the reason and the remedy to the results, where there is one."""
    test = results.failure
    if test is None or test.cause is None or test.cause.code in _IN_THE_VALUES or results.reason:
        return
    cause, is_second = test.cause, test.name == "second call"
    likely = sorted(
        warnings,
        key=lambda w: ((w.code == "stale-derivative") != is_second, _distance(w, cause)),
    )
    for options, warning in islice(_candidates(likely, request), MOST_TRIES):
        try:
            is_mended = _mends(test, attempt, with_options(request, options))
        except OutOfTime:
            results.given_up.append(f"There was no time to try {options}: give more --timeout.")
            break
        results.tried.append(options)
        if is_mended:
            results.remedy, results.reason = options, warning
            if cause.code not in _OF_THE_PROGRAM:
                cause = replace(warning, severity="error")
            advice = f"This is no fault in the differentiation. With {options} the check passes."
            return _blame(results, test, replace(cause, advice=advice, remedies=(options,)))
    for warning in likely:
        is_skipped = warning.code == "skipped-branch" and warning.position == cause.position
        if is_skipped or (warning.code == "stale-derivative" and is_second):
            results.reason = warning
            advice = f"At {warning.position}, {warning.message}. {warning.advice}"
            return _blame(results, test, replace(cause, advice=advice))


def _distance(warning: Diagnostic, cause: Diagnostic) -> tuple[bool, float, bool]:
    """Least for a warning just above the branch at fault, then for a loop of a known form."""
    is_guess = len(warning.remedies) < 2  # any loop is offered --fixed-point
    at, branch = warning.position, cause.position if cause.code in _OF_THE_PROGRAM else None
    if at and branch and at.file == branch.file:
        return at.line > branch.line, abs(branch.line - at.line), is_guess
    return True, math.inf, is_guess


def _candidates(
    warnings: Sequence[Diagnostic], request: Request
) -> Iterator[tuple[str, Diagnostic]]:
    """Each warning's first option before any second one. The firsts are tried together too."""
    offers = [[(options, w) for options in w.remedies] for w in warnings if w.remedies]
    ranked = [offer for rank in zip_longest(*offers) for offer in rank if offer]
    if offers:
        together = " ".join(dict.fromkeys(own[0][0] for own in offers))
        ranked.insert(min(len(offers), MOST_TRIES // 2), (together, ranked[0][1]))
    seen = {request}
    for options, warning in ranked:
        if (wanted := with_options(request, options)) not in seen:
            seen.add(wanted)
            yield options, warning


def with_options(request: Request, options: str) -> Request:
    """The request with more options, as they are typed."""
    for option in f" {options}".split(" --")[1:]:
        flag, _, words = option.strip().partition(" ")
        field = flag.replace("-", "_")
        value: Any = True
        if words:
            value = tuple(dict.fromkeys((*getattr(request, field), *words.split(","))))
        request = replace(request, **{field: value})
    return request


def _mends(failed: Verdict, attempt: Attempt, request: Request) -> bool:
    try:
        found = attempt(request)
    except UsageError:  # the option does not fit this program
        return False
    is_better = (t.name == failed.name and t.error * GAIN <= failed.error for t in found.tests)
    return found.passed and not found.suspect and any(is_better)


def _blame(results: Results, failed: Verdict, cause: Diagnostic) -> None:
    results.record(replace(failed, cause=cause))
