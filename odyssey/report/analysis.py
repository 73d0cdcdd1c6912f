"""What `odyssey analyze` reports, and its text and JSON forms."""

import json
import textwrap
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import networkx as nx

from odyssey.diagnostics import Diagnostic, Position, Severity
from odyssey.driver.facts import Analysis
from odyssey.report.codes import WHY
from odyssey.report.source import printable
from odyssey.report.text import format_diagnostic

JSON_VERSION = 1
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
    diagnostic: Diagnostic
    routine: str  # the routine that contains it; empty if there is none


@dataclass(frozen=True)
class Report:
    head: str  # empty for a whole tree
    analysis: Analysis
    findings: tuple[Finding, ...]


def build_report(head: str, analysis: Analysis, diagnostics: Iterable[Diagnostic]) -> Report:
    """Findings come gravest first, each with its routine and a chain of calls from the head."""
    starts = sorted(
        (*_file_and_line(facts.position), name) for name, facts in analysis.routines.items()
    )
    chains = nx.single_source_shortest_path(analysis.graph, head) if head in analysis.graph else {}

    def finding(diagnostic: Diagnostic) -> Finding:
        where = _file_and_line(diagnostic.position)
        index = bisect_right(starts, where, key=lambda start: start[:2]) - 1
        routine = starts[index][2] if index >= 0 and starts[index][0] == where[0] else ""
        chain = diagnostic.chain or tuple(chains.get(routine, ()))
        return Finding(replace(diagnostic, chain=chain), routine)

    ordered = sorted(
        diagnostics, key=lambda d: (SEVERITIES.index(d.severity), _file_and_line(d.position))
    )
    return Report(head, analysis, tuple(map(finding, ordered)))


def _file_and_line(position: Position | None) -> tuple[str, int]:
    return (position.file, position.line) if position else ("", 0)


def summary(report: Report) -> str:
    counts = Counter(finding.diagnostic.severity for finding in report.findings)
    counted = [(len(report.analysis.routines), "routine"), *((counts[s], s) for s in SEVERITIES)]
    return ", ".join(f"{count} {noun}{'s' * (count != 1)}" for count, noun in counted)


def as_text(report: Report) -> str:
    lines = ["Call graph", *_call_tree(report), "", "Routines"]
    has_activity = any(facts.active for facts in report.analysis.routines.values())
    for name, facts in sorted(report.analysis.routines.items()):
        lines.append(printable(f"  {name}  {facts.position}"))
        lines += _row("reads", facts.reads) + _row("writes", facts.writes)
        lines += _row("active", facts.active) if has_activity else []
    lines += ["", "Findings"] if report.findings else [""]
    for finding in report.findings:
        diagnostic = finding.diagnostic
        lines += [format_diagnostic(diagnostic, WHY.get(diagnostic.code, "")), ""]
    return "\n".join([*lines, summary(report)])


def _row(title: str, names: Sequence[str]) -> list[str]:
    text = printable(", ".join(names)) or "nothing"
    return textwrap.wrap(text, 100, initial_indent=f"    {title:8}", subsequent_indent=" " * 12)


def _call_tree(report: Report) -> Iterator[str]:
    """Each routine's callees are listed once, where it first appears."""
    graph, seen = report.analysis.graph, set[str]()
    # Routines that nothing calls come first; any left after those lie in or under a cycle.
    for root in sorted(graph, key=lambda n: (n != report.head, graph.in_degree(n) > 0, n)):
        pending = [] if root in seen else [(root, 1)]
        while pending:
            name, depth = pending.pop()
            remark = "" if name in report.analysis.routines else "  (no source)"
            if name not in seen:
                seen.add(name)
                pending += ((callee, depth + 1) for callee in sorted(graph[name], reverse=True))
            elif graph[name]:
                remark = "  (see above)"
            yield f"{'  ' * depth}{name}{remark}"


def as_json(report: Report) -> str:
    return json.dumps(as_data(report), indent=2)


def as_data(report: Report) -> dict[str, Any]:
    graph, routines = report.analysis.graph, report.analysis.routines
    return {
        "version": JSON_VERSION,
        "head": report.head or None,
        "routines": [
            {
                "name": name,
                "file": facts.position.file,
                "line": facts.position.line,
                "calls": sorted(graph[name]),
                "reads": facts.reads,
                "writes": facts.writes,
                "active": facts.active,
            }
            for name, facts in sorted(routines.items())
        ],
        "without_source": sorted(name for name in graph if name not in routines),
        "diagnostics": [_finding_data(finding) for finding in report.findings],
    }


def _finding_data(finding: Finding) -> dict[str, Any]:
    diagnostic, position = finding.diagnostic, finding.diagnostic.position
    return {
        "code": diagnostic.code,
        "severity": diagnostic.severity,
        "message": diagnostic.message,
        "file": position and position.file,
        "line": position and position.line,
        "column": position and position.column,
        "routine": finding.routine or None,
        "chain": diagnostic.chain,
        "why": WHY.get(diagnostic.code, ""),
        "advice": diagnostic.advice,
    }
