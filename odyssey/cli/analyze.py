"""`odyssey analyze`."""

import json

import click

from odyssey import pipeline
from odyssey.cli.options import Reading, reading_options, selection_options
from odyssey.report.text import format_diagnostic


@click.command()
@selection_options(head_required=False)
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
@reading_options
def analyze(
    reading: Reading,
    head: str,
    wrt: tuple[str, ...],
    of: tuple[str, ...],
    sizes: tuple[str, ...],
    form: str,
) -> None:
    """Report calls, inputs, outputs, activity and hazards."""
    sources = reading.read(*filter(None, [head]))
    request = pipeline.Request(head, wrt, of, sizes=sizes) if head else None
    analysis = pipeline.analyze(sources.program, request)
    found = reading.kept([*sources.diagnostics, *analysis.diagnostics])
    if form == "json":
        rows = [{"code": d.code, "severity": d.severity, "message": d.message} for d in found]
        click.echo(json.dumps({"diagnostics": rows}))
    else:
        click.echo("\n".join(map(format_diagnostic, found)))
    reading.judge(found)
