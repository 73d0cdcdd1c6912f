"""Diagnostics in the form that compilers use and editors understand."""

from odyssey.diagnostics import Diagnostic
from odyssey.report.source import printable, source_line

WIDEST_LINE = 160


def format_diagnostic(diagnostic: Diagnostic, why: str = "") -> str:
    position = diagnostic.position
    where = f"{position}:{position.column}" if position else "odyssey"
    lines = [f"{where}: {diagnostic.severity}: {diagnostic.message} [{diagnostic.code}]"]
    if position and (text := source_line(position.file, position.line)):
        lines.append(f"{position.line:6} | {text[:WIDEST_LINE]}")
    if len(diagnostic.chain) > 1:
        lines.append(f"  Reached by {' -> '.join(diagnostic.chain)}")
    lines += (f"  {line}" for text in (why, diagnostic.advice) for line in text.splitlines())
    return "\n".join(map(printable, lines))
