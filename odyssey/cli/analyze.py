"""`odyssey analyze` and `odyssey graph`."""

from dataclasses import replace
from functools import partial
from typing import Any

import click

from odyssey import driver
from odyssey.cli.model_options import model_options
from odyssey.cli.options import Reading, reading_options, selection_options
from odyssey.diagnostics import Diagnostic, UsageError
from odyssey.driver.facts import Analysis, analyze_sources
from odyssey.frontend import head_in
from odyssey.ir import Routine
from odyssey.report import graphviz
from odyssey.report.analysis import as_json, as_text, build_report
from odyssey.report.computation import computation
from odyssey.report.page import as_html
from odyssey.report.sarif import as_sarif

FORMATS = {"text": as_text, "json": as_json, "sarif": as_sarif, "html": as_html}
GRAPHS = {"calls": graphviz.calls, "dependencies": graphviz.dependencies}
OPERATIONS = ("computation", "tangent", "cotangent")


@click.command()
@selection_options(head_required=False)
@model_options
@click.option("--format", "form", type=click.Choice(list(FORMATS)), default="text", help="[text]")
@reading_options
def analyze(reading: Reading, form: str, **selection: Any) -> None:
    """Report calls, inputs, outputs, activity and hazards.

    SOURCES are files or folders. Without --head, the report covers all of them.
    """
    analysis, diagnostics = _analysis(reading, **selection)
    click.echo(FORMATS[form](build_report(selection["head"].upper(), analysis, diagnostics)))
    reading.judge(diagnostics)


@click.command()
@selection_options(head_required=False)
@model_options
@click.option("--show", type=click.Choice([*GRAPHS, *OPERATIONS]), default="calls", help="[calls]")
@reading_options
def graph(reading: Reading, show: str, **selection: Any) -> None:
    """Print a graph for Graphviz.

    For example: odyssey graph src --head cost | dot -Tsvg > calls.svg
    """
    if show in OPERATIONS:
        click.echo(_operations(reading, show, driver.Request(**selection)))
        return
    analysis, diagnostics = _analysis(reading, **selection)
    click.echo(GRAPHS[show](analysis))
    reading.show(diagnostics)


def _operations(reading: Reading, show: str, request: driver.Request) -> str:
    if not request.head:
        raise UsageError(f"--show {show} needs a --head.")
    program = reading.load(request.head).program
    if show == "computation":
        return computation(program, str((head_in(program, request.head) or program[""]).name))
    mode: Any = show
    # These would only hide where a value comes from.
    request = replace(request, mode=mode, without=frozenset(["blocks", "slots", "vectorise"]))
    units, diagnostics = driver.derive(program, request)
    reading.show(diagnostics)
    derived = {unit.name: unit for unit in units if isinstance(unit, Routine)}
    return computation(program | derived, str(units[0].name))


def _analysis(reading: Reading, **fields: Any) -> tuple[Analysis, list[Diagnostic]]:
    request = driver.Request(**fields)
    if not (head := request.head) and request != driver.Request(""):
        raise UsageError("--wrt, --of, --size and the options for solvers need a --head.")
    read = partial(reading.read, head) if head else reading.read
    analysis = analyze_sources(read, request)
    return analysis, reading.kept(analysis.diagnostics)
