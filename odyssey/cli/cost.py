"""`odyssey cost`."""

from typing import Any

import click

from odyssey import driver
from odyssey.cli.checkpoint_options import checkpoint_options
from odyssey.cli.derive import switched_off, without_option
from odyssey.cli.model_options import model_options
from odyssey.cli.options import Reading, reading_options, selection_options
from odyssey.driver.facts import tape_costs
from odyssey.report.cost import as_json, as_text

FORMATS = {"text": as_text, "json": as_json}


@click.command()
@selection_options()
@without_option
@model_options
@checkpoint_options
@click.option("--format", "form", type=click.Choice(list(FORMATS)), default="text", help="[text]")
@reading_options
def cost(reading: Reading, form: str, without: tuple[str, ...], **fields: Any) -> None:
    """Report what the cotangent keeps on its tape, and why."""
    request = driver.Request(mode="cotangent", without=switched_off(without), **fields)
    costs, diagnostics = tape_costs(reading.load(request.head).program, request)
    reading.show(diagnostics)
    click.echo(FORMATS[form](costs))
