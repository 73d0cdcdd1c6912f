"""The analysis as one self-contained HTML page.

The page holds the JSON report, and its script draws only what is being looked at. All of the
user's text reaches the document as text nodes.
"""

import json
from importlib.resources import files
from string import Template

from odyssey.diagnostics import Position
from odyssey.report.analysis import Report, as_data, summary
from odyssey.report.source import source_lines

CONTEXT_LINES = 5


def as_html(report: Report) -> str:
    data = as_data(report)
    data["summary"] = summary(report)
    for row, finding in zip(data["diagnostics"], report.findings, strict=True):
        row["excerpt"] = _excerpt(finding.diagnostic.position)
    page, style, script = (
        files(__name__).joinpath(name).read_text(encoding="ascii")
        for name in ("page.html", "page.css", "page.js")
    )
    # Without a "<", nothing in the data can end its script element.
    embedded = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return Template(page).substitute(style=style, script=script, data=embedded)


def _excerpt(position: Position | None) -> list[tuple[int, str]]:
    if position is None:
        return []
    first = max(1, position.line - CONTEXT_LINES)
    lines = source_lines(position.file, first, position.line + CONTEXT_LINES)
    return list(enumerate(lines, first))
