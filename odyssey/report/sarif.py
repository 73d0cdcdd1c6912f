"""Findings as SARIF 2.1.0, which editors and code-review tools show beside the source."""

import json
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from odyssey.diagnostics import Position
from odyssey.report.analysis import Finding, Report
from odyssey.report.codes import WHY


def as_sarif(report: Report) -> str:
    codes = sorted({finding.diagnostic.code for finding in report.findings})
    rules = [
        {"id": code} | ({"fullDescription": _message(WHY[code])} if code in WHY else {})
        for code in codes
    ]
    run = {
        "tool": {"driver": {"name": "Odyssey", "version": version("odyssey-ad"), "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(report, finding) for finding in report.findings],
    }
    return json.dumps({"version": "2.1.0", "runs": [run]}, indent=2)


def _result(report: Report, finding: Finding) -> dict[str, Any]:
    diagnostic, routines = finding.diagnostic, report.analysis.routines
    result: dict[str, Any] = {
        "ruleId": diagnostic.code,
        "level": diagnostic.severity,
        "message": _message(f"{diagnostic.message}\n{diagnostic.advice}".strip()),
    }
    if diagnostic.position:
        result["locations"] = [_location(diagnostic.position, finding.routine)]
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
        uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
        location["physicalLocation"] = {
            "artifactLocation": {"uri": uri},
            "region": {"startLine": position.line, "startColumn": position.column},
        }
    if routine:
        location["logicalLocations"] = [{"name": routine, "kind": "function"}]
    return location
