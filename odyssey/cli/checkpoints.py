"""The options that bound a cotangent's memory."""

import re

import click

from odyssey.cli.options import options

_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?)([KMGT]?)(?:I?B)?", re.ASCII)


def _bytes(_: click.Context, __: click.Parameter, text: str | None) -> int:
    if text is None:
        return 0
    match = _SIZE.fullmatch(text.strip().upper())
    size = int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " ")) if match else 0
    if not 0 < size < 2**60:
        raise click.BadParameter(f"{text} is not a size such as 32M or 1.5G.")
    return size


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
        callback=_bytes,
        metavar="SIZE",
        help="Keep the tape within this size, such as 32M, by checkpointing where it helps.",
    ),
)
