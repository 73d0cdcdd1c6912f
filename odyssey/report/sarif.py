"""Findings as SARIF 2.1.0, which editors and code-review tools show beside the source."""

import json
import os
from collections import Counter
from hashlib import sha256
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import quote

from odyssey.diagnostics import Position
from odyssey.frontend.source.fixed_form import expand_tab
from odyssey.report.analysis import Finding, Report
from odyssey.report.codes import WHY
from odyssey.report.source import source_line

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_OF_AN_ERROR = "Odyssey cannot differentiate this code as it stands."


def as_sarif(report: Report) -> str:
    """With all that GitHub's code scanning marks as required."""
    rules = [*map(_rule, sorted({finding.diagnostic.code for finding in report.findings}))]
    seen = Counter[str]()
    run = {
        "tool": {"driver": {"name": "Odyssey", "version": version("odyssey-ad"), "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(report, finding, seen) for finding in report.findings],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _rule(code: str) -> dict[str, Any]:
    why = WHY.get(code, _OF_AN_ERROR)
    return {
        "id": code,
        "shortDescription": _message(code.replace("-", " ").capitalize()),
        "fullDescription": _message(why),
        "help": _message(f"{why} See {code} in Odyssey's manual, docs/diagnostics.md."),
    }


def _result(report: Report, finding: Finding, seen: Counter[str]) -> dict[str, Any]:
    """`seen` counts the fingerprints so far, which tell a finding again after lines have moved."""
    diagnostic, routines = finding.diagnostic, report.analysis.routines
    result: dict[str, Any] = {
        "ruleId": diagnostic.code,
        "level": diagnostic.severity,
        "message": _message(f"{diagnostic.message}\n{diagnostic.advice}".strip()),
    }
    # GitHub shows no result that has no location.
    fallback = routines.get(report.head) or next(iter(routines.values()), None)
    if position := diagnostic.position or (fallback.position if fallback else None):
        result["locations"] = [_location(position, finding.routine)]
        words = diagnostic.code, finding.routine, *source_line(position.file, position.line).split()
        seen[digest := sha256(" ".join(words).encode()).hexdigest()[:16]] += 1
        result["partialFingerprints"] = {"primaryLocationLineHash": f"{digest}:{seen[digest]}"}
    if len(diagnostic.chain) > 1:
        frames = [
            {"location": _location(routines[name].position if name in routines else None, name)}
            for name in reversed(diagnostic.chain)
        ]
        result["stacks"] = [{"frames": frames}]
    return result


def _message(text: str) -> dict[str, str]:
    """In SARIF, `{0}` is a placeholder and `[text](target)` a link."""
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}


def _location(position: Position | None, routine: str) -> dict[str, Any]:
    location: dict[str, Any] = {}
    if position:
        path = Path(position.file)
        if path.is_relative_to(Path.cwd()):  # GitHub wants paths from the repository's root
            path = path.relative_to(Path.cwd())
        uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
        location["physicalLocation"] = {
            "artifactLocation": {"uri": uri},
            "region": _region(position),
        }
    if routine:
        location["logicalLocations"] = [{"name": routine, "kind": "function"}]
    return location


def _region(position: Position) -> dict[str, int]:
    """From the position to the end of its line.

    The reader counts bytes, with a leading tab expanded. SARIF counts code points.
    """
    text = source_line(position.file, position.line)
    expanded = expand_tab(text)
    ends = accumulate(1 if letter == "\ufffd" else len(letter.encode()) for letter in expanded)
    before = sum(end < position.column for end in ends) - (len(expanded) - len(text))
    start = max(before, 0) + 1 if text else position.column
    return {
        "startLine": position.line,
        "startColumn": start,
        "endLine": position.line,
        "endColumn": max(start, len(text)) + 1,
    }
