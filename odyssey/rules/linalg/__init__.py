"""Built-in rules for the BLAS and LAPACK.

A rule is written once, as the tangent of its routines, for all their precisions. It may use loops
and a few routines of the library, which have rules in turn. `derive/linalg` makes every mode of it.

The table is in `blas`, `rotations`, `systems`, `orthogonal`, `spectra` and `auxiliaries`, which
fill it as they are imported. `entries` gives its form, and `scalars`, `matrices`, `algebra`,
`factors` and `calls` its language. Running a rule records `steps`; `stubs` puts it in a program.
"""

from odyssey.rules.linalg import auxiliaries, blas, orthogonal, rotations, spectra, systems
from odyssey.rules.linalg.entries import TABLE

__all__ = ["TABLE", "auxiliaries", "blas", "orthogonal", "rotations", "spectra", "systems"]
