"""What is known of a program unit that cannot be read."""

from collections.abc import Sequence

from odyssey.diagnostics import Diagnostic, Position, SourceError
from odyssey.immutable import immutable


@immutable()
class UnitFailure:
    """`externals` are the routines that it seems to use: their errors belong in the same report."""

    errors: tuple[Diagnostic, ...]
    externals: tuple[tuple[str, Position], ...] = ()


def source_error(diagnostics: Sequence[Diagnostic]) -> SourceError:
    """The first must be an error."""
    first, *others = dict.fromkeys(diagnostics)
    return SourceError(first.code, first.message, first.position, first.advice, tuple(others))
