"""The options that say what the program means to compute, where its statements do not."""

import click

from odyssey.cli.options import list_option, options

model_options = options(
    list_option(
        "--fixed-point",
        "ROUTINE:LOOP",
        "This loop converges: differentiate its limit. LOOP is a label or lineN.",
    ),
    list_option(
        "--linear-solve",
        "ROUTINE:RHS:SOLUTION",
        "This routine solves a symmetric system: differentiate the equation.",
    ),
    list_option(
        "--passive", "ROUTINE[:VARIABLE]", "No derivative leaves this routine or variable."
    ),
    click.option(
        "--fresh", is_flag=True, help="Start each call with SAVE variables as they were at first."
    ),
    click.option(
        "--strong-zeros",
        is_flag=True,
        help="A zero derivative times an infinite or NaN partial is zero.",
    ),
)
