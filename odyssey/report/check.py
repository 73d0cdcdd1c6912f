"""What `odyssey check` found, as text, JSON and a plot."""

import json
import math
from pathlib import Path

from odyssey.check.results import Results
from odyssey.diagnostics import Diagnostic

VERSION = 1
DIGITS = {"single": 7, "double": 16}


def _digits(results: Results, error: float) -> int:
    """How many digits agree, at this relative error."""
    most = DIGITS[results.precision]
    return min(most, round(-math.log10(min(error, 1)))) if error else most


def _lost(results: Results) -> dict[str, int]:
    most = DIGITS[results.precision]
    return {name: most - _digits(results, error) for name, error in results.rounding.items()}


def verdict_as_text(results: Results) -> str:
    lines = [
        f"{results.head}: derivatives of {', '.join(results.of)} with respect to "
        f"{', '.join(results.wrt)}, in {results.precision} precision"
    ]
    if results.random:
        lines.append(f"Random inputs: {', '.join(results.random)}")
    if results.tests:
        lines += ["", f"  {'test':12} digits  result"]
    for test in results.tests:
        verdict = "ok" if test.passed else "FAILED"
        row = f"  {test.name:12} {_digits(results, test.error):6}  {verdict:6}  {test.detail}"
        lines.append(row.rstrip())
    lines.append("")
    if results.taylor_order is not None:
        lines.append(f"Order of the Taylor remainder: {results.taylor_order:.1f}")
    if results.rounding:
        lost = ", ".join(f"{name} {digits}" for name, digits in _lost(results).items())
        lines.append(f"Digits lost to rounding: {lost}")
    return "\n".join([*lines, *results.notes, "Passed." if results.passed else "Failed."])


def explanation(results: Results) -> list[str]:
    """The lines for what was found after the verdict."""
    lines = []
    if failed := [options for options in results.tried if options != results.remedy]:
        lines.append(f"Tried in vain: {'; '.join(failed)}")
    if results.reason:
        lines.append(f"Reason: {results.reason.code}, at {results.reason.position}")
    if results.remedy:
        lines.append(f"Remedy: {results.remedy}")
    return lines + results.given_up


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def diagnostic_as_json(diagnostic: Diagnostic) -> dict[str, object]:
    position = diagnostic.position
    return {
        "code": diagnostic.code,
        "severity": diagnostic.severity,
        "message": diagnostic.message,
        "file": position and position.file,
        "line": position and position.line,
        "chain": diagnostic.chain,
        "advice": diagnostic.advice,
    }


def as_json(results: Results, diagnostics: list[Diagnostic]) -> str:
    tests = [
        {
            "name": test.name,
            "passed": test.passed,
            "digits": _digits(results, test.error),
            "error": _finite(test.error),
            "detail": test.detail,
        }
        for test in results.tests
    ]
    report = {
        "version": VERSION,
        "head": results.head,
        "wrt": results.wrt,
        "of": results.of,
        "passed": results.passed,
        "precision": results.precision,
        "random_inputs": results.random,
        "tests": tests,
        "taylor_order": results.taylor_order,
        "digits_lost": _lost(results),
        "sweeps": {
            precision: [{"step": step, "error": _finite(error)} for step, error in curve]
            for precision, curve in results.error_curves.items()
        },
        "notes": results.notes + results.given_up,
        "cause": results.cause and diagnostic_as_json(results.cause),
        "reason": results.reason and diagnostic_as_json(results.reason),
        "remedy": results.remedy or None,
        "tried": results.tried,
        "diagnostics": list(map(diagnostic_as_json, diagnostics)),
    }
    return json.dumps(report, indent=2)


def plot(results: Results, path: Path) -> None:
    """The tangent's error against the step. The suffix gives the format."""
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    axes = figure.add_subplot()
    for precision, curve in results.error_curves.items():
        steps, errors = [step for step, _ in curve], [max(error, 1e-17) for _, error in curve]
        axes.loglog(steps, errors, "o-", label=f"{precision} precision")
    axes.set(xlabel="relative step", ylabel="relative error")
    axes.set_title(f"{results.head}: tangent against central differences", parse_math=False)
    axes.legend()
    figure.savefig(path)
