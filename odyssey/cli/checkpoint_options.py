"""The options that bound a cotangent's memory."""

import click

from odyssey.cli.options import options
from odyssey.driver import memory_limit

checkpoint_options = options(
    click.option(
        "--checkpoint",
        "checkpoints",
        multiple=True,
        metavar="ROUTINE:LOOP=SNAPSHOTS",
        help="Reverse a loop from so many snapshots. LOOP is a label, lineN, or a callee's name.",
    ),
    click.option(
        "--memory",
        callback=lambda _, __, size: memory_limit(size),
        metavar="SIZE",
        help="Keep the tape within this size, such as 32M, by checkpointing where it helps.",
    ),
)
